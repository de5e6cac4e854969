package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// Even an index that is not unique refuses some documents. The source never has such an index and such a document
// at once, but the copy can: its documents may be older or newer than its indexes. The documents then come first,
// and the index is postponed until they fit.

const maxIndexes = 64 // MongoDB's limit for a collection

// An indexTest reports whether an index with this key pattern is of some kind.
type indexTest func(key bson.Raw) bool

func isCompound(key bson.Raw) bool { return len(members(key)) > 1 }

func hasType(types ...string) indexTest {
	return func(key bson.Raw) bool {
		values, _ := key.Values()
		return slices.ContainsFunc(values, func(v bson.RawValue) bool {
			text, _ := v.StringValueOK()
			return slices.Contains(types, text)
		})
	}
}

// indexRefusals are the server's errors for a document that does not fit an index, each with the kind of index that gives it.
var indexRefusals = map[int32]indexTest{
	171:   isCompound,                          // CannotIndexParallelArrays
	201:   hasType("text"),                     // CannotBuildIndexKeys: an array beside the text
	13026: hasType("2d"),                       // not numbers
	13027: hasType("2d"),                       // out of bounds
	13067: hasType("2d"),                       // an empty point
	13068: hasType("2d"),                       // half a point
	16746: func(bson.Raw) bool { return true }, // a number in a path is both a position and a name
	16755: hasType("2dsphere"),                 // not a shape
	16756: hasType("2dsphere"),                 // a malformed shape
	16766: hasType("hashed"),                   // an array
	16804: hasType("2d"),                       // not a point
	17261: hasType("text"),                     // the language is not a string
	17262: hasType("text"),                     // an unknown language
}

// unfitDocument says that an index of some kind has refused a document.
type unfitDocument struct {
	collection codec.Name
	suspect    indexTest
}

// build builds a recorded index if it can be built now.
func (x *indexSet) build(ctx context.Context, record indexRecord) error {
	if !x.hasRoomFor(record) {
		slog.Warn("an index is not copied while its collection has as many indexes, or text indexes, as MongoDB allows", "collection", x.name(), "index", record.ID.Name)
		return nil
	}
	err := x.create(ctx, record.Spec)
	switch code := errorCode(err); {
	case indexRefusals[code] != nil || code == codeDuplicateKey:
		return x.postpone(ctx, record)
	case err == nil:
		x.built[record.ID.Name] = record.Spec
	case isIndexConflict(err): // its twin serves for it
	case code == 0 || errors.Is(err, codec.ErrUnavailable):
		return err
	default: // the server will never take it, so it must not hold up later changes
		return errors.Join(err, x.deleteRecord(ctx, record.ID.Name))
	}
	if !record.Postponed {
		return nil
	}
	marked, err := x.store.UpdateOne(ctx, hasID(record.ID), bson.M{"$set": bson.M{"postponed": false}})
	if err == nil && marked.MatchedCount == 0 { // a drop was followed meanwhile
		return x.drop(ctx, record.ID.Name)
	}
	return driverError(err)
}

func (x *indexSet) hasRoomFor(record indexRecord) bool {
	others := maps.Clone(x.built)
	delete(others, record.ID.Name)
	isText := func(spec bson.Raw) bool { return hasType("text")(keyPattern(spec)) }
	return len(others) < maxIndexes && (!isText(record.Spec) || !slices.ContainsFunc(slices.Collect(maps.Values(others)), isText))
}

func keyPattern(spec bson.Raw) bson.Raw {
	key, _ := spec.Lookup("key").DocumentOK()
	return key
}

func (x *indexSet) postpone(ctx context.Context, record indexRecord) error {
	if !record.Postponed {
		slog.Warn("an index is postponed until all of the copy's documents fit it", "collection", x.name(), "index", record.ID.Name)
	}
	if _, err := x.store.UpdateOne(ctx, hasID(record.ID), bson.M{"$set": bson.M{"postponed": true}}); err != nil {
		return driverError(err)
	}
	x.driver.builder.start(x.driver.buildPostponed)
	return nil
}

// setIndexesAside drops and postpones the recorded indexes that may have refused a document, since the server
// does not say which did. It returns an error that asks for another attempt, or the refusal if there are none.
func (d *targetDriver) setIndexesAside(ctx context.Context, unfit unfitDocument, refusal error) error {
	c, err := d.client.existing(ctx, unfit.collection)
	var x *indexSet
	if c != nil {
		x, err = d.openIndexes(ctx, c)
	}
	if x == nil {
		return cmp.Or(err, fmt.Errorf("%w: MongoDB collection %q", target.ErrReshaped, unfit.collection))
	}
	for name, record := range x.recorded {
		if spec := x.built[name]; spec == nil || !unfit.suspect(keyPattern(spec)) || isSet(spec, "unique") {
			continue
		}
		if err := x.drop(ctx, name); err != nil {
			return err
		}
		if err := x.postpone(ctx, record); err != nil {
			return err
		}
		refusal = fmt.Errorf("%w: MongoDB collection %q: an index was in a document's way, and is now postponed", codec.ErrUnavailable, unfit.collection)
	}
	return refusal
}

func (d *targetDriver) postponedIndexes(ctx context.Context) ([]indexRecord, error) {
	store, err := d.own(ctx, indexesCollection)
	if err != nil {
		return nil, err
	}
	return findAll[indexRecord](ctx, store, bson.D{{Key: "postponed", Value: true}})
}

// resumePostponedIndexes takes up those that an earlier process left.
func (d *targetDriver) resumePostponedIndexes(ctx context.Context) error {
	records, err := d.postponedIndexes(ctx)
	if len(records) > 0 {
		d.builder.start(d.buildPostponed)
	}
	return err
}

// buildPostponed tries each postponed index once, and reports whether there were none.
func (d *targetDriver) buildPostponed(ctx context.Context) (done bool) {
	records, err := d.postponedIndexes(ctx)
	for _, record := range records {
		_, err := d.alterCollection(ctx, record.ID.Collection, func(c *collectionRead) (bool, error) {
			x, err := d.openIndexes(ctx, c)
			if x == nil || !x.recorded[record.ID.Name].Postponed {
				return true, err
			}
			return true, x.build(ctx, x.recorded[record.ID.Name])
		})
		if err != nil && ctx.Err() == nil {
			slog.Warn("a postponed index could not be built, and will be tried again", "error", err)
		}
	}
	return err == nil && len(records) == 0
}

// The pauses between attempts at postponed indexes. Each attempt may read a whole collection.
const firstBuildPause, longestBuildPause = 2 * time.Second, 10 * time.Minute

// indexBuilder repeats an attempt in the background, with growing pauses. Its zero value is idle.
type indexBuilder struct {
	mu      sync.Mutex
	cancel  context.CancelFunc // nil while idle
	asked   bool               // start was called since goIdle last was
	stopped bool
	running sync.WaitGroup
}

// start repeats attempt until it reports that it is done, unless that is going on already.
func (b *indexBuilder) start(attempt func(context.Context) (done bool)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.asked = true; b.cancel != nil || b.stopped {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.cancel = cancel
	b.running.Go(func() {
		defer cancel()
		for pause := firstBuildPause; sleep(ctx, pause) == nil; pause = min(2*pause, longestBuildPause) {
			if attempt(ctx) && b.goIdle() {
				return
			}
		}
	})
}

// goIdle reports false if start has been called since it last was, as the attempt may have missed what that was for.
func (b *indexBuilder) goIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.asked {
		b.asked = false
		return false
	}
	b.cancel = nil
	return true
}

func (b *indexBuilder) stop() {
	b.mu.Lock()
	if b.stopped = true; b.cancel != nil {
		b.cancel()
	}
	b.mu.Unlock()
	b.running.Wait()
}
