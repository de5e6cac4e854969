package kafka

import "time"

// A batch that is larger than a fetch asks for comes only when its partition is the
// first in the response to have data. Kafka and Redpanda put each first in turn, but
// the protocol does not require that, and franz-go's in-process broker does not.

// maxTurn is the longest that a broker's other partitions stand aside for one.
const maxTurn = time.Second

// takeTurns follows a poll. If a broker keeps passing over a stream that has data
// waiting, it pauses the others of that broker. It needs f.mu.
func (f *Fetcher) takeTurns(answered map[int32]bool, served int) {
	if f.favoured != nil {
		return
	}
	for s := range f.busy {
		if s.queued > 0 || !s.needsData(f.polledAt) {
			continue
		}
		leader := f.c.Leader(s.p)
		if !answered[leader] {
			continue
		}
		// A fair broker would have come round to it. Each turn that brings nothing doubles the wait.
		if s.passedOver++; s.passedOver > (8+2*(len(f.busy)+served))<<min(s.turns, 16) {
			f.favour(s, leader)
			return
		}
	}
}

func (f *Fetcher) favour(s *Stream, leader int32) {
	f.favoured, s.passedOver = s, 0
	s.turns++
	for _, other := range f.streams {
		if other != s && !other.paused && f.c.Leader(other.p) == leader {
			f.busy[other] = true
			other.pause(f.polledAt)
		}
	}
	time.AfterFunc(maxTurn, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.endTurn(s)
	})
}

func (f *Fetcher) endTurn(s *Stream) {
	if f.favoured == s {
		f.favoured = nil
		f.interrupt()
	}
}
