package mongodb

import (
	"context"
	"iter"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// idAscending serves as a sort, as the hint for the index on _id, and as the projection of _id alone.
var idAscending = bson.D{{Key: "_id", Value: 1}}

// maxReservedRows bounds the room that a chunk takes for rows that may not exist.
const maxReservedRows = 10_000

// Scan returns a collection's next documents in the order of their ids, which may be of
// mixed types. A full chunk always has a Next, so the last one may be empty.
func (s *Source) Scan(ctx context.Context, scan source.Scan) (source.Chunk, error) {
	var chunk source.Chunk
	err := s.read(ctx, scan.Read, func(ctx context.Context, r *collectionRead) (err error) {
		if chunk, err = r.scan(ctx, scan); err != nil {
			return err
		}
		if chunk.Next == nil {
			if err := r.confirmCollection(ctx); err != nil {
				return err
			}
		}
		chunk.Time, err = r.primaryTime(ctx)
		return err
	})
	if err != nil {
		return source.Chunk{}, err
	}
	return chunk, nil
}

func (r *collectionRead) scan(ctx context.Context, scan source.Scan) (chunk source.Chunk, err error) {
	var last bson.RawValue // the id that the previous chunk ended with, if there was one
	if scan.Cursor != nil {
		if last, err = decodeCursor(scan.Cursor, r.info.collation()); err != nil {
			return chunk, err
		}
	}
	var (
		maker    rowMaker
		previous source.Row
		size     int
	)
	// One more than the chunk takes, since the first may be the previous chunk's last.
	limit := int64(min(max(scan.Rows, 1), math.MaxInt32-1)) + 1
	for document, err := range r.documentsFrom(ctx, last, limit, max(scan.Bytes, 1)) {
		if err != nil {
			return chunk, err
		}
		id, err := documentID(document)
		if err != nil {
			return chunk, err
		}
		row, err := maker.row(document, id)
		if err != nil {
			return chunk, err
		}
		if row.Key.Equal(previous.Key) {
			return chunk, errDuplicateID
		}
		isFirst := previous.Key.IsZero()
		if previous = row; isFirst && id.Equal(last) {
			continue
		}
		if chunk.Rows == nil {
			chunk.Rows = make([]source.Row, 0, max(min(scan.Rows, scan.Bytes/row.Size+1, maxReservedRows), 1))
		}
		chunk.Rows, size = append(chunk.Rows, row), size+row.Size
		if len(chunk.Rows) >= scan.Rows || size >= scan.Bytes {
			chunk.Next = encodeCursor(id, r.info.collation())
			break
		}
	}
	return chunk, nil
}

// documentsFrom yields documents in order, from the id first on, or from the start if that is zero.
//
// A filter with $gte would match only ids of first's own type. The option min is a
// place in the index, and so leads on to the other types.
func (r *collectionRead) documentsFrom(ctx context.Context, first bson.RawValue, limit int64, wantBytes int) iter.Seq2[bson.Raw, error] {
	// The hint alone gives the order on one server. A mongos needs the sort to merge its shards.
	settings := options.Find().SetHint(idAscending).SetSort(idAscending).SetLimit(limit)
	if first.IsZero() {
		return r.find(ctx, bson.D{}, settings, wantBytes)
	}
	return func(yield func(bson.Raw, error) bool) {
		if first.Type != bson.TypeMaxKey {
			for document, err := range r.find(ctx, bson.D{}, settings.SetMin(bson.D{{Key: "_id", Value: first}}), wantBytes) {
				if !yield(document, err) || err != nil || document.Lookup("_id").Type == bson.TypeMaxKey {
					return
				}
			}
		}
		// With min, an index is read up to MaxKey but not including it.
		r.find(ctx, bson.D{{Key: "_id", Value: bson.MaxKey{}}}, options.Find(), 0)(yield)
	}
}
