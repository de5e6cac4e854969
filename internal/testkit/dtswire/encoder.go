package dtswire

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/milepost-cdc/milepost/codec"
)

// Format is one of a subscription's wire formats.
type Format uint8

// The formats.
const (
	Protobuf Format = iota
	Avro
	JSON
)

// String returns the name that the format's decoder has, such as dts-avro.
func (f Format) String() string { return [...]string{"dts-protobuf", "dts-avro", "dts-json"}[f] }

// What every made-up source says of itself.
const (
	binlogFile   = "mysql-bin.000001"
	binlogNumber = "1"
	serverID     = 1
	serverUUID   = "6d696c65-706f-7374-0000-000000000001"
)

// Encoder writes the records of one partition. It is not safe for concurrent
// use, and a call that fails may use up numbers.
type Encoder struct {
	// PartSize, if above 0, splits a longer Protobuf message into parts that
	// carry this many bytes of it each. The other formats ignore it.
	PartSize int

	format   Format
	id, txns uint64
	shards   map[string]*shard
	scratch  message // the Protobuf message before it is put in envelopes
}

type shard struct {
	ps   uint64 // of the last record
	gtid string // of the open transaction
}

// NewEncoder returns an encoder at the start of a partition.
func NewEncoder(f Format) *Encoder { return &Encoder{format: f, shards: map[string]*shard{}} }

// SetSequence sets the ps header of the shard's next Protobuf record. A lower
// number than is due looks like a resend, and a higher one like lost records.
func (e *Encoder) SetSequence(shard string, next uint64) { e.shard(shard).ps = next - 1 }

func (e *Encoder) shard(name string) *shard {
	if e.shards[name] == nil {
		e.shards[name] = &shard{}
	}
	return e.shards[name]
}

// Encode returns the records for messages of one shard, with only Value and
// Headers set. Protobuf packs all the messages into one record, or into its
// parts, and gives each a ps header. Avro and JSON take a record for each
// message, and for each row of a message.
func (e *Encoder) Encode(messages ...Message) ([]codec.Record, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	name := messages[0].Shard
	entries := make([]entry, len(messages))
	for i, m := range messages {
		if m.Shard != name {
			return nil, errors.New("messages of different shards cannot be encoded in one call")
		}
		var err error
		if entries[i], err = e.entry(m); err != nil {
			return nil, err
		}
	}
	values, err := e.values(entries)
	if err != nil {
		return nil, err
	}
	records := make([]codec.Record, len(values))
	for i, v := range values {
		r := &records[i]
		r.Value = v
		if s := e.shard(name); e.format == Protobuf {
			s.ps++
			r.Headers = append(r.Headers, codec.Header{Key: "ps", Value: strconv.AppendUint(nil, s.ps, 10)})
		}
		if name != "" {
			r.Headers = append(r.Headers, codec.Header{Key: "ShardId", Value: []byte(name)})
		}
	}
	return records, nil
}

func (e *Encoder) values(entries []entry) ([][]byte, error) {
	if e.format == Protobuf {
		e.scratch = appendEntries(e.scratch[:0], entries)
		return envelopes(e.scratch, e.PartSize), nil
	}
	encode := avroRecord
	if e.format == JSON {
		encode = jsonRecord
	}
	var values [][]byte
	for _, en := range entries {
		if len(en.rows) == 0 {
			en.rows = []images{{}}
		}
		for _, row := range en.rows {
			v, err := encode(&en, row)
			if err != nil {
				return nil, err
			}
			values = append(values, v)
		}
	}
	return values, nil
}

// entry is a Message with its numbers, and with its rows checked.
type entry struct {
	Message
	id, position uint64
	seconds      int64
	table        string
	columns      []column
	rows         []images
}

type images struct{ before, after []cell }

func (e *Encoder) entry(m Message) (entry, error) {
	if int(m.Kind) >= len(kindNames) {
		return entry{}, fmt.Errorf("unknown kind of message %d", m.Kind)
	}
	e.id++
	en := entry{Message: m, id: cmp.Or(m.SeqID, e.id), position: cmp.Or(m.Position, 100*e.id)}
	if !m.Time.IsZero() {
		en.seconds = m.Time.Unix()
	}
	if m.Kind != KindHeartbeat && m.Kind != KindCheckpoint {
		en.GTID = e.gtid(m)
	}
	if m.Kind > KindDelete {
		return en, nil
	}
	if m.Table == nil {
		return entry{}, errors.New("a row change has no Table")
	}
	if err := en.setRows(); err != nil {
		return entry{}, fmt.Errorf("table %q: %w", m.Table.Name, err)
	}
	return en, nil
}

func (e *Encoder) gtid(m Message) string {
	s := e.shard(m.Shard)
	if m.Kind == KindBegin {
		s.gtid = ""
	}
	gtid := cmp.Or(m.GTID, s.gtid)
	if gtid == "" {
		e.txns++
		gtid = serverUUID + ":" + strconv.FormatUint(e.txns, 10)
	}
	switch m.Kind {
	case KindBegin:
		s.gtid = gtid
	case KindCommit, KindRollback:
		s.gtid = ""
	}
	return gtid
}

func (en *entry) setRows() (err error) {
	en.Database, en.table = en.Table.Database, en.Table.Name
	en.columns = make([]column, len(en.Table.Columns))
	for i, c := range en.Table.Columns {
		if en.columns[i], err = parseColumn(c); err != nil {
			return err
		}
	}
	en.rows = make([]images, len(en.Changes))
	for i, c := range en.Changes {
		if en.rows[i].before, err = cells(en.columns, c.Before); err != nil {
			return err
		}
		if en.rows[i].after, err = cells(en.columns, c.After); err != nil {
			return err
		}
	}
	return nil
}

// flatFields returns the fields that an Avro and a JSON record have in common:
// all but the columns and the images.
func (en *entry) flatFields() map[string]any {
	position := strconv.FormatUint(en.position, 10) + "@" + binlogNumber
	keys := []string{}
	for _, c := range en.columns {
		if c.Key {
			keys = append(keys, c.Name)
		}
	}
	f := map[string]any{
		"id": int64(en.id), "version": 1, "messageType": kindNames[en.Kind],
		"fileName": binlogFile, "timestamp": en.seconds, "gtid": en.GTID,
		"position": position, "safePosition": position, "transactionId": "",
		"serverId": strconv.Itoa(serverID), "threadId": "", "sourceType": "MySQL", "sourceVersion": "8.0.30",
		"schemaName": en.Database, "tableName": en.table, "objectName": "",
		"sql": en.SQL, "executionTime": 0, "heartbeatTimestamp": int64(0),
		"syncedGtid": "", "fakeGtid": false, "pkNames": keys, "readerTimestamp": en.seconds * 1000,
		"tags": map[string]any{"lowerCaseTableNames": "0"}, "index": -1, "total": -1,
	}
	switch {
	case en.table != "":
		f["objectName"] = en.Database + "." + en.table
	case en.Kind == KindCommit:
		f["transactionId"] = strconv.FormatUint(en.id, 10)
	case en.Kind == KindHeartbeat:
		f["heartbeatTimestamp"] = en.seconds
	}
	return f
}

// flatColumns returns the column definitions of an Avro or a JSON record.
func (en *entry) flatColumns() []any {
	var list []any
	for _, c := range en.columns {
		list = append(list, map[string]any{"name": c.Name, "dataTypeNumber": c.code, "isKey": c.Key, "originalType": c.Type})
	}
	return list
}
