package mirror

import (
	"context"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// A row that differs may only be on its way. So a difference counts only if the source's row
// stays the same from before the copy has caught up until after. Meanwhile both sides are read again and
// again, which clears most rows early, and shows up one that keeps going back and forth between two values.

const (
	// maxOpen is how many rows wait for the copy to catch up together.
	maxOpen = 20000
	// maxRounds is how often the copy is let catch up with a row that keeps changing.
	maxRounds = 5
	// lookEvery is the shortest time between two reads of the rows that wait.
	lookEvery = 200 * time.Millisecond
	// keptImages is how many of the source's states of a row are remembered.
	keptImages = 32
)

// origin says which scans have met a row.
type origin int

const (
	inBoth origin = iota
	inSource
	inCopy
)

// suspect is a row that the scans did not find to be equal.
type suspect struct {
	id     string
	key    codec.Row
	origin origin

	// history has the source's states of it, newest last, and copied is the copy's present one.
	history []image
	copied  image
	changed bool // in the source, during this round
}

func (s *suspect) latest() image { return s.history[len(s.history)-1] }

// isCleared reports a row that the copy has as the source had it at some time during the comparison. It also
// reports one that is the other scan's to judge, which keeps a row that both have met apart from being named twice.
func (s *suspect) isCleared() bool {
	if s.origin == inCopy && s.latest().exists() || s.origin == inSource && !s.history[0].exists() {
		return true
	}
	return slices.ContainsFunc(s.history, func(i image) bool {
		_, differs := i.differences(s.copied)
		return !differs
	})
}

func (c *comparison) suspect(id string, key codec.Row, o origin) {
	c.suspects = append(c.suspects, &suspect{id: id, key: codec.Event{Key: key}.Clone().Key, origin: o})
}

// recheck reads the suspects again once there are enough, and settles those that differ once there are enough of them.
func (c *comparison) recheck(ctx context.Context, all bool) error {
	if len(c.suspects) >= lookUpKeys || all {
		differing, _, err := c.look(ctx, c.suspects)
		if err != nil {
			return err
		}
		c.suspects, c.open = nil, append(c.open, differing...)
	}
	if len(c.open) < maxOpen && !all {
		return nil
	}
	open := c.open
	c.open = nil
	err := c.settle(ctx, open)
	c.progress.Waiting = 0
	c.showProgress()
	return err
}

// look reads the copy and then the source. It returns the suspects that are not cleared, and the source's time.
func (c *comparison) look(ctx context.Context, suspects []*suspect) (_ []*suspect, at time.Time, err error) {
	if len(suspects) == 0 {
		return nil, at, nil
	}
	copied, err := c.readCopy(ctx, suspects)
	if err != nil {
		return nil, at, err
	}
	originals, at, err := c.readSource(ctx, suspects)
	if err != nil {
		return nil, at, err
	}
	for i, s := range suspects {
		if s.copied = copied[i]; s.history == nil || !slices.Equal(s.latest().sums, originals[i].sums) {
			s.changed, s.history = true, append(s.history[max(len(s.history)-keptImages, 0):], originals[i])
		}
	}
	return slices.DeleteFunc(suspects, (*suspect).isCleared), at, nil
}

// settle reports each of the rows that cannot be cleared.
func (c *comparison) settle(ctx context.Context, open []*suspect) error {
	open, at, err := c.look(ctx, open)
	reason := "it kept changing in the source, and the copy did not keep up with it"
	for round := 0; round < maxRounds && len(open) > 0 && err == nil; round++ {
		for _, s := range open {
			s.changed = false
		}
		var behind string
		if open, at, behind, err = c.awaitCopy(ctx, open, at); err != nil || behind != "" {
			reason = behind
			break
		}
		steady := slices.DeleteFunc(slices.Clone(open), func(s *suspect) bool { return s.changed })
		open = slices.DeleteFunc(open, func(s *suspect) bool { return !s.changed })
		err = c.tellDifferences(ctx, steady)
	}
	for _, s := range open {
		if err == nil {
			err = c.tell(Difference{Key: s.key, Verdict: Unsettled, Reason: reason})
		}
	}
	return err
}

// awaitCopy looks at the rows until the copy has all that the source did up to a time, and once after that. If it gives up, it says why.
func (c *comparison) awaitCopy(ctx context.Context, open []*suspect, since time.Time) (_ []*suspect, at time.Time, behind string, err error) {
	goal, pause := newGoal(c.name, since), lookEvery
	for giveUp := time.Now().Add(c.Wait); ; {
		c.progress.Waiting = len(open)
		c.showProgress()
		select {
		case <-ctx.Done():
			return nil, at, "", ctx.Err()
		case <-time.After(pause):
		}
		if c.stream != nil {
			if err := c.repairer.persist(ctx, func() (err error) {
				behind, err = c.stream.behind(ctx, goal, at)
				return err
			}); err != nil {
				return nil, at, "", err
			}
		}
		began := time.Now()
		if open, at, err = c.look(ctx, open); err != nil || behind == "" || len(open) == 0 || began.After(giveUp) {
			return open, at, behind, err
		}
		pause = max(lookEvery, time.Since(began))
	}
}

func (c *comparison) tellDifferences(ctx context.Context, settled []*suspect) error {
	for len(settled) > 0 {
		some := settled[:repairedAtOnce(settled)]
		settled = settled[len(some):]
		found := make([]Difference, len(some))
		for i, s := range some {
			d := Difference{Key: s.key, Verdict: Changed}
			switch d.Columns, _ = s.latest().differences(s.copied); {
			case !s.copied.exists():
				d.Verdict = Missing
			case !s.latest().exists():
				d.Verdict = Extra
			}
			found[i] = d
		}
		var failure error
		if c.Repair {
			failure = c.repair(ctx, some, found)
		}
		for _, d := range found {
			if err := c.tell(d); err != nil {
				return err
			}
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

func (c *comparison) tell(d Difference) error {
	switch d.Table = c.name; {
	case d.Verdict == Unsettled:
		c.progress.Unsettled++
	case d.Repaired:
		c.progress.Repaired++
		fallthrough
	default:
		c.progress.Differ++
	}
	return c.report(d)
}
