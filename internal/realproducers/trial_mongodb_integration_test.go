//go:build integration

package realproducers_test

import (
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// seatTable has a unique value, which its rows swap.
const (
	seatTable = "seats"
	seats     = 30
)

// mongoSource is a MongoDB whose changes are relayed as DTS would send them, spread over the partitions by _id.
type mongoSource struct {
	*mongoShop
	uri string
}

func newMongoSource(t *testing.T) *mongoSource {
	uri := testenv.Mongo(t)
	return &mongoSource{&mongoShop{t: t, db: mongotest.Connect(t, uri).Database("shop")}, uri}
}

func (s *mongoSource) flags() []string {
	return []string{"--source", s.uri, "--format", "dts-mongodb", "--topic", s.stream.Topic}
}

func (*mongoSource) mirrorFlags() []string { return []string{"--scope", "shop"} }

func (s *mongoSource) awaitProducer() { s.relay() }

func (s *mongoSource) withhold(changes int, change func()) {
	s.relay()
	change()
	if n := s.stream.Withhold(s.t); n != changes {
		s.t.Fatalf("%d changes were withheld, want %d", n, changes)
	}
}

// mongoWorkload has a large collection, the seats, and small collections of every kind of value and update, which come and go.
type mongoWorkload struct {
	*mongoSource
	large             *shopWorkload
	small             *mongotest.Workload
	seated            []int // the seat of each _id
	extends, reshapes int
}

func newMongoWorkload(s *mongoSource, rows int) *mongoWorkload {
	w := &mongoWorkload{
		mongoSource: s, large: newShopWorkload(s.mongoShop, firstTable, rows, *trialSeed),
		small: mongotest.NewWorkload(s.t, s.db, mongotest.WorkloadOptions{Seed: *trialSeed}),
	}
	w.small.Run(s.t, 500)
	for id := range seats {
		w.seated = append(w.seated, id)
		w.seat(id, id)
	}
	w.createIndex(seatTable, "seat", options.Index().SetUnique(true))
	return w
}

func (w *mongoWorkload) tables() []string {
	return append(w.small.Collections(), seatTable, firstTable)
}

func (w *mongoWorkload) seat(id, seat int) {
	_, err := w.db.Collection(seatTable).ReplaceOne(w.t.Context(), bson.M{"_id": id}, bson.M{"seat": seat}, options.Replace().SetUpsert(true))
	check(w.t, err)
}

func (w *mongoWorkload) createIndex(collection, field string, settings *options.IndexOptionsBuilder) {
	_, err := w.db.Collection(collection).Indexes().CreateOne(w.t.Context(), mongo.IndexModel{Keys: bson.M{field: 1}, Options: settings.SetName(field)})
	check(w.t, err)
}

func (w *mongoWorkload) write() {
	w.large.run(8)
	w.small.Run(w.t, 8)
	swapSeats(w.large.random, w.seated, w.seat)
}

// extend creates an index, hides it, creates another, and drops that.
func (w *mongoWorkload) extend() {
	w.extends++
	newest, previous := fmt.Sprint("field", w.extends), fmt.Sprint("field", w.extends-1)
	switch w.extends % 4 {
	case 1, 3:
		w.createIndex(firstTable, newest, options.Index().SetSparse(true))
	case 2:
		check(w.t, w.db.RunCommand(w.t.Context(), bson.D{{Key: "collMod", Value: firstTable}, {Key: "index", Value: bson.M{"name": previous, "hidden": true}}}).Err())
	default:
		check(w.t, w.db.Collection(firstTable).Indexes().DropOne(w.t.Context(), previous))
	}
}

func (w *mongoWorkload) reshape() (madeAll bool) {
	const kinds = 9 // as the small collections' workload takes turns
	w.small.ChangeSchema(w.t)
	w.reshapes++
	return w.reshapes >= kinds
}
