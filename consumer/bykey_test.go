package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

func TestByKeyHoldsTheCommitForOneBlockedKey(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = 300 * time.Millisecond
		g := newGate("slow")
		r.send(0, "slow "+keys("k", 200)+" @drop ! after !")
		m := r.start(ByKey(16, r.each(g.pass)))
		r.awaitStall(m, SinkBlocked, "lane ", `"shop.orders" at offset 0`)
		if got := names(r.events()); len(r.events()) < 100 || strings.Contains(got, "@drop") {
			r.Errorf("beside the blocked key came %s", got)
		}
		r.expectCommit(0, -1)
		g.open()
		r.awaitCommit(0, 205)
		if got := names(r.events()); !strings.HasSuffix(got, " @drop after") {
			r.Error(got)
		}
		if metadata := testkafka.Committed(r, r.broker, r.cfg.Group, r.topic, 0).Metadata; len(metadata) > 400 {
			r.Errorf("the metadata grew to %s", metadata)
		}
		r.validate()
	})
}

// No call returns until eight are running, so the test ends only if lanes are concurrent.
func TestByKeyRunsLanesAtOnceAndKeepsKeyOrder(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.send(0, strings.Repeat(keys("k", 100)+" ", 10)+"!")
		var running atomic.Int32
		g := newGate("")
		r.ok(r.drain(ByKey(16, r.each(func(ctx context.Context, e codec.Event) error {
			if running.Add(1) == 8 {
				g.open()
			}
			return errors.Join(slowBy(rand.N(time.Millisecond))(ctx, e), g.pass(ctx, codec.Event{Op: codec.Insert}))
		}))))
		r.expectCommit(0, 1001)
		r.validate()
	})
}

func TestByKeyFailureIsNotPassed(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "! "+keys("k", 10)+" !")
	_ = failsWith[*HandlerError](r, r.drain(ByKey(8, r.each(failOn("k5")))), "offset 6")
	r.expectCommit(0, 1)
	r.ok(r.drain(ByKeyFunc(8, nameOf, r.buffered(nil))))
	r.validate()
}

func TestByKeyHashesEqualKeysAlike(t *testing.T) {
	r := fake(t, 1)
	for _, id := range []string{`1`, `{"$numberInt":"1"}`, `{"$numberLong":"1"}`, `1.0`, `{"$numberDecimal":"1.00"}`} {
		r.produce(0, codec.Record{Value: []byte(`{"operationType":"delete","ns":{"db":"d","coll":"c"},"documentKey":{"_id":` + id + `}}`)})
	}
	var used atomic.Int32
	r.ok(r.drain(ByKey(64, func(ctx context.Context, p Partition) (Sink, error) {
		first := sync.OnceFunc(func() { used.Add(1) })
		return r.each(func(context.Context, codec.Event) error { first(); return nil })(ctx, p)
	})))
	if used.Load() != 1 || len(r.events()) != 5 {
		t.Errorf("%d events used %d lanes", len(r.events()), used.Load())
	}
}

// Each lane applies its events only at Flush, so a missing barrier reorders them.
func TestByKeyFollowsKeyChanges(t *testing.T) {
	r := fake(t, 1)
	s := r.sql()
	second := time.Now()
	for id := 0; id < 300; id += 3 {
		s.send(accounts.Insert(id, "").At(second))
		s.send(accounts.Update(dtswire.Row{id, ""}, dtswire.Row{id + 1, ""}).At(second))
		s.send(accounts.Update(dtswire.Row{id + 1, ""}, dtswire.Row{id + 2, ""}).At(second))
	}
	s.send(dtswire.Checkpoint())
	r.ok(r.drain(ByKey(16, r.buffered(nil))))
	rows := map[string]bool{}
	for _, e := range r.events() {
		delete(rows, e.OldKey.Get("id").String())
		rows[nameOf(e)] = true
	}
	if len(rows) != 100 || !rows["2"] || !rows["299"] {
		t.Errorf("%d rows are left", len(rows))
	}
	r.validate()
}
