package kafka

import "time"

// Flow control. A fetch brings a stream at most one part. A reader that keeps
// up is served by delaying the next poll until it has less than a part left,
// which keeps its queue short. A queue that grows in spite of that is paused at
// its limit, so that the other partitions go on.

const (
	// delayFor is the longest that a well supplied reader delays a poll.
	delayFor = 50 * time.Millisecond
	// delayPerStream spaces polls when there is no backlog, since client and
	// broker both spend time on every partition in a fetch.
	delayPerStream = 20 * time.Microsecond
	// absentAfter is the pause in which a log could be replaced unseen.
	absentAfter = time.Second
)

// Everything here needs f.mu.

// limit is the size at which a queue is paused: an equal share of the free budget.
// So idle partitions take none, and blocked ones never take it all.
func (f *Fetcher) limit() int { return max(f.budget-f.queued, 0) / (len(f.busy) + 1) }

// part is what one fetch should bring one stream.
func (f *Fetcher) part() int { return min(f.sizer.window, max(f.limit()/3, leastPart)) }

func (s *Stream) full() bool { return s.queued > s.f.limit() }

func (s *Stream) resumable() bool {
	return s.paused && s.queued <= s.f.limit()/2 && s.f.favoured == nil
}

func (s *Stream) needsData() bool {
	return !s.paused && s.behind() && s.queued < s.f.part() && s.f.queued < s.f.budget && s.health.failing.start(time.Now()).IsZero()
}

func (s *Stream) pause(now time.Time) {
	s.paused, s.pausedAt = true, now
	s.f.toPause[s.p.Topic] = append(s.f.toPause[s.p.Topic], s.p.ID)
}

// resume lists the paused streams that have room again, and forgets those that are idle.
func (f *Fetcher) resume(now time.Time) map[string][]int32 {
	resumed := map[string][]int32{}
	for s := range f.busy {
		if s.resumable() {
			if s.paused = false; now.Sub(s.pausedAt) > absentAfter {
				s.noteAbsence()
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
func (f *Fetcher) delay() time.Duration {
	delay := min(time.Duration(len(f.streams))*delayPerStream, delayFor)
	for s := range f.busy {
		switch {
		case s.needsData():
			return 0
		case !s.paused && s.behind():
			delay = delayFor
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
		if !s.paused && s.full() {
			s.pause(now)
		}
	}
}

// resize returns the limits for the next fetches, and sets what they may expand to.
func (f *Fetcher) resize() (response, partition int32) {
	brokers := max(len(f.serving), 1) // each has one response in flight or buffered
	f.sizer.limit(f.budget / 4 / brokers)
	f.unpack.allowance.Store(int64(2 * brokers * f.sizer.window))
	return f.sizer.onWire(f.part())
}
