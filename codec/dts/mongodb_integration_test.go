//go:build integration

package dts_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

func TestIntegrationPatchesRebuildMongoDBsPostImages(t *testing.T) {
	db := mongotest.Connect(t, testenv.Mongo(t)).Database("shop")
	b := testkafka.Kafka(t, testkafka.Options{SASL: true})
	const partitions = 3
	relay := mongotest.NewRelay(t, db, b, mongotest.RelayOptions{Partitions: partitions, CheckpointEvery: 50, Images: true})
	work := mongotest.NewWorkload(t, db, mongotest.WorkloadOptions{Seed: 1, Images: true})
	group := testkafka.Name(t)
	commits := &commitWatch{t: t, broker: b, group: group, topic: relay.Topic, allowed: map[[2]int64]bool{}, seen: map[[2]int64]bool{}}
	copies := mongoCopies{documents: map[string]codec.Row{}, edits: map[codec.EditOp]int{}}

	for range 3 { // each run resumes where the last one committed
		work.Run(t, 2000)
		relayed := relay.Copy(t)
		want := make([][]mongotest.Relayed, partitions)
		ends := make([]int64, partitions)
		for _, r := range relayed {
			if ends[r.Partition] = r.Offset + 1; r.Change == nil {
				commits.allowed[[2]int64{int64(r.Partition), r.Offset + 1}] = true
			} else {
				want[r.Partition] = append(want[r.Partition], r)
			}
		}

		consumeMongo(t, b, relay.Topic, group, func(events []codec.Event) error {
			p := events[0].Pos.Partition
			commits.read(p)
			for _, e := range events {
				if len(want[p]) == 0 || want[p][0].Offset != e.Pos.Offset {
					return fmt.Errorf("%s is not the next change", e.Pos)
				}
				if err := copies.apply(e, want[p][0].Change); err != nil {
					return fmt.Errorf("%w\n%s", err, e.Raw)
				}
				want[p] = want[p][1:]
			}
			return nil
		})
		for p := range int32(partitions) {
			if got := commits.read(p); got != ends[p] || len(want[p]) > 0 {
				t.Fatalf("partition %d: committed %d of %d, and %d changes never came", p, got, ends[p], len(want[p]))
			}
		}
	}
	t.Logf("%d updates with the edits %v; %d distinct commits", copies.updates, copies.edits, len(commits.seen))
	if copies.updates < 4000 || copies.edits[codec.Truncate] < 50 || copies.edits[codec.Remove] < 50 {
		t.Error("the workload was too tame to prove much")
	}
}

func TestIntegrationVersionsRiseWithinATransaction(t *testing.T) {
	client, ctx := mongotest.Connect(t, testenv.Mongo(t)), t.Context()
	counters := client.Database("shop").Collection("counters")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	stream, err := client.Watch(ctx, bson.A{})
	check(err)
	session, err := client.StartSession()
	check(err)
	defer session.EndSession(ctx)
	const each = 300 // the index in a token takes a second byte from 128 on
	count := func(ctx context.Context) (_ any, err error) {
		for i := 0; i < each && err == nil; i++ {
			_, err = counters.UpdateByID(ctx, 1, bson.M{"$inc": bson.M{"n": 1}})
		}
		return nil, err
	}
	_, err = counters.InsertOne(ctx, bson.M{"_id": 1})
	check(err)
	_, err = session.WithTransaction(ctx, count)
	check(err)
	_, err = count(ctx)
	check(err)

	reader, err := codec.NewReader(dts.MongoDB(), codec.Options{})
	check(err)
	var last codec.Version
	for i := range 1 + 2*each {
		if !stream.Next(ctx) {
			t.Fatal(stream.Err())
		}
		var out codec.Output
		check(reader.Read(ctx, codec.Record{Offset: int64(i), Value: []byte(stream.Current.String())}, &out))
		if version := out.Events[0].Version(); version <= last {
			t.Fatalf("change %d has the version %q, after %q", i, version, last)
		}
		last = out.Events[0].Version()
	}
}

// commitWatch reads commits back from the broker. Its keys are a partition and an offset.
type commitWatch struct {
	t             *testing.T
	broker        testkafka.Broker
	group, topic  string
	allowed, seen map[[2]int64]bool
}

func (w *commitWatch) read(partition int32) int64 {
	offset := testkafka.Committed(w.t, w.broker, w.group, w.topic, partition).Offset
	if at := [2]int64{int64(partition), offset}; offset >= 0 {
		if w.seen[at] = true; !w.allowed[at] {
			w.t.Errorf("partition %d is committed at %d, which is not one past a checkpoint", partition, offset)
		}
	}
	return offset
}

// mongoCopies follows each document through its patches, and never looks at an update's images.
type mongoCopies struct {
	documents map[string]codec.Row
	updates   int
	edits     map[codec.EditOp]int
}

func (c *mongoCopies) apply(e codec.Event, change bson.Raw) (err error) {
	if e.Op == codec.DDL {
		return nil
	}
	if e.Op.String() != change.Lookup("operationType").StringValue() || e.Table.Table != change.Lookup("ns", "coll").StringValue() {
		return fmt.Errorf("decoded as %s on %s", e.Op, e.Table)
	}
	id := e.Table.String() + e.Key.String()
	switch e.Op {
	case codec.Delete:
		delete(c.documents, id)
	case codec.Update:
		c.updates++
		for _, edit := range e.Patch.Edits() {
			c.edits[edit.Op]++
		}
		if c.documents[id], err = e.Patch.Apply(c.documents[id]); err != nil {
			return err
		}
	default:
		c.documents[id] = e.After
	}
	for member, row := range map[string]codec.Row{"documentKey": e.Key, "fullDocument": c.documents[id], "fullDocumentBeforeChange": e.Before} {
		var got bson.Raw
		if !row.IsZero() {
			err = row.Decode(&got)
		}
		if want, _ := change.Lookup(member).DocumentOK(); err != nil || !bytes.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("%s is %s", member, got))
		}
	}
	return nil
}

// consumeMongo reads the topic to its end, and calls handle for one batch at a time.
func consumeMongo(t *testing.T, b testkafka.Broker, topic, group string, handle func([]codec.Event) error) {
	t.Helper()
	c, err := consumer.New(consumer.Config{
		Brokers: b.Addrs(), Topics: []string{topic}, Group: group, Format: dts.MongoDB(),
		User: b.Restricted().Name, Password: consumer.Secret(b.Restricted().Password),
		UntilEnd: true, BatchEvents: 20, RetryFor: -1,
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var mu sync.Mutex
	err = c.Run(ctx, consumer.Batches(func(_ context.Context, events []codec.Event) error {
		mu.Lock()
		defer mu.Unlock()
		return handle(events)
	}))
	if err = errors.Join(err, ctx.Err()); err != nil {
		t.Fatal(err)
	}
}
