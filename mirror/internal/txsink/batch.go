package txsink

import (
	"context"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// batch is the storing of one position, with its events. It may take many transactions, of which one is committed.
type batch[T any] struct {
	*store[T]
	position []byte
	// mayCommit excuses a commit by the user's function, which cannot follow a DDL event without one.
	mayCommit bool

	// accepted holds the events that worked when they were tried one at a time. Each transaction begins with them.
	accepted []codec.Event
	tx       Tx[T] // nil after any failure, so that no lock is held between tries
	begun    int64 // the row's, in tx
}

var (
	// errSaved reports that an earlier transaction was committed after all.
	errSaved    = errors.New("the position is already saved")
	errPanicked = errors.New("the sink's function panicked")
	errEnded    = errors.New("the sink's function returned nil, but its transaction has failed or ended; " +
		"it must return the errors of its statements, and must not commit or roll back")
)

// open makes sure of a transaction that has the partition's lock and the accepted events.
func (b *batch[T]) open(ctx context.Context) error {
	if b.tx != nil {
		return nil
	}
	tx, err := b.db.Begin(ctx)
	if err != nil {
		return b.ownFailure(ctx, err)
	}
	b.tx = tx
	saved, err := b.lock(ctx)
	switch {
	case err != nil:
		return b.ownFailure(ctx, err)
	case saved != b.saved:
		b.saved, err = saved, errSaved
	case b.begun != saved+1 && !b.mayCommit:
		err = ErrEscaped
	}
	if err != nil {
		_ = b.close() // nothing was written
		return err
	}
	if len(b.accepted) == 0 {
		return nil
	}
	if err = b.call(ctx, b.repeatAccepted); isEventsFault(err) {
		return blameless{fmt.Errorf("an event that had worked failed when it was repeated: %s", err.Error())} // without its mark of Permanent
	}
	return err
}

// lock takes the partition's row until the transaction ends, and reads it.
func (b *batch[T]) lock(ctx context.Context) (saved int64, err error) {
	n, err := b.tx.Exec(ctx, "UPDATE "+Table+" SET begun = begun + 1"+whereRow+" AND owner = ?", b.group, b.partition, b.owner)
	if err != nil {
		return 0, err
	} else if n == 0 {
		return 0, target.ErrFenced
	}
	err = b.tx.QueryRow(ctx, "SELECT begun, saved FROM "+Table+whereRow, b.group, b.partition).Scan(&b.begun, &saved)
	return saved, err
}

func (b *batch[T]) repeatAccepted(ctx context.Context, tx T) (err error) {
	defer func() {
		if value := recover(); value != nil { // or the next event would get the blame
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	for i := range b.accepted {
		if err := b.fn(ctx, tx, b.accepted[i:i+1:i+1]); err != nil {
			return err
		}
	}
	return nil
}

// apply gives events to the user's function.
func (b *batch[T]) apply(ctx context.Context, events []codec.Event) error {
	if err := b.open(ctx); err != nil {
		return err
	}
	return b.call(ctx, func(ctx context.Context, tx T) error { return b.fn(ctx, tx, events) })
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

// call runs the user's code, and checks that it left the transaction whole.
func (b *batch[T]) call(ctx context.Context, run func(context.Context, T) error) (err error) {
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
		// A panic goes on to the consumer, unless an outage is behind it.
		if err = b.failure(ctx, cause); isEventsFault(err) && value != nil {
			panic(value)
		}
	}()
	err = run(ctx, b.tx.ForUser())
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

// commit stores the position with what has been applied.
func (b *batch[T]) commit(ctx context.Context) error {
	if err := b.open(ctx); err != nil {
		return err
	}
	if _, err := b.tx.Exec(ctx, "UPDATE "+Table+" SET position = ?, saved = begun"+whereRow, b.position, b.group, b.partition); err != nil {
		return b.ownFailure(ctx, err)
	}
	if err := b.tx.Commit(ctx); err != nil {
		return b.lateFailure(ctx, err) // if it took effect all the same, the next transaction finds out
	}
	b.saved = b.begun
	_ = b.close() // a connection that breaks now has done its work
	return nil
}

func (b *batch[T]) close() error {
	tx := b.tx
	if b.tx = nil; tx == nil {
		return nil
	}
	return tx.Close()
}

// The next three end the transaction, and say who is to blame.

// ownFailure is for one of the sink's own statements.
func (b *batch[T]) ownFailure(ctx context.Context, err error) error {
	_ = b.close() // err says more
	if errors.Is(err, target.ErrFenced) {
		return err
	}
	return blameless{b.db.Explain(ctx, err)}
}

// lateFailure is for a statement of the sink's that can fail by what the user's function wrote.
func (b *batch[T]) lateFailure(ctx context.Context, err error) error {
	explained := b.db.Explain(ctx, err)
	if errors.Is(explained, codec.ErrUnavailable) {
		return b.ownFailure(ctx, err)
	}
	return b.failure(ctx, fmt.Errorf("the transaction cannot be committed: %w", explained))
}

// failure is for the user's function. It asks the connection, since the function may have hidden the driver's error.
func (b *batch[T]) failure(ctx context.Context, err error) error {
	switch broken := b.close(); {
	case errors.Is(broken, ErrEscaped):
		return broken
	case ctx.Err() != nil:
		return blameless{fmt.Errorf("%w: %s", ctx.Err(), err.Error())}
	case broken != nil || b.db.IsOutage(err):
		return blameless{fmt.Errorf("the database is %w: %s", codec.ErrUnavailable, err.Error())} // without any mark of Permanent
	}
	return err
}
