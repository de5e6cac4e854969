//go:build integration

package testenv_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

func TestIntegrationMongoHasChangeStreams(t *testing.T) {
	client, err := mongo.Connect(options.Client().ApplyURI(testenv.Mongo(t)))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	defer func() { _ = client.Disconnect(ctx) }()

	orders := client.Database("shop").Collection("orders")
	stream, err := orders.Watch(ctx, mongo.Pipeline{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := orders.InsertOne(ctx, bson.M{"_id": 1}); err != nil {
		t.Fatal(err)
	}
	if !stream.Next(ctx) {
		t.Fatalf("no change event: %v", stream.Err())
	}
}

func TestIntegrationPostgresHasLogicalReplication(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	if _, err := conn.Exec(t.Context(), "SELECT pg_create_logical_replication_slot('s', 'pgoutput')"); err != nil {
		t.Fatal(err)
	}
}

func TestIntegrationMissingServerNamesTheScript(t *testing.T) {
	t.Setenv("MILEPOST_CACHE", t.TempDir())
	if _, err := testenv.Kafka.Dir(); err == nil || !strings.Contains(err.Error(), "scripts/install-servers.sh kafka") {
		t.Errorf("got %v", err)
	}
}

func TestIntegrationEarlyExitShowsOutput(t *testing.T) {
	p, err := testenv.Command{Path: "sh", Args: []string{"-c", "echo bad config; exit 3"}, Dir: t.TempDir()}.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	err = p.Await(func(context.Context) error { return errors.New("not ready") })
	if err == nil || !strings.Contains(err.Error(), "bad config") {
		t.Errorf("got %v", err)
	}
}
