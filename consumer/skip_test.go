package consumer

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func (r *rig) skip(offset int64) error {
	return Skip(r.Context(), r.cfg, Partition{r.topic, 0}, offset, func(Move) bool { return true })
}

func skipLastsUntilCommitted(r *rig) {
	r.send(0, "a ! b ! c # d poison ? e")
	r.ok(r.skip(5))
	r.ok(r.skip(7))
	_ = failsWith[*DecodeError](r, r.drain(r.each(failOn("poison"))), "offset 8")
	r.expect("a b c d")
	r.expectCommit(0, 4)

	r.ok(r.skip(8))
	r.expectCommit(0, 4)
	r.send(0, "!")
	r.ok(r.drain(r.each(failOn("poison"))))
	r.expect("c d e")
	if notices := r.noticed(Skipped); len(notices) != 5 {
		r.Errorf("got the notices %v", notices)
	}
	if commit := testkafka.Committed(r, r.broker, r.cfg.Group, r.topic, 0); commit.Offset != 11 || checkpoint.ParseCommit(11, commit.Metadata).Skips != nil {
		r.Errorf("the commit is %+v", commit)
	}
}

func TestASkipHidesNoOtherLoss(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a b # c !")
	testkafka.DeleteRecords(t, r.broker, r.topic, 0, 1)
	if err := r.skip(2); !errors.Is(err, ErrNoCommit) {
		t.Errorf("with no commit in a purged log: %v", err)
	}
	r.ok(Seek(t.Context(), r.cfg, Earliest(), func([]Move) bool { return true }))
	r.ok(r.skip(2))
	testkafka.DeleteRecords(t, r.broker, r.topic, 0, 2)
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "offsets 1-1")

	r.cfg.AcceptDataLoss = true
	m := r.start(r.each(nil))
	r.await("c")
	if err := r.skip(3); !errors.Is(err, ErrGroupActive) {
		t.Errorf("with a live member: %v", err)
	}
	m.stop()
}

func TestCallTimeoutEndsACallAndNotItsRetry(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a b !")
	r.cfg.CallTimeout = 20 * time.Millisecond
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	_ = failsWith[*HandlerError](r, r.drain(Batches(func(ctx context.Context, _ []codec.Event) error { return hang(ctx) })), "outlasted CallTimeout (20ms)")
	r.cfg.RetryFor = time.Minute
	hung := false
	r.ok(r.drain(r.each(func(ctx context.Context, _ codec.Event) error {
		if hung = !hung; hung {
			return hang(ctx)
		}
		return nil
	})))
	r.expect("a b")
}

func TestASkipLeavesOtherPartitionsTheirStart(t *testing.T) {
	r := fake(t, 2)
	r.send(0, "# a !")
	r.send(1, "old ! b")
	r.ok(r.skip(0))
	r.cfg.Start = Latest()
	r.ok(r.drain(r.each(nil)))
	if got := names(r.events()); got != "a b" && got != "b a" {
		t.Errorf("handled %q", got)
	}
}

func TestASkipSaysWhatItDid(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "! @invalidate a !")
	r.ok(r.skip(1))
	r.ok(r.skip(3))
	r.ok(r.drain(r.each(nil)))
	r.expect("a")
	notices := r.noticed(Skipped)
	if len(notices) != 2 {
		t.Fatal(notices)
	}
	r.mentions(notices[0].Message, "the end of the subscription at offset 1")
	r.mentions(notices[1].Message, "no event to leave out")
}
