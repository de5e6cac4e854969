package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// Get returns the documents that have the keys' ids. Ids compare as they do on the
// server: numbers by value, and strings by the collection's collation.
//
// If no document has a key's id, but one has an id that a producer may have turned into
// it, such as the ObjectId that a string spells, the error is a [source.ErrKeyMismatch].
func (s *Source) Get(ctx context.Context, lookup source.Lookup) (source.Found, error) {
	var found source.Found
	err := s.read(ctx, lookup.Read, func(ctx context.Context, r *collectionRead) (err error) {
		ids := make([]bson.RawValue, len(lookup.Keys))
		for i, key := range lookup.Keys {
			if ids[i], err = keyID(key); err != nil {
				return err
			}
		}
		if found.Rows, err = r.get(ctx, ids, max(lookup.Bytes, 1)); err != nil {
			return err
		}
		if err := r.confirmMisses(ctx, ids, found.Rows); err != nil {
			return err
		}
		found.Time, err = r.primaryTime(ctx)
		return err
	})
	if err != nil {
		return source.Found{}, err
	}
	return found, nil
}

// get returns a row for each id in order, up to the one that takes their sizes to maxBytes.
//
// The server answers in an order of its own, so a query's result is of use only if it is whole.
// When one outgrows maxBytes, get drops it and asks for fewer ids. That bounds the memory.
func (r *collectionRead) get(ctx context.Context, ids []bson.RawValue, maxBytes int) ([]source.Row, error) {
	rows := make([]source.Row, 0, len(ids))
	for size, width := 0, len(ids); len(rows) < len(ids); {
		rest := ids[len(rows):]
		batch := r.idsForOneQuery(rest[:min(width, len(rest))])
		byID, whole, err := r.fetch(ctx, batch, maxBytes)
		if err != nil {
			return nil, err
		}
		if !whole {
			width = max(len(byID)/2, 1)
			continue
		}
		matched, err := r.match(ctx, batch, byID, maxBytes)
		if err != nil {
			return nil, err
		}
		for _, row := range matched {
			if rows, size = append(rows, row), size+row.Size; size >= maxBytes {
				return rows, nil
			}
		}
		if size < maxBytes/2 { // few were there, or they were small
			width = 2 * len(batch)
		}
	}
	return rows, nil
}

// fetch runs one query, and returns its rows by their [comparableID]. It gives up, and reports
// that they are not whole, if another follows when they have reached maxBytes.
func (r *collectionRead) fetch(ctx context.Context, ids []bson.RawValue, maxBytes int) (byID map[string]source.Row, whole bool, err error) {
	var maker rowMaker
	byID = make(map[string]source.Row, len(ids))
	size := 0
	for document, err := range r.find(ctx, idFilter(ids), options.Find(), maxBytes) {
		switch {
		case err != nil:
			return nil, false, err
		case len(byID) == len(ids):
			return nil, false, errDuplicateID
		case size >= maxBytes:
			return byID, false, nil
		}
		id, err := documentID(document)
		if err != nil {
			return nil, false, err
		}
		text, err := comparableID(id)
		if err != nil {
			return nil, false, err
		}
		if _, twice := byID[text]; twice {
			return nil, false, errDuplicateID
		}
		if byID[text], err = maker.row(document, id); err != nil {
			return nil, false, err
		}
		size += len(document)
	}
	return byID, true, nil
}

// match returns the row for each id, given the whole result of a query for them all.
func (r *collectionRead) match(ctx context.Context, ids []bson.RawValue, byID map[string]source.Row, maxBytes int) ([]source.Row, error) {
	rows := make([]source.Row, len(ids))
	if len(ids) == 1 || len(byID) == 0 {
		for _, only := range byID {
			rows[0] = only
		}
		return rows, nil
	}

	var unmatched []bson.RawValue
	claimed := make(map[string]bool, len(byID))
	for i, id := range ids {
		text, err := comparableID(id)
		if err != nil {
			return nil, err
		}
		if row, ok := byID[text]; ok {
			rows[i], claimed[text] = row, true
		} else {
			unmatched = append(unmatched, id)
		}
	}
	if r.info.collation() == nil && len(claimed) == len(byID) {
		return rows, nil
	}

	// Under a collation "a" may be the id "A", and only the server knows. Ask about the rest in
	// halves, down to a single id or to an empty answer. Usually they are deleted, and that is at once.
	var answers []source.Row
	for _, half := range [][]bson.RawValue{unmatched[:len(unmatched)/2], unmatched[len(unmatched)/2:]} {
		for len(half) > 0 {
			some, err := r.get(ctx, half, maxBytes)
			if err != nil {
				return nil, err
			}
			answers, half = append(answers, some...), half[len(some):]
		}
	}
	for i := range rows {
		if rows[i].Row.IsZero() {
			rows[i], answers = answers[0], answers[1:]
		}
	}
	return rows, nil
}

// confirmMisses fails unless each id whose row is zero really names no document. Rows may cover only the first ids.
func (r *collectionRead) confirmMisses(ctx context.Context, ids []bson.RawValue, rows []source.Row) error {
	var missed []bson.RawValue
	for i, row := range rows {
		if row.Row.IsZero() {
			missed = append(missed, ids[i])
		}
	}
	if missed == nil {
		return nil
	}
	if err := r.refuseLossyIDs(ctx, missed); err != nil {
		return err
	}
	return r.confirmCollection(ctx)
}
