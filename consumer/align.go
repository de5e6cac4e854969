package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// errNeverAligned ends a partition that can go no further, without ending the others.
var errNeverAligned = errors.New("a DDL cannot be aligned")

// aligner is the barrier at which a topic's partitions meet for each DDL.
type aligner struct {
	count func() int // of the topic's partitions

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
	seats   map[int32]*seat
	// delivered holds the DDLs that some partition may yet show.
	delivered  map[ddlID]bool
	delivering bool
	// barrier is how far each partition was durable at the last DDL. Marks carry
	// it, so that a restart replays no row from before a DDL that has run.
	// Invariant: it is replaced and never changed.
	barrier []checkpoint.Point
}

type seat struct {
	waiting   *ddlID
	watermark uint64
	flushed   checkpoint.Point
	left      bool // it will read no further
}

type ddlID struct {
	sequence uint64
	table    codec.Name
	sql      string
}

func idOf(e *codec.Event) ddlID { return ddlID{e.Source.Sequence, e.Table, e.DDL.SQL} }

func newAligner(count func() int) *aligner {
	return &aligner{count: count, changed: make(chan struct{}), seats: map[int32]*seat{}, delivered: map[ddlID]bool{}}
}

func (a *aligner) broadcast() {
	close(a.changed)
	a.changed = make(chan struct{})
}

// wait releases a.mu until something changes.
func (a *aligner) wait(ctx context.Context) error {
	changed := a.changed
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return errStopped
	}
}

// enter waits for every partition, and returns how far this one had come at the
// last DDL that any of them knows of.
func (a *aligner) enter(ctx context.Context, id int32, barrier []checkpoint.Point) (checkpoint.Point, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seats[id] = &seat{}
	for i, point := range barrier {
		a.raise(int32(i), point)
	}
	a.broadcast()
	for len(a.seats) < a.count() {
		if err := a.wait(ctx); err != nil {
			return checkpoint.Point{}, err
		}
	}
	if int(id) >= len(a.barrier) {
		return checkpoint.Point{}, nil
	}
	return a.barrier[id], nil
}

func (a *aligner) raise(id int32, point checkpoint.Point) {
	barrier := make([]checkpoint.Point, max(len(a.barrier), int(id)+1))
	if copy(barrier, a.barrier); point.After(barrier[id]) {
		barrier[id] = point
	}
	a.barrier = barrier
}

// arrive returns once e has been delivered, by this partition's deliver or
// another's. Everything before e in this partition must be durable.
func (a *aligner) arrive(ctx context.Context, id int32, e *codec.Event, point checkpoint.Point, deliver func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	ddl, s := idOf(e), a.seats[id]
	s.waiting, s.flushed = &ddl, checkpoint.Point{Offset: point.Offset, Events: point.Events - 1}
	defer func() { s.waiting = nil }()
	a.broadcast()

	for !a.delivered[ddl] {
		missing, abandoned := a.missing(ddl)
		switch {
		case len(abandoned) > 0:
			return fmt.Errorf("%w: partitions %v end without the one at offset %d. If they never get it, check that the producer writes to every partition",
				errNeverAligned, abandoned, e.Pos.Offset)
		case len(missing) > 0 || a.delivering || a.first() != id:
			if err := a.wait(ctx); err != nil {
				return err
			}
			continue
		}
		a.delivering = true
		a.mu.Unlock()
		err := deliver()
		a.mu.Lock()
		if err != nil {
			return err // the others wait until they are stopped
		}
		for other, seat := range a.seats {
			if seat.waiting != nil && *seat.waiting == ddl {
				seat.flushed.Events++
			}
			a.raise(other, seat.flushed)
		}
		a.delivering, a.delivered[ddl] = false, true
		a.broadcast()
	}
	return nil
}

// waits reports whether s is at a DDL that has not been delivered.
func (a *aligner) waits(s *seat) bool { return s.waiting != nil && !a.delivered[*s.waiting] }

// missing lists the partitions that have not reached ddl, and those of them that never will.
func (a *aligner) missing(ddl ddlID) (ids, abandoned []int32) {
	for id := range int32(a.count()) {
		if s := a.seats[id]; s == nil || !a.waits(s) && s.watermark <= ddl.sequence {
			if ids = append(ids, id); s != nil && s.left {
				abandoned = append(abandoned, id)
			}
		}
	}
	return ids, abandoned
}

// first returns the lowest partition among those that wait at the oldest DDL, or -1.
func (a *aligner) first() int32 {
	first := int32(-1)
	for _, id := range slices.Sorted(maps.Keys(a.seats)) {
		if s := a.seats[id]; a.waits(s) && (first < 0 || s.waiting.sequence < a.seats[first].waiting.sequence) {
			first = id
		}
	}
	return first
}

// skipped notes a DDL that was delivered before this assignment.
func (a *aligner) skipped(e *codec.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.delivered[idOf(e)] = true
	a.broadcast()
}

// passed notes a watermark, with everything before point durable.
func (a *aligner) passed(id int32, watermark uint64, point checkpoint.Point) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.seats[id]
	s.watermark, s.flushed = max(s.watermark, watermark), point
	lowest := s.watermark
	for _, other := range a.seats {
		lowest = min(lowest, other.watermark)
	}
	// Below every watermark, the decoders flag a DDL as a repeat.
	maps.DeleteFunc(a.delivered, func(ddl ddlID, _ bool) bool { return ddl.sequence < lowest })
	a.broadcast()
}

func (a *aligner) leave(id int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seats[id].left = true
	a.broadcast()
}

func (a *aligner) lastBarrier() []checkpoint.Point {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.barrier
}

// awaited lists the partitions that id is waiting for.
func (a *aligner) awaited(id int32) []int32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.seats[id]; s != nil && s.waiting != nil {
		if ids, _ := a.missing(*s.waiting); len(ids) > 0 {
			return ids
		}
		return []int32{a.first()}
	}
	var ids []int32
	for other := range int32(a.count()) {
		if a.seats[other] == nil {
			ids = append(ids, other)
		}
	}
	return ids
}
