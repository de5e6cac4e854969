package consumer

import (
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
)

// Special durations in a [Forecast].
const (
	Never   = monitor.Never
	Unknown = monitor.Unknown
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

// String returns the forecast in words, as in "starts losing data in about
// 40 minutes, by size, and at this rate will not catch up".
func (f Forecast) String() string {
	return monitor.Forecast{
		Risk: monitor.Risk(f.Risk), Headroom: f.Headroom, TimeLeft: f.TimeLeft, BySize: f.BySize, ByCompaction: f.ByCompaction, CatchUp: f.CatchUp,
	}.String()
}

func publicForecast(f monitor.Forecast) Forecast {
	return Forecast{Risk: Risk(f.Risk), Headroom: f.Headroom, TimeLeft: f.TimeLeft, BySize: f.BySize, ByCompaction: f.ByCompaction, CatchUp: f.CatchUp}
}
