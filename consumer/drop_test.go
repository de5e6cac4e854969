package consumer

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// dropped returns a rig whose group has committed past a drop in partition 0.
func dropped(t *testing.T) *rig {
	r := fake(t, 2)
	r.sendAt(1, time.Now().Add(-time.Minute), "a !")
	r.sendAt(0, time.Now().Add(-time.Second), "@drop !")
	r.ok(r.drain(r.each(nil)))
	r.expectCommit(0, 2)
	r.cfg.StallAfter = 3 * time.Second
	return r
}

func TestDropWithNoScopeIsAStallUntilAChangeComes(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]int32{"in its partition": 0, "in another member's": 1} {
		t.Run(name, func(t *testing.T) {
			r := dropped(t)
			if s := r.report()[0].Stall; s.Cause != SourceDropped {
				t.Errorf("from outside, the stall is %+v", s)
			}
			r.repeat(func() { r.sendToAll(2, "!") })
			members := []*member{r.start(r.each(nil)), r.start(r.each(nil))}
			members[0].awaitOwning(1)
			members[1].awaitOwning(1)
			owner := members[members[0].Status().Partitions[0].Partition.ID]
			r.eventually("the stall", func() bool { return owner.Status().Partitions[0].Stall.Cause == SourceDropped })
			r.awaitStall(owner, SourceDropped, "shop.orders", "dts.Scope")
			if r.committed(0) <= 2 {
				t.Error("commits have stopped")
			}
			testkafka.Produce(t, r.broker, testkafka.Records(r.topic, p, mongoRecord("b"))...)
			r.eventually("health", func() bool { code, _ := health(owner); return code == http.StatusOK })
			r.eventually("the report", func() bool { return r.report()[0].Stall.Cause == "" })
		})
	}
}

func TestScopeSettlesAnEarlierDrop(t *testing.T) {
	r := dropped(t)
	for scope, want := range map[codec.Name]Cause{
		dts.WholeInstance(): "", {Database: "shop"}: "", {Database: "shop", Table: "orders"}: SourceDropped,
	} {
		r.cfg.Format = dts.MongoDB(dts.Scope(scope))
		if got := r.report()[0].Stall.Cause; got != want {
			t.Errorf("under the scope %v the stall is %q", scope, got)
		}
	}
	r.cfg.Format = dts.MongoDB(dts.Scope(dts.WholeInstance()))
	r.send(0, "@dropDatabase !")
	r.ok(r.drain(r.each(nil)))
	r.cfg.Format = codec.Format{}
	if s := r.report()[0].Stall; s.Cause != "" {
		t.Errorf("the commit still holds %+v", s)
	}
}

// MongoDB drops each collection before their database.
func TestDroppedDatabaseIsRememberedAmongManyDrops(t *testing.T) {
	r := fake(t, 1)
	for i := range 100 {
		r.produce(0, codec.Record{Value: fmt.Appendf(nil, `{"operationType":"drop","ns":{"db":"shop","coll":"c%d"}}`, i)})
	}
	r.send(0, "@dropDatabase")
	r.sendAt(0, time.Now().Add(-time.Minute), "resent !")
	r.ok(r.drain(r.each(nil)))
	r.cfg.Format = dts.MongoDB(dts.Scope(codec.Name{Database: "shop"}))
	r.notices = nil
	r.send(0, "!")
	r.ok(r.drain(r.each(nil)))
	r.awaitNotice(codec.Dropped, `"shop" was dropped`)
	if s := r.report()[0].Stall; s.Cause != SourceDropped {
		t.Errorf("the stall is %+v", s)
	}
}
