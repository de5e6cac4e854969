package ticdc

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/internal/cache"
	"github.com/milepost-cdc/milepost/codec/internal/otherformat"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// Simple returns the format of a changefeed with protocol=simple, in its
// default JSON encoding.
//
// Its rows carry no types, and TiCDC repeats a table's schema only every two
// minutes or 10,000 rows. So after a restart a row may have to wait for its
// schema. The events behind it wait too, to keep the partition's order, and no
// commit passes them.
func Simple(options ...Option) codec.Format {
	return protocol{
		name:         "ticdc-simple",
		hint:         "protocol=simple needs no option for watermarks; " + stallHint,
		broadcastDDL: true,
		compressible: true,
	}.format(options, func(b base, o codec.Options) (codec.Decoder, error) {
		return &simpleDecoder{base: b, stepwise: o.Stepwise, zones: zones{fallback: b.settings.zone}}, nil
	})
}

type simpleDecoder struct {
	base
	schemas  cache.Cache[*schema]
	shapes   shapes
	zones    zones
	backlog  backlog
	stepwise bool

	// Scratch space, for one message.
	fields   []field
	cacheKey []byte
}

// simpleMessage holds the members of a message, as JSON.
type simpleMessage struct {
	version, kind, commit, sql     []byte
	database, table, schemaVersion []byte
	data, old, schema, oldSchema   []byte
	stub                           stub
}

func (m *simpleMessage) set(name, value []byte) error {
	switch string(name) {
	case "version":
		m.version = value
	case "type":
		m.kind = value
	case "commitTs":
		m.commit = value
	case "sql":
		m.sql = value
	case "database":
		m.database = value
	case "table":
		m.table = value
	case "schemaVersion":
		m.schemaVersion = value
	case "data":
		m.data = value
	case "old":
		m.old = value
	case "tableSchema":
		m.schema = value
	case "preTableSchema":
		m.oldSchema = value
	case "handleKeyOnly":
		m.stub.keyOnly = isTrue(value)
	case "claimCheckLocation":
		m.stub.location = jsonscan.Text(value)
	}
	return nil
}

// simpleAvro is the first byte of every message under encoding-format=avro.
const simpleAvro = 0x16

func (d *simpleDecoder) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	defer func() { clear(d.fields) }() // or an idle partition would keep its last fetch alive
	if err := d.decode(&r, out); err != nil {
		return err
	}
	for more := d.backlog.waiting(); more; {
		more = d.Release(out) && !d.stepwise
	}
	return nil
}

func (d *simpleDecoder) decode(r *codec.Record, out *codec.Output) error {
	payload, err := d.inflater.inflate(r.Value, 0)
	if err != nil {
		return err
	}
	if len(payload) > 0 && payload[0] == simpleAvro && guessCompression(payload) == None {
		return errors.New("the record looks like the Simple protocol with encoding-format=avro, " +
			"and ticdc-simple reads only encoding-format=json; " + otherformat.Advice)
	}
	var m simpleMessage
	if err := d.split(payload, m.set); err != nil {
		return err
	}
	e := unknownEvent(payload)
	if string(m.version) != "1" {
		if e, err = d.unknown(payload); err != nil {
			return err
		}
		return d.deliver(&e, r.Offset, out)
	}
	switch kind := jsonscan.Text(m.kind); string(kind) {
	case "INSERT", "UPDATE", "DELETE":
		e.Op = rowOp(kind)
		return d.row(&e, &m, r.Offset, out)
	case "WATERMARK":
		return d.watermark(&m, out)
	case "BOOTSTRAP":
		s, err := d.parseSchema(m.schema)
		if err == nil {
			d.learn(s)
		}
		return err
	case "CREATE", "ALTER", "ERASE", "RENAME", "TRUNCATE", "CINDEX", "DINDEX", "QUERY":
		return d.ddl(&e, &m, r.Offset, out)
	}
	if !isNil(m.sql) { // a kind of DDL that is newer than this package
		return d.ddl(&e, &m, r.Offset, out)
	}
	return d.deliver(&e, r.Offset, out)
}

func (d *simpleDecoder) watermark(m *simpleMessage, out *codec.Output) error {
	ts, err := timestamp(m.commit, "commitTs")
	if err != nil {
		return err
	}
	d.advance(ts, out)
	signal := d.checkpoint()
	// The signal vouches that everything below it is out, and held events are not.
	if d.backlog.waiting() {
		first, _ := d.backlog.first()
		signal.Watermark = first.sent
	}
	out.Signal(signal)
	return nil
}

func (d *simpleDecoder) ddl(e *codec.Event, m *simpleMessage, offset int64, out *codec.Output) error {
	ts, err := timestamp(m.commit, "commitTs")
	if err != nil {
		return err
	}
	var schemas []*simpleSchema
	for _, raw := range [...][]byte{m.oldSchema, m.schema} {
		if !isNil(raw) {
			s, err := d.parseSchema(raw)
			if err != nil {
				return err
			}
			schemas = append(schemas, s)
		}
	}
	var database string
	if n := len(schemas); n > 0 {
		database, e.Table = schemas[0].table.Database, schemas[n-1].table
	}
	if err := setDDL(e, m.sql, database); err != nil {
		return err
	}
	d.learn(schemas...)
	d.stamp(e, ts)
	return d.deliver(e, offset, out)
}

func (d *simpleDecoder) row(e *codec.Event, m *simpleMessage, offset int64, out *codec.Output) error {
	ts, err := timestamp(m.commit, "commitTs")
	if err != nil {
		return err
	}
	version, ok := jsonscan.ParseUint(m.schemaVersion)
	if !ok && m.schemaVersion != nil { // TiCDC leaves a zero out
		return errors.New("schemaVersion is not a whole number")
	}
	database, table := jsonscan.Text(m.database), jsonscan.Text(m.table)
	if len(table) == 0 {
		return errors.New("the row names no table")
	}
	d.cacheKey = schemaKey(d.cacheKey[:0], database, table, version)
	s, known := d.schemas.Get(d.cacheKey)
	if known {
		e.Table = s.table
	} else {
		e.Table = tableName(database, table)
	}
	// A row is judged as it arrives: a watermark or a DDL that comes while it waits does not make it a repeat.
	d.stamp(e, ts)
	if known && !d.backlog.waiting() {
		if err := d.setImages(e, m, s, out); err != nil {
			return err
		}
		return out.Add(e)
	}

	// Try the row without its types, so that it cannot fail once it is released.
	if err := d.setImages(&codec.Event{Op: e.Op}, m, &schema{layout: &layout{}}, out); err != nil {
		return err
	}
	ref := schemaRef{known: s}
	if !known {
		ref.awaited = d.backlog.await(d.cacheKey, e.Table)
	}
	d.backlog.add(entry{offset: offset, sent: d.sent(), message: e.Raw, flags: e.Flags, schema: ref})
	return nil
}

func schemaKey[T string | []byte](key []byte, database, table T, version uint64) []byte {
	return binary.BigEndian.AppendUint64(appendPart(appendPart(key, database), table), version)
}

// images returns the image that has every column, and the old one if it is another.
func (m *simpleMessage) images(op codec.Op) (image, old []byte) {
	switch op {
	case codec.Delete:
		return m.old, nil
	case codec.Update:
		return m.data, m.old
	}
	return m.data, nil
}

func (d *simpleDecoder) setImages(e *codec.Event, m *simpleMessage, s *schema, out *codec.Output) (err error) {
	image, old := m.images(e.Op)
	if d.fields, err = splitRow(d.fields, image); err != nil {
		return err
	}
	l, err := d.shapes.layout(s, d.fields, m.stub.is())
	if err != nil {
		return err
	}
	var before []codec.Value
	after := l.values(d.fields, out)
	if e.Op == codec.Delete {
		before, after = after, nil
	} else if !isNil(old) {
		if d.fields, err = splitFields(d.fields, old); err != nil {
			return err
		}
		before = out.Values(len(after))
		if err := l.fill(before, d.fields); err != nil {
			return err
		}
	}
	e.Table = l.table
	e.SetImages(l.columns, before, after)
	m.stub.apply(e)
	return nil
}

// deliver adds an event that needs no schema, behind whatever is held.
func (d *simpleDecoder) deliver(e *codec.Event, offset int64, out *codec.Output) error {
	if !d.backlog.waiting() {
		return out.Add(e)
	}
	d.backlog.add(entry{offset: offset, sent: d.sent(), event: new(*e)})
	return nil
}

// learn keeps schemas, and gives them to the rows that wait.
func (d *simpleDecoder) learn(schemas ...*simpleSchema) {
	for _, s := range schemas {
		d.cacheKey = schemaKey(d.cacheKey[:0], s.table.Database, s.table.Table, s.version)
		if known, ok := d.schemas.Get(d.cacheKey); !ok || known.id != s.id {
			d.schemas.Put(d.cacheKey, &s.schema, s.bytes)
			d.backlog.supply(d.cacheKey, &s.schema)
		}
	}
}

// Release implements [codec.Releaser].
func (d *simpleDecoder) Release(out *codec.Output) (released bool) {
	for held := range d.backlog.step() {
		if released = true; held.event != nil {
			out.AddHeld(held.event, held.offset)
			continue
		}
		// Nothing here can fail, since the row was tried when it came.
		var m simpleMessage
		for name, value := range jsonscan.Members(held.message) {
			_ = m.set(name, value)
		}
		e := codec.Event{Op: rowOp(jsonscan.Text(m.kind)), Flags: held.flags, Size: len(held.message), Raw: held.message}
		e.Source.Sequence, _ = timestamp(m.commit, "commitTs")
		e.Source.Time = physical(e.Source.Sequence)
		_ = d.setImages(&e, &m, held.schema.get(), out)
		out.AddHeld(&e, held.offset)
	}
	clear(d.fields)
	return released
}

// Held implements [codec.Holder].
func (d *simpleDecoder) Held() (codec.Hold, bool) { return d.backlog.hold() }
