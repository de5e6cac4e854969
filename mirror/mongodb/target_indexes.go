package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/codec"
)

// indexRecord says that the copy should have an index because the source does. An index without one is the user's own.
//
// It is stored before its index is built, and deleted after that is dropped. The index may be missing meanwhile: the
// collection may have as many as it can, or one that is the same but for its name, or documents that do not fit.
type indexRecord struct {
	ID   indexID `bson:"_id"`
	Spec []byte  `bson:"spec"` // for createIndexes, in BSON, since not every server stores the names in it
	// Postponed reports that documents are in the way, so that the [indexBuilder] keeps trying.
	Postponed bool `bson:"postponed"`
}

type indexID struct {
	Collection codec.Name `bson:"collection"`
	Name       string     `bson:"name"`
}

func recordsOf(collection codec.Name) bson.D {
	return bson.D{{Key: "_id.collection", Value: collection}}
}

// moveIndexRecords gives a collection's records to another, or to none if that is zero.
func (tx *targetTx) moveIndexRecords(ctx context.Context, from, to codec.Name) error {
	ctx = tx.inTransaction(ctx)
	records, err := findAll[indexRecord](ctx, &collectionRead{collection: tx.indexes, timeout: tx.client.url.timeout}, recordsOf(from))
	if err != nil {
		return err
	}
	writes := []mongo.WriteModel{mongo.NewDeleteManyModel().SetFilter(recordsOf(from))}
	if to != (codec.Name{}) {
		writes = append(writes, mongo.NewDeleteManyModel().SetFilter(recordsOf(to)))
		for _, record := range records {
			record.ID.Collection = to
			writes = append(writes, mongo.NewInsertOneModel().SetDocument(record))
		}
	}
	_, err = tx.indexes.BulkWrite(ctx, writes)
	return driverError(err)
}

// listIndexes returns the specifications by name. It reports false if the collection is gone, or is a view.
func (r *collectionRead) listIndexes(ctx context.Context) (specs map[string]bson.Raw, exists bool, err error) {
	if r.info.Type == "view" {
		return nil, false, nil
	}
	request, cancel := r.request(ctx)
	defer cancel()
	var listed []bson.Raw
	cursor, err := r.collection.Indexes().List(request)
	if err == nil {
		err = cursor.All(request, &listed)
	}
	if err != nil {
		return nil, false, driverError(err)
	}
	specs = make(map[string]bson.Raw, len(listed))
	for _, spec := range listed {
		specs[indexName(spec)] = spec
	}
	return specs, len(specs) > 0 || r.info.Type == "timeseries", nil // any other has one on _id
}

func indexName(spec bson.Raw) string {
	name, _ := spec.Lookup("name").StringValueOK()
	return name
}

// isPrimaryIndex reports whether an index is the one that a collection is created with.
func isPrimaryIndex(spec bson.Raw) bool {
	return isSet(spec, "clustered") || sameValue(spec.Lookup("key"), bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: marshal(idAscending)})
}

// indexSet is the indexes of one collection of the copy, while they are being changed.
type indexSet struct {
	*collectionRead
	driver   *targetDriver
	store    *mongo.Collection      // holds the records
	built    map[string]bson.Raw    // the indexes that are there, by name
	recorded map[string]indexRecord // by name
}

// openIndexes returns nil if the collection is gone, or is a view.
func (d *targetDriver) openIndexes(ctx context.Context, c *collectionRead) (*indexSet, error) {
	built, exists, err := c.listIndexes(ctx)
	if !exists {
		return nil, err
	}
	store, err := d.own(ctx, indexesCollection)
	if err != nil {
		return nil, err
	}
	records, err := findAll[indexRecord](ctx, store, recordsOf(c.name()))
	if err != nil {
		return nil, err
	}
	x := &indexSet{collectionRead: c, driver: d, store: store.collection, built: built, recorded: map[string]indexRecord{}}
	for _, record := range records {
		x.recorded[record.ID.Name] = record
	}
	return x, nil
}

// changeIndexes calls change, and then builds every index that is recorded and missing, since the change may have made room.
func (d *targetDriver) changeIndexes(ctx context.Context, c *collectionRead, change func(*indexSet) error) error {
	x, err := d.openIndexes(ctx, c)
	if x == nil {
		return err
	}
	if err := change(x); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(x.recorded)) {
		if x.built[name] == nil {
			if err := x.build(ctx, x.recorded[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *indexSet) followCreate(ctx context.Context, specs bson.RawArray) error {
	values, err := specs.Values()
	for _, spec := range values {
		if err := x.want(ctx, spec.Document()); err != nil {
			return err
		}
	}
	return err
}

func (x *indexSet) followDrop(ctx context.Context, commands []bson.Raw) error {
	for _, command := range commands {
		for _, name := range x.named(command.Lookup("index")) {
			if err := x.forget(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *indexSet) followCollMod(ctx context.Context, index bson.Raw) error {
	which := index.Lookup("name")
	if which.IsZero() {
		which = index.Lookup("keyPattern")
	}
	changes := members(x.driver.withoutConstraints(without(index, "name", "keyPattern")))
	if len(changes) == 0 {
		return nil
	}
	for _, name := range x.named(which) {
		if err := x.modify(ctx, name, changes...); err != nil {
			return err
		}
		record, ok := x.recorded[name]
		if !ok {
			continue
		}
		for _, change := range changes {
			if change.Key == "forceNonUnique" {
				change = bson.E{Key: "unique", Value: false}
			}
			record.Spec = marshal(append(members(without(record.Spec, change.Key)), change))
		}
		if err := x.save(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// match makes the recorded indexes those of the source, whose specifications are given by name.
func (x *indexSet) match(ctx context.Context, specs map[string]bson.Raw) error {
	for name := range x.recorded {
		if specs[name] == nil {
			if err := x.forget(ctx, name); err != nil {
				return err
			}
		}
	}
	for name, spec := range specs {
		if _, ours := x.recorded[name]; ours || x.built[name] == nil {
			if err := x.want(ctx, spec); err != nil {
				return err
			}
		}
	}
	return nil
}

// named returns the indexes that a command means by a name, by "*" or by a key pattern. Only a name can mean one of the user's.
func (x *indexSet) named(which bson.RawValue) (names []string) {
	name, isName := which.StringValueOK()
	if isName && name != "*" {
		return []string{name}
	}
	for name, record := range x.recorded {
		if isName || sameValue(bson.Raw(record.Spec).Lookup("key"), which) {
			names = append(names, name)
		}
	}
	return names
}

// want records an index of the source's, and drops the copy's of that name if it differs.
func (x *indexSet) want(ctx context.Context, spec bson.Raw) error {
	if isPrimaryIndex(spec) {
		return nil
	}
	spec = x.driver.withoutConstraints(without(spec, "ns"))
	// As a server lists it, an index with no collation compares bytes. In a command it would get the collection's.
	if isSet(spec, "v") && !isSet(spec, "collation") && x.info.collation() != nil {
		spec = marshal(append(members(spec), bson.E{Key: "collation", Value: bson.M{"locale": "simple"}}))
	}
	name := indexName(spec)
	record := indexRecord{ID: indexID{x.name(), name}, Spec: spec}
	if known, ok := x.recorded[name]; !ok || !slices.Equal(known.Spec, record.Spec) {
		if err := x.save(ctx, record); err != nil {
			return err
		}
	}
	built := x.built[name]
	if built == nil || slices.Equal(built, spec) {
		return nil
	}
	if hidden := isSet(spec, "hidden"); hidden != isSet(built, "hidden") {
		if err := x.modify(ctx, name, bson.E{Key: "hidden", Value: hidden}); err != nil {
			return err
		}
	}
	// Only the server knows which specifications mean the same. It does nothing for one that does.
	err := x.create(ctx, spec)
	if isIndexConflict(err) {
		return x.drop(ctx, name)
	}
	return err
}

func isIndexConflict(err error) bool {
	return errorCode(err) == codeIndexOptionsConflict || errorCode(err) == codeIndexKeySpecsConflict
}

// forget drops an index and its record.
func (x *indexSet) forget(ctx context.Context, name string) error {
	if err := x.drop(ctx, name); err != nil {
		return err
	}
	return x.deleteRecord(ctx, name)
}

func (x *indexSet) deleteRecord(ctx context.Context, name string) error {
	delete(x.recorded, name)
	_, err := x.store.DeleteOne(ctx, hasID(indexID{x.name(), name}))
	return driverError(err)
}

func (x *indexSet) save(ctx context.Context, record indexRecord) error {
	x.recorded[record.ID.Name] = record
	_, err := x.store.ReplaceOne(ctx, hasID(record.ID), record, options.Replace().SetUpsert(true))
	return driverError(err)
}

func (x *indexSet) create(ctx context.Context, spec bson.Raw) error {
	return indexError(indexName(spec), x.alter(ctx, "createIndexes", bson.E{Key: "indexes", Value: bson.A{spec}}))
}

func (x *indexSet) modify(ctx context.Context, name string, changes ...bson.E) error {
	return indexError(name, x.alter(ctx, "collMod", bson.E{Key: "index", Value: append(bson.D{{Key: "name", Value: name}}, changes...)}))
}

func (x *indexSet) drop(ctx context.Context, name string) error {
	delete(x.built, name)
	return indexError(name, x.alter(ctx, "dropIndexes", bson.E{Key: "index", Value: name}))
}

// indexError names the index. That it is missing is no error.
func indexError(name string, err error) error {
	if err == nil || errorCode(err) == codeIndexNotFound {
		return nil
	}
	return fmt.Errorf("index %q: %w", name, err)
}
