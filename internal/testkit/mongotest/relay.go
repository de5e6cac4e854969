package mongotest

import (
	"cmp"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// Checkpoint is the value of the relay's checkpoint records.
const Checkpoint = `{"operationType":"checkpoint"}`

// markerDatabase takes the writes that tell a relay where the present is.
const markerDatabase = "mongotest_markers"

// RelayOptions are a relay's settings. The zero value is valid.
type RelayOptions struct {
	// Partitions defaults to 1. A change goes to the partition of its collection,
	// so with more than one a rename is out of order with its target's changes.
	Partitions int
	// ByID sends a change to the partition of its document's _id instead.
	ByID bool
	// CheckpointEvery is the number of changes between checkpoints. Default 100.
	CheckpointEvery int
	// Images adds the document before and after each change, where its collection
	// keeps them. See WorkloadOptions.Images.
	Images bool
}

// Relay copies the change stream of one database into a Kafka topic, with
// expanded events, as canonical Extended JSON.
type Relay struct {
	Topic string

	options RelayOptions
	broker  testkafka.Broker
	markers *mongo.Collection
	stream  *mongo.ChangeStream
}

// Relayed is a record that a relay wrote.
type Relayed struct {
	Partition int32
	Offset    int64
	Change    bson.Raw // as the driver read it; nil for a checkpoint
}

// NewRelay creates a topic, and opens the change stream at the present.
func NewRelay(tb testing.TB, db *mongo.Database, b testkafka.Broker, o RelayOptions) *Relay {
	tb.Helper()
	o.Partitions, o.CheckpointEvery = cmp.Or(o.Partitions, 1), cmp.Or(o.CheckpointEvery, 100)
	r := &Relay{Topic: testkafka.CreateTopic(tb, b, o.Partitions, nil), options: o, broker: b}
	r.markers = db.Client().Database(markerDatabase).Collection(r.Topic)

	settings := options.ChangeStream().SetShowExpandedEvents(true)
	if o.Images {
		settings.SetFullDocument(options.WhenAvailable).SetFullDocumentBeforeChange(options.WhenAvailable)
	}
	match := bson.M{"$or": bson.A{
		bson.M{"ns.db": db.Name()},
		bson.M{"ns.db": markerDatabase, "ns.coll": r.Topic, "operationType": "insert"},
	}}
	var err error
	r.stream, err = db.Client().Watch(tb.Context(), bson.A{bson.M{"$match": match}}, settings)
	check(tb, err)
	return r
}

// Copy writes every change made so far that it has not yet written, and then a
// checkpoint to each partition. It returns the records, in the source's order.
func (r *Relay) Copy(tb testing.TB) []Relayed {
	tb.Helper()
	var records []*kgo.Record
	var relayed []Relayed
	add := func(partition int32, value []byte, change bson.Raw) {
		records = append(records, &kgo.Record{Topic: r.Topic, Partition: partition, Value: value})
		relayed = append(relayed, Relayed{Partition: partition, Change: change})
	}
	checkpoint := func() {
		for p := range int32(r.options.Partitions) {
			add(p, []byte(Checkpoint), nil)
		}
	}
	for i, change := range r.changes(tb) {
		if i > 0 && i%r.options.CheckpointEvery == 0 {
			checkpoint()
		}
		value, err := bson.MarshalExtJSON(change, true, false)
		check(tb, err)
		add(r.partition(change), value, change)
	}
	checkpoint()

	testkafka.Produce(tb, r.broker, records...)
	for i, record := range records {
		relayed[i].Offset = record.Offset
	}
	return relayed
}

// Withhold drops every change made so far that [Relay.Copy] has not written, and returns how many there were.
func (r *Relay) Withhold(tb testing.TB) int {
	tb.Helper()
	return len(r.changes(tb))
}

func (r *Relay) partition(change bson.Raw) int32 {
	collection, _ := change.Lookup("ns", "coll").StringValueOK()
	key := []byte(collection)
	if r.options.ByID {
		key = change.Lookup("documentKey", "_id").Value
	}
	return int32(crc32.ChecksumIEEE(key) % uint32(r.options.Partitions))
}

// changes reads the stream up to the present.
func (r *Relay) changes(tb testing.TB) (changes []bson.Raw) {
	tb.Helper()
	_, err := r.markers.InsertOne(tb.Context(), bson.D{})
	check(tb, err)
	for r.stream.Next(tb.Context()) {
		if r.stream.Current.Lookup("ns", "db").StringValue() == markerDatabase {
			return changes
		}
		changes = append(changes, slices.Clone(r.stream.Current))
	}
	tb.Fatalf("the change stream ended: %v", r.stream.Err())
	return nil
}
