package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

const maxDocumentBytes = 16 << 20

// Bounds on one bulk write, which keep it to one request. After a failure the driver would go on
// to an unordered write's next request, and report only that the transaction is over.
const (
	maxBulkWrites = 10_000
	maxBulkBytes  = 4 << 20 // and one more document
)

// Write deletes every document that changes, and then inserts the new ones. A replacement could not change the
// type of an _id or have a name that begins with $, and two of them could not swap a unique value.
func (tx *targetTx) Write(ctx context.Context, t *target.Table, changes target.Changes) error {
	c, err := tx.open(ctx, t.Name)
	if err != nil {
		return err
	}
	w := collectionWrite{collectionRead: c, table: t}
	err = w.write(tx.inTransaction(ctx), changes)
	tx.written += w.written
	if err == nil {
		return nil
	}
	if refuses := indexRefusals[errorCode(err)]; refuses != nil {
		tx.unfit = &unfitDocument{c.name(), refuses}
	}
	return fmt.Errorf("MongoDB collection %q: %w", c.name(), err)
}

// collectionWrite is one call of Write.
type collectionWrite struct {
	*collectionRead
	table   *target.Table
	written int // bytes
}

func (w *collectionWrite) write(ctx context.Context, changes target.Changes) error {
	if isSet(w.info.Options, "capped") {
		return fmt.Errorf("%w: it is capped in the target, and a transaction cannot write to a capped collection", target.ErrRefused)
	}
	rows := slices.Concat(changes.Inserts, changes.Upserts)
	ids, err := appendIDs(nil, rows, w.table.Key[0])
	if err != nil {
		return err
	}
	exempt, err := w.exemptFromValidator(ctx, ids)
	if err != nil {
		return err
	}
	deleted, err := w.deletedIDs(ctx, changes.Deletes)
	if err != nil {
		return err
	}
	stale := append(slices.DeleteFunc(slices.Clone(ids), exempt.has), deleted...)

	deletes := bulk{to: w.collection}
	for filter := range w.idFilters(stale) {
		encoded, err := bson.Marshal(filter)
		if err == nil {
			err = deletes.add(ctx, mongo.NewDeleteManyModel().SetFilter(encoded), len(encoded))
		}
		if err != nil {
			return err
		}
	}
	if err := deletes.send(ctx); err != nil {
		return err
	}
	return w.store(ctx, rows, ids, exempt)
}

// deletedIDs returns the ids of the keys. Under a collation it leaves out those that are not stored in that
// very spelling: the delete of "ed" may come after the insert of "Ed", from another partition.
func (w *collectionWrite) deletedIDs(ctx context.Context, keys []target.Row) ([]bson.RawValue, error) {
	ids, err := appendIDs(nil, keys, 0)
	if err != nil || w.info.collation() == nil {
		return ids, err
	}
	stored := map[string]bool{}
	for filter := range w.idFilters(ids) {
		for document, err := range w.find(ctx, filter, options.Find().SetProjection(idAscending), 0) {
			if err != nil {
				return nil, err
			}
			spelling, err := comparableID(document.Lookup("_id"))
			if err != nil {
				return nil, err
			}
			stored[spelling] = true
		}
	}
	return slices.DeleteFunc(ids, func(id bson.RawValue) bool {
		spelling, err := comparableID(id)
		return err == nil && !stored[spelling]
	}), nil
}

// store inserts the rows, whose ids are given, but replaces those that are exempt.
func (w *collectionWrite) store(ctx context.Context, rows []target.Row, ids []bson.RawValue, exempt idSet) error {
	inserts := bulk{to: w.collection}
	var updates []mongo.WriteModel
	for i, row := range rows {
		document, err := w.document(row, ids[i])
		if err != nil {
			return err
		}
		w.written += len(document)
		if exempt.has(ids[i]) {
			updates = append(updates, mongo.NewReplaceOneModel().SetFilter(idFilter(ids[i:i+1])).SetReplacement(document))
		} else if err := inserts.add(ctx, mongo.NewInsertOneModel().SetDocument(document), len(document)); err != nil {
			return err
		}
		if zeros, err := zeroTimestamps(document); err != nil {
			return err
		} else if zeros != nil {
			updates = append(updates, mongo.NewUpdateOneModel().SetFilter(idFilter(ids[i:i+1])).SetUpdate(bson.M{"$set": zeros}))
		}
	}
	if err := inserts.send(ctx); err != nil || updates == nil {
		return err
	}
	_, err := w.collection.BulkWrite(ctx, updates) // in order, since a document may have two
	return writeError(err)
}

// document returns a row's document, with id as its _id if it has none.
func (w *collectionWrite) document(row target.Row, id bson.RawValue) (bson.Raw, error) {
	text := []byte("{}")
	for i, cell := range row {
		if i != w.table.Key[0] && cell != nil {
			text = cell
		}
	}
	document, err := parseCell(text)
	if err != nil {
		return nil, err
	}
	if document.Lookup("_id").IsZero() {
		first := bsoncore.AppendValueElement(nil, "_id", bsoncore.Value{Type: bsoncore.Type(id.Type), Data: id.Value})
		document = bsoncore.BuildDocument(nil, first, document[4:len(document)-1])
	}
	if len(document) > maxDocumentBytes {
		return nil, fmt.Errorf("%w: a document has %d bytes, and MongoDB stores at most %d", target.ErrRefused, len(document), maxDocumentBytes)
	}
	return document, nil
}

func parseCell(cell []byte) (document bson.Raw, err error) {
	row, err := codec.ParseDocument(cell, storedLimits)
	if err == nil {
		err = row.Decode(&document)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: not a document that MongoDB can store: %w", target.ErrRefused, err)
	}
	return document, nil
}

// appendIDs appends the _id that each row has in the given cell.
func appendIDs(ids []bson.RawValue, rows []target.Row, cell int) ([]bson.RawValue, error) {
	ids = slices.Grow(ids, len(rows))
	for _, row := range rows {
		key, err := parseCell(row[cell])
		if err != nil {
			return nil, err
		}
		id := key.Lookup("_id")
		if id.IsZero() || !canBeID(id) {
			return nil, fmt.Errorf("%w: a key has no _id, or one that is an array, a regular expression or undefined", target.ErrRefused)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// zeroTimestamps returns the top-level members that are Timestamp(0, 0). The server
// puts the present time in their place when it stores a whole document, but not for $set.
func zeroTimestamps(document bson.Raw) (zeros bson.D, err error) {
	for rest := []byte(document[4 : len(document)-1]); ; {
		member, after, ok := bsoncore.ReadElement(rest)
		if !ok {
			return zeros, nil
		}
		rest = after
		if seconds, count, ok := member.Value().TimestampOK(); !ok || seconds != 0 || count != 0 || member.Key() == "_id" {
			continue
		}
		name := member.Key()
		if name == "" || name[0] == '$' || strings.Contains(name, ".") {
			return nil, fmt.Errorf("%w: MongoDB cannot store Timestamp(0, 0) under a name that is empty, begins with $ or has a dot", target.ErrRefused)
		}
		zeros = append(zeros, bson.E{Key: name, Value: bson.Timestamp{}})
	}
}

// idSet holds ids by their exact type and bytes.
type idSet map[string]bool

func exactID(id bson.RawValue) string { return string(append([]byte{byte(id.Type)}, id.Value...)) }

func (s idSet) has(id bson.RawValue) bool { return len(s) > 0 && s[exactID(id)] }

// exemptFromValidator returns those of the ids whose documents a moderate validator
// does not check, since they fail it already. They may be replaced, but could not be inserted again.
func (w *collectionWrite) exemptFromValidator(ctx context.Context, ids []bson.RawValue) (idSet, error) {
	validator, hasValidator := w.info.Options.Lookup("validator").DocumentOK()
	if level, _ := w.info.Options.Lookup("validationLevel").StringValueOK(); !hasValidator || level != "moderate" {
		return nil, nil
	}
	exempt := idSet{}
	for filter := range w.idFilters(ids) {
		filter = append(filter, bson.E{Key: "$nor", Value: bson.A{validator}})
		for document, err := range w.find(ctx, filter, options.Find().SetProjection(idAscending), 0) {
			if err != nil {
				return nil, err
			}
			exempt[exactID(document.Lookup("_id"))] = true
		}
	}
	return exempt, nil
}

// bulk gathers writes of one kind, whose order does not matter.
type bulk struct {
	to     *mongo.Collection
	writes []mongo.WriteModel
	size   int
}

func (b *bulk) add(ctx context.Context, write mongo.WriteModel, size int) error {
	b.writes, b.size = append(b.writes, write), b.size+size
	if len(b.writes) < maxBulkWrites && b.size < maxBulkBytes {
		return nil
	}
	return b.send(ctx)
}

func (b *bulk) send(ctx context.Context) error {
	if len(b.writes) == 0 {
		return nil
	}
	_, err := b.to.BulkWrite(ctx, b.writes, options.BulkWrite().SetOrdered(false))
	b.writes, b.size = b.writes[:0], 0
	return writeError(err)
}

// refusals are the server's errors that a document is to blame for, besides [indexRefusals].
var refusals = map[int32]string{
	2:                   "a document has a value that MongoDB does not store", // BadValue
	15:                  "a document is nested too deeply",                    // Overflow
	22:                  "a document is not valid BSON",
	52:                  "a document has a name that begins with $ where MongoDB allows none",
	53:                  "a document has an _id that MongoDB does not allow",
	55:                  "a document has a DBRef that is not valid",
	57:                  "a document has a name with a dot where MongoDB allows none",
	61:                  "a document lacks the shard key",
	codeDocumentInvalid: "a document fails the collection's validator",
	10334:               "a document or its key is too large",
	codeDuplicateKey:    "two documents would have the same value in a unique index",
	5894900:             "a document has an _id that is too large for a clustered collection",
}

// writeError is like [driverError], but wraps [target.ErrRefused] where a document is to blame.
func writeError(err error) error {
	err = driverError(err)
	answer, ok := errors.AsType[answerError](err)
	switch {
	case !ok:
	case answer.code == codeTransactionTooLarge || answer.code == codeTooLargeForCache:
		return fmt.Errorf("the transaction is too large for the server (%w); %s", answer, tooLargeAdvice)
	case refusals[answer.code] != "":
		return fmt.Errorf("%w: %s (%w)", target.ErrRefused, refusals[answer.code], answer)
	case indexRefusals[answer.code] != nil:
		return fmt.Errorf("%w: a document does not fit one of the collection's indexes (%w)", target.ErrRefused, answer)
	}
	return err
}
