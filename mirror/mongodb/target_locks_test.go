//go:build integration

package mongodb

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// hang opens a transaction that stores a document in "c" and then does nothing, until finish tries to commit it.
func (f copyFixture) hang(lock target.Lock) (finish func() error) {
	f.Helper()
	holding, release, result := make(chan error), make(chan struct{}), make(chan error, 1)
	go func() {
		result <- f.try(lock, func(ctx context.Context, tx target.Tx) error {
			holding <- tx.Write(ctx, f.table("c"), target.Changes{Inserts: rowsOf(`{"_id":"hung"}`)})
			<-release
			return nil
		})
	}()
	check(f, <-holding)
	return func() error {
		close(release)
		return <-result
	}
}

// beforeExpiry returns a context that ends before the server would end a transaction by itself.
func beforeExpiry(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func testDeadOwner(t *testing.T, uri string) {
	former, f := newCopy(t, uri), newCopy(t, uri)
	f.create("c", target.Model{})
	finish := former.hang(target.Lock{Claim: former.claim(0)})
	_, _, err := f.Claim(beforeExpiry(t), f.db.Name(), consumer.Partition{Topic: "topic"})
	if late := finish(); err != nil || !errors.Is(late, codec.ErrUnavailable) {
		t.Errorf("the claim gave %v, and the former owner's commit %v", err, late)
	}
	f.expectDocuments("c")
}

func testDeadRepair(t *testing.T, uri string) {
	f := newCopy(t, uri)
	f.create("c", target.Model{})
	claim := f.claim(0)

	// This is what a process leaves when it is killed: a transaction, and a ticket that has not been renewed.
	own := f.db.Client().Database("milepost")
	session, err := own.Client().StartSession()
	check(t, err)
	defer session.EndSession(t.Context())
	check(t, session.StartTransaction())
	dead := &targetTx{targetReader: targetReader{session: session}, positions: own.Collection(positionsCollection), catalog: own.Collection(catalogCollection)}
	check(t, dead.lockAll(t.Context()))
	then := time.Now().Add(-ticketLife + 200*time.Millisecond)
	_, err = own.Collection(queueCollection).InsertOne(t.Context(), doc("purpose", toLockAll, "session", session.ID(), "issued", then, "renewed", then))
	check(t, err)

	check(t, f.Transact(beforeExpiry(t), target.Lock{Claim: claim}, func(context.Context, target.Tx, target.Locked) error { return nil }))
}

// testLocksWithoutQueue takes a transaction's ticket away, as a failover or a slow process might.
func testLocksWithoutQueue(t *testing.T, uri string) {
	f := newCopy(t, uri)
	f.create("c", target.Model{})
	one := target.Lock{Claim: f.claim(0)}
	for _, pair := range [][2]target.Lock{{one, everything}, {everything, one}} {
		finish := f.hang(pair[0])
		_, err := f.db.Client().Database("milepost").Collection(queueCollection).DeleteMany(t.Context(), bson.D{})
		check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
		_ = f.Transact(ctx, pair[1], func(context.Context, target.Tx, target.Locked) error {
			t.Errorf("%+v was locked beside %+v", pair[1], pair[0])
			return nil
		})
		cancel()
		check(t, finish())
	}
}

// testFairness has each kind of lock taken without a pause. All must keep getting their turns.
func testFairness(t *testing.T, uri string) {
	f := newCopy(t, uri)
	locks := []target.Lock{everything, everything, {Claim: f.claim(0)}, {Claim: f.claim(1)}, {Claim: f.claim(2)}}
	const turns = 8
	work := func(ctx context.Context, _ target.Tx) error { return sleep(ctx, 10*time.Millisecond) }
	var (
		running   sync.WaitGroup
		satisfied atomic.Int32
	)
	for _, lock := range locks {
		running.Go(func() {
			for turn := 1; int(satisfied.Load()) < len(locks) && !t.Failed(); turn++ {
				if err := f.try(lock, work); err != nil || turn > 5*turns {
					t.Errorf("turn %d of %+v, while another still waits for its first %d: %v", turn, lock, turns, err)
				}
				if turn == turns {
					satisfied.Add(1)
				}
			}
		})
	}
	running.Wait()
}

// commitSteps commits a transaction as a process would that died before it did the steps.
func (f copyFixture) commitSteps(fn func(context.Context, *targetTx) error) {
	f.Helper()
	check(f, f.transact(f.Context(), ticket{Purpose: toLockAll}, func(ctx context.Context, tx *targetTx) error { return tx.lockAll(ctx) },
		func(tx *targetTx) error { return fn(f.Context(), tx) }))
}

func testCrashAmidSteps(t *testing.T, uri string) {
	f := newCopy(t, uri)
	a, b := f.table("a"), f.table("b")
	f.create("a", target.Model{})
	lock := target.Lock{Claim: f.claim(0)}
	crash := errors.New("crash")
	for crashAt := range 3 {
		f.store("a", `{"_id":"moved"}`)
		f.follow("createIndexes", "a", `{"indexes":[{"name":"x","key":{"x":1}}]}`)
		f.commitSteps(func(ctx context.Context, tx *targetTx) error {
			return errors.Join(tx.Drop(ctx, b.Name), tx.Rename(ctx, a.Name, b.Name), tx.Create(ctx, a, target.Model{}))
		})
		for step := range crashAt + 1 { // the last is done, but stays pending
			err := f.transact(t.Context(), ticket{Purpose: toLockAll}, func(ctx context.Context, tx *targetTx) error { return tx.lockAll(ctx) }, func(tx *targetTx) error {
				if check(t, tx.finishStep(t.Context(), tx.head.Pending[0])); step == crashAt {
					return crash
				}
				return nil
			})
			if !errors.Is(err, crash) {
				check(t, err)
			}
		}
		check(t, f.try(lock, func(ctx context.Context, tx target.Tx) error {
			return tx.Write(ctx, b, target.Changes{Inserts: rowsOf(`{"_id":"new"}`)})
		}))
		f.claim(1)
		f.expectDocuments("a")
		f.expectDocuments("b", `{"_id":"moved"}`, `{"_id":"new"}`)
		// The records of indexes went with the rename.
		f.follow("dropIndexes", "a", `{"indexes":["other"]}`)
		f.expectIndexes("a")
		f.follow("dropIndexes", "b", `{"indexes":["*"]}`)
		f.expectIndexes("b")
	}
}

// testStalledDrop sends commands that were prepared for a collection which has since been replaced.
func testStalledDrop(t *testing.T, uri string) {
	f := newCopy(t, uri)
	f.create("c", target.Model{})
	stale, err := f.client.existing(t.Context(), f.table("c").Name)
	check(t, err)
	check(t, f.db.Collection("c").Drop(t.Context()))
	check(t, stale.alter(t.Context(), "createIndexes", doc("indexes", bson.A{doc("name", "x", "key", doc("x", 1))})...))
	if table, err := f.Describe(t.Context(), f.table("c").Name); table != nil || err != nil {
		t.Errorf("a late index brought the collection back: %v", err)
	}
	f.create("c", target.Model{})
	f.store("c", `{"_id":1}`)
	check(t, stale.alter(t.Context(), "drop"))
	check(t, stale.runGuarded(t.Context(), f.db.Client().Database("admin"), doc("renameCollection", f.db.Name()+".c", "to", f.db.Name()+".d")))
	f.expectDocuments("c", `{"_id":1}`)
}

func testImpossibleStep(t *testing.T, uri string) {
	f := newCopy(t, uri)
	err := f.try(everything, func(ctx context.Context, tx target.Tx) error {
		return tx.Create(ctx, f.table("c"), target.Model{Change: f.change("create", "c", `{"optionOfALaterVersion":1}`)})
	})
	if err == nil || errors.Is(err, target.ErrRefused) || !strings.Contains(err.Error(), "by hand") {
		t.Errorf("got %v", err)
	}
	if err := f.tryStore("c", `{"_id":1}`); !errors.Is(err, target.ErrReshaped) {
		t.Errorf("writing to it: %v", err)
	}
	run(t, f.db, `{"create":"c"}`)
	f.store("c", `{"_id":1}`)
	f.create("d", target.Model{})
	f.expectRefusal(f.try(everything, func(ctx context.Context, tx target.Tx) error {
		return tx.Rename(ctx, f.table("d").Name, f.table("c").Name)
	}), "exists")
}
