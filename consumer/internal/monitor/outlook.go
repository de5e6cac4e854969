package monitor

import (
	"cmp"
	"time"
)

// Restart is where a restart would begin.
type Restart struct {
	Offset int64 // -1 while that is not known
	// Since is the earliest time at which a delete that it needs may have been written, or zero.
	Since time.Time
	// FirstRead is how long the log's first reading may take, however soon compaction
	// removes deletes. It is 0 if the restart is not part of one.
	FirstRead time.Duration
}

// Outlook is a partition's lag and forecast. The zero Outlook knows nothing.
type Outlook struct {
	At  time.Time
	Log Bounds
	// TransactionSince is when an open Kafka transaction was first seen at Log.End, or zero.
	TransactionSince time.Time

	From    int64         // the first offset that a restart would need
	Lag     int64         // the offsets from there on
	LagTime time.Duration // the age of the record there
	// AgeEstimated reports that this record has not been fetched, so LagTime is at best an estimate.
	AgeEstimated bool

	Forecast Forecast
	Limits   Limits
	// LimitsPending reports that Limits lacks the broker's, which it has neither given nor refused.
	LimitsPending bool
}

// Assess returns the outlook of p, given where it would restart and what is known of
// the first record from there. Each call adds to the history that rates are taken from.
func (s *Survey) Assess(now time.Time, p Partition, topic Topic, restart Restart, first FirstRecord) Outlook {
	l := s.log(p)
	first = l.withProbe(first)
	next := first.Offset
	if first.From < l.bounds.Start {
		next = first.From // it is purged, whether or not it held a record
	}
	perOffset := l.bytesPerOffset(first)
	o := Outlook{
		At: now, Log: l.bounds, TransactionSince: l.transactionSince, From: next, Lag: max(l.bounds.Written-next, 0),
		Limits: s.sizes[p.Topic].limitsOf(topic, l, perOffset),
	}
	o.LimitsPending = !topic.Answered && !o.Limits.Confirmed
	o.AgeEstimated = o.Lag > 0 && !first.Found && next >= l.bounds.Start

	latest := sample{At: now, Start: l.bounds.Start, End: l.bounds.Written, Next: next, Since: restart.Since, BytesPerOffset: perOffset}
	if restart.FirstRead > 0 && o.Limits.Tombstones > 0 {
		o.Limits.Tombstones, latest.Since = max(o.Limits.Tombstones, restart.FirstRead), cmp.Or(restart.Since, now)
	}
	if o.AgeEstimated && first.Time.IsZero() {
		first.Time = l.writtenAfter(first.Offset)
	}
	if o.Lag > 0 && first.Time.UnixMilli() > 0 {
		latest.Oldest, o.LagTime = first.Time, max(now.Sub(first.Time), 0)
	}

	past := &l.history
	if o.AgeEstimated && latest.Oldest.IsZero() {
		past = &history{} // a sample with no age would bend the rates
	}
	o.Forecast = past.predict(latest, o.Limits).graded(next < l.bounds.Start)
	if o.LimitsPending && o.Lag > 0 && o.Forecast.Risk == RiskNone {
		o.Forecast = UnknownForecast() // the broker's limits may be tighter than the service's
	}
	return o
}

// bytesPerOffset takes the larger of the log's mean and the backlog's, or is 0 if neither is known.
func (l *logState) bytesPerOffset(first FirstRecord) float64 {
	backlog := first.bytesPerOffset
	if backlog == 0 && l.probedRecords > 0 {
		backlog = l.probedBytes / l.probedRecords
	}
	return max(backlog, l.diskPerOffset)
}

// writtenAfter returns a time at which the log had not reached offset, or zero.
func (l *logState) writtenAfter(offset int64) time.Time {
	if l.previous.offset <= offset {
		l.awaited = logEnd{offset, l.previous.at}
	}
	if l.awaited.offset != offset {
		return time.Time{}
	}
	return l.awaited.at
}
