package consumer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

var accounts = &dtswire.Table{Database: "bank", Name: "accounts", Columns: []dtswire.Column{{Name: "id", Type: "int", Key: true}, {Name: "note", Type: "longtext"}}}

// sqlStream writes DTS's Protobuf to partition 0.
type sqlStream struct {
	r *rig
	*dtswire.Encoder
}

func (r *rig) sql() sqlStream {
	r.use(dts.Protobuf())
	return sqlStream{r, dtswire.NewEncoder(dtswire.Protobuf)}
}

func (s sqlStream) encode(messages ...dtswire.Message) []codec.Record {
	records, err := s.Encode(messages...)
	s.r.ok(err)
	return records
}

func (s sqlStream) send(messages ...dtswire.Message) { s.r.produce(0, s.encode(messages...)...) }

// script reads ( and ) as BEGIN and COMMIT, ~ as ROLLBACK, ! as a checkpoint and a
// number as an insert. A letter before any of them is its shard.
func (s sqlStream) script(script string) (records []codec.Record) {
	for word := range strings.FieldsSeq(script) {
		what := strings.TrimLeft(word, "ab")
		m, ok := map[string]dtswire.Message{"(": dtswire.Begin(), ")": dtswire.Commit(), "~": dtswire.Rollback(), "!": dtswire.Checkpoint()}[what]
		if !ok {
			m = accounts.Insert(what, "")
		}
		records = append(records, s.encode(m.On(strings.TrimSuffix(word, what)))...)
	}
	return records
}

func (s sqlStream) play(script string) { s.r.produce(0, s.script(script)...) }

// The log ends at the crash, so the consumer has committed all that it ever could have by then.
func TestIntegrationCrashAtEachOffsetOfASplitRow(t *testing.T) {
	t.Parallel()
	const size = 12_000_000
	b := testkafka.Fake(t, testkafka.Options{})
	s := newRig(t, b, 1, nil).sql()
	s.PartSize = 4_500_000
	head := s.script("a1 a!")
	parts := s.encode(accounts.Insert(2, strings.Repeat("x", size)).On("a"))
	log := slices.Concat(head, parts[:1], s.script("b3 b!"), parts[1:2], s.script("b!"), parts[2:], s.script("b4 a!"))
	for crash := 1; crash < len(log); crash++ {
		t.Run(strconv.Itoa(crash), func(t *testing.T) {
			r := newRig(t, testkafka.Fake(t, testkafka.Options{}), 1, nil)
			r.sql()
			r.produce(0, log[:crash]...)
			r.ok(r.drain(r.buffered(nil)))
			if committed := r.committed(0); crash <= 7 && committed > 2 || crash > 7 && committed != 7 {
				t.Errorf("committed %d", committed)
			}
			r.produce(0, log[crash:]...)
			r.ok(r.drain(r.buffered(nil)))
			for _, e := range r.events() {
				if nameOf(e) == "2" && (len(e.After.Get("note").Bytes()) != size || e.Flags != codec.Oversized) {
					t.Error("the split row is not whole and flagged")
				}
			}
			r.validate()
		})
	}
}

func TestSeekIntoASplitRowReportsOrphans(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	s.PartSize = 500
	s.send(accounts.Insert(1, strings.Repeat("x", 1000)))
	s.play("2 !")
	testkafka.SetCommitted(t, r.broker, r.cfg.Group, r.topic, 0, testkafka.Commit{Offset: 1})
	r.ok(r.drain(r.each(nil)))
	r.expect("2")
	r.awaitNotice(codec.OrphanParts)
}

// mongoFragment is one half of a split insert. Events are in the order of their keys.
func mongoFragment(key string, n int) codec.Record {
	members := [...]string{`"operationType":"insert","ns":{"db":"shop","coll":"orders"},"documentKey"`, `"fullDocument"`}[n-1]
	return codec.Record{Value: fmt.Appendf(nil, `{"_id":{"_data":"%s%d"},"splitEvent":{"fragment":%[2]d,"of":2},%s:{"_id":%[1]q}}`, key, n, members)}
}

func TestPartWithoutItsStartFailsEveryRun(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*rig){
		"dts-mongodb": func(r *rig) {
			r.send(0, "1 !")
			r.produce(0, mongoFragment("2", 2))
			r.send(0, "3 !")
		},
		"dts-protobuf": func(r *rig) {
			s := r.sql()
			s.play("1 !")
			s.PartSize = 500
			s.SetSequence("", 2) // so that the numbers show no gap
			r.produce(0, s.encode(accounts.Insert(2, strings.Repeat("x", 700)))[1:]...)
			s.play("3 !")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := fake(t, 1)
			write(r)
			for range 2 {
				_ = failsWith[*DecodeError](r, r.drain(r.each(nil)), "split")
				r.expectCommit(0, 2)
			}
			r.expect("1")
		})
	}
}

func TestRestartInsideADeliveredSplitEvent(t *testing.T) {
	r := fake(t, 1)
	r.produce(0, mongoFragment("1", 1))
	r.send(0, "!")
	r.produce(0, mongoFragment("1", 2))
	r.ok(r.drain(r.each(nil)))
	r.expectCommit(0, 2)
	r.send(0, "2 !")
	r.ok(r.drain(r.each(nil)))
	r.expect("1 2")
}

func TestNoCommitPassesASplitEventThatWasCutOff(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "!")
	r.produce(0, mongoFragment("2", 1), mongoFragment("1", 1), mongoFragment("1", 2))
	r.send(0, "!")
	r.ok(r.drain(r.each(nil)))
	r.expectCommit(0, 1)
	r.produce(0, mongoFragment("3", 1), mongoFragment("3", 2))
	r.send(0, "!")
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "offset 1 is missing")
	r.expectCommit(0, 1)
	r.acceptOnce(r.each(nil), "offset 1 is missing")
}

func TestGapInTheProducersNumbersIsLossAcrossARestart(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	s.play("1 !")
	r.ok(r.drain(r.each(nil)))
	s.SetSequence("", 7)
	s.play("2 !")
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "3-6")
	r.expect("1")
	r.cfg.AcceptDataLoss = true
	r.ok(r.drain(r.each(nil)))
	r.expect("2")
}

func TestHeldBytesIsAnErrorAndNoPause(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	s.PartSize, r.cfg.HeldBytes = 10_000, 50_000
	s.send(accounts.Insert(1, strings.Repeat("x", 100_000)))
	_ = failsWith[*codec.LimitError](r, r.drain(r.each(nil)), "HeldBytes", "split message")
}
