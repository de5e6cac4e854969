// Package mongotest makes a real MongoDB change stream look like a DTS
// subscription, for integration tests.
//
//	db := mongotest.Connect(t, testenv.Mongo(t)).Database("shop")
//	relay := mongotest.NewRelay(t, db, broker, mongotest.RelayOptions{})
//	work := mongotest.NewWorkload(t, db, mongotest.WorkloadOptions{Seed: 1, DDL: true})
//	work.Run(t, 2000)
//	relay.Copy(t) // relay.Topic now holds every change, and ends in a checkpoint
//
// Nothing runs in the background: call Run and Copy in turns for as long as needed.
package mongotest

import (
	"context"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// Connect returns a client that closes when the test ends. Its writes do not wait for the disk.
func Connect(tb testing.TB, uri string) *mongo.Client {
	tb.Helper()
	client, err := mongo.Connect(options.Client().ApplyURI(uri).SetWriteConcern(writeconcern.W1()))
	check(tb, err)
	tb.Cleanup(func() { _ = client.Disconnect(context.WithoutCancel(tb.Context())) })
	return client
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
