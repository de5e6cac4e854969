package dtswire

import (
	"math/bits"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a Protobuf message under construction. Generated code would
// register its types in every program that links this package.
type message []byte

func (m message) number(field protowire.Number, n uint64) message {
	if n == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

func (m message) text(field protowire.Number, s string) message {
	if s == "" {
		return m
	}
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), s)
}

func (m message) child(field protowire.Number, c message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), c)
}

func number(field protowire.Number, n uint64) message { return message(nil).number(field, n) }

func text(field protowire.Number, s string) message { return message(nil).text(field, s) }

func child(field protowire.Number, c message) message { return message(nil).child(field, c) }

func envelopes(data []byte, partSize int) [][]byte {
	if partSize <= 0 {
		partSize = len(data)
	}
	parts := slices.Collect(slices.Chunk(data, partSize))
	for i, p := range parts {
		parts[i] = number(1, 1).number(2, uint64(len(parts))).number(3, uint64(i)).child(4, p)
	}
	return parts
}

func protobufEntries(entries []entry) message {
	const mysql = 1
	var m message
	for _, en := range entries {
		messageType, event := en.protobufEvent()
		database := en.Database
		if en.Kind == KindDDL {
			database = "" // as in the one published DDL entry
		}
		header := number(2, mysql).number(3, messageType).number(4, uint64(uint32(en.seconds))).
			number(5, serverID).text(6, binlogFile).number(7, en.position).text(8, en.GTID).
			text(9, database).text(10, en.table).number(11, en.id).number(13, 1)
		m = m.child(1, child(1, header).child(2, event))
	}
	return m
}

func (en *entry) protobufEvent() (messageType uint64, event message) {
	switch en.Kind {
	case KindBegin:
		return 0, child(1, nil)
	case KindCommit:
		return 1, child(3, text(1, strconv.FormatUint(en.id, 10)))
	case KindDDL:
		return 3, child(4, text(1, en.Database).text(2, en.SQL))
	case KindRollback:
		return 4, child(5, nil)
	case KindHeartbeat:
		return 5, child(6, number(1, uint64(en.seconds)))
	case KindCheckpoint:
		return 6, child(7, text(3, binlogFile).number(4, en.position))
	}
	dml := number(1, uint64(en.Kind))
	for _, c := range en.columns {
		dml = dml.child(2, text(1, c.Name).text(2, c.Type).number(3, protowire.EncodeBool(c.Key)))
	}
	for _, row := range en.rows {
		var change message
		for i := range row.before {
			change = change.child(1, en.columns[i].protobufData(&row.before[i]))
		}
		for i := range row.after {
			change = change.child(2, en.columns[i].protobufData(&row.after[i]))
		}
		dml = dml.child(3, change)
	}
	return 2, child(2, dml)
}

// The DataType enum. The integer types follow the first of each sign, by width.
const (
	dataInt8    = 1
	dataInt64   = 4
	dataUint8   = 5
	dataFloat32 = 9
	dataBytes   = 11
	dataDecimal = 12
	dataString  = 13
	dataNA      = 14
)

func (c *column) protobufData(v *cell) message {
	switch {
	case v.null:
		return nil
	case v.absent:
		return number(1, dataNA)
	}
	switch c.class {
	case classInt:
		dataType := dataInt8
		if c.unsigned {
			dataType = dataUint8
		}
		return number(1, uint64(dataType+bits.Len(uint(c.width-1)))).text(3, v.text)
	case classBit, classYear:
		n, _ := strconv.ParseUint(v.text, 10, 64)
		return number(1, dataInt64).text(3, strconv.FormatInt(int64(n), 10))
	case classFloat:
		return number(1, uint64(dataFloat32+c.width/8)).text(3, v.text)
	case classDecimal:
		return number(1, dataDecimal).text(3, v.text)
	case classJSON, classBinary:
		return number(1, dataBytes).text(4, v.text)
	case classChar, classLabel:
		return number(1, dataString).text(2, c.Charset).text(4, v.stored)
	case classTimestamp:
		return number(1, dataString).text(2, "utf8").text(4, v.text+" +00:00")
	}
	return number(1, dataString).text(2, "utf8").text(4, v.text)
}
