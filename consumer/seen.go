package consumer

import (
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/consumer/internal/rough"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file dates places in a log, so that the age of a hole is known once its records are gone.

// maxLogEnds bounds memory while a reader is behind.
const maxLogEnds = 32

// logEnd says that nothing had been written from offset on, at a time.
type logEnd struct {
	offset int64
	at     time.Time
}

// sawEnd notes a look at the log. It may be called from any goroutine.
func (p *partition) sawEnd(end logEnd) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ends := slices.DeleteFunc(p.ends, func(e logEnd) bool { return e.offset == end.offset })
	for len(ends) > 1 && ends[1].offset <= p.live.position {
		ends = ends[1:]
	}
	if len(ends) == maxLogEnds {
		ends = rough.EveryOther(ends) // a place that is dropped gets an earlier time, which errs on the safe side
	}
	ends = append(ends, end)
	p.ends = ends
}

// endSeenAt returns when the log was last seen to end at offset or before it, or 0.
func (p *partition) endSeenAt(offset int64) (seen checkpoint.Millis) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, end := range p.ends {
		if end.offset <= offset {
			seen = max(seen, millis(end.at))
		}
	}
	return seen
}

// seenAt returns the latest time at which nothing from offset on had been written, or 0.
// The offset must not lie before w.next.
func (w *worker) seenAt(offset int64) checkpoint.Millis {
	seen := max(w.seen, w.endSeenAt(offset))
	if offset >= w.excused.Holes {
		seen = max(seen, w.excused.Since)
	}
	return max(seen, pastMillis(w.stream.Trail().Milli))
}

// pastMillis believes a record's timestamp only if it has come.
func pastMillis(stamp int64) checkpoint.Millis {
	if stamp > time.Now().UnixMilli() {
		return 0
	}
	return checkpoint.Millis(max(stamp, 0))
}

// dateCommit tells the commit of a compacted topic that its log still ends there. Otherwise
// a long idle time would later look like a long lag. Unless it is urgent, it does so seldom.
func (p *partition) dateCommit(urgent bool) {
	topic := p.r.settings.compaction(p.id.Topic)
	if topic.Cleanup != kafka.Compacted || topic.Tombstones <= 0 {
		return
	}
	p.commits.amend(func(m *checkpoint.Mark) bool {
		seen := p.endSeenAt(m.Offset)
		if seen <= m.Seen || !urgent && timeOf(seen).Sub(timeOf(m.Seen)) < min(topic.Tombstones/10, 10*time.Minute) {
			return false
		}
		m.Seen = seen
		return true
	})
}
