package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

var errDown = fmt.Errorf("the target is %w", codec.ErrUnavailable)

// adapters are the handlers that retry a function.
var adapters = map[string]func(*rig, func(context.Context, codec.Event) error) Handler{"Each": (*rig).each, "Batches": (*rig).batches}

func (r *rig) refuseLetters() {
	r.cfg.DeadLetter = func(_ context.Context, l Letter) error {
		return fmt.Errorf("a letter was made for %s", nameOf(*l.Event))
	}
}

func TestUnavailableIsNoEventsFault(t *testing.T) {
	for name, failure := range map[string]error{"bare": errDown, "permanent": Permanent(errDown)} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, 1, func(r *rig) {
				r.refuseLetters()
				r.send(0, "a b !")
				back := time.Now().Add(2 * defaultRetryFor)
				r.ok(r.drainSlowly(Batches(func(_ context.Context, events []codec.Event) error {
					if len(events) != 2 {
						return Fatal(errors.New("the batch was split"))
					} else if time.Now().Before(back) {
						return failure
					}
					r.keep(events...)
					return nil
				})))
				r.expect("a b")
				r.awaitNotice(Retrying, "until it succeeds")
			})
		})
	}
}

// drainSlowly is drain for a run that takes minutes of the fake clock.
func (r *rig) drainSlowly(h Handler) error {
	r.cfg.UntilEnd, r.cfg.RetryFor = true, defaultRetryFor
	m := r.start(h)
	elapse(5 * defaultRetryFor)
	return m.wait()
}

func TestUnavailableEndsARunWithoutAHook(t *testing.T) {
	for name, adapt := range adapters {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, 1, func(r *rig) {
				r.send(0, "a b !")
				var calls []time.Time
				err := r.drainSlowly(adapt(r, func(context.Context, codec.Event) error {
					calls = append(calls, time.Now())
					return Permanent(errDown)
				}))
				if took := calls[len(calls)-1].Sub(calls[0]); !errors.Is(err, errDown) || took < defaultRetryFor/2 || took > defaultRetryFor {
					r.Errorf("the run ended after %v with %v", took, err)
				}
			})
		})
	}
}

func TestOutageDoesNotUseUpAnEventsRetries(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.refuseLetters()
		r.send(0, "a !")
		back, failures := time.Now().Add(2*defaultRetryFor), 0
		r.ok(r.drainSlowly(r.each(func(context.Context, codec.Event) error {
			if time.Now().Before(back) {
				return errDown
			} else if failures++; failures < 3 {
				return errSink
			}
			return nil
		})))
		r.expect("a")
	})
}

func TestStopEndsAnOutagesRetries(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.refuseLetters()
		r.send(0, "a !")
		m := r.start(r.each(func(context.Context, codec.Event) error { return errDown }))
		r.awaitNotice(Retrying)
		m.stop()
		r.expectCommit(0, -1)
	})
}

func TestFatalEndsTheRunAtOnce(t *testing.T) {
	for name, adapt := range adapters {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, 1, func(r *rig) {
				r.refuseLetters()
				r.cfg.RetryFor = Forever
				r.send(0, "a b !")
				var calls atomic.Int32
				err := r.drain(adapt(r, func(context.Context, codec.Event) error {
					calls.Add(1)
					return fmt.Errorf("wrapped: %w", Fatal(Permanent(errDown)))
				}))
				if !errors.Is(err, errDown) || calls.Load() != 1 {
					r.Errorf("the run ended after %d calls with %v", calls.Load(), err)
				}
			})
		})
	}
}

func TestRetryMakesNoLetter(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.refuseLetters()
		r.cfg.CallTimeout = time.Second
		var seen []error
		back := time.Now().Add(2 * defaultRetryFor)
		err := r.drainSlowly(func(ctx context.Context, _ Partition) (Sink, error) {
			return nil, Retry(ctx, func(ctx context.Context) error {
				<-ctx.Done()
				failure := errSink
				if time.Now().Before(back) {
					failure = errDown
				}
				seen = append(seen, failure)
				return failure
			})
		})
		if !errors.Is(err, errSink) || slices.Index(seen, errSink) == len(seen)-1 {
			r.Errorf("the run ended with %v, after %v", err, seen)
		}
		r.awaitNotice(Retrying, "the handler failed, and is retried")
	})
}
