package consumer

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// writes collects each Write, in brackets.
func (r *rig) writes() (Handler, *strings.Builder) {
	var b strings.Builder
	return r.buffered(func(call string) error {
		if events, ok := strings.CutPrefix(call, "write "); ok {
			b.WriteString("[" + events + "]")
		}
		return nil
	}), &b
}

func TestWholeTransactions(t *testing.T) {
	t.Parallel()
	// A | in a script is a restart.
	for _, c := range []struct {
		name, script, want string
		committed          int64
		notice             string
	}{
		{"never split", "( 1 2 ! 3 ) ( 4 ) !", "[1 2 3][4]", 10, ""},
		{"an open one holds the commit", "( 1 ) ! ( 2 ! 3 !", "[1]", 4, ""},
		{"shards interleave", "a( b( a1 b2 a3 b) a) !", "[2][1 3]", 8, ""},
		{"a new BEGIN replaces", "( 1 2 ( 1 2 3 ) !", "[1 2 3]", 9, "replaced"},
		{"the resend begins further back", "( 1 ) ( 2 ( 1 ) ! ( 2 3 ) !", "[1][1][2 3]", 14, "replaced"},
		{"one that was cut off holds the commit", "! ( 1 ( 2 ) !", "[2]", 1, "replaced"},
		{"so does a second one", "! ( 1 ( 2 ( 1 ) !", "[1]", 1, "replaced"},
		{"rolled back", "( 1 ~ ( 2 ) !", "[2]", 7, "rolled back"},
		{"resume inside a delivered one", "a( a1 ! b( b2 a3 a) | b) a( a4 a) !", "[1 3][2][4]", 12, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := fake(t, 1)
			s := r.sql()
			r.cfg.WholeTransactions, r.cfg.BatchEvents = true, 1
			h, got := r.writes()
			for part := range strings.SplitSeq(c.script, "|") {
				s.play(part)
				r.ok(r.drain(h))
			}
			if r.expectCommit(0, c.committed); got.String() != c.want {
				t.Errorf("wrote %s", got)
			}
			if c.notice != "" {
				r.awaitNotice(Transaction, c.notice)
			}
		})
	}
}

func TestResentTransactionIsARepeatOnlyIfItHadEnded(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	r.cfg.WholeTransactions, r.cfg.DropRepeats = true, true
	s.play("! ( 1 ) ( 2 3")
	s.SetSequence("", 2)
	s.play("( 1 ) ( 2 3 ) !")
	r.ok(r.drain(r.each(nil)))
	r.expect("1 2 3")
}

func TestWholeTransactionsFail(t *testing.T) {
	t.Parallel()
	for want, script := range map[string]string{"no BEGIN": "1 ! 2 !", `transaction "6d69`: "( " + keys("", 100) + " ) !"} {
		t.Run(want, func(t *testing.T) {
			r := fake(t, 1)
			r.sql().play(script)
			r.cfg.WholeTransactions, r.cfg.HeldBytes = true, 10_000
			r.mentions(fmt.Sprint(r.drain(r.each(nil))), want)
			r.expect("")
			r.expectCommit(0, -1)
		})
	}
}

// store keeps its position with the events that it flushes.
type store struct {
	buffer
	saved   *[]byte
	pending []byte
}

func (s *store) Save(_ context.Context, position []byte) error {
	s.pending = position
	return s.calls("save")
}

func (s *store) Flush(ctx context.Context) error {
	err := s.buffer.Flush(ctx)
	if err == nil && s.pending != nil {
		*s.saved = s.pending
	}
	return err
}

// stored fails at its nth call, if n is above 0.
func (r *rig) stored(saved *[]byte, n int) Handler {
	return Stored(func(context.Context, Partition) (Store, []byte, error) {
		return &store{saved: saved, buffer: buffer{r: r, calls: func(string) error {
			if n--; n == 0 {
				return errSink
			}
			return nil
		}}}, *saved, nil
	})
}

func TestStoredPositionsDeliverExactlyOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := fake(t, 1)
			s, random := r.sql(), rand.New(rand.NewPCG(seed, 0))
			r.cfg.WholeTransactions, r.cfg.BatchEvents, s.PartSize = seed%2 == 0, 1+random.IntN(3), 150
			var saved []byte
			var queues [2][]codec.Record
			rows := 0
			for i, shard := range []string{"a", "b"} {
				for range 15 {
					txn := []dtswire.Message{dtswire.Begin().On(shard)}
					for range 1 + random.IntN(3) {
						txn, rows = append(txn, accounts.Insert(rows, "").On(shard)), rows+1
					}
					txn = append(txn, dtswire.Commit().On(shard))
					for packed := range slices.Chunk(txn, 1+random.IntN(4)) {
						queues[i] = append(queues[i], s.encode(packed...)...)
					}
				}
			}
			for len(queues[0])+len(queues[1]) > 0 {
				if q := &queues[random.IntN(2)]; len(*q) > 0 {
					r.produce(0, (*q)[0])
					*q = (*q)[1:]
				}
				if random.IntN(6) == 0 && rows > 0 && (len(r.events()) > 0 || random.IntN(4) == 0) {
					s.play("!")
				}
				if random.IntN(12) == 0 {
					if err := r.drain(r.stored(&saved, random.IntN(12))); !errors.Is(err, errSink) {
						r.ok(err)
					}
				}
			}
			s.play("!")
			r.ok(r.drain(r.stored(&saved, 0)))
			if r.validate(); len(r.events()) != rows {
				t.Errorf("%d rows were stored as %s", rows, names(r.events()))
			}
		})
	}
}

func TestStoredPositionBehindTheCommit(t *testing.T) {
	r := fake(t, 1)
	var saved []byte
	r.send(0, "a ! b")
	r.ok(r.drain(r.stored(&saved, 0)))
	backup := saved
	r.send(0, "! c ! !")
	r.ok(r.drain(r.stored(&saved, 0)))
	r.expect("a b c")
	if p, err := checkpoint.ParsePosition(saved); err != nil || p.Resume.Offset != 7 {
		t.Errorf("a checkpoint with no events saved %+v, %v", p, err)
	}
	r.ok(r.drain(r.stored(&backup, 0)))
	r.expect("c")
	r.validate()
}

func TestBadStoredPositionIsNoRestart(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a !")
	own := checkpoint.Position{Topic: r.topic}.Bytes()
	newer := `{"milepost":2}`
	for want, saved := range map[string][]byte{
		"damaged":    own[:len(own)-1],
		"empty":      {},
		"belongs to": checkpoint.Position{Topic: "other"}.Bytes(),
		"newer":      fmt.Appendf(nil, "%08x %s", crc32.ChecksumIEEE([]byte(newer)), newer),
	} {
		r.mentions(fmt.Sprint(r.drain(r.stored(&saved, 0))), want)
	}
	r.mentions(fmt.Sprint(r.drain(ByKey(2, r.stored(&own, 0)))), "cannot go inside ByKey")
	r.expect("")
}
