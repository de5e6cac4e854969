package consumer

import (
	"context"
	"testing"
	"time"
)

func TestUntilEndChecksALogThatEndsAtTheCommit(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"shorter": "x y !", "as long": "w x y ! z"} {
		t.Run(name, func(t *testing.T) {
			r := fake(t, 1, kafka26())
			r.send(0, "a b c d !")
			r.ok(r.drain(r.each(nil)))
			other := r.elsewhere(kafka26())
			other.send(0, script)
			r.copyCommitTo(other)
			_ = failsWith[*LogChangedError](r, other.drain(other.each(nil)))
		})
	}
}

func TestUntilEndThatIsStoppedSaysSo(t *testing.T) {
	r := fake(t, 1)
	r.cfg.UntilEnd, r.cfg.StopGrace = true, 100*time.Millisecond
	r.send(0, "a b !")
	g := newGate("a")
	m := r.start(r.each(g.pass))
	<-g.reached
	m.cancel()
	r.is(m.wait(), ErrEndNotReached)
	r.is(m.wait(), context.Canceled)
}

func TestUntilEndFailsAtADDLThatCannotBeAligned(t *testing.T) {
	r := aligned(t)
	r.ticdc(0, "a1 w2 C5 c6 w7")
	r.ticdc(1, "w6")
	r.is(r.drain(r.each(nil)), ErrEndNotReached, "partitions [2]", "offset 2")
	r.expect("a1")
}

// Under AlignDDL the first member keeps every partition, so the second has none of its own.
func TestUntilEndWaitsForThePartitionsOfOtherMembers(t *testing.T) {
	t.Parallel()
	for name, stuck := range map[string]bool{"stuck": true, "done": false} {
		t.Run(name, func(t *testing.T) {
			r := aligned(t)
			r.cfg.StallAfter, r.cfg.SessionTimeout = time.Second, 3*time.Second
			g := newGate("a1")
			defer g.open()
			r.ticdc(1, "a1 w2 b3")
			r.start(r.each(g.pass))
			if <-g.reached; stuck {
				r.is(r.drain(r.each(nil)), ErrEndNotReached, "other members", r.topic+"/1")
				return
			}
			g.open()
			r.ok(r.drain(r.each(nil)))
			r.expectCommit(1, 2)
		})
	}
}
