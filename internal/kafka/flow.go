package kafka

import (
	"math"
	"time"
)

// Flow control. A fetch brings a stream at most bytesPerStream. A reader that keeps
// up is served by delaying the next poll until it has less than the read-ahead left.
// A queue that grows in spite of that is paused at its limit, so that the other partitions go on.

const (
	// maxPollDelay is the longest that a well supplied reader delays a poll.
	maxPollDelay = 50 * time.Millisecond
	// delayPerStream spaces polls when there is no backlog, since client and
	// broker both spend time on every partition in a fetch.
	delayPerStream = 20 * time.Microsecond
	// quickAfter is how long a reader must keep up to count as quick.
	quickAfter = 250 * time.Millisecond
	// longPause is the pause in which a log could be replaced unseen.
	longPause = time.Second
)

// Everything in this file needs f.mu. See sizer.go for the size of a whole response.

// queueLimit is the size at which a queue is paused: an equal share of the free budget.
// So idle partitions take none.
func (f *Fetcher) queueLimit() int { return max(f.budget-f.queued, 0) / (len(f.busy) + 1) }

// bytesPerStream is what one fetch should bring one stream. Quick readers share a reserve,
// so that blocked ones cannot slow them by using up the budget.
func (f *Fetcher) bytesPerStream() int {
	part := max(f.queueLimit()/3, minBytesPerStream)
	if f.quickReaders > 0 {
		part = max(part, min(minWindow, f.budget/8)/f.quickReaders)
	}
	return min(part, f.sizer.window)
}

// readAhead is how much a queue is kept filled to. More than one fetch's worth rides out a slow
// fetch, and keeps Go's collector from running at every few megabytes. Data that
// compresses well is quick to fetch and large to keep, so it gets less.
func (f *Fetcher) readAhead() int {
	return max(f.bytesPerStream(), int(float64(f.queueLimit()/2)/max(f.sizer.expansion, 1)))
}

// quick reports whether the reader has kept up for a while: it never spent longer
// on a piece than a poll is delayed for.
func (s *Stream) quick(now time.Time) bool {
	return now.Sub(s.lateAt) > quickAfter && (s.waiting || now.Sub(s.tookAt) < maxPollDelay)
}

// overflows reports whether the queue would be too long with more bytes in it.
func (s *Stream) overflows(more int, now time.Time) bool {
	f := s.f
	return s.queued+more > f.queueLimit()-more/(len(f.busy)+1) && (!s.quick(now) || s.queued >= 2*f.bytesPerStream())
}

func (s *Stream) resumable() bool {
	return s.paused && s.queued <= s.f.queueLimit()/2 && s.f.favoured == nil
}

func (s *Stream) needsData(now time.Time) bool {
	return !s.paused && s.behind() && s.queued < s.f.readAhead() && s.health.failing.start(now).IsZero() &&
		(s.f.queued < s.f.budget || s.waiting || s.quick(now))
}

func (s *Stream) pause(now time.Time) {
	s.paused, s.pausedAt = true, now
	s.f.toPause[s.p.Topic] = append(s.f.toPause[s.p.Topic], s.p.ID)
}

// resume lists the paused streams that have room again, counts the quick ones, and forgets the idle.
func (f *Fetcher) resume(now time.Time) map[string][]int32 {
	resumed := map[string][]int32{}
	f.quickReaders = 0
	for s := range f.busy {
		if s.behind() && s.quick(now) {
			f.quickReaders++
		}
		if s.resumable() {
			if s.paused = false; now.Sub(s.pausedAt) > longPause {
				s.requireRecheck()
			}
			resumed[s.p.Topic] = append(resumed[s.p.Topic], s.p.ID)
		}
		if s.queued == 0 && !s.behind() && !s.paused {
			delete(f.busy, s)
		}
	}
	return resumed
}

// delay returns how long the next poll should follow the last.
func (f *Fetcher) delay(now time.Time) time.Duration {
	delay := min(time.Duration(len(f.streams))*delayPerStream, maxPollDelay)
	for s := range f.busy {
		switch {
		case s.needsData(now):
			return 0
		case !s.paused && s.behind():
			delay = maxPollDelay
		}
	}
	if delay < time.Millisecond {
		return 0
	}
	return delay
}

// pauseFull pauses each queue that is over its limit.
func (f *Fetcher) pauseFull(now time.Time) {
	for s := range f.busy {
		if !s.paused && s.overflows(0, now) {
			s.pause(now)
		}
	}
}

// resize returns the limits for the next fetches, and sets what they may expand to.
func (f *Fetcher) resize() (response, partition int32) {
	brokers := max(len(f.serving), 1) // each has one response in flight or buffered
	f.sizer.capWindow(f.budget / 4 / brokers)
	f.unpack.allowance.Store(int64(2*brokers*f.sizer.window + f.sizer.largest))
	batch, behind := f.commonBatch()
	if response, partition = f.sizer.onWire(f.bytesPerStream(), batch); behind <= 1 {
		response = max(response, 2*partition) // so that quiet partitions fit in beside a backlog
	}
	return response, partition
}

// commonBatch counts the streams with a backlog, and returns a size that all their batches
// seem to reach. One limit serves them all, and room for the largest would flood the others.
func (f *Fetcher) commonBatch() (size, behind int) {
	smallest, known := math.MaxInt, 0
	for s := range f.busy {
		if !s.behind() {
			continue
		}
		if behind++; s.batch > 0 {
			smallest, known = min(smallest, s.batch), known+1
		}
	}
	if known == 0 || known == 1 && behind > 1 {
		return 0, behind
	}
	return smallest, behind
}
