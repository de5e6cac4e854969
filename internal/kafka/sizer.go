package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	leastWindow = 1 << 20
	leastPart   = 64 << 10
	// A fetch should not take much longer than this, since nothing in it is delivered before its end.
	fetchWithin = time.Second
)

// sizer chooses how much a fetch asks for: enough to keep the readers busy for
// a round trip, and no more. Its sizes are of records in memory, except on the wire.
type sizer struct {
	window    int     // what one response should bring
	expansion float64 // memory for each byte on the wire

	arrived batchSizes // since the last poll
}

// batchSizes sums up batches.
type batchSizes struct{ wire, memory, largest int }

func (b *batchSizes) add(m kgo.FetchBatchMetrics) {
	wire := m.CompressedBytes + batchHeader
	b.wire, b.largest = b.wire+wire, max(b.largest, wire)
	b.memory += m.UncompressedBytes + m.NumRecords*recordCost
}

// polled learns from the batches of a poll. The expansion rises at once, and falls slowly.
func (z *sizer) polled() {
	if z.arrived.wire == 0 {
		return
	}
	z.expansion = max(float64(z.arrived.memory)/float64(z.arrived.wire), z.expansion/2)
	z.arrived = batchSizes{}
}

// adapt follows a poll that brought part of a backlog, after a wait. It is
// starved if the reader of that backlog had nothing left to do.
func (z *sizer) adapt(starved bool, wait time.Duration) {
	switch {
	case wait > fetchWithin:
		z.window /= 2
	case !starved:
		z.window -= z.window / 8
	case wait < fetchWithin/2:
		z.window += z.window / 2
	}
}

// limit keeps the window at or below most.
func (z *sizer) limit(most int) { z.window = min(max(z.window, leastWindow), max(most, leastPart)) }

// onWire returns the limits for a request in which a partition should get part.
// Both leave room for a batch of the given size. A larger one comes only when its
// partition is the first in the response to have data, which each is in turn.
func (z *sizer) onWire(part, batch int) (response, partition int32) {
	convert := func(memory int) int32 {
		return int32(min(max(int(float64(memory)/max(z.expansion, 1)), batch+batch/32, 1), 1<<29))
	}
	return convert(z.window), convert(part)
}
