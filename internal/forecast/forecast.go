// Package forecast predicts when retention will purge a partition's uncommitted
// records. It has no clock and does no I/O.
package forecast

import (
	"math"
	"time"
)

// Special durations in a Result.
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

// Sample is a partition at one moment.
type Sample struct {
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

// Limit names one of the [Limits].
type Limit int

// The limits.
const (
	ByAge Limit = iota
	BySize
	ByCompaction
)

// Result is a forecast.
type Result struct {
	// Headroom is the unused part of the tightest known limit, from 0 to 1.
	Headroom float64
	// Complete reports that every limit could be judged.
	Complete bool
	// TimeLeft is how long until a purge at the present rates, and Limit is what
	// makes it. Where that is Never, Limit is the tightest.
	TimeLeft time.Duration
	Limit    Limit
	// CatchUp is how long until nothing is left to read.
	CatchUp time.Duration
}

// window is how far back rates look. It spans many checkpoints, since a commit moves in steps.
const window = 5 * time.Minute

// History holds the recent samples of one partition. The zero value is ready.
type History struct {
	samples []Sample
	// kept is how many offsets the log held after each of its last two purges.
	kept [2]int64
}

// Add notes a sample and returns the forecast as of it.
func (h *History) Add(s Sample, l Limits) Result {
	h.note(s, l)
	if s.Next >= s.End {
		return Result{Headroom: 1, Complete: true, TimeLeft: Never}
	}
	if s.Next < s.Start {
		return Result{Complete: true, CatchUp: Never}
	}
	r := Result{Headroom: 1, Complete: true, TimeLeft: Never, CatchUp: Unknown}
	lag, age := float64(s.End-s.Next), s.At.Sub(s.Oldest).Seconds()

	growth, measured := h.slope(func(s Sample) float64 { return float64(s.End - s.Next) })
	switch {
	case measured:
		r.CatchUp = until(lag, -growth)
	case !s.Oldest.IsZero() && age > 0:
		growth = lag / age // as if the backlog went on piling up
	default:
		growth = math.NaN()
	}

	judgeAge := func(limit time.Duration, known bool, age func(Sample) float64, by Limit) {
		switch {
		case limit > 0 && known:
			ageing, measured := h.slope(age)
			if !measured {
				ageing = 1
			}
			r.judge(age(s), limit.Seconds(), min(ageing, 1), by)
		case limit >= 0:
			r.Complete = false
		}
	}
	judgeAge(l.Age, !s.Oldest.IsZero(), Sample.age, ByAge)
	judgeAge(l.Tombstones, !s.Oldest.IsZero() || !s.Since.IsZero(), Sample.deleteAge, ByCompaction)
	switch {
	case l.Bytes > 0 && s.BytesPerOffset > 0:
		r.judge(lag, float64(l.Bytes)/s.BytesPerOffset, growth, BySize)
	case l.Bytes >= 0:
		r.Complete = false
	}
	if !l.Confirmed && min(h.kept[0], h.kept[1]) > 0 {
		r.judge(lag, float64(max(h.kept[0], h.kept[1])), growth, BySize)
	}
	if !r.Complete && r.TimeLeft == Never {
		r.TimeLeft = Unknown
	}
	return r
}

// judge applies one limit, of which used is taken and growing by rate each second.
func (r *Result) judge(used, limit, rate float64, by Limit) {
	headroom, left := min(max(1-used/limit, 0), 1), until(limit-used, rate)
	switch {
	case left == Unknown && r.TimeLeft == Never, left != Unknown && left < r.TimeLeft:
		r.TimeLeft, r.Limit = left, by
	case headroom < r.Headroom && (r.TimeLeft == Never || r.TimeLeft == Unknown):
		r.Limit = by
	}
	r.Headroom = min(r.Headroom, headroom)
}

func until(distance, speed float64) time.Duration {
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

func (s Sample) age() float64 {
	if s.Oldest.IsZero() {
		return 0
	}
	return s.At.Sub(s.Oldest).Seconds()
}

func (s Sample) deleteAge() float64 {
	if s.Since.IsZero() || s.Next >= s.End {
		return s.age()
	}
	return s.At.Sub(s.Since).Seconds()
}

func (h *History) note(s Sample, l Limits) {
	if n := len(h.samples); n > 0 {
		last := h.samples[n-1]
		if s.Start > last.Start {
			h.kept = [2]int64{h.kept[1], s.End - s.Start}
		}
		if s.Next < last.Next || s.End < last.End { // a seek, or another log
			h.samples = nil
		}
	}
	span := window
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
func (h *History) slope(y func(Sample) float64) (float64, bool) {
	first, n := h.samples[0], float64(len(h.samples))
	var sumX, sumY, sumXX, sumXY float64
	for _, s := range h.samples {
		dx, dy := s.At.Sub(first.At).Seconds(), y(s)-y(first)
		sumX, sumY, sumXX, sumXY = sumX+dx, sumY+dy, sumXX+dx*dx, sumXY+dx*dy
	}
	spread := n*sumXX - sumX*sumX
	return (n*sumXY - sumX*sumY) / spread, spread > 0
}
