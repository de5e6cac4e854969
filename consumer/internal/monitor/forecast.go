package monitor

import (
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/consumer/internal/rough"
)

// Forecast says how near a partition's uncommitted records are to being purged.
// Package consumer publishes it, and describes its fields.
type Forecast struct {
	Risk                 Risk
	Headroom             float64
	TimeLeft             time.Duration
	BySize, ByCompaction bool
	CatchUp              time.Duration
}

// Risk grades a forecast.
type Risk int

// The grades of risk. Package consumer publishes and describes each under the same name.
const (
	RiskUnknown Risk = iota
	RiskNone
	RiskWarning
	RiskCritical
	RiskLost
)

// UnknownForecast returns the forecast that says nothing.
func UnknownForecast() Forecast { return Forecast{TimeLeft: Unknown, CatchUp: Unknown} }

func (r prediction) graded(lost bool) Forecast {
	f := Forecast{Headroom: r.Headroom, TimeLeft: r.TimeLeft, CatchUp: r.CatchUp}
	f.BySize, f.ByCompaction = r.Limit == bySize, r.Limit == byCompaction
	switch {
	case lost:
		f.Risk = RiskLost
	case r.Headroom < 0.1:
		f.Risk = RiskCritical
	case r.Headroom < 0.5:
		f.Risk = RiskWarning
	case r.Complete:
		f.Risk = RiskNone
	}
	return f
}

// String returns the forecast in words, as in "starts losing data in about
// 40 minutes, by size, and at this rate will not catch up".
func (f Forecast) String() string {
	limit := "age"
	switch {
	case f.BySize:
		limit = "size"
	case f.ByCompaction:
		limit = "compaction"
	}
	var text string
	switch {
	case f.Risk == RiskLost:
		return "uncommitted records have been purged"
	case f.Risk == RiskUnknown:
		return "the time left before loss is unknown"
	case f.Risk == RiskNone && f.TimeLeft == Never:
		return "not at risk"
	case f.TimeLeft == 0:
		text = "may start losing data at any moment, by " + limit
	case f.TimeLeft == Never || f.TimeLeft == Unknown:
		text = fmt.Sprintf("has %.0f%% of its retention left, by %s", 100*f.Headroom, limit)
	default:
		text = fmt.Sprintf("starts losing data in about %s, by %s", rough.Duration(f.TimeLeft), limit)
	}
	switch f.CatchUp {
	case Unknown:
		return text + ", unless its commit moves"
	case Never:
		return text + ", and at this rate will not catch up"
	}
	return text + ", and at this rate catches up in about " + rough.Duration(f.CatchUp)
}
