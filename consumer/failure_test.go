package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
)

// waysOut are the ways to leave a function without returning, by what the error then says.
var waysOut = map[string]func(){"panic: boom": func() { panic("boom") }, "Goexit": runtime.Goexit}

func leaveOnB(leave func()) func(context.Context, codec.Event) error {
	return func(_ context.Context, e codec.Event) error {
		if nameOf(e) == "b" {
			leave()
		}
		return nil
	}
}

func (r *rig) batches(fn func(context.Context, codec.Event) error) Handler {
	return Batches(func(ctx context.Context, events []codec.Event) error {
		for _, e := range events {
			if err := fn(ctx, e); err != nil {
				return err
			}
		}
		r.keep(events...)
		return nil
	})
}

func TestCallbackThatDoesNotReturnEndsTheRun(t *testing.T) {
	t.Parallel()
	inCall := func(r *rig, call string, leave func()) Handler {
		return r.buffered(func(called string) error {
			if strings.HasPrefix(called, call) {
				leave()
			}
			return nil
		})
	}
	for name, c := range map[string]struct {
		handler func(r *rig, leave func()) Handler
		place   string
		commit  int64
	}{
		"Each":          {func(r *rig, leave func()) Handler { return r.each(leaveOnB(leave)) }, "offset 2", 2},
		"Batches":       {func(r *rig, leave func()) Handler { return r.batches(leaveOnB(leave)) }, "offsets 2-3", 2},
		"a lane":        {func(r *rig, leave func()) Handler { return ByKey(4, r.each(leaveOnB(leave))) }, "offset 2", 2},
		"a lane's sink": {func(r *rig, leave func()) Handler { return ByKey(1, inCall(r, "write b", leave)) }, "offsets 2-3", 2},
		"a key": {func(r *rig, leave func()) Handler {
			return ByKeyFunc(2, func(codec.Event) string { leave(); return "" }, r.each(nil))
		}, "offsets 0-0", -1},
		"opening": {func(_ *rig, leave func()) Handler {
			return func(context.Context, Partition) (Sink, error) { leave(); return nil, errSink }
		}, "opening", -1},
		"Write": {func(r *rig, leave func()) Handler { return inCall(r, "write b", leave) }, "offsets 2-3", 2},
		"Flush": {func(r *rig, leave func()) Handler { return inCall(r, "flush", leave) }, "flushing", -1},
		"Close": {func(r *rig, leave func()) Handler { return inCall(r, "close", leave) }, "closing", 5},
		"DeadLetter": {func(r *rig, leave func()) Handler {
			r.cfg.DeadLetter = func(context.Context, Letter) error { leave(); return nil }
			return r.each(failOn("b"))
		}, "offset 2", 2},
		"OnNotice": {func(r *rig, leave func()) Handler {
			r.cfg.RetryFor, r.cfg.OnNotice = Forever, func(Notice) { leave() }
			return r.each(failOn("b"))
		}, "offset 2", 2},
		"a format's rule": {func(r *rig, leave func()) Handler {
			r.cfg.Format = dts.MongoDB(dts.CheckpointWhen(func(rec codec.Record) bool {
				if rec.Offset == 3 {
					leave()
				}
				return rec.Offset == 1
			}))
			return r.each(nil)
		}, "offset 3", 2},
	} {
		for text, leave := range waysOut {
			t.Run(name+" "+text, func(t *testing.T) {
				r := fake(t, 1)
				r.cfg.RetryFor = often
				r.send(0, "a ! b c !")
				_ = failsWith[*PanicError](r, r.drain(c.handler(r, leave)), text, c.place, "failure_test.go")
				r.expectCommit(0, c.commit)
			})
		}
	}
}

func TestEventThatPanicsIsALetterAtOnce(t *testing.T) {
	t.Parallel()
	for text, leave := range waysOut {
		for _, adapter := range []string{"Each", "Batches", "ByKey"} {
			t.Run(adapter+" "+text, func(t *testing.T) {
				r := fake(t, 1)
				var letters []string
				r.cfg.RetryFor, r.cfg.DeadLetter = Forever, func(_ context.Context, l Letter) error {
					letters = append(letters, nameOf(*l.Event))
					r.mentions(l.Err.Error(), text)
					return nil
				}
				r.send(0, "a b c !")
				fn := leaveOnB(leave)
				r.ok(r.drain(map[string]Handler{"Each": r.each(fn), "Batches": r.batches(fn), "ByKey": ByKey(1, r.each(fn))}[adapter]))
				if r.expect("a c"); fmt.Sprint(letters) != "[b]" {
					t.Errorf("the letters are %v", letters)
				}
			})
		}
	}
}

// countLetters sets a hook that takes every letter.
func (r *rig) countLetters() *atomic.Int32 {
	letters := new(atomic.Int32)
	r.cfg.DeadLetter = func(context.Context, Letter) error { letters.Add(1); return nil }
	return letters
}

func TestOutageIsWaitedOutAndMakesFewLetters(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler    func(*rig, func(context.Context, codec.Event) error) Handler
		partitions int32
		retryFor   time.Duration
		letters    int
	}{
		"Each":            {(*rig).each, 1, often, lettersInARow},
		"with no retries": {(*rig).each, 1, -1, lettersInARow},
		"Batches":         {(*rig).batches, 1, often, lettersInARow},
		"ByKey":           {func(r *rig, fn func(context.Context, codec.Event) error) Handler { return ByKey(16, r.each(fn)) }, 1, often, lettersInARow},
		"many partitions": {(*rig).each, 6, often, lettersInARowOfRun},
		"Forever":         {(*rig).each, 1, Forever, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, int(c.partitions), func(r *rig) {
				r.cfg.RetryFor, r.cfg.StallAfter = c.retryFor, time.Second
				letters := r.countLetters()
				r.sendToAll(c.partitions, keys("k", 50)+" !")
				var up atomic.Bool
				m := r.start(c.handler(r, func(context.Context, codec.Event) error {
					if !up.Load() {
						return errors.New("s3cret")
					}
					return nil
				}))
				r.awaitStall(m, SinkFailing, "retried")
				r.expectCommit(0, -1)
				up.Store(true)
				for p := range c.partitions {
					r.awaitCommit(p, 51)
				}
				if n := int(letters.Load()); n != c.letters || len(r.events())+n != 50*int(c.partitions) {
					r.Errorf("%d letters, and %d events", n, len(r.events()))
				}
			})
		})
	}
}

func TestBadEventsAreNoOutage(t *testing.T) {
	r := fake(t, 1)
	letters := r.countLetters()
	r.send(0, "x x x a x x x # # # # p p p p p b x !")
	r.ok(r.drain(r.each(func(ctx context.Context, e codec.Event) error {
		if nameOf(e) == "p" {
			return Permanent(errSink)
		}
		return failOn("x")(ctx, e)
	})))
	if r.expect("a b"); letters.Load() != 16 {
		t.Errorf("%d letters", letters.Load())
	}
}

// Their lanes run out of time together, so no success comes between their letters.
func TestBadEventsInSeveralLanesAreNoOutage(t *testing.T) {
	r := fake(t, 1)
	r.cfg.RetryFor = 200 * time.Millisecond
	letters := r.countLetters()
	r.send(0, keys("x", 6)+" "+strings.Repeat("good ", 50)+"!")
	var failed atomic.Int32
	r.ok(r.drain(ByKeyFunc(1<<16, nameOf, r.each(func(_ context.Context, e codec.Event) error {
		if nameOf(e) != "good" {
			failed.Add(1)
			return errSink
		}
		r.eventually("the first failures", func() bool { return failed.Load() > 6 })
		return nil
	}))))
	if letters.Load() != 6 || len(r.events()) != 50 {
		t.Errorf("%d letters, and %d events", letters.Load(), len(r.events()))
	}
}
