//go:build integration

package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// copyFixture is a target, with a client for the test's own database in it. Its
// methods end the test at an error, unless they return one. Documents are in Extended JSON.
type copyFixture struct {
	testing.TB
	*targetDriver
	uri string
	db  *mongo.Database
}

func newCopy(tb testing.TB, uri string, options ...TargetOption) copyFixture {
	to, err := NewTarget(uri, options...)
	check(tb, err)
	tb.Cleanup(func() { check(tb, to.Close()) })
	f := copyFixture{tb, target.DriverOf(to).(*targetDriver), uri, testDatabase(tb, uri)}
	check(tb, f.Prepare(tb.Context()))
	return f
}

func testDatabase(tb testing.TB, uri string) *mongo.Database {
	return mongotest.Connect(tb, uri).Database(tb.Name()[strings.LastIndex(tb.Name(), "/")+1:])
}

func bsonOf(tb testing.TB, text string) bson.Raw {
	tb.Helper()
	document, err := parseCell([]byte(text))
	check(tb, err)
	return document
}

func run(tb testing.TB, db *mongo.Database, commands ...string) {
	tb.Helper()
	for _, command := range commands {
		check(tb, db.RunCommand(tb.Context(), bsonOf(tb, command)).Err())
	}
}

// eventually waits for something that happens in the background.
func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f copyFixture) table(collection string) *target.Table {
	return target.Documents(codec.Name{Database: f.db.Name(), Table: collection})
}

func (f copyFixture) claim(partition int32) *target.Claim {
	f.Helper()
	claim, _, err := f.Claim(f.Context(), f.db.Name(), consumer.Partition{Topic: "topic", ID: partition})
	check(f, err)
	return &claim
}

func (f copyFixture) try(lock target.Lock, fn func(context.Context, target.Tx) error) error {
	return f.Transact(f.Context(), lock, func(ctx context.Context, tx target.Tx, _ target.Locked) error { return fn(ctx, tx) })
}

var everything = target.Lock{All: true}

func (f copyFixture) create(collection string, like target.Model) {
	f.Helper()
	check(f, f.try(everything, func(ctx context.Context, tx target.Tx) error { return tx.Create(ctx, f.table(collection), like) }))
}

func rowsOf(documents ...string) (rows []target.Row) {
	for _, document := range documents {
		rows = append(rows, target.Row{[]byte(document), []byte(document)})
	}
	return rows
}

func (f copyFixture) tryStore(collection string, documents ...string) error {
	return f.try(everything, func(ctx context.Context, tx target.Tx) error {
		return tx.Write(ctx, f.table(collection), target.Changes{Upserts: rowsOf(documents...)})
	})
}

func (f copyFixture) store(collection string, documents ...string) {
	f.Helper()
	check(f, f.tryStore(collection, documents...))
}

// expectDocuments checks a collection's BSON, byte for byte and in the order of the ids.
func (f copyFixture) expectDocuments(collection string, want ...string) {
	f.Helper()
	var got []bson.Raw
	cursor, err := f.db.Collection(collection).Aggregate(f.Context(), bson.A{doc("$sort", idAscending)})
	check(f, err)
	check(f, cursor.All(f.Context(), &got))
	if !slices.EqualFunc(got, want, func(g bson.Raw, w string) bool { return slices.Equal(g, bsonOf(f, w)) }) {
		f.Errorf("%s has\n%.2000s\nwant\n%.2000s", collection, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (f copyFixture) expectRefusal(err error, text string) {
	f.Helper()
	if !errors.Is(err, target.ErrRefused) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), secret) {
		f.Errorf("got %v; want a refusal with %q, and no data", err, text)
	}
}

func (f copyFixture) change(operation, collection, description string) *ddl.Change {
	return ddl.ParseMongo(fmt.Appendf(nil, `{"operationType":%q,"ns":{"db":%q,"coll":%q},"operationDescription":%s}`, operation, f.db.Name(), collection, description))
}

// follow repeats a change twice, as after a crash.
func (f copyFixture) follow(operation, collection, description string) {
	f.Helper()
	for range 2 {
		if fits, err := f.Follow(f.Context(), f.change(operation, collection, description)); !fits || err != nil {
			f.Fatalf("following %s %s: %v, %v", operation, description, fits, err)
		}
	}
}

// indexes describes each index but that on _id by its name, its key's names, and those of its options that are set.
func (f copyFixture) indexes(collection string) (all []string) {
	f.Helper()
	specs, _, err := (&collectionRead{collection: f.db.Collection(collection), timeout: time.Minute}).listIndexes(f.Context())
	check(f, err)
	for name, spec := range specs {
		if name == "_id_" {
			continue
		}
		for _, key := range members(spec.Lookup("key").Document()) {
			name += " " + key.Key
		}
		for _, option := range []string{"unique", "expireAfterSeconds", "hidden", "collation"} {
			if isSet(spec, option) {
				name += " +" + option
			}
		}
		all = append(all, name)
	}
	slices.Sort(all)
	return all
}

func (f copyFixture) expectIndexes(collection string, want ...string) {
	f.Helper()
	if got := f.indexes(collection); !slices.Equal(got, want) {
		f.Errorf("%s has the indexes %q; want %q", collection, got, want)
	}
}
