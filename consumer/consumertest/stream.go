package consumertest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// Format is a subscription's wire format.
type Format int

// The formats.
const (
	MongoDB Format = iota // DTS, from MongoDB
	// DTS, from MySQL.
	Protobuf
	Avro
	JSON
	// Debezium is its JSON with schemas, from PostgreSQL with the default replica identity, so
	// no event has a Before. A table's name is read as "schema.table", in the database "postgres".
	// It has no checkpoints and no transaction markers, and of SQL statements only TRUNCATE.
	Debezium
	// TiCDC is its Canal-JSON with watermarks. Each change is a transaction of its own.
	TiCDC
)

// An encoder writes the records of one partition.
type encoder func(Message) ([]codec.Record, error)

var formats = [...]struct {
	decoder func() codec.Format
	// encoder takes a counter that all partitions share, so that versions rise across them.
	encoder func(clock *uint64) encoder
}{
	MongoDB:  {func() codec.Format { return dts.MongoDB() }, mongoEncoder},
	Protobuf: {dts.Protobuf, dtsEncoder(dtswire.Protobuf)},
	Avro:     {dts.Avro, dtsEncoder(dtswire.Avro)},
	JSON:     {dts.JSON, dtsEncoder(dtswire.JSON)},
	Debezium: {func() codec.Format { return debezium.JSON() }, debeziumEncoder},
	TiCDC:    {func() codec.Format { return ticdc.CanalJSON(ticdc.TimeZone(time.UTC)) }, ticdcEncoder},
}

func (f Format) check() error {
	if f < 0 || int(f) >= len(formats) {
		return fmt.Errorf("consumertest: there is no format %d", f)
	}
	return nil
}

// stream is the producer of one partition.
type stream struct {
	encode encoder
	sent   [][]codec.Record // of each message but the resends
}

// records returns those of the next messages, without their places.
func (s *stream) records(messages []Message) (all []codec.Record, err error) {
	for i, m := range messages {
		if m.at.IsZero() {
			m.at = time.Now()
		}
		var records []codec.Record
		switch m.kind {
		case kindResend:
			records = slices.Concat(s.sent[len(s.sent)-min(max(m.back, 0), len(s.sent)):]...)
		case kindRaw:
			records = []codec.Record{{Value: m.raw}}
		default:
			if records, err = s.encode(m); err != nil {
				return nil, fmt.Errorf("consumertest: message %d: %w", i+1, err)
			}
		}
		if m.kind != kindResend {
			s.sent = append(s.sent, records)
		}
		for _, r := range records {
			r.Time = m.at
			all = append(all, r)
		}
	}
	return all, nil
}

// Events returns what a handler would be given for these messages in one partition. It
// needs no broker: the records go straight to the format's real decoder.
func Events(format Format, messages ...Message) ([]codec.Event, error) {
	if err := format.check(); err != nil {
		return nil, err
	}
	s := stream{encode: formats[format].encoder(new(uint64))}
	records, err := s.records(messages)
	if err != nil {
		return nil, err
	}
	reader, err := codec.NewReader(formats[format].decoder(), codec.Options{})
	if err != nil {
		return nil, err
	}
	var out codec.Output
	for i, r := range records {
		r.Topic, r.Offset = defaultTopic, int64(i)
		if err := reader.Read(context.Background(), r, &out); err != nil {
			return nil, fmt.Errorf("consumertest: the record at offset %d: %w", i, err)
		}
	}
	return out.Events, nil
}
