package monitor

import "time"

// Partition names a partition.
type Partition struct {
	Topic string
	ID    int32
}

// Bounds describes a log at one moment.
type Bounds struct {
	// The log can be read from Start up to, not including, End.
	Start, End int64
	// Written is one past its last record. An open transaction holds End below it.
	Written int64
}

func (b Bounds) length() float64 { return float64(b.Written - b.Start) }

// Survey remembers what the brokers have said of each log. It is not safe for concurrent use.
type Survey struct {
	logs  map[Partition]*logState
	sizes map[string]topicSize
}

// NewSurvey returns a survey that knows nothing.
func NewSurvey() *Survey {
	return &Survey{logs: map[Partition]*logState{}, sizes: map[string]topicSize{}}
}

// logState is what is remembered of one partition.
type logState struct {
	bounds           Bounds
	boundsAt         time.Time
	transactionSince time.Time // as in Outlook
	// previous is where the log ended at the look before that. awaited is the same for
	// the last first record that was not yet fetched.
	previous, awaited logEnd

	measured      Bounds  // the bounds when its size was last asked for
	diskPerOffset float64 // that size over its length, or 0
	history       history

	probe                      Probe   // the latest
	probedBytes, probedRecords float64 // moving sums over the recent ones
}

// logEnd says that nothing had been written from offset on, at a time.
type logEnd struct {
	offset int64
	at     time.Time
}

func (s *Survey) log(p Partition) *logState {
	if s.logs[p] == nil {
		s.logs[p] = &logState{}
	}
	return s.logs[p]
}

// NoteBounds takes a log's bounds as of now. They count towards its topic's size from the next [Survey.AddUp].
func (s *Survey) NoteBounds(now time.Time, p Partition, b Bounds) {
	l := s.log(p)
	if b.End == b.Written {
		l.transactionSince = time.Time{}
	} else if l.transactionSince.IsZero() || b.End != l.bounds.End {
		l.transactionSince = now
	}
	if l.probe.InTransaction && b.End > l.probe.First.Offset { // it has ended, and may have been aborted
		l.probe = Probe{}
	}
	l.previous, l.bounds, l.boundsAt = logEnd{l.bounds.Written, l.boundsAt}, b, now
}

// Unmeasured returns the logs that have a size limit, and have changed since their size was last noted.
func (s *Survey) Unmeasured(topics map[string]Topic) map[Partition]Bounds {
	changed := map[Partition]Bounds{}
	for p, l := range s.logs {
		limits, topicBytes := topics[p.Topic].limits()
		if (limits.Bytes > 0 || topicBytes > 0) && l.bounds != l.measured && l.bounds.length() > 0 {
			changed[p] = l.bounds
		}
	}
	return changed
}

// NoteSize takes the size on disk of a log that had the bounds b. It is 0 if the broker did not tell.
func (s *Survey) NoteSize(p Partition, b Bounds, bytes int64) {
	l := s.log(p)
	l.measured = b
	if bytes > 0 {
		l.diskPerOffset = float64(bytes) / b.length()
	}
}

// AddUp renews the size of each topic. It visits every log, so call it once after many notes.
func (s *Survey) AddUp() {
	clear(s.sizes)
	for p, l := range s.logs {
		size := s.sizes[p.Topic]
		if l.diskPerOffset > 0 {
			size.bytes += l.bounds.length() * l.diskPerOffset
		} else {
			size.offsets += l.bounds.length()
		}
		s.sizes[p.Topic] = size
	}
}
