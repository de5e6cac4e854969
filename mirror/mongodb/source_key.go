package mongodb

import (
	"fmt"
	"iter"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// Bounds on the ids in one query. They keep it far below MongoDB's 16 MB for a command.
const (
	maxQueryIDs   = 2000
	maxQueryBytes = 1 << 20
)

// keyID returns the _id in a key of the stream. A shard key beside it is ignored:
// a document's may have changed since, and the copy knows documents by _id alone.
func keyID(key codec.Row) (bson.RawValue, error) {
	var document bson.Raw
	if key.Columns() != nil || key.Decode(&document) != nil {
		return bson.RawValue{}, fmt.Errorf("%w: a key is not a MongoDB document; check that the stream has MongoDB's own change events", source.ErrKeyMismatch)
	}
	id, err := document.LookupErr("_id")
	if err != nil {
		return id, fmt.Errorf("%w: a key has no _id", source.ErrKeyMismatch)
	}
	if !canBeID(id) {
		return id, fmt.Errorf("%w: a key's _id is of the type %s, which MongoDB does not allow", source.ErrKeyMismatch, id.Type)
	}
	return id, nil
}

func canBeID(v bson.RawValue) bool {
	return v.Type != bson.TypeArray && v.Type != bson.TypeRegex && v.Type != bson.TypeUndefined
}

// idsForOneQuery returns as many of the first ids as one query should have, and at least one.
func (r *collectionRead) idsForOneQuery(ids []bson.RawValue) []bson.RawValue {
	if r.info.isClustered() { // for $in, MongoDB 6.0 reads every document between the lowest id and the highest
		return ids[:1]
	}
	size := 0
	for i, id := range ids {
		if size += len(id.Value); i > 0 && (i == maxQueryIDs || size > maxQueryBytes) {
			return ids[:i]
		}
	}
	return ids
}

// idFilters yields the filters of as few queries as will match all of the ids.
func (r *collectionRead) idFilters(ids []bson.RawValue) iter.Seq[bson.D] {
	return func(yield func(bson.D) bool) {
		for rest := ids; len(rest) > 0; {
			some := r.idsForOneQuery(rest)
			if rest = rest[len(some):]; !yield(idFilter(some)) {
				return
			}
		}
	}
}

// idFilter matches the documents with these ids, each of which passes [canBeID].
func idFilter(ids []bson.RawValue) bson.D {
	is := func(operator string, operand any) bson.D {
		return bson.D{{Key: "_id", Value: bson.D{{Key: operator, Value: operand}}}}
	}
	var plain []bson.RawValue
	var choices []bson.D
	for _, id := range ids {
		if looksLikeOperator(id) { // $in refuses it, where $eq takes it as a value
			choices = append(choices, is("$eq", id))
		} else {
			plain = append(plain, id)
		}
	}
	if plain != nil {
		choices = append(choices, is("$in", plain))
	}
	if len(choices) == 1 {
		return choices[0]
	}
	return bson.D{{Key: "$or", Value: choices}}
}

func looksLikeOperator(id bson.RawValue) bool {
	document, ok := id.DocumentOK()
	if !ok {
		return false
	}
	first, err := document.IndexErr(0)
	return err == nil && strings.HasPrefix(first.Key(), "$")
}
