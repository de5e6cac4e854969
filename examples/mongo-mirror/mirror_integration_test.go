//go:build integration

package main

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

func TestIntegrationMirrorSurvivesKills(t *testing.T) {
	const kills = 25
	launch, broker, targetURI := testenv.Build(t), testkafka.Kafka(t, testkafka.Options{}), testenv.Mongo(t)
	source, target := mongotest.Connect(t, testenv.Mongo(t)).Database("shop"), mongotest.Connect(t, targetURI).Database("shop")
	t.Setenv("TARGET_URI", targetURI)
	// A killed process leaves its transaction open, and the next waits for that to expire.
	if err := target.Client().Database("admin").RunCommand(t.Context(), bson.D{{Key: "setParameter", Value: 1}, {Key: "transactionLifetimeLimitSeconds", Value: 2}}).Err(); err != nil {
		t.Fatal(err)
	}
	relay := mongotest.NewRelay(t, source, broker, mongotest.RelayOptions{CheckpointEvery: 70})
	work := mongotest.NewWorkload(t, source, mongotest.WorkloadOptions{Seed: 2, DDL: true})
	start := func() *testenv.Process {
		return launch("-brokers", broker.Addrs()[0], "-topic", relay.Topic, "-session-timeout", "1s")
	}
	token := func(ctx context.Context) string {
		var p progress
		_ = target.Client().Database("milepost").Collection("positions").FindOne(ctx, bson.M{}).Decode(&p) // there is none at first
		return p.Token
	}
	random, midway := rand.New(rand.NewPCG(1, 0)), 0
	kinds := map[string]bool{}
	compared := 0
	catchUp := func() {
		last, p := relay.Copy(t), start()
		p.Until(t, func() bool {
			return testkafka.Committed(t, broker, "mongo-mirror", relay.Topic, 0).Offset > last[len(last)-1].Offset
		})
		p.Stop()
		mongotest.RequireEqual(t, target, source)
		compared += len(mongotest.Dump(t, source))
	}
	for round := range kills {
		work.Run(t, 200)
		last := relay.Copy(t)
		for _, r := range last {
			if r.Change == nil {
				continue
			}
			if kinds[r.Change.Lookup("operationType").StringValue()] = true; round%5 == 0 { // as DTS does after a restart
				again, _ := bson.MarshalExtJSON(r.Change, true, false)
				testkafka.Produce(t, broker, testkafka.Records(relay.Topic, 0, again)...)
			}
		}
		before, p := token(t.Context()), start()
		p.Until(t, func() bool { return token(t.Context()) != before })
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		if p.Kill(); token(t.Context()) < last[len(last)-2].Change.Lookup("_id", "_data").StringValue() {
			midway++
		}
		if round%5 == 4 { // later drops would hide a difference
			catchUp()
		}
	}
	t.Logf("%d of %d kills came with work left; compared %d documents, indexes and options", midway, kills, compared)
	if len(kinds) < 10 || midway == 0 {
		t.Errorf("the run was too tame: %v", kinds)
	}
	if err := source.Drop(t.Context()); err != nil {
		t.Fatal(err)
	}
	catchUp()
}
