//go:build integration

package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

const group = "mongo-mirror" // the default

// rig is the program and its servers.
type rig struct {
	launch         func(...string) *testenv.Process
	broker         testkafka.Broker
	sourceURI      string
	source, target *mongo.Database
}

func TestIntegrationMirror(t *testing.T) {
	r := rig{launch: testenv.Build(t), broker: testkafka.Kafka(t, testkafka.Options{}), sourceURI: testenv.Mongo(t)}
	targetURI := testenv.Mongo(t)
	t.Setenv("TARGET_URI", targetURI)
	t.Setenv("SOURCE_URI", "")
	r.source, r.target = mongotest.Connect(t, r.sourceURI).Database("shop"), mongotest.Connect(t, targetURI).Database("shop")
	run := func(name string, test func(*testing.T)) {
		for _, db := range []*mongo.Database{r.source, r.target, r.target.Client().Database("milepost")} {
			must(t, db.Drop(t.Context()))
		}
		t.Run(name, test)
	}
	run("CarriesOnFromTheFirstRelease", r.carriesOnFromTheFirstRelease)
	run("SurvivesKills", r.survivesKills)
	run("LoadsOverALiveCopy", r.loadsOverALiveCopy)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) start(topic string, flags ...string) *testenv.Process {
	return r.launch(append(flags, "-brokers", r.broker.Addrs()[0], "-topic", topic, "-session-timeout", "1s")...)
}

func (r rig) awaitCommit(t *testing.T, p *testenv.Process, topic string, past int64) {
	t.Helper()
	p.Until(t, func() bool { return testkafka.Committed(t, r.broker, group, topic, 0).Offset > past })
}

// catchUp relays the source's changes, and waits until p has committed them.
func (r rig) catchUp(t *testing.T, p *testenv.Process, relay *mongotest.Relay) {
	t.Helper()
	last := relay.Copy(t)
	r.awaitCommit(t, p, relay.Topic, last[len(last)-1].Offset)
}

func (r rig) survivesKills(t *testing.T) {
	const kills = 12
	relay := mongotest.NewRelay(t, r.source, r.broker, mongotest.RelayOptions{CheckpointEvery: 70})
	work := mongotest.NewWorkload(t, r.source, mongotest.WorkloadOptions{Seed: 2, DDL: true})
	position := func() []byte {
		var stored struct{ Position []byte }
		_ = r.target.Client().Database("milepost").Collection("positions").FindOne(t.Context(), bson.M{}).Decode(&stored) // there is none at first
		return stored.Position
	}
	random, kinds, midway := rand.New(rand.NewPCG(1, 0)), map[string]bool{}, 0
	compare := func() {
		p := r.start(relay.Topic)
		r.catchUp(t, p, relay)
		p.Stop()
		mongotest.RequireEqual(t, r.target, r.source)
	}
	for round := range kills {
		work.Run(t, 200)
		for _, relayed := range relay.Copy(t) {
			if relayed.Change == nil {
				continue
			}
			if kinds[relayed.Change.Lookup("operationType").StringValue()] = true; round%4 == 0 { // as DTS does after a restart
				again, _ := bson.MarshalExtJSON(relayed.Change, true, false)
				testkafka.Produce(t, r.broker, testkafka.Records(relay.Topic, 0, again)...)
			}
		}
		before, p := position(), r.start(relay.Topic)
		p.Until(t, func() bool { return !slices.Equal(position(), before) })
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		if p.Kill(); !slices.Equal(mongotest.Dump(t, r.target), mongotest.Dump(t, r.source)) {
			midway++
		}
		if round%4 == 3 { // later drops would hide a difference
			compare()
		}
	}
	t.Logf("%d of %d kills came with work left", midway, kills)
	if len(kinds) < 10 || midway == 0 {
		t.Errorf("the run was too tame: %v", kinds)
	}
	must(t, r.source.Drop(t.Context()))
	compare()
}

func (r rig) loadsOverALiveCopy(t *testing.T) {
	ctx, relay := t.Context(), mongotest.NewRelay(t, r.source, r.broker, mongotest.RelayOptions{})
	succeeds := func(_ any, err error) {
		t.Helper()
		must(t, err)
	}
	orders := r.source.Collection("orders")
	succeeds(orders.InsertMany(ctx, []bson.M{{"_id": 1, "items": bson.A{"pen"}}, {"_id": 2}, {"_id": 3}}))
	succeeds(orders.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.M{"items": 1}}))
	relay.Copy(t)
	// These follow the stream's last checkpoint, and do not fit the copy, which is made after them.
	succeeds(orders.UpdateByID(ctx, 1, bson.M{"$set": bson.M{"items.0": "ink"}}))
	succeeds(orders.UpdateByID(ctx, 1, bson.M{"$set": bson.M{"items": 0}}))
	succeeds(orders.UpdateByID(ctx, 2, bson.M{"$set": bson.M{"paid": true}}))
	succeeds(orders.DeleteOne(ctx, bson.M{"_id": 2}))
	// The copy also lacks a document and the index, and has a document that the source does not.
	succeeds(r.target.Collection("orders").InsertMany(ctx, []bson.D{{{Key: "_id", Value: 1}, {Key: "items", Value: 0}}, {{Key: "_id", Value: 9}}}))

	t.Setenv("SOURCE_URI", r.sourceURI)
	p := r.start(relay.Topic, "-collections", "shop.orders")
	p.Until(t, func() bool { return slices.Equal(mongotest.Dump(t, r.target), mongotest.Dump(t, r.source)) })
	succeeds(r.source.Collection("later").InsertOne(ctx, bson.M{"_id": 1}))
	r.catchUp(t, p, relay)
	p.Stop()
	mongotest.RequireEqual(t, r.target, r.source)
}
