package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

var (
	errStandalone = errors.New("the server is standalone, so it has no change streams and no transactions; use the URL of a replica set, which may have one member, or of a mongos")
	errNotPrimary = fmt.Errorf("%w: the server is not the primary; if this lasts, remove directConnection from the URL", codec.ErrUnavailable)
	errReplaced   = fmt.Errorf("%w: the collection was created or replaced during the read", codec.ErrUnavailable)
)

// collectionRead is one call's access to one collection.
//
// A source's requests share a causally consistent session. So the driver gives each query an afterClusterTime:
// the newest of the changes that the stream has shown and of the times in the server's earlier answers.
type collectionRead struct {
	collection *mongo.Collection
	info       collectionInfo
	timeout    time.Duration
}

// read calls use if the collection can be read by key. It adds the collection's name to any error.
func (s *Source) read(ctx context.Context, what source.Read, use func(context.Context, *collectionRead) error) (err error) {
	name, err := s.url.qualify(what.Table)
	defer func() {
		if err != nil {
			err = fmt.Errorf("MongoDB collection %q: %w", name, err)
		}
	}()
	if err != nil {
		return err
	}
	client, err := s.client.get(ctx)
	if err != nil {
		return err
	}
	session, err := client.StartSession(options.Session().SetCausalConsistency(true))
	if err != nil {
		return driverError(err)
	}
	defer session.EndSession(ctx)
	if newest := newestClusterTime(what.Seen); !newest.IsZero() {
		if err := session.AdvanceOperationTime(&newest); err != nil {
			return driverError(err)
		}
	}
	ctx = mongo.NewSessionContext(ctx, session)

	r := &collectionRead{collection: client.Database(name.Database).Collection(name.Table), timeout: s.url.timeout}
	if r.info, err = r.describe(ctx); err != nil {
		return err
	}
	return use(ctx, r)
}

func newestClusterTime(seen []codec.Source) bson.Timestamp {
	var newest uint64
	for i := range seen {
		newest = max(newest, seen[i].Sequence)
	}
	return bson.Timestamp{T: uint32(newest >> 32), I: uint32(newest)}
}

// request returns the context for one round trip. A limit on the whole
// call would fail again and again on a slow link, though the server answers.
func (r *collectionRead) request(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, r.timeout)
}

// describe fails unless the collection exists and can be read by key.
func (r *collectionRead) describe(ctx context.Context) (collectionInfo, error) {
	info, exists, err := r.list(ctx)
	switch {
	case err != nil:
		return info, err
	case !exists:
		return info, r.confirmAbsence(ctx)
	case info.Type == "view":
		return info, fmt.Errorf("%w: it is a view; name the collection that it is made from", source.ErrNoKey)
	case info.Type == "timeseries":
		return info, fmt.Errorf("%w: it is a time series, where _id need not be unique", source.ErrNoKey)
	case info.IDIndex == nil && !info.isClustered():
		return info, fmt.Errorf("%w: it has no index on _id", source.ErrNoKey)
	}
	return info, nil
}

func (r *collectionRead) list(ctx context.Context) (info collectionInfo, exists bool, err error) {
	info, exists, err = r.lookUp(ctx)
	if err == nil && mongo.SessionFromContext(ctx).ClusterTime() == nil { // which hints at a standalone server
		_, err = r.primaryTime(ctx)
	}
	return info, exists, err
}

// confirmAbsence returns [source.ErrNoTable] only once that is certain, since it empties the copy.
// listCollections takes no read concern: alone it could predate a creation that the stream has
// shown, or show a drop that is later rolled back. A query in between waits for both.
func (r *collectionRead) confirmAbsence(ctx context.Context) error {
	for _, err := range r.find(ctx, bson.D{}, options.Find().SetLimit(1).SetProjection(idAscending), 0) {
		if err != nil {
			return err
		}
		return errReplaced
	}
	if _, exists, err := r.list(ctx); err != nil {
		return err
	} else if exists {
		return errReplaced
	}
	if _, err := r.primaryTime(ctx); err != nil {
		return err
	}
	return source.ErrNoTable
}

// confirmCollection fails if the collection is no longer the one that the read began with.
// Call it before trusting that something is not there: a query of a missing collection just finds nothing.
func (r *collectionRead) confirmCollection(ctx context.Context) error {
	now, err := r.describe(ctx)
	if err == nil && !bytes.Equal(now.Info.UUID.Data, r.info.Info.UUID.Data) {
		return errReplaced
	}
	return err
}

// primaryTime returns the server's clock. It fails unless the server is a primary or a mongos.
func (r *collectionRead) primaryTime(ctx context.Context) (time.Time, error) {
	request, cancel := r.request(ctx)
	defer cancel()
	var hello struct {
		Writable   bool      `bson:"isWritablePrimary"`
		ReplicaSet string    `bson:"setName"`
		Message    string    `bson:"msg"`
		LocalTime  time.Time `bson:"localTime"`
	}
	switch err := r.collection.Database().RunCommand(request, bson.D{{Key: "hello", Value: 1}}).Decode(&hello); {
	case err != nil:
		return time.Time{}, driverError(err)
	case !hello.Writable:
		return time.Time{}, errNotPrimary
	case hello.ReplicaSet == "" && hello.Message != "isdbgrid":
		return time.Time{}, errStandalone
	}
	return hello.LocalTime.UTC(), nil
}

// firstBatch is how many documents are fetched to learn their size.
const firstBatch = 4

// find yields a query's documents, each valid until the next, and closes its cursor.
//
// The server's batches are bounded only by a count and by 16 MB. So if the caller expects to stop
// after about wantBytes, find sizes each batch by the documents so far. Zero leaves that to the server.
func (r *collectionRead) find(ctx context.Context, filter bson.D, settings *options.FindOptionsBuilder, wantBytes int) iter.Seq2[bson.Raw, error] {
	return func(yield func(bson.Raw, error) bool) {
		if wantBytes > 0 {
			settings.SetBatchSize(firstBatch)
		}
		request, cancel := r.request(ctx)
		cursor, err := r.collection.Find(request, filter, settings)
		cancel()
		if err != nil {
			yield(nil, driverError(err))
			return
		}
		defer func() {
			cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer cancel()
			_ = cursor.Close(cleanup) // the server ends a cursor that it hears no more of
		}()
		for count, size := 0, 0; r.next(ctx, cursor); {
			count, size = count+1, size+len(cursor.Current)
			if !yield(cursor.Current, nil) {
				return
			}
			if wantBytes > 0 && cursor.RemainingBatchLength() == 0 {
				cursor.SetBatchSize(int32(min(max(wantBytes-size, 0)/(size/count), 1<<20) + firstBatch))
			}
		}
		if err := cursor.Err(); err != nil {
			yield(nil, driverError(err))
		}
	}
}

// next advances a cursor, with a time limit if that takes a round trip.
func (r *collectionRead) next(ctx context.Context, cursor *mongo.Cursor) bool {
	if cursor.RemainingBatchLength() > 0 {
		return cursor.Next(ctx)
	}
	request, cancel := r.request(ctx)
	defer cancel()
	return cursor.Next(request)
}
