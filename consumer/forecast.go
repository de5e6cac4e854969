package consumer

import (
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/internal/forecast"
)

// Special durations in a [Forecast].
const (
	Never   = forecast.Never
	Unknown = forecast.Unknown
)

// Forecast says how near a partition's uncommitted records are to being purged.
type Forecast struct {
	Risk Risk
	// Headroom is the unused part of the tightest limit that is known, from 0 to 1.
	Headroom float64
	// TimeLeft is how long until loss begins at the present rates, or [Never] or
	// [Unknown]. Brokers purge whole segments, so the loss may come later.
	TimeLeft time.Duration
	// BySize reports that the size limit comes first, and ByCompaction that compaction
	// does, by removing unread deletes. With neither, it is the age limit.
	BySize, ByCompaction bool
	// CatchUp is how long until the commit reaches the log's end, or [Never] or [Unknown].
	CatchUp time.Duration
}

// Risk grades a forecast. Higher is worse, except that RiskUnknown may be anything.
type Risk int

// The grades of risk.
const (
	RiskUnknown  Risk = iota // a limit is not known, or the broker does not answer
	RiskNone                 // at least half of the retention window is left
	RiskWarning              // less than half is left
	RiskCritical             // less than a tenth is left
	RiskLost                 // records that a restart would need are purged
)

// String returns unknown, none, warning, critical or lost.
func (r Risk) String() string {
	if names := [...]string{"unknown", "none", "warning", "critical", "lost"}; r >= 0 && int(r) < len(names) {
		return names[r]
	}
	return fmt.Sprintf("risk(%d)", int(r))
}

var unknownForecast = Forecast{TimeLeft: Unknown, CatchUp: Unknown}

func graded(r forecast.Result, lost bool) Forecast {
	f := Forecast{Headroom: r.Headroom, TimeLeft: r.TimeLeft, CatchUp: r.CatchUp}
	f.BySize, f.ByCompaction = r.Limit == forecast.BySize, r.Limit == forecast.ByCompaction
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
		text = fmt.Sprintf("starts losing data in about %s, by %s", roughly(f.TimeLeft), limit)
	}
	switch f.CatchUp {
	case Unknown:
		return text + ", unless its commit moves"
	case Never:
		return text + ", and at this rate will not catch up"
	}
	return text + ", and at this rate catches up in about " + roughly(f.CatchUp)
}

// roughly spells a duration in one unit.
func roughly(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= 100*time.Minute:
		return fmt.Sprintf("%.0f hours", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	case d >= 2*time.Second:
		return fmt.Sprintf("%.0f seconds", d.Seconds())
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}
