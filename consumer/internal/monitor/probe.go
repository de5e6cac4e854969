package monitor

import "time"

// Probe is the result of fetching a partition's first needed record apart from its
// stream. That is a last resort, since the two share the link.
type Probe struct {
	First FirstRecord
	// InTransaction reports that the record is in a transaction that was open, and may yet be aborted.
	InTransaction bool
	// Bytes and Records measure all that the fetch brought.
	Bytes, Records int
}

// NoteProbe takes a probe's result, for [Survey.Assess] to use.
func (s *Survey) NoteProbe(p Partition, probe Probe) {
	const keep = 0.9
	l := s.log(p)
	l.probe = probe
	l.probedBytes, l.probedRecords = keep*l.probedBytes+float64(probe.Bytes), keep*l.probedRecords+float64(probe.Records)
}

// Probed returns what probes have shown of the first record from an offset on.
func (s *Survey) Probed(p Partition, from int64) FirstRecord {
	return s.log(p).withProbe(FirstRecord{From: from, Offset: from})
}

// withProbe adds what the last probe found to what is known of a first record.
func (l *logState) withProbe(first FirstRecord) FirstRecord {
	probed := l.probe.First
	if !first.Found && probed.From <= first.Offset && first.Offset <= probed.Offset && probed.Offset <= l.bounds.Written {
		first.Found, first.Offset = probed.Found, probed.Offset
		if probed.Found {
			first.Time = probed.Time
		}
	}
	return first
}

// ProbeSchedule decides when one partition is probed. The zero value is ready.
type ProbeSchedule struct {
	offset int64
	since  time.Time // when the record at offset was first found missing, or zero
}

// Due takes each outlook in turn. It gives a stream that is fetching some time to
// bring the record by itself, unless an open transaction keeps it from doing so.
func (s *ProbeSchedule) Due(o Outlook, fetching bool, patience time.Duration) bool {
	if !o.AgeEstimated {
		s.since = time.Time{}
		return false
	}
	if s.since.IsZero() || s.offset != o.From {
		s.offset, s.since = o.From, o.At
		return false
	}
	inTransaction := o.From >= o.Log.End
	return inTransaction || !fetching || o.At.Sub(s.since) > patience
}
