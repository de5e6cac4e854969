package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	minWindow         = 1 << 20
	minBytesPerStream = 64 << 10
	// A fetch should not take much longer than this, since nothing in it is delivered before its end.
	slowFetch = time.Second
)

// sizer chooses how much a fetch asks for: enough to keep the readers busy for
// a round trip, and no more. Its sizes are of records in memory, except on the wire.
type sizer struct {
	window    int     // what one response should bring
	expansion float64 // memory for each byte on the wire
	largest   int     // of recent batches

	arrived batchSizes // since the last poll
}

// batchSizes sums up batches.
type batchSizes struct {
	wire, memory               int
	largestWire, largestMemory int
}

func (b *batchSizes) add(m kgo.FetchBatchMetrics) {
	wire, memory := m.CompressedBytes+batchHeader, m.UncompressedBytes+m.NumRecords*recordCost
	b.wire, b.largestWire = b.wire+wire, max(b.largestWire, wire)
	b.memory, b.largestMemory = b.memory+memory, max(b.largestMemory, memory)
}

// polled learns from the batches of a poll. Both figures rise at once, and fall slowly.
func (z *sizer) polled() {
	if z.arrived.wire == 0 {
		return
	}
	z.expansion = max(float64(z.arrived.memory)/float64(z.arrived.wire), z.expansion/2)
	z.largest = max(z.arrived.largestMemory, z.largest/2)
	z.arrived = batchSizes{}
}

// adapt follows a poll that brought part of a backlog, after a wait. It is
// starved if the reader of that backlog had nothing left to do.
func (z *sizer) adapt(starved bool, wait time.Duration) {
	switch {
	case wait > slowFetch:
		z.window /= 2
	case !starved:
		z.window -= z.window / 8
	case wait < slowFetch/2:
		z.window += z.window / 2
	}
}

// capWindow keeps the window at or below most.
func (z *sizer) capWindow(most int) {
	z.window = min(max(z.window, minWindow), max(most, minBytesPerStream))
}

// onWire returns the limits for a request in which a partition should get part.
// Both leave room for a batch of the given size. A larger one comes only when its
// partition is the first in the response to have data, which each is in turn.
func (z *sizer) onWire(part, batch int) (response, partition int32) {
	convert := func(memory int) int32 {
		return int32(min(max(int(float64(memory)/max(z.expansion, 1)), batch+batch/32, 1), 1<<28))
	}
	return convert(z.window), convert(part)
}
