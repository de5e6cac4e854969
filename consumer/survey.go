package consumer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/forecast"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	// surveyStep bounds each request of a survey, so that a silent broker costs only its own answers.
	surveyStep = 3 * time.Second
	// probeBytes is enough records to give a mean size.
	probeBytes = 64 << 10
)

// surveyor gathers what forecasts need, in a few requests for all partitions.
type surveyor struct {
	cfg    *Config
	client *kafka.Client
	// Used only by the one goroutine that refreshes.
	settingsAt time.Time // when every topic's settings were last answered for
	allAt      time.Time // when every partition's bounds were last asked for

	mu     sync.Mutex
	topics map[string]*topicSurvey
	logs   map[Partition]*logSurvey
}

// logSurvey is what is remembered of one partition.
type logSurvey struct {
	bounds kafka.Bounds
	seen   time.Time // when they were so
	// heldSince is when an open transaction was first seen at bounds.End, or zero.
	heldSince time.Time
	// before is where the log ended at the look before that, and awaited the same for
	// the last first record that was not yet fetched.
	before, awaited logEnd

	measured      kafka.Bounds // when its size was last asked for
	diskPerOffset float64      // that size over its length, or 0
	history       forecast.History

	probed                     firstRecord // the last probe's result; no record precedes its offset
	probedOpen                 bool        // it is in a transaction that was open, and may yet be aborted
	probedBytes, probedRecords float64     // of recent probes
}

// logEnd says that nothing had been written from offset on, at a time.
type logEnd struct {
	offset int64
	at     time.Time
}

// outlook is the result of a survey. The zero outlook knows nothing.
type outlook struct {
	at        time.Time
	log       kafka.Bounds
	heldSince time.Time // as in logSurvey
	from      int64     // the first offset that a restart would need
	// unseen reports that the record there has not been fetched, so its age is at best an estimate.
	unseen   bool
	lag      int64
	lagTime  time.Duration
	forecast Forecast
	limits   forecast.Limits
	// unanswered reports that the limits lack the broker's, which it has neither given nor refused.
	unanswered bool
}

func (o *outlook) status(p Partition, committed int64) PartitionStatus {
	if o.at.IsZero() {
		return PartitionStatus{Partition: p, LogStart: -1, Committed: committed, LogEnd: -1, Forecast: unknownForecast}
	}
	return PartitionStatus{
		Partition: p, LogStart: o.log.Start, Committed: committed, LogEnd: o.log.Written, Lag: o.lag, LagTime: o.lagTime, Forecast: o.forecast,
	}
}

func newSurveyor(cfg *Config, client *kafka.Client, bounds map[kafka.Partition]kafka.Answer[kafka.Bounds]) *surveyor {
	s := &surveyor{cfg: cfg, client: client, topics: map[string]*topicSurvey{}, logs: map[Partition]*logSurvey{}}
	for _, topic := range cfg.Topics {
		s.topics[topic] = &topicSurvey{}
	}
	s.noteBounds(bounds)
	return s
}

// log needs s.mu.
func (s *surveyor) log(p Partition) *logSurvey {
	if s.logs[p] == nil {
		s.logs[p] = &logSurvey{}
	}
	return s.logs[p]
}

// refreshBounds returns the partitions' bounds. Now and then it also renews those
// of the topics' other partitions, which share a limit with these.
func (s *surveyor) refreshBounds(ctx context.Context, partitions []kafka.Partition) map[kafka.Partition]kafka.Answer[kafka.Bounds] {
	if time.Since(s.allAt) > settingsFor {
		partitions, s.allAt = s.client.Partitions(s.cfg.Topics...), time.Now()
	}
	limited, cancel := context.WithTimeout(ctx, surveyStep)
	defer cancel()
	bounds := s.client.AllBounds(limited, partitions...)
	s.noteBounds(bounds)
	return bounds
}

// note takes bounds that came from elsewhere.
func (s *surveyor) note(p Partition, log kafka.Bounds) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log(p).setBounds(log)
}

func (s *surveyor) noteBounds(bounds map[kafka.Partition]kafka.Answer[kafka.Bounds]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, a := range bounds {
		if a.Err == nil {
			s.log(Partition(p)).setBounds(a.Value)
		}
	}
	s.addUp()
}

func (l *logSurvey) setBounds(b kafka.Bounds) {
	if b.End == b.Written {
		l.heldSince = time.Time{}
	} else if l.heldSince.IsZero() || b.End != l.bounds.End {
		l.heldSince = time.Now()
	}
	if l.probedOpen && b.End > l.probed.offset {
		l.probed, l.probedOpen = firstRecord{}, false
	}
	l.before, l.bounds, l.seen = logEnd{l.bounds.Written, l.seen}, b, time.Now()
}

// assess forecasts p from its first needed record, and does no I/O.
func (s *surveyor) assess(p Partition, first firstRecord, from restart) outlook {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, topic := s.log(p), s.topics[p.Topic]
	log := l.bounds
	first = l.completed(first)
	if first.perOffset == 0 && l.probedRecords > 0 {
		first.perOffset = l.probedBytes / l.probedRecords
	}
	// The backlog's own records may be larger than the log's mean.
	sample := forecast.Sample{At: time.Now(), Start: log.Start, End: log.Written, Next: first.offset, BytesPerOffset: max(first.perOffset, l.diskPerOffset)}
	if first.from < log.Start {
		sample.Next = first.from
	}
	o := outlook{
		at: sample.At, log: log, heldSince: l.heldSince, from: sample.Next, lag: max(sample.End-sample.Next, 0),
		limits: topic.limits(s.cfg, l, sample.BytesPerOffset),
	}
	if sample.Since = from.since; from.firstRead && o.limits.Tombstones > 0 {
		o.limits.Tombstones, sample.Since = max(o.limits.Tombstones, firstReadWithin), cmp.Or(from.since, sample.At)
	}
	o.unanswered = !topic.answered && !o.limits.Confirmed
	if o.unseen = o.lag > 0 && !first.found && sample.Next >= log.Start; o.unseen && first.time.IsZero() {
		first.time = l.writtenAfter(first.offset)
	}
	if o.lag > 0 && first.time.UnixMilli() > 0 {
		sample.Oldest, o.lagTime = first.time, max(sample.At.Sub(first.time), 0)
	}
	history := &l.history
	if o.unseen && sample.Oldest.IsZero() {
		history = &forecast.History{} // a sample with no age would bend the rates
	}
	o.forecast = graded(history.Add(sample, o.limits), sample.Next < sample.Start)
	if o.unanswered && o.lag > 0 && o.forecast.Risk == RiskNone {
		o.forecast = unknownForecast // the broker's limits may be tighter than the format's
	}
	return o
}

// writtenAfter returns a time at which the log had not reached offset, or zero.
func (l *logSurvey) writtenAfter(offset int64) time.Time {
	if l.before.offset <= offset {
		l.awaited = logEnd{offset, l.before.at}
	}
	if l.awaited.offset != offset {
		return time.Time{}
	}
	return l.awaited.at
}

// completed adds what a probe found to what is known of a first record.
func (l *logSurvey) completed(first firstRecord) firstRecord {
	if p := l.probed; !first.found && p.from <= first.offset && first.offset <= p.offset && p.offset <= l.bounds.Written {
		if first.found, first.offset = p.found, p.offset; p.found {
			first.time = p.time
		}
	}
	return first
}

// probe fetches the first record from offset on, for assess to use. Offsets that hold only
// transaction markers or aborted records are not lag, but those of an open transaction are.
func (s *surveyor) probe(ctx context.Context, p Partition, offset int64, log kafka.Bounds) error {
	s.mu.Lock()
	l := s.log(p)
	first := l.completed(firstRecord{from: offset, offset: offset})
	s.mu.Unlock()
	for !first.found && first.offset >= log.Start && first.offset < log.Written {
		span := kafka.Span{From: first.offset, Bytes: probeBytes, Open: first.offset >= log.End}
		got, err := s.client.Read(ctx, kafka.Partition(p), span, func(rec *codec.Record) bool {
			first.found, first.offset, first.time = true, rec.Offset, rec.Time
			return false
		})
		if err != nil {
			return err
		}
		if !first.found {
			first.offset = got.Next
		}
		s.mu.Lock()
		l.probed, l.probedOpen = first, span.Open
		l.probedBytes, l.probedRecords = 0.9*l.probedBytes+float64(got.Bytes), 0.9*l.probedRecords+float64(got.Records)
		s.mu.Unlock()
	}
	return nil
}
