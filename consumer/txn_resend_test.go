package consumer

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// resending plays a script of one shard. To the words of [sqlStream.script] it adds h for a heartbeat, D for a
// DDL, <5 to number the next record 5, and =u:2 for the GTID from there on. A + packs messages into one record.
func (s sqlStream) resending(script string, gtid *string) {
	for word := range strings.FieldsSeq(script) {
		if n, err := strconv.ParseUint(word[1:], 10, 64); word[0] == '<' && err == nil {
			s.SetSequence("", n)
			continue
		}
		if word[0] == '=' {
			*gtid = word[1:]
			continue
		}
		var messages []dtswire.Message
		for what := range strings.SplitSeq(word, "+") {
			m, ok := map[string]dtswire.Message{
				"(": dtswire.Begin(), ")": dtswire.Commit(), "~": dtswire.Rollback(), "!": dtswire.Checkpoint(),
				"h": dtswire.Heartbeat(), "D": dtswire.DDL("bank", "ALTER TABLE accounts ADD INDEX (id)"),
			}[what]
			if !ok {
				m = accounts.Insert(what, "")
			}
			m.GTID = cmp.Or(*gtid, "u:1")
			messages = append(messages, m)
		}
		s.send(messages...)
	}
}

func TestWholeTransactionsThroughResends(t *testing.T) {
	t.Parallel()
	// A | in a script is a restart.
	for _, c := range []struct {
		name, script, want string
		dropRepeats        bool
	}{
		{"flagged rows are kept, since numbers may shift", "! ( 1 ! h <5 1 ) !", "[1 1*]", false},
		{"so is a flagged COMMIT", "! ( 1 ! 2 h <5 2 ) !", "[1 2 2*]", false},
		{"two resends in one transaction", "! ( 1 ! 2 3 <2 ( 1 ! 2 <5 2 3 4 ) !", "[1 2 3 4]", true},
		{"back into the one before", "! ( 1 ! 2 ) =u:2 ( 3 =u:1 2 ) =u:2 ( 3 4 ) !", "[1 2] [2] [3 4]", false},
		{"back to its COMMIT", "! ( 1 ! ) =u:2 ( 3 =u:1 ) =u:2 ( 3 4 ) !", "[1] [3 4]", false},
		{"back to its ROLLBACK", "! ( 1 ! ~ =u:2 ( 3 =u:1 ~ =u:2 ( 3 4 ) !", "[3 4]", false},
		{"back to another server's", "=old:9 ! ( 1 ! 2 ) =u:1 ( 3 =old:9 2 ) =u:1 ( 3 4 ) !", "[1 2] [2] [3 4]", false},
		{"rows outside any", "! ( 1 ) 2 ! D 3 ! | 4 ! | ( 5 ) !", "[1] [2] @alterTable [3] [4] [5]", false},
	} {
		for _, kind := range []string{"plain", "stored"} {
			t.Run(c.name+", "+kind, func(t *testing.T) {
				r := fake(t, 1)
				r.cfg.WholeTransactions, r.cfg.DropRepeats, r.cfg.BatchEvents = true, c.dropRepeats, 1
				s, db, gtid := r.sql(), r.replica(), ""
				for part := range strings.SplitSeq(c.script, "|") {
					s.resending(part, &gtid)
					r.ok(r.drain(map[string]Handler{"plain": db.plain(), "stored": db.stored()}[kind]))
				}
				db.expect(c.want)
			})
		}
	}
}

func TestRollbackOfRowsOutsideATransactionIsLoss(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"( 1 ) 2 ~ !", "! ( 1 ! 2 ~ <5 2 ~ !"} {
		t.Run(script, func(t *testing.T) {
			r := fake(t, 1)
			r.cfg.WholeTransactions = true
			r.sql().resending(script, new(""))
			_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "rolled back")
		})
	}
}

// Each shard sends checkpoints, so their number says nothing of how long a marker has been missing.
func TestMissingMarkersAreJudgedByTime(t *testing.T) {
	r := fake(t, 1)
	r.cfg.WholeTransactions = true
	s := r.sql()
	s.play("!")
	r.ok(r.drain(r.each(nil)))
	s.play("1 ! ! ! !")
	records := s.script("! !")
	records[0].Time, records[1].Time = time.Now().Add(10*time.Second), time.Now().Add(time.Minute)
	m := r.start(r.each(nil))
	r.produce(0, records[0])
	r.eventually("the checkpoints to be read", func() bool { p := m.Status().Partitions; return m.ended() || len(p) == 1 && p[0].Position == 7 })
	if m.ended() {
		t.Fatalf("it failed too soon: %v", m.wait())
	}
	r.produce(0, records[1])
	r.mentions(m.wait().Error(), "no BEGIN")
	r.expectCommit(0, 1)
}
