package main

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/milepost-cdc/milepost/consumer"
)

// heldOutput is an output whose writes block until release is closed.
func heldOutput() (w io.Writer, got *sharedText, release chan struct{}) {
	got, release = new(sharedText), make(chan struct{})
	return writerFunc(func(p []byte) (int, error) {
		<-release
		return got.Write(p)
	}), got, release
}

func TestBlockedWriteHeedsItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, got, release := heldOutput()
		a, b := twoSinks(t, newConsole(w, io.Discard))
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			synctest.Wait() // the write is blocked
			cancel()
		}()
		for _, sink := range []consumer.Sink{a, b} {
			if err := sink.Write(ctx, oneEvent); !errors.Is(err, context.Canceled) {
				t.Errorf("the write gave %v", err)
			}
		}

		// The write that had begun ends, the one that had not is dropped, and the output still works.
		close(release)
		synctest.Wait()
		check(t, a.Write(t.Context(), oneEvent))
		if got.String() != "line\nline\n" {
			t.Errorf("the output is %q", got)
		}
	})
}

func TestLimitStopsOnlyOnceItsLinesAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _, release := heldOutput()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		sink, err := lines(newConsole(w, io.Discard), new(printer).appendJSONLine, &lineLimit{lines: 1, stop: stop})(ctx, consumer.Partition{})
		check(t, err)
		go func() {
			synctest.Wait() // the write is blocked
			if ctx.Err() != nil {
				t.Error("the run was stopped with a line unwritten")
			}
			close(release)
		}()
		if err := sink.Write(ctx, oneEvent); err != nil || ctx.Err() == nil {
			t.Errorf("the write gave %v, and the run's state is %v", err, ctx.Err())
		}
	})
}

func TestBlockedStandardErrorDoesNotHoldUpAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _, release := heldOutput()
		defer close(release)
		signalled, signal := context.WithCancel(t.Context())
		signal()
		c := newConsole(io.Discard, w)
		c.stopping = signalled.Done()
		c.say("first") // synctest fails the test if this never returns
		c.say("second")
	})
}
