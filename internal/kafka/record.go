package kafka

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// batchHeader is the length of what precedes a batch's records.
const batchHeader = 61

// converter turns franz-go's records into the codec's.
type converter struct {
	record  codec.Record
	headers []codec.Header // not yet handed out
}

// convert returns a record that is valid until the next call. What it points to is valid for ever.
func (c *converter) convert(r *kgo.Record) *codec.Record {
	c.record = codec.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value}
	if n := len(r.Headers); n > 0 {
		if n > len(c.headers) {
			c.headers = make([]codec.Header, max(n, 32))
		}
		c.record.Headers, c.headers = c.headers[:n:n], c.headers[n:]
		for i, h := range r.Headers {
			c.record.Headers[i] = codec.Header(h)
		}
	}
	return &c.record
}

// AnchorOf returns what identifies r. Anchors are stored, so this must never change.
func AnchorOf(r *codec.Record) checkpoint.Anchor {
	table := crc32.MakeTable(crc32.Castagnoli)
	sum := crc32.Update(0, table, binary.BigEndian.AppendUint64(nil, uint64(r.Time.UnixMilli())))
	return checkpoint.Anchor{Next: r.Offset + 1, Sum: crc32.Update(crc32.Update(sum, table, r.Key), table, r.Value)}
}

func anchorOf(r *kgo.Record) checkpoint.Anchor {
	return AnchorOf(&codec.Record{Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value})
}

// memoryOf is about what the records take in memory.
func memoryOf(records ...*kgo.Record) int {
	size := len(records) * recordCost
	for _, r := range records {
		size += len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += len(h.Key) + len(h.Value)
		}
	}
	return size
}

// detach copies the records' bytes, so that they keep nothing else alive.
func detach(records []*kgo.Record) {
	buffer := make([]byte, 0, memoryOf(records...)-len(records)*recordCost)
	move := func(b *[]byte) {
		if *b != nil { // a tombstone differs from an empty value
			at := len(buffer)
			buffer = append(buffer, *b...)
			*b = buffer[at:len(buffer):len(buffer)]
		}
	}
	for _, r := range records {
		move(&r.Key)
		move(&r.Value)
		for i := range r.Headers {
			move(&r.Headers[i].Value)
		}
	}
}
