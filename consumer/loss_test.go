package consumer

import (
	"fmt"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// acceptOnce checks that a loss fails a run, passes with consent, and then needs none.
func (r *rig) acceptOnce(h Handler, mentions ...string) {
	r.Helper()
	_ = failsWith[*DataLossError](r, r.drain(h), mentions...)
	r.cfg.AcceptDataLoss = true
	r.ok(r.drain(h))
	r.cfg.AcceptDataLoss = false
	r.ok(r.drain(h))
	if n := len(r.noticed(DataLoss)); n != 1 {
		r.Errorf("the loss was reported %d times", n)
	}
}

// No checkpoint follows the purge, so the commit's offset cannot record it.
func TestAcceptedPurgeIsAcceptedOnce(t *testing.T) {
	t.Parallel()
	for every, commit := range map[time.Duration]int64{0: 2, time.Hour: 3} {
		for _, stored := range []bool{false, true} {
			t.Run(fmt.Sprint(every, " stored ", stored), func(t *testing.T) {
				r := fake(t, 1)
				r.cfg.CheckpointEvery = every
				h := r.each(nil)
				if stored {
					h = r.stored(new([]byte), 0)
				}
				r.send(0, "a !")
				r.ok(r.drain(h))
				r.send(0, "b")
				r.purge(0, 3)
				r.acceptOnce(h, "2-2")
				r.expectCommit(0, commit)
				if s := r.report()[0]; s.Forecast.Risk != RiskNone {
					t.Errorf("the status is %+v", s)
				}
				r.send(0, "c d !")
				r.purge(0, 4)
				_ = failsWith[*DataLossError](r, r.drain(h), "3-3")
				r.expect("a")
			})
		}
	}
}

func TestAcceptedGapIsAcceptedOnce(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	s.play("1 !")
	s.SetSequence("", 9)
	s.play("2")
	r.acceptOnce(r.each(nil), "offset 2")
	r.expectCommit(0, 2)
	s.SetSequence("", 20)
	s.play("3")
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "offset 3")
}

func TestRollbackOfDeliveredRowsIsLoss(t *testing.T) {
	r := fake(t, 1)
	r.sql().play("( ~ ! ( 1 ~ !") // the first has no rows
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "offset 5", "rolled back")
	r.expectCommit(0, 3)
}

func TestTransactionThatNeverComesAgainIsLoss(t *testing.T) {
	r := fake(t, 1)
	r.cfg.WholeTransactions = true
	s, now := r.sql(), time.Now()
	s.play("! (")
	s.send(accounts.Insert(1, "").At(now))
	s.play("(")
	s.send(accounts.Insert(2, "").At(now.Add(time.Minute)), dtswire.Commit())
	s.play("!")
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "from offset 1", "has not come again")
	r.expectCommit(0, 1)
}
