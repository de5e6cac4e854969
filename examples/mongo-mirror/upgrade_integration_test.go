//go:build integration

package main

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
)

// change returns an event of shop.orders, whose resume token rises with n.
func change(n int, operation, rest string) string {
	return fmt.Sprintf(`{"_id":{"_data":"82%016X"},"operationType":%q,"clusterTime":{"$timestamp":{"t":%d,"i":1}},"ns":{"db":"shop","coll":"orders"},%s}`,
		(1700000000+n)<<32|1, operation, 1700000000+n, rest)
}

func patch(n int, set string) string {
	return change(n, "update", `"documentKey":{"_id":1},"updateDescription":{"updatedFields":{`+set+`},"removedFields":[]}`)
}

// firstRelease is what the example of commit 9992e38 was given. It stopped between
// two checkpoints, after patches that do not fit the document if they are applied again.
var firstRelease = []string{
	change(1, "insert", `"documentKey":{"_id":1},"fullDocument":{"_id":1,"items":["pen"],"count":0}`),
	change(2, "insert", `"documentKey":{"_id":2},"fullDocument":{"_id":2}`),
	mongotest.Checkpoint,
	patch(3, `"items.0":"ink"`),
	patch(4, `"count":1`),
	patch(5, `"items":0,"count":2`),
}

// stored is what that example left: every document in its target, and the group's commit.
type stored struct {
	Orders    []bson.Raw
	Positions []bson.Raw
	Commit    testkafka.Commit
}

const fixture, topic = "testdata/first-release.json", "orders"

// brokerWith returns a broker whose log is the same in every run, since a position holds the topic's id and a record's checksum.
func brokerWith(t *testing.T, stream []string) testkafka.Broker {
	broker := testkafka.Fake(t, testkafka.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_6_0())}}) // which has no topic ids
	testkafka.CreateNamedTopic(t, broker, topic, 1, nil)
	records := testkafka.Records(topic, 0, stream...)
	for _, record := range records {
		record.Timestamp = time.Unix(1700000000, 0)
	}
	testkafka.Produce(t, broker, records...)
	return broker
}

func (r rig) carriesOnFromTheFirstRelease(t *testing.T) {
	var before stored
	text, err := os.ReadFile(fixture)
	must(t, err)
	must(t, bson.UnmarshalExtJSON(text, true, &before))
	_, err = r.target.Collection("orders").InsertMany(t.Context(), before.Orders)
	must(t, err)
	_, err = r.target.Client().Database("milepost").Collection("positions").InsertMany(t.Context(), before.Positions)
	must(t, err)

	// DTS sends one of the patches again, as it does after a restart.
	stream := slices.Concat(firstRelease, []string{patch(4, `"count":1`), patch(6, `"first":true`), patch(7, `"last":true`), mongotest.Checkpoint})
	r.broker = brokerWith(t, stream)
	testkafka.SetCommitted(t, r.broker, group, topic, 0, before.Commit)

	p := r.start(topic)
	r.awaitCommit(t, p, topic, int64(len(stream)-1))
	p.Stop()
	want := []string{
		`orders document {"_id":{"$numberInt":"1"},"items":{"$numberInt":"0"},"count":{"$numberInt":"2"},"first":true,"last":true}`,
		`orders document {"_id":{"$numberInt":"2"}}`,
	}
	if got := mongotest.Dump(t, r.target)[:2]; !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
