package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file ends a run that has ends to reach: under UntilEnd, or once its subscription is dead.

const (
	// settleFor is how long UntilEnd waits for partitions that another member may be handing over.
	settleFor = 5 * time.Second
	// askOthersEvery spaces its looks at the commits of the partitions that other members keep.
	askOthersEvery = 500 * time.Millisecond
)

// invalidate lets every partition reach its present end, and then ends the run.
func (r *run) invalidate(ctx context.Context, dead *InvalidatedError) {
	r.mu.Lock()
	first := r.dead == nil
	r.dead = cmp.Or(r.dead, dead)
	r.mu.Unlock()
	if !first || r.cfg.UntilEnd {
		return
	}
	ends := r.client.AllBounds(ctx, r.client.Partitions(r.cfg.Topics...)...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ends = ends
	for _, p := range r.owned {
		r.setEnd(p)
	}
}

// setEnd tells p where to finish. It needs r.mu.
func (r *run) setEnd(p *partition) {
	if log := r.ends[kafka.Partition(p.id)]; log.Err != nil {
		p.finishAt(endUnknown)
	} else {
		p.finishAt(log.Value.End)
	}
}

// fallShort notes why a partition cannot reach its end. The others go on to theirs.
func (r *run) fallShort(p Partition, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.short = cmp.Or(r.short, fmt.Errorf("%v: %w: %w", p, ErrEndNotReached, why))
}

// checkFinished ends the run once it has reached its ends.
func (r *run) checkFinished() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if others, done := r.unowned(); done && (r.dead != nil || len(others) == 0) {
		r.finish()
	}
}

// finish needs r.mu.
func (r *run) finish() {
	r.finished = true
	r.cancel()
}

// unowned reports whether every partition of this member has finished, and if so lists the others. It needs r.mu.
func (r *run) unowned() (others []Partition, done bool) {
	if r.ends == nil || !r.member {
		return nil, false
	}
	for _, p := range r.owned {
		if !p.finished.Load() {
			return nil, false
		}
	}
	for p := range maps.Keys(r.ends) {
		if r.owned[Partition(p)] == nil {
			others = append(others, Partition(p))
		}
	}
	return others, true
}

// awaitOthers ends the run once the members that keep the other partitions have committed all that
// is due before those ends. If they stop doing so, it ends the run with an error.
func (r *run) awaitOthers() {
	due := map[Partition]int64{}
	var committed int64 // the sum of those commits, which shows progress
	progressed := time.Now()
	for r.ctx.Err() == nil {
		select {
		case <-r.ctx.Done():
		case <-time.After(askOthersEvery):
		}
		r.mu.Lock()
		others, done := r.unowned()
		settled := r.changed
		r.mu.Unlock()
		if !done || time.Since(settled) < settleFor {
			progressed = time.Now()
			continue
		}
		var behind []Partition
		var sum int64
		err := guard(func() (err error) { // it runs the format's code
			behind, sum, err = r.behind(others, due)
			return err
		})
		if err == nil && sum != committed {
			committed, progressed = sum, time.Now()
		}
		r.mu.Lock()
		switch {
		case r.ctx.Err() != nil || !r.changed.Equal(settled):
		case err == nil && len(behind) == 0:
			r.finish()
		case time.Since(progressed) > r.cfg.StallAfter+r.cfg.SessionTimeout:
			r.short = cmp.Or(r.short, fmt.Errorf("%w: %w", ErrEndNotReached, cmp.Or(err, fmt.Errorf(
				"other members of group %q keep %d partitions, such as %v, and their commits have stopped short of it", r.cfg.Group, len(behind), behind[:min(len(behind), 3)]))))
			r.finish()
		}
		r.mu.Unlock()
	}
}

// behind returns the partitions whose commit is not yet the last one before their end, and the
// sum of their commits. It keeps that last one of each partition in due.
func (r *run) behind(partitions []Partition, due map[Partition]int64) (behind []Partition, sum int64, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, r.cfg.StallAfter+kafka.RequestTimeout)
	defer cancel()
	marks, err := r.groupMarks(ctx, time.Now())
	if err != nil {
		return nil, 0, err
	}
	for _, p := range partitions {
		if _, known := due[p]; !known {
			offset, err := r.lastDue(ctx, p)
			if err != nil {
				return nil, 0, err
			}
			due[p] = offset
		}
		if offset := marks[p].Restart().Offset; offset < due[p] {
			behind, sum = append(behind, p), sum+offset
		}
	}
	slices.SortFunc(behind, Partition.compare)
	return behind, sum, nil
}

// lastDue returns the last place to commit before a partition's end, or 0 if there is none.
func (r *run) lastDue(ctx context.Context, p Partition) (int64, error) {
	log, err := r.client.Bounds(ctx, kafka.Partition(p))
	if err != nil {
		return 0, err
	}
	if then := r.atStart[kafka.Partition(p)]; then.Err == nil {
		log.End = max(then.Value.End, log.Start)
	}
	mark, isCheckpoint, err := r.cfg.locate(ctx, r.client, p, Latest(), log)
	if err != nil || !isCheckpoint {
		return 0, err
	}
	return mark.Offset, nil
}

// outcome is what Run returns.
func (r *run) outcome() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.dead != nil && r.err != nil:
		return errors.Join(r.dead, r.err)
	case r.dead != nil:
		return r.dead
	case r.err != nil:
		return r.err
	case r.short == nil && r.cfg.UntilEnd && !r.finished:
		return fmt.Errorf("%w: %w", ErrEndNotReached, r.caller.Err())
	}
	return r.short
}
