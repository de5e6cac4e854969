package monitor

import (
	"math"
	"time"
)

// Special durations in a [Forecast].
const (
	Unknown time.Duration = -1
	Never   time.Duration = math.MaxInt64
)

// Limits is a partition's retention. Zero is unknown, and negative is no limit.
type Limits struct {
	Age   time.Duration
	Bytes int64
	// Tombstones is how long compaction keeps a delete.
	Tombstones time.Duration
	// Confirmed reports that the broker or the user gave Age and Bytes. If not, what the
	// broker is seen to purge counts too.
	Confirmed bool
}

// sample is a partition at one moment.
type sample struct {
	At         time.Time
	Start, End int64
	// Next is the first readable offset that a restart needs, or End.
	Next int64
	// Oldest is that record's timestamp. It is zero if it has none.
	Oldest time.Time
	// Since is the earliest time at which an unread delete may have been written.
	// If it is zero, Oldest stands in.
	Since time.Time
	// BytesPerOffset is the mean size on the broker, or 0 if that is not known.
	BytesPerOffset float64
}

// limitKind names one of the [Limits].
type limitKind int

const (
	byAge limitKind = iota
	bySize
	byCompaction
)

// prediction is a [Forecast] before its risk is graded.
type prediction struct {
	// Headroom is the unused part of the tightest known limit, from 0 to 1.
	Headroom float64
	// Complete reports that every limit could be judged.
	Complete bool
	// TimeLeft is how long until a purge at the present rates, and Limit is what
	// makes it. Where that is Never, Limit is the tightest.
	TimeLeft time.Duration
	Limit    limitKind
	// CatchUp is how long until nothing is left to read.
	CatchUp time.Duration
}

// rateWindow is how far back rates look. It spans many checkpoints, since a commit moves in steps.
const rateWindow = 5 * time.Minute

// history holds the recent samples of one partition. The zero value is ready.
type history struct {
	samples []sample
	// kept is how many offsets the log held after each of its last two purges.
	kept [2]int64
}

// predict notes a sample and returns the forecast as of it.
func (h *history) predict(s sample, l Limits) prediction {
	h.note(s, l)
	if s.Next >= s.End {
		return prediction{Headroom: 1, Complete: true, TimeLeft: Never}
	}
	if s.Next < s.Start {
		return prediction{Complete: true, CatchUp: Never}
	}
	r := prediction{Headroom: 1, Complete: true, TimeLeft: Never, CatchUp: Unknown}
	lag, age := float64(s.End-s.Next), s.At.Sub(s.Oldest).Seconds()

	growth, measured := h.slope(func(s sample) float64 { return float64(s.End - s.Next) })
	switch {
	case measured:
		r.CatchUp = timeToCover(lag, -growth)
	case !s.Oldest.IsZero() && age > 0:
		growth = lag / age // as if the backlog went on piling up
	default:
		growth = math.NaN()
	}

	applyAge := func(limit time.Duration, known bool, age func(sample) float64, by limitKind) {
		switch {
		case limit > 0 && known:
			ageing, measured := h.slope(age)
			if !measured {
				ageing = 1
			}
			r.apply(age(s), limit.Seconds(), min(ageing, 1), by)
		case limit >= 0:
			r.Complete = false
		}
	}
	applyAge(l.Age, !s.Oldest.IsZero(), sample.age, byAge)
	applyAge(l.Tombstones, !s.Oldest.IsZero() || !s.Since.IsZero(), sample.deleteAge, byCompaction)
	switch {
	case l.Bytes > 0 && s.BytesPerOffset > 0:
		r.apply(lag, float64(l.Bytes)/s.BytesPerOffset, growth, bySize)
	case l.Bytes >= 0:
		r.Complete = false
	}
	if !l.Confirmed && min(h.kept[0], h.kept[1]) > 0 {
		r.apply(lag, float64(max(h.kept[0], h.kept[1])), growth, bySize)
	}
	if !r.Complete && r.TimeLeft == Never {
		r.TimeLeft = Unknown
	}
	return r
}

// apply takes one limit into account, of which used is taken and growing by rate each second.
func (r *prediction) apply(used, limit, rate float64, by limitKind) {
	headroom, left := min(max(1-used/limit, 0), 1), timeToCover(limit-used, rate)
	switch {
	case left == Unknown && r.TimeLeft == Never, left != Unknown && left < r.TimeLeft:
		r.TimeLeft, r.Limit = left, by
	case headroom < r.Headroom && (r.TimeLeft == Never || r.TimeLeft == Unknown):
		r.Limit = by
	}
	r.Headroom = min(r.Headroom, headroom)
}

// timeToCover returns Unknown for a speed that is NaN.
func timeToCover(distance, speed float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	switch {
	case distance <= 0:
		return 0
	case math.IsNaN(speed):
		return Unknown
	case speed <= 0 || distance/speed > century:
		return Never
	}
	return time.Duration(distance / speed * float64(time.Second))
}

func (s sample) age() float64 {
	if s.Oldest.IsZero() {
		return 0
	}
	return s.At.Sub(s.Oldest).Seconds()
}

func (s sample) deleteAge() float64 {
	if s.Since.IsZero() || s.Next >= s.End {
		return s.age()
	}
	return s.At.Sub(s.Since).Seconds()
}

func (h *history) note(s sample, l Limits) {
	if n := len(h.samples); n > 0 {
		last := h.samples[n-1]
		if s.Start > last.Start {
			h.kept = [2]int64{h.kept[1], s.End - s.Start}
		}
		if s.Next < last.Next || s.End < last.End { // a seek, or another log
			h.samples = nil
		}
	}
	span := rateWindow
	for _, limit := range [...]time.Duration{l.Age, l.Tombstones} {
		if limit > 0 {
			span = min(span, limit/2)
		}
	}
	h.samples = append(h.samples, s)
	for len(h.samples) > 2 && s.At.Sub(h.samples[0].At) > span {
		h.samples = h.samples[1:]
	}
}

// slope fits a line to y by least squares, and returns its change per second.
func (h *history) slope(y func(sample) float64) (float64, bool) {
	first, n := h.samples[0], float64(len(h.samples))
	var sumX, sumY, sumXX, sumXY float64
	for _, s := range h.samples {
		dx, dy := s.At.Sub(first.At).Seconds(), y(s)-y(first)
		sumX, sumY, sumXX, sumXY = sumX+dx, sumY+dy, sumXX+dx*dx, sumXY+dx*dy
	}
	spread := n*sumXX - sumX*sumX
	return (n*sumXY - sumX*sumY) / spread, spread > 0
}
