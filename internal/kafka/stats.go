package kafka

import "time"

// Stats describes a stream.
type Stats struct {
	Queued int   // bytes fetched and not yet taken
	End    int64 // the log's readable end, as last seen
	// Fetched is one past the last record that was fetched, and FetchedBytes what ReadBytes will be there.
	Fetched, FetchedBytes int64
	// Unlisted is above 0 if the stream may have passed offsets that hold nothing
	// readable. It cannot say how far: it learns of offsets only from records.
	Unlisted int

	// Each time is zero unless that condition holds.
	FailingSince, ThrottledSince time.Time
	Failure                      error
}

// Stats may be called from any goroutine.
func (s *Stream) Stats() Stats {
	now, leader := time.Now(), s.f.c.Leader(s.p)
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	stats := Stats{Queued: s.queued, End: s.end, Fetched: s.fetched, FetchedBytes: s.fetchedBytes, Unlisted: s.unlisted}
	for _, h := range [...]health{s.f.brokers[leader], s.health} {
		if since := h.failing.start(now); !since.IsZero() && !s.paused {
			stats.FailingSince, stats.Failure = since, h.err
		}
	}
	for _, broker := range [...]int32{s.servedBy, leader} {
		if since := s.f.brokers[broker].throttled.start(now); !since.IsZero() {
			stats.ThrottledSince = since
		}
	}
	return stats
}
