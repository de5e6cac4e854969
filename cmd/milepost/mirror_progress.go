package main

import (
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/consumer"
)

// rateWindow is how long a stretch the rate of changes is taken over.
const rateWindow = 2 * time.Second

// mirrorProgress is the line that a terminal shows while a mirror runs.
func mirrorProgress(status func() consumer.Status) (line func() string) {
	tally := changeTally{events: map[consumer.Partition]uint64{}, windowBegan: time.Now()}
	return func() string {
		s := status()
		tally.add(s, time.Now())
		return tally.line(s)
	}
}

// changeTally counts a member's changes through rebalances, at which each partition's count begins again.
type changeTally struct {
	events map[consumer.Partition]uint64 // as last seen
	total  uint64

	windowBegan  time.Time
	beforeWindow uint64  // what total was then
	rate         float64 // a second, in the window before
}

func (t *changeTally) add(s consumer.Status, now time.Time) {
	for _, p := range s.Partitions {
		if last := t.events[p.Partition]; p.Events >= last {
			t.total += p.Events - last
		} else {
			t.total += p.Events
		}
		t.events[p.Partition] = p.Events
	}
	if elapsed := now.Sub(t.windowBegan); elapsed >= rateWindow {
		t.rate = float64(t.total-t.beforeWindow) / elapsed.Seconds()
		t.windowBegan, t.beforeWindow = now, t.total
	}
}

func (t *changeTally) line(s consumer.Status) string {
	var lag int64
	known := false
	for _, p := range s.Partitions {
		if p.Position >= 0 && p.LogEnd >= 0 {
			lag, known = lag+max(p.LogEnd-p.Position, 0), true
		}
	}
	switch {
	case s.Load.Tables > 0 && s.Load.ID == 0:
		return fmt.Sprintf("waiting to load; lag %d", lag)
	case s.Load.Tables > 0: // the name comes last, as the line may be cut
		return fmt.Sprintf("loading: %s; lag %d; %s", loadFigures(s.Load), lag, s.Load.Table)
	case s.Member && len(s.Partitions) == 0:
		return "waiting to be given a partition..."
	case !known:
		return "connecting..."
	case lag == 0:
		return fmt.Sprintf("%d changes, %.0f a second; caught up", t.total, t.rate)
	}
	return fmt.Sprintf("%d changes, %.0f a second; lag %d", t.total, t.rate, lag)
}

// loadFigures is a shorter [consumer.LoadStatus.String], to leave room for the lag.
func loadFigures(l consumer.LoadStatus) string {
	text := rowCount(l.Rows)
	if l.RowsLeft >= 0 {
		text += fmt.Sprintf(", about %d to go", l.RowsLeft)
	}
	if l.TimeLeft != consumer.Unknown {
		text += fmt.Sprintf(", in %v", l.TimeLeft.Round(time.Second))
	}
	return text
}
