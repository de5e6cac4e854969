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

const defaultRetryFor = 30 * time.Second

// Forever is the [Config.RetryFor] that never gives up.
const Forever time.Duration = math.MaxInt64

// Each returns a handler that calls fn with one event at a time.
//
// Calls for different partitions run CONCURRENTLY. A nil return says that the
// event is durable. An error is retried for [Config.RetryFor], unless it is
// [Permanent], and then ends Run or goes to [Config.DeadLetter].
func Each(fn func(context.Context, codec.Event) error) Handler {
	return func(ctx context.Context, _ Partition) (Sink, error) {
		return &eachSink{host: hostOf(ctx), fn: fn}, nil
	}
}

// Batches is like [Each], but calls fn with whatever events are ready, up to
// [Config.BatchEvents]. It never waits to fill a batch. With a dead-letter hook,
// the events of a batch that keeps failing are tried one at a time.
func Batches(fn func(context.Context, []codec.Event) error) Handler {
	return func(ctx context.Context, _ Partition) (Sink, error) {
		s := &batchSink{fn: fn}
		s.single = eachSink{host: hostOf(ctx), fn: func(ctx context.Context, e codec.Event) error {
			return fn(ctx, []codec.Event{e})
		}}
		return s, nil
	}
}

// Permanent marks an error that no retry can cure. It is [backoff.Permanent].
func Permanent(err error) error { return backoff.Permanent(err) }

// unbuffered is the rest of a Sink whose writes are durable at once.
type unbuffered struct{}

func (unbuffered) Flush(context.Context) error { return nil }
func (unbuffered) Close() error                { return nil }

type eachSink struct {
	unbuffered
	host *host
	fn   func(context.Context, codec.Event) error
	at   atomic.Int32 // the index of the event in hand
}

func (s *eachSink) Write(ctx context.Context, events []codec.Event) error {
	for i := range events {
		if s.host.overdue.Load() {
			return errStopped
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		s.at.Store(int32(i))
		e := &events[i]
		if err := s.fn(ctx, *e); err != nil {
			err = s.host.retry(ctx, e, err, func() error { return s.fn(ctx, *e) })
			if err = s.host.giveUp(ctx, e, err); err != nil {
				return err
			}
		}
		s.host.progress.Add(1)
	}
	return nil
}

type batchSink struct {
	unbuffered
	fn     func(context.Context, []codec.Event) error
	single eachSink
}

func (s *batchSink) Write(ctx context.Context, events []codec.Event) error {
	h := s.single.host
	err := s.fn(ctx, events)
	if err != nil {
		err = h.retry(ctx, &events[0], err, func() error { return s.fn(ctx, events) })
	}
	switch {
	case err == nil:
		h.progress.Add(1)
		return nil
	case len(events) == 1 || errors.Is(err, errStopped) || ctx.Err() != nil:
		return h.giveUp(ctx, &events[0], err)
	case h.deadLetter != nil:
		return s.single.Write(ctx, events)
	}
	return fmt.Errorf("the handler failed on offsets %d-%d: %w", events[0].Pos.Offset, events[len(events)-1].Pos.Offset, err)
}

// retry repeats a call that failed with err. A stop ends it, with errStopped.
func (h *host) retry(ctx context.Context, e *codec.Event, err error, call func() error) error {
	waits := newBackoff(h.stopping, min(5*time.Second, h.retryFor/5), h.retryFor)
	for err != nil {
		if permanent, ok := errors.AsType[*backoff.PermanentError](err); ok {
			if error(permanent) == err { //nolint:errorlint // only a bare mark is taken off
				return permanent.Err
			}
			return err
		}
		wait := waits.NextBackOff()
		switch {
		case h.stopping.Err() != nil:
			return errStopped
		case ctx.Err() != nil:
			return ctx.Err()
		case wait == backoff.Stop || h.retryFor < 0:
			return err
		}
		h.retrying(e, err)
		select {
		case <-h.stopping.Done():
		case <-ctx.Done():
		case <-time.After(wait):
			err = call()
		}
	}
	return nil
}

// giveUp hands an event that failed for good to the dead-letter hook, if there is one.
func (h *host) giveUp(ctx context.Context, e *codec.Event, err error) error {
	switch {
	case err == nil, errors.Is(err, errStopped), ctx.Err() != nil:
		return err
	case h.deadLetter != nil:
		return h.deadLetter(ctx, e, err)
	}
	return fmt.Errorf("the handler failed on the %s of %q at offset %d: %w", e.Op, e.Table, e.Pos.Offset, err)
}
