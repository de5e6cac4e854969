package txsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// batch is the storing of one position, with its events. It may take many transactions, of which one is committed.
//
// Its errors tell the consumer who is to blame. One that wraps codec.ErrUnavailable
// is the database's, one that is consumer.Fatal ends the run, and any other is the events'.
type batch[T any] struct {
	*store[T]
	position []byte
	// mayCommit excuses a commit by the user's function, which cannot follow a DDL event without one.
	mayCommit bool

	// accepted holds the events that worked when they were tried one at a time. Each transaction begins with them.
	accepted  []codec.Event
	committed bool
	tx        Tx[T] // nil after any failure, so that no lock is held between tries
	begun     int64 // the row's, in tx
}

var (
	errPanicked = errors.New("the sink's function panicked")
	errEnded    = errors.New("the sink's function returned nil, but its transaction has failed or ended; " +
		"it must return the errors of its statements, and must not commit or roll back")
)

// begin opens a transaction that has the partition's lock, or finds that a COMMIT which got no answer took effect.
func (b *batch[T]) begin(ctx context.Context) error {
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return b.ownFailure(ctx, err)
	}
	b.tx = tx
	switch saved, err := b.lock(ctx); {
	case err != nil:
		return b.ownFailure(ctx, err)
	case saved != b.saved:
		b.finish(saved)
	case b.begun != saved+1 && !b.mayCommit:
		return b.ownFailure(ctx, ErrEscaped)
	}
	return nil
}

// lock takes the partition's row until the transaction ends, and reads it.
func (b *batch[T]) lock(ctx context.Context) (saved int64, err error) {
	if err := b.update(ctx, "begun = begun + 1"); err != nil {
		return 0, err
	}
	err = b.tx.QueryRow(ctx, "SELECT begun, saved FROM "+b.table+whereRow, b.group, b.partition.String()).Scan(&b.begun, &saved)
	return saved, err
}

// update changes the partition's row, unless that has another owner.
func (b *batch[T]) update(ctx context.Context, assignments string, args ...any) error {
	n, err := b.tx.Exec(ctx, "UPDATE "+b.table+" SET "+assignments+whereRow+" AND owner = ?", append(args, b.group, b.partition.String(), b.owner)...)
	if err == nil && n == 0 {
		return target.ErrFenced
	}
	return err
}

// apply gives events to the user's function, and checks that it left the transaction whole.
func (b *batch[T]) apply(ctx context.Context, events []codec.Event) (err error) {
	if _, err := b.tx.Exec(ctx, b.db.BeforeCall); err != nil {
		return b.ownFailure(ctx, err)
	}
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover() // nil for a Goexit, which nothing stops
		cause, ok := value.(error)
		if !ok {
			cause = errPanicked
		}
		// A panic goes on to the consumer, unless the events are not to blame.
		if err = b.excuse(ctx, cause); err == nil && value != nil {
			panic(value)
		}
	}()
	err = b.fn(ctx, b.tx.ForUser(), slices.Clone(events)) // the next try must not see what it does to the slice
	if returned = true; err != nil {
		return b.failure(ctx, err)
	}
	if _, err = b.tx.Exec(ctx, b.db.AfterCall); err == nil {
		return nil
	}
	if b.mayCommit {
		// The count of the first transaction is still there only if that was committed, and not rolled back.
		first := b.begun
		if _, err = b.lock(ctx); errors.Is(err, target.ErrFenced) || b.db.IsOutage(err) {
			return b.ownFailure(ctx, err)
		} else if err == nil && b.begun > first {
			return nil
		}
	}
	return b.failure(ctx, errEnded)
}

// accept applies one event, and checks now what the commit would check.
func (b *batch[T]) accept(ctx context.Context, e codec.Event) error {
	if err := b.apply(ctx, []codec.Event{e}); err != nil {
		return err
	}
	if b.db.CheckDeferred != "" {
		if _, err := b.tx.Exec(ctx, b.db.CheckDeferred); err != nil {
			return b.lateFailure(ctx, err)
		}
	}
	b.accepted = append(b.accepted, e)
	return nil
}

// commit stores the position with what has been applied.
func (b *batch[T]) commit(ctx context.Context) error {
	if err := b.update(ctx, "position = ?, saved = begun", b.position); err != nil {
		return b.ownFailure(ctx, err)
	}
	if err := b.tx.Commit(ctx); err != nil {
		return b.lateFailure(ctx, err) // if it took effect all the same, the next transaction finds out
	}
	b.finish(b.begun)
	return nil
}

// finish notes that the position is stored, and what the row's saved then is.
func (b *batch[T]) finish(saved int64) {
	b.saved, b.committed = saved, true
	_ = b.close() // a connection that breaks now has done its work
}

func (b *batch[T]) close() error {
	tx := b.tx
	if b.tx = nil; tx == nil {
		return nil
	}
	return tx.Close()
}

// The rest end the transaction, and say who is to blame.

// ownFailure is for one of the sink's own statements.
func (b *batch[T]) ownFailure(ctx context.Context, err error) error {
	_ = b.close() // err says more
	if errors.Is(err, target.ErrFenced) || errors.Is(err, ErrEscaped) {
		return consumer.Fatal(err)
	}
	return b.db.ownFailure(ctx, err)
}

// lateFailure is for a statement of the sink's that can fail by what the user's function wrote.
func (b *batch[T]) lateFailure(ctx context.Context, err error) error {
	explained := b.db.Explain(ctx, err)
	if errors.Is(explained, codec.ErrUnavailable) {
		return b.ownFailure(ctx, err)
	}
	return b.failure(ctx, fmt.Errorf("the transaction cannot be committed: %w", explained))
}

// failure is for the user's function.
func (b *batch[T]) failure(ctx context.Context, err error) error {
	if excuse := b.excuse(ctx, err); excuse != nil {
		return excuse
	}
	return err
}

// excuse returns why the events are not to blame for the function's failure, or nil if they are.
// It asks the connection, since the function may have hidden the driver's error.
func (b *batch[T]) excuse(ctx context.Context, err error) error {
	switch broken := b.close(); {
	case errors.Is(broken, ErrEscaped):
		return consumer.Fatal(broken)
	case ctx.Err() != nil:
		return unavailable(fmt.Errorf("%w: %w", ctx.Err(), err))
	case broken != nil || b.db.IsOutage(err):
		return unavailable(err)
	case b.db.DDLCommits: // only another transaction can see that the function committed
		defer func() { _ = b.close() }() // it has written nothing
		return b.begin(ctx)
	}
	return nil
}
