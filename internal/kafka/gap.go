package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// gapBytes is how much one step of a search in or before a gap fetches.
const gapBytes = 1 << 20

// Fences reports whether the cluster spends an offset at the start of each
// transaction, on a record that no consumer is shown. Redpanda does.
func (c *Client) Fences() bool { return c.fences.Load() }

// FirstMissing returns the first offset from from on that the log holds no record for. Aborted
// records and markers count, so only compaction leaves one. It looks at least as far as to,
// and if none is missing it returns how far it looked.
func (c *Client) FirstMissing(ctx context.Context, p Partition, from, to int64) (int64, error) {
	for from < to {
		records, sample, err := c.read(ctx, p, Span{From: from, Bytes: gapBytes, Open: true, Markers: true})
		if err != nil {
			return from, err
		}
		for _, r := range records {
			if r.Offset > from && !c.fenceBefore(r, from) {
				return from, nil
			}
			from = r.Offset + 1
		}
		if sample.Next > from { // a batch has lost its last records
			return from, nil
		}
	}
	return from, nil
}

func (c *Client) fenceBefore(r *kgo.Record, missing int64) bool {
	return c.Fences() && r.Offset == missing+1 && r.Attrs.IsTransactional()
}

// LastBefore returns the newest record of any kind in [start, end). Its offset is -1 if there is none.
func (c *Client) LastBefore(ctx context.Context, p Partition, start, end int64) (Stamp, error) {
	last := Stamp{Offset: -1}
	// Kafka reads only forwards, so look through ever longer stretches.
	for length := int64(1); end > start && last.Offset < 0; length *= 8 {
		from := max(end-length, start)
		for next := from; next < end; {
			records, sample, err := c.read(ctx, p, Span{From: next, Bytes: int32(min(length, gapBytes>>10) << 10), Open: true, Markers: true})
			if err != nil {
				return last, err
			}
			for _, r := range records {
				if r.Offset < end {
					last = Stamp{r.Offset, r.Timestamp.UnixMilli()}
				}
			}
			next = sample.Next
		}
		end = from
	}
	return last, nil
}
