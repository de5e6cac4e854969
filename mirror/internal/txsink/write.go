package txsink

import (
	"context"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// write stores the position and the events, but for those that go to the dead-letter hook.
//
// Retries and letters are left to consumer.Batches. It tries the whole batch, and
// if that keeps failing and there is a hook, one event at a time.
func (b *batch[T]) write(ctx context.Context, events []codec.Event) error {
	defer func() { _ = b.close() }() // only a failure leaves one open, and that says more
	if len(events) > 0 {
		sink, err := consumer.Batches(func(limited context.Context, some []codec.Event) error {
			return b.inTransaction(ctx, limited, func(ctx context.Context) error {
				if len(some) < len(events) {
					return b.accept(ctx, some[0])
				}
				if err := b.apply(ctx, events); err != nil {
					return err
				}
				return b.commit(ctx)
			})
		})(ctx, b.partition)
		if err == nil {
			err = sink.Write(ctx, events)
		}
		if err != nil || b.committed {
			return err
		}
	}
	return consumer.Retry(ctx, func(limited context.Context) error { return b.inTransaction(ctx, limited, b.commit) })
}

// inTransaction runs step in a transaction that has the partition's lock and the
// accepted events. It does nothing if an earlier one was committed after all.
//
// Limited is ctx with the deadline of one call. To repeat the accepted events may take many calls, so each gets that long.
func (b *batch[T]) inTransaction(ctx, limited context.Context, step func(context.Context) error) error {
	timed := func(call func(context.Context) error) error { return call(ctx) }
	if deadline, ok := limited.Deadline(); ok {
		timeout := time.Until(deadline)
		timed = func(call func(context.Context) error) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return call(ctx)
		}
	}
	if b.tx == nil && !b.committed {
		if err := consumer.Retry(ctx, func(ctx context.Context) error {
			if err := b.begin(ctx); err != nil || b.committed {
				return err
			}
			for i := range b.accepted {
				if err := timed(func(ctx context.Context) error { return b.apply(ctx, b.accepted[i:i+1]) }); err != nil {
					return fmt.Errorf("an event that had worked failed when it was repeated: %w", err)
				}
			}
			return nil
		}); err != nil {
			return consumer.Fatal(err) // or the event in hand would get the blame
		}
	}
	if b.committed {
		return nil
	}
	return timed(step)
}
