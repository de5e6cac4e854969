package sqlite

import (
	"context"
	"time"
)

// SQLite has no queue for its write lock. Those who want it try again and again, and a process with a backlog takes
// it back too soon for them to notice. So waiters try often, and a busy process leaves a gap that is longer than that.
const (
	retryEvery  = 2 * time.Millisecond
	gapLength   = 3 * retryEvery
	gapEvery    = 150 * time.Millisecond
	giveUpAfter = 30 * time.Second
)

// writeTurns shares a file's write lock fairly, among the goroutines that use it and with other processes.
type writeTurns struct {
	patience time.Duration // how long to wait for another process

	turn     chan struct{} // whoever has sent to it has the turn, and may use the fields below
	lastGap  time.Time     // when other processes last had a chance
	released time.Time
}

func newWriteTurns() *writeTurns {
	return &writeTurns{patience: giveUpAfter, turn: make(chan struct{}, 1)}
}

// take waits for the caller's turn, and then calls lock until the file is not busy.
// If that succeeds, the caller must call release once it has let go of the lock.
func (w *writeTurns) take(ctx context.Context, lock func() error) (release func(), err error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release = func() {
		w.released = time.Now()
		<-w.turn
	}
	if err := w.lockFile(ctx, lock); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (w *writeTurns) lockFile(ctx context.Context, lock func() error) error {
	if idle := time.Since(w.released); idle >= gapLength || time.Since(w.lastGap) >= gapEvery {
		time.Sleep(gapLength - idle)
		w.lastGap = time.Now()
	}
	for start := time.Now(); ctx.Err() == nil; w.lastGap = time.Now() {
		if err := lock(); !isBusy(err) || time.Since(start) >= w.patience {
			return err
		}
		time.Sleep(retryEvery)
	}
	return ctx.Err()
}
