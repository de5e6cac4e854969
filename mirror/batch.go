package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// batch is the row changes of one transaction. It is written in steps, each as its net effect, and at first in one.
//
// A step that the target refuses is halved, and the transaction begins again. That finds the
// event to blame, if there is one. If a net effect alone broke a constraint, the steps end up passing through the source's own states.
type batch struct {
	events []*codec.Event
	cuts   []int // where the steps after the first begin, in order
	// from and to bound the step in hand.
	from, to int
}

func (b *batch) write(x *txn) error {
	most := len(b.events) // in one step
	for b.from = 0; b.from < len(b.events); b.from = b.to {
		b.to = min(b.from+most, len(b.events))
		if next, _ := slices.BinarySearch(b.cuts, b.from+1); next < len(b.cuts) {
			b.to = min(b.to, b.cuts[next])
		}
		if done := slices.IndexFunc(b.events[b.from+1:b.to], x.isDone); done >= 0 { // the table has another shape from there on
			b.to = b.from + 1 + done
		}
		for err := errTooMuch; err != nil; {
			switch err = x.writeStep(b.events[b.from:b.to]); {
			case errors.Is(err, errTooMuch) && b.to-b.from > 1: // it has written nothing
				most = (b.to - b.from) / 2
				b.to = b.from + most
			case err != nil:
				return err
			}
		}
	}
	return nil
}

// eventError is the refusal of one event.
type eventError struct {
	event *codec.Event
	error
}

func (e *eventError) Unwrap() error { return e.error }

// needsCollection reports a collection that has to be created in a transaction of its own.
type needsCollection struct{ name codec.Name }

func (e *needsCollection) Error() string { return fmt.Sprintf("%q does not exist yet", e.name) }

// apply commits write, which writes the batch. Each event that the target refuses goes to setAside, and out of the batch.
func (w *writer) apply(ctx context.Context, b *batch, setAside func(*codec.Event, error) error, write func(*txn) error) error {
	for {
		b.from, b.to = 0, 0
		err := w.transact(ctx, write)
		if missing, ok := errors.AsType[*needsCollection](err); ok {
			if err = w.alter(ctx, func(x *txn) error { return x.ensureCollection(missing.name, nil) }); err == nil {
				continue
			}
		}
		if !errors.Is(err, target.ErrRefused) {
			return err
		}
		if b.from >= b.to { // it was the commit, as under a deferred constraint
			return fmt.Errorf("writing the changes up to %s: %w", b.events[len(b.events)-1].Pos, err)
		}
		blamed := b.from
		if one, ok := errors.AsType[*eventError](err); ok {
			blamed = slices.Index(b.events, one.event)
		} else if b.to-b.from > 1 {
			b.cuts = append(b.cuts, (b.from+b.to)/2)
			slices.Sort(b.cuts)
			continue
		}
		if err := setAside(b.events[blamed], err); err != nil {
			return err
		}
		b.events, b.cuts = slices.Concat(b.events[:blamed], b.events[blamed+1:]), nil
		if len(b.events) > blamed && blamed > 0 {
			b.cuts = []int{blamed} // so the next search leaves out what has passed
		}
	}
}
