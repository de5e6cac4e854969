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
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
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

// Permanent marks an error that no retry can cure, so its event goes to [Config.DeadLetter] at once, or ends Run.
// It has no effect on an error that wraps [codec.ErrUnavailable]. It is [backoff.Permanent].
func Permanent(err error) error { return backoff.Permanent(err) }

// Fatal marks an error that ends Run at once, with no retry and no dead letter, whatever it wraps. Fatal(nil) is nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func isFatal(err error) bool {
	_, marked := errors.AsType[fatalError](err)
	return marked
}

// isUnavailable reports whether err says that something is down, which is no event's fault.
func isUnavailable(err error) bool { return errors.Is(err, codec.ErrUnavailable) }

// mayRetry reports whether a call failed, and another might not.
func mayRetry(err error) bool {
	return err != nil && !isFatal(err) && (isUnavailable(err) || !isPermanent(err))
}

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

// succeeded notes a call that returned nil. It began when env.failures was so many.
func (env *sinkEnv) succeeded(failures uint64) {
	env.progress.Add(1)
	env.streak.end()
	env.runStreak.end()
	if failures > env.outlived.Load() {
		env.outlived.Store(failures) // losing a race here only makes an event wait
	}
}

// inOutage reports whether the hook has had all the letters that it gets before a call succeeds.
func (env *sinkEnv) inOutage() bool {
	return env.streak.letters.Load() >= lettersInARow || env.runStreak.letters.Load() >= lettersInARowOfRun
}

// mayGiveUp counts a letter, and reports whether it is one of the few.
func (env *sinkEnv) mayGiveUp() bool {
	return env.streak.letters.Add(1) <= lettersInARow && env.runStreak.letters.Add(1) <= lettersInARowOfRun
}

// resolve takes over an event whose call failed with err. It returns nil once
// the call has succeeded, or the dead-letter hook has the event.
func (env *sinkEnv) resolve(ctx context.Context, e *codec.Event, err error, call func() error) error {
	env.failing.Add(1)
	defer env.failing.Add(-1)
	waits := newBackoff(context.Background(), longestRetryWait, 0)
	// A round that began in an outage proves nothing against the event, even if that has ended since.
	outage, failure := env.inOutage(), env.failures.Add(1)
	atFault := false
	for first := true; ; first = false {
		switch err = env.retry(ctx, e, err, call); {
		case err == nil:
			env.succeeded(0)
			return nil
		case errors.Is(err, errStopped), ctx.Err() != nil:
			return err
		case env.deadLetter == nil, isFatal(err), e.Op == codec.LoadEnd: // no replay could do a sweep later
			return fmt.Errorf("the handler failed on %s: %w", pipeline.Describe(e), unmarked(err))
		case isPermanent(err) || atFault || !outage && env.mayGiveUp():
			defer env.progress.Add(1)
			return env.deadLetter(ctx, env.letterOf(e, unmarked(err)))
		}
		// Bad events in several lanes run out of time together, with no success between their
		// letters. If another lane's call worked after this one had failed, one more round settles it.
		atFault = first && !outage && env.outlived.Load() >= failure
		env.retrying(e, err, Forever)
		if env.wait(ctx, waits.NextBackOff()) {
			outage = env.inOutage()
			err = guard(call)
		}
	}
}

// Retry is for the work of a [Handler] or a [Sink] that belongs to no event, such as connecting. It calls fn and
// retries it as [Each] would, by the settings in ctx, but returns its last error where Each would make a dead letter.
func Retry(ctx context.Context, fn func(context.Context) error) error {
	env := sinkEnvOf(ctx, nil)
	try := func() error {
		return call(ctx, env, func(ctx context.Context, _ struct{}) error { return fn(ctx) }, &struct{}{})
	}
	err := guard(try)
	if err == nil {
		return nil
	}
	env.failing.Add(1)
	defer env.failing.Add(-1)
	return env.retry(ctx, nil, err, try)
}

// retry repeats a call that failed with err, for RetryFor. A stop ends it, with errStopped. The event may be nil.
//
// With a dead-letter hook, to give up is to blame the event. So there it outlasts whatever is unavailable.
func (env *sinkEnv) retry(ctx context.Context, e *codec.Event, err error, call func() error) error {
	waits := newBackoff(env.stopping, min(longestRetryWait, env.retryFor/5), env.retryFor)
	stalls := newBackoff(context.Background(), longestRetryWait, 0)
	for mayRetry(err) {
		switch wait := waits.NextBackOff(); {
		case env.stopping.Err() != nil:
			return errStopped
		case ctx.Err() != nil:
			return ctx.Err()
		case env.deadLetter != nil && isUnavailable(err):
			if env.retrying(e, err, Forever); env.wait(ctx, stalls.NextBackOff()) {
				err = guard(call)
			}
			waits.Reset() // another failure gets the whole of RetryFor
		case wait == backoff.Stop || env.retryFor < 0:
			return err
		default:
			if env.retrying(e, err, env.retryFor); env.wait(ctx, wait) {
				err = guard(call)
			}
		}
	}
	return err
}

// wait reports whether d passed without a stop.
func (env *sinkEnv) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-env.stopping.Done():
	case <-ctx.Done():
	case <-time.After(d):
		return true
	}
	return false
}

func retryNotice(p Partition, e *codec.Event, err error, upTo time.Duration) Notice {
	limit := "for up to " + upTo.String()
	if upTo == Forever {
		limit = "until it succeeds"
	}
	offset, failed := int64(-1), "failed"
	if e != nil {
		offset, failed = e.Pos.Offset, "failed on "+pipeline.Describe(e)
	}
	n := p.notice(Retrying, offset, fmt.Sprintf("the handler %s, and is retried %s", failed, limit))
	n.Err = err
	return n
}
