package txsink

import (
	"context"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// Retries and dead letters are left to the sinks of consumer.Batches and consumer.Each, which find the
// consumer's settings in the context. Canceling that context is the way to stop one short of a letter.

// blameless is a failure that is worth another try, and that must not make a dead letter.
type blameless struct{ error }

func (e blameless) Unwrap() error { return e.error }

// isFinal reports whether another try would be useless or harmful.
func isFinal(err error) bool {
	return errors.Is(err, target.ErrFenced) || errors.Is(err, ErrEscaped) || errors.Is(err, errSaved)
}

func isEventsFault(err error) bool {
	_, excused := errors.AsType[blameless](err)
	return err != nil && !excused && !isFinal(err)
}

// write stores the position and the events, but for those that go to the dead-letter hook.
func (b *batch[T]) write(ctx context.Context, events []codec.Event) (err error) {
	defer func() {
		if _ = b.close(); errors.Is(err, errSaved) {
			err = nil
		}
	}()
	if len(events) > 0 {
		hasHook, err := retry(ctx, events, func(ctx context.Context) error {
			if err := b.apply(ctx, events); err != nil {
				return err
			}
			return b.commit(ctx)
		})
		if !hasHook || !isEventsFault(err) {
			return err
		}
	}
	for _, e := range events {
		if err := b.acceptOrSetAside(ctx, e); err != nil {
			return err
		}
	}
	// The first try is made here, since the consumer takes any call that succeeds for a sign that the function works.
	if err := b.commit(ctx); err == nil || isFinal(err) {
		return err
	}
	return b.retryOwn(ctx, b.commit)
}

// acceptOrSetAside returns nil once e is accepted, or the dead-letter hook has it.
func (b *batch[T]) acceptOrSetAside(ctx context.Context, e codec.Event) error {
	events := []codec.Event{e}
	for {
		limited, stop := context.WithCancel(ctx)
		var interruption error
		err := writeTo(limited, events, consumer.Each(func(ctx context.Context, e codec.Event) error {
			err := b.accept(ctx, e)
			if err != nil && !isEventsFault(err) {
				interruption = err
				stop()
			}
			return err
		}))
		if stop(); interruption == nil {
			return err
		} else if isFinal(interruption) {
			return interruption
		}

		// Wait for the database. The event's own failures count again once that is back.
		before := len(b.accepted)
		if _, err = retry(ctx, events, func(ctx context.Context) (err error) {
			defer func() { _ = recover() }() // a panic is the event's own failure too
			if err := b.accept(ctx, e); !isEventsFault(err) {
				return err
			}
			return nil
		}); err != nil || len(b.accepted) > before {
			return err
		}
	}
}

// retryOwn is retry for work that has no events. Its notices name the sink's own table.
func (s *store[T]) retryOwn(ctx context.Context, try func(context.Context) error) error {
	standIn := codec.Event{Op: codec.Update, Table: codec.Name{Table: Table}}
	standIn.Pos.Offset = s.offset
	var last error
	_, err := retry(ctx, []codec.Event{standIn}, func(ctx context.Context) error {
		last = try(ctx)
		return last
	})
	if errors.Is(err, last) {
		return last // without the offsets of the stand-in
	}
	return err
}

// retry calls try as consumer.Batches would call its function for these events, but makes no
// dead letters. It reports hasHook if Batches gave up, and went on to try the events one at a time.
func retry(ctx context.Context, events []codec.Event, try func(context.Context) error) (hasHook bool, err error) {
	if len(events) == 1 {
		events = []codec.Event{events[0], events[0]} // a lone event would go to the hook with no further call
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var last error
	err = writeTo(ctx, events, consumer.Batches(func(ctx context.Context, some []codec.Event) error {
		if hasHook = len(some) == 1; !hasHook {
			last = errPanicked // stays if try does not return
			last = try(ctx)
		}
		if hasHook || isFinal(last) {
			stop()
		}
		return last
	}))
	switch {
	case isFinal(last):
		return false, last
	case hasHook:
		return true, fmt.Errorf("the sink kept failing: %w", last)
	}
	return false, err
}

// writeTo gives events to a new sink of a handler that needs neither Flush nor Close.
func writeTo(ctx context.Context, events []codec.Event, h consumer.Handler) error {
	sink, err := h(ctx, consumer.Partition{})
	if err != nil {
		return err
	}
	return sink.Write(ctx, events)
}
