package dtswire

import (
	"encoding/binary"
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

// nested appends a child that fill writes in place, which saves allocating it.
func (m message) nested(field protowire.Number, fill func(message) message) message {
	m = append(protowire.AppendTag(m, field, protowire.BytesType), 0)
	start := len(m)
	m = fill(m)
	var room [binary.MaxVarintLen64]byte
	length := protowire.AppendVarint(room[:0], uint64(len(m)-start))
	m[start-1] = length[0]
	return slices.Insert(m, start, length[1:]...)
}

func envelopes(data []byte, partSize int) [][]byte {
	const overhead = 24
	if partSize <= 0 {
		partSize = len(data)
	}
	parts := make([][]byte, (len(data)+partSize-1)/partSize)
	for i := range parts {
		p := data[i*partSize : min((i+1)*partSize, len(data))]
		parts[i] = make(message, 0, len(p)+overhead).number(1, 1).number(2, uint64(len(parts))).number(3, uint64(i)).child(4, p)
	}
	return parts
}

// messageTypes gives the MessageType of each Kind.
var messageTypes = [...]uint64{
	KindBegin: 0, KindCommit: 1, KindInsert: 2, KindUpdate: 2, KindDelete: 2,
	KindDDL: 3, KindRollback: 4, KindHeartbeat: 5, KindCheckpoint: 6,
}

func appendEntries(m message, entries []entry) message {
	for i := range entries {
		en := &entries[i]
		m = m.nested(1, func(m message) message { return m.nested(1, en.appendHeader).nested(2, en.appendEvent) })
	}
	return m
}

func (en *entry) appendHeader(m message) message {
	const mysql = 1
	database := en.Database
	if en.Kind == KindDDL {
		database = "" // as in the one published DDL entry
	}
	return m.number(2, mysql).number(3, messageTypes[en.Kind]).number(4, uint64(uint32(en.seconds))).
		number(5, serverID).text(6, binlogFile).number(7, en.position).text(8, en.GTID).
		text(9, database).text(10, en.table).number(11, en.id).number(13, 1)
}

func (en *entry) appendEvent(m message) message {
	switch en.Kind {
	case KindBegin:
		return m.child(1, nil)
	case KindCommit:
		return m.nested(3, func(m message) message { return m.text(1, strconv.FormatUint(en.id, 10)) })
	case KindDDL:
		return m.nested(4, func(m message) message { return m.text(1, en.Database).text(2, en.SQL) })
	case KindRollback:
		return m.child(5, nil)
	case KindHeartbeat:
		return m.nested(6, func(m message) message { return m.number(1, uint64(en.seconds)) })
	case KindCheckpoint:
		return m.nested(7, func(m message) message { return m.text(3, binlogFile).number(4, en.position) })
	}
	return m.nested(2, en.appendDML)
}

func (en *entry) appendDML(m message) message {
	m = m.number(1, uint64(en.Kind))
	for i := range en.columns {
		c := &en.columns[i]
		m = m.nested(2, func(m message) message {
			return m.text(1, c.Name).text(2, c.Type).number(3, protowire.EncodeBool(c.Key))
		})
	}
	for _, row := range en.rows {
		m = m.nested(3, func(m message) message { return en.appendImage(en.appendImage(m, 1, row.before), 2, row.after) })
	}
	return m
}

func (en *entry) appendImage(m message, field protowire.Number, image []cell) message {
	for i := range image {
		m = m.nested(field, func(m message) message { return en.columns[i].appendData(m, &image[i]) })
	}
	return m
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

func (c *column) appendData(m message, v *cell) message {
	switch {
	case v.null:
		return m
	case v.absent:
		return m.number(1, dataNA)
	}
	switch c.class {
	case classInt:
		dataType := dataInt8
		if c.unsigned {
			dataType = dataUint8
		}
		return m.number(1, uint64(dataType+bits.Len(uint(c.width-1)))).text(3, v.text)
	case classBit, classYear:
		n, _ := strconv.ParseUint(v.text, 10, 64)
		return m.number(1, dataInt64).text(3, strconv.FormatInt(int64(n), 10))
	case classFloat:
		return m.number(1, uint64(dataFloat32+c.width/8)).text(3, v.text)
	case classDecimal:
		return m.number(1, dataDecimal).text(3, v.text)
	case classJSON, classBinary:
		return m.number(1, dataBytes).text(4, v.text)
	case classChar, classLabel:
		return m.number(1, dataString).text(2, c.Charset).text(4, v.stored)
	case classTimestamp:
		return m.number(1, dataString).text(2, "utf8").text(4, v.text+" +00:00")
	}
	return m.number(1, dataString).text(2, "utf8").text(4, v.text)
}
