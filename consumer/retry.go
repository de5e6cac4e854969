package consumer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/codec"
)

// Forever is the [Config.RetryFor] that never gives up.
const Forever time.Duration = math.MaxInt64

const (
	defaultRetryFor  = 30 * time.Second
	longestRetryWait = 5 * time.Second
)

// So many letters may follow each other with no successful call between them. More
// would be the work of an outage, and not of bad events.
const (
	lettersInARow      = 3 // in one partition
	lettersInARowOfRun = 8 // in all together
)

// Permanent marks an error that no retry can cure. It is [backoff.Permanent].
func Permanent(err error) error { return backoff.Permanent(err) }

func isPermanent(err error) bool {
	_, marked := errors.AsType[*backoff.PermanentError](err)
	_, panicked := errors.AsType[*PanicError](err)
	return marked || panicked
}

// unmarked takes off a bare mark of Permanent.
func unmarked(err error) error {
	if permanent, ok := err.(*backoff.PermanentError); ok { //nolint:errorlint // a wrapped mark stays
		return permanent.Err
	}
	return err
}

// streak counts the letters since the last successful call.
type streak struct{ letters atomic.Int32 }

func (s *streak) end() {
	if s.letters.Load() != 0 { // every event comes here, and a load keeps the cores' caches apart
		s.letters.Store(0)
	}
}

// succeeded notes a call that returned nil. It began when h.failures was so many.
func (h *host) succeeded(failures uint64) {
	h.progress.Add(1)
	h.streak.end()
	h.runStreak.end()
	if failures > h.outlived.Load() {
		h.outlived.Store(failures) // losing a race here only makes an event wait
	}
}

// inOutage reports whether the hook has had all the letters that it gets before a call succeeds.
func (h *host) inOutage() bool {
	return h.streak.letters.Load() >= lettersInARow || h.runStreak.letters.Load() >= lettersInARowOfRun
}

// mayGiveUp counts a letter, and reports whether it is one of the few.
func (h *host) mayGiveUp() bool {
	return h.streak.letters.Add(1) <= lettersInARow && h.runStreak.letters.Add(1) <= lettersInARowOfRun
}

// resolve takes over an event whose call failed with err. It returns nil once
// the call has succeeded, or the dead-letter hook has the event.
func (h *host) resolve(ctx context.Context, e *codec.Event, err error, call func() error) error {
	h.failing.Add(1)
	defer h.failing.Add(-1)
	waits := newBackoff(context.Background(), longestRetryWait, 0)
	// A round that began in an outage proves nothing against the event, even if that has ended since.
	outage, failure := h.inOutage(), h.failures.Add(1)
	atFault := false
	for first := true; ; first = false {
		switch err = h.retry(ctx, e, err, call); {
		case err == nil:
			h.succeeded(0)
			return nil
		case errors.Is(err, errStopped), ctx.Err() != nil:
			return err
		case h.deadLetter == nil:
			return fmt.Errorf("the handler failed on %s: %w", describe(e), unmarked(err))
		case isPermanent(err) || atFault || !outage && h.mayGiveUp():
			defer h.progress.Add(1)
			return h.deadLetter(ctx, e, unmarked(err))
		}
		// Bad events in several lanes run out of time together, with no success between their
		// letters. If another lane's call worked after this one had failed, one more round settles it.
		atFault = first && !outage && h.outlived.Load() >= failure
		h.retrying(e, err, Forever)
		if h.wait(ctx, waits.NextBackOff()) {
			outage = h.inOutage()
			err = guard(call)
		}
	}
}

// retry repeats a call that failed with err, for RetryFor. A stop ends it, with errStopped.
func (h *host) retry(ctx context.Context, e *codec.Event, err error, call func() error) error {
	waits := newBackoff(h.stopping, min(longestRetryWait, h.retryFor/5), h.retryFor)
	for err != nil && !isPermanent(err) {
		wait := waits.NextBackOff()
		switch {
		case h.stopping.Err() != nil:
			return errStopped
		case ctx.Err() != nil:
			return ctx.Err()
		case wait == backoff.Stop || h.retryFor < 0:
			return err
		}
		if h.retrying(e, err, h.retryFor); h.wait(ctx, wait) {
			err = guard(call)
		}
	}
	return err
}

// wait reports whether d passed without a stop.
func (h *host) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-h.stopping.Done():
	case <-ctx.Done():
	case <-time.After(d):
		return true
	}
	return false
}

// describe names an event without its data.
func describe(e *codec.Event) string {
	if e.Table == (codec.Name{}) {
		return fmt.Sprintf("the %s event at offset %d", e.Op, e.Pos.Offset)
	}
	return fmt.Sprintf("the %s of %q at offset %d", e.Op, e.Table, e.Pos.Offset)
}
