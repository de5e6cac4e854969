package mongotest

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// WorkloadOptions are a workload's settings. The zero value is valid.
type WorkloadOptions struct {
	Seed uint64
	// DDL makes one step in 40 a schema change. They take turns: create with options,
	// createIndexes, collMod, dropIndexes, rename, rename over a collection, and drop.
	DDL bool
	// Images makes the collections keep each document as it was before and after a change.
	Images bool
}

// Workload makes random changes to one database. The same seed makes the same ones.
type Workload struct {
	options     WorkloadOptions
	values      Values
	db          *mongo.Database
	collections []*collection
	serial      int // the last number used in a name or a key
	steps, ddls int
}

type collection struct {
	name    string
	ids     []any
	indexes []string
}

// NewWorkload creates four collections in db, which must be empty.
func NewWorkload(tb testing.TB, db *mongo.Database, o WorkloadOptions) *Workload {
	tb.Helper()
	w := &Workload{options: o, values: NewValues(o.Seed), db: db}
	for range 4 {
		check(tb, w.create(tb.Context()))
	}
	return w
}

// Run takes so many steps: mostly updates, and also inserts, replacements and
// deletes. An update that changes nothing gives no change event.
func (w *Workload) Run(tb testing.TB, steps int) {
	tb.Helper()
	for range steps {
		step := w.write
		if w.steps++; w.options.DDL && w.steps%40 == 0 {
			step = w.changeSchema
		}
		if err := step(tb.Context(), pick(w.values, w.collections...)); err != nil {
			tb.Fatalf("step %d of the workload with seed %d: %v", w.steps, w.options.Seed, err)
		}
	}
}

// ChangeSchema makes the next of the schema changes that [WorkloadOptions.DDL] lists.
func (w *Workload) ChangeSchema(tb testing.TB) {
	tb.Helper()
	check(tb, w.changeSchema(tb.Context(), pick(w.values, w.collections...)))
}

// Collections returns the names of the workload's present collections.
func (w *Workload) Collections() (names []string) {
	for _, c := range w.collections {
		names = append(names, c.name)
	}
	return names
}

func (w *Workload) next(prefix string) string {
	w.serial++
	return prefix + strconv.Itoa(w.serial)
}

func (w *Workload) write(ctx context.Context, c *collection) (err error) {
	v, target := w.values, w.db.Collection(c.name)
	n := v.IntN(100)
	if n < 8 || len(c.ids) == 0 {
		name := w.next("k")
		id := pick[any](v, name, int32(w.serial), int64(w.serial), bson.ObjectID(v.bytes(12)), bson.D{{Key: "z", Value: name}, {Key: "a", Value: 1}})
		c.ids = append(c.ids, id)
		_, err = target.InsertOne(ctx, append(bson.D{{Key: "_id", Value: id}}, v.Document(3)...))
		return err
	}
	at := v.IntN(len(c.ids))
	key := bson.M{"_id": c.ids[at]}
	switch {
	case n < 12:
		c.ids = slices.Delete(c.ids, at, at+1)
		_, err = target.DeleteOne(ctx, key)
	case n < 16:
		_, err = target.ReplaceOne(ctx, key, v.Document(3))
	default:
		var doc bson.D
		if err = target.FindOne(ctx, key).Decode(&doc); err == nil {
			_, err = target.UpdateOne(ctx, key, v.Update(doc))
		}
	}
	return err
}

func (w *Workload) create(ctx context.Context) error {
	c := &collection{name: w.next("c")}
	w.collections = append(w.collections, c)
	settings := options.CreateCollection()
	if w.options.Images {
		settings.SetChangeStreamPreAndPostImages(bson.M{"enabled": true})
	}
	switch w.values.IntN(3) {
	case 0:
		settings.SetCollation(&options.Collation{Locale: "fr", Strength: 2})
	case 1: // $type and $regex look like Extended JSON's wrappers
		settings.SetValidator(bson.M{"banned": bson.M{"$not": bson.M{"$type": "string"}}}).SetValidationLevel("moderate")
	}
	return w.db.CreateCollection(ctx, c.name, settings)
}

func (w *Workload) changeSchema(ctx context.Context, c *collection) error {
	run := func(command string, arguments ...bson.E) error {
		return w.db.RunCommand(ctx, append(bson.D{{Key: command, Value: c.name}}, arguments...)).Err()
	}
	w.ddls++
	switch w.ddls % 9 {
	case 1, 5:
		return w.create(ctx)
	case 2, 3:
		return run("createIndexes", bson.E{Key: "indexes", Value: bson.A{w.index(c), w.index(c)}})
	case 4:
		return run("collMod", bson.E{Key: "validationAction", Value: "warn"},
			bson.E{Key: "validator", Value: bson.M{w.next("banned"): bson.M{"$exists": false}}})
	case 6:
		if at := slices.IndexFunc(w.collections, func(c *collection) bool { return len(c.indexes) > 0 }); at >= 0 {
			c = w.collections[at]
			name := c.indexes[0]
			c.indexes = c.indexes[1:]
			return run("dropIndexes", bson.E{Key: "index", Value: name})
		}
		return nil
	case 7:
		return w.rename(ctx, c, w.next("renamed."))
	case 8:
		other := (slices.Index(w.collections, c) + 1) % len(w.collections)
		to := w.collections[other].name
		w.collections = slices.Delete(w.collections, other, other+1)
		return w.rename(ctx, c, to)
	}
	w.collections = slices.DeleteFunc(w.collections, func(other *collection) bool { return other == c })
	return run("drop")
}

// index returns the specification of an index that no write can violate.
func (w *Workload) index(c *collection) bson.D {
	name := w.next("index")
	c.indexes = append(c.indexes, name)
	return bson.D{
		{Key: "key", Value: bson.D{{Key: "z" + name, Value: -1}, {Key: name, Value: 1}}},
		{Key: "name", Value: name},
		pick(w.values, bson.E{Key: "sparse", Value: true}, bson.E{Key: "hidden", Value: true},
			bson.E{Key: "partialFilterExpression", Value: bson.M{name: bson.M{"$gt": int64(5)}}}),
	}
}

func (w *Workload) rename(ctx context.Context, c *collection, to string) error {
	from := c.name
	c.name = to
	return w.db.Client().Database("admin").RunCommand(ctx, bson.D{
		{Key: "renameCollection", Value: w.db.Name() + "." + from},
		{Key: "to", Value: w.db.Name() + "." + to},
		{Key: "dropTarget", Value: true},
	}).Err()
}
