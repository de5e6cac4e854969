package mongodb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// positionDocument is a partition's progress. The first release's example stored its first four members, under "topic/partition".
type positionDocument struct {
	Key      string `bson:"_id"`
	Owner    int64  `bson:"owner"`
	Position []byte `bson:"position,omitempty"`
	Token    string `bson:"token,omitempty"`
	State    []byte `bson:"state,omitempty"`
	Changes  int64  `bson:"changes"`
}

func (p positionDocument) progress() target.Progress {
	return target.Progress{Position: p.Position, State: p.State, Token: p.Token}
}

// catalogHead is the one document of the catalog that is not an entry.
type catalogHead struct {
	Version int64         `bson:"version"`
	Pending []pendingStep `bson:"pending"` // committed and not yet done, oldest first
}

// isCatalogHead is its filter. An entry's _id is a string.
var isCatalogHead = hasID(0)

type catalogEntry struct {
	Key     string `bson:"_id"`
	Version int64  `bson:"version"`
	JSON    string `bson:"entry"`
}

func hasID[T int | string | bson.ObjectID | indexID](id T) bson.D {
	return bson.D{{Key: "_id", Value: id}}
}

func (d *targetDriver) Claim(ctx context.Context, group string, p consumer.Partition) (target.Claim, target.Progress, error) {
	key := target.PositionKey(group, p)
	var stored positionDocument
	// All of the work is in taking the locks, so that it is tried again after a conflict with another claim.
	err := d.transactWhenSettled(ctx, ticket{Purpose: toClaim, Key: key}, func(ctx context.Context, tx *targetTx) (err error) {
		// A transaction that has locked all positions could not lock one that is new.
		if err := tx.lockHead(ctx); err != nil {
			return err
		}
		stored, err = tx.claim(ctx, key, p.String())
		return err
	}, func(*targetTx) error { return nil })
	if err != nil {
		return target.Claim{}, target.Progress{}, err
	}
	return target.Claim{Key: key, Owner: stored.Owner}, stored.progress(), nil
}

// claim gives the position under key a new owner. If there is none, it moves the one under formerKey there.
func (tx *targetTx) claim(ctx context.Context, key, formerKey string) (stored positionDocument, err error) {
	ctx = tx.inTransaction(ctx)
	for _, from := range []string{key, formerKey} {
		found, err := decodeOne(tx.positions.FindOneAndDelete(ctx, hasID(from)), &stored)
		if err != nil {
			return stored, err
		}
		if found {
			break
		}
	}
	stored.Key, stored.Owner = key, stored.Owner+1
	_, err = tx.positions.InsertOne(ctx, stored)
	return stored, driverError(err)
}

func decodeOne[T any](result *mongo.SingleResult, into *T) (found bool, err error) {
	if err = result.Decode(into); errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil, driverError(err)
}

func (r *targetReader) Progress(ctx context.Context) (map[string]target.Progress, error) {
	positions, err := r.own(ctx, positionsCollection)
	if err != nil {
		return nil, err
	}
	stored, err := findAll[positionDocument](r.inTransaction(ctx), positions, bson.D{})
	if err != nil {
		return nil, err
	}
	all := make(map[string]target.Progress, len(stored))
	for _, p := range stored {
		if strings.Count(p.Key, "/") > 1 { // or else no group has taken it over yet
			all[p.Key] = p.progress()
		}
	}
	return all, nil
}

func (tx *targetTx) Save(ctx context.Context, p target.Progress, changes int) error {
	_, err := tx.positions.UpdateOne(tx.inTransaction(ctx), hasID(tx.key), bson.M{
		"$set": bson.M{"position": p.Position, "state": p.State},
		"$inc": bson.M{"changes": int64(changes)},
	})
	return driverError(err)
}

func (r *targetReader) Catalog(ctx context.Context, since int64) (int64, map[string][]byte, error) {
	catalog, err := r.own(ctx, catalogCollection)
	if err != nil {
		return 0, nil, err
	}
	ctx = r.inTransaction(ctx)
	heads, err := findAll[catalogHead](ctx, catalog, isCatalogHead)
	if err != nil || len(heads) == 0 {
		return 0, nil, err
	}
	stored, err := findAll[catalogEntry](ctx, catalog, bson.D{{Key: "_id", Value: bson.M{"$type": "string"}}, {Key: "version", Value: bson.M{"$gt": since}}})
	if err != nil {
		return 0, nil, err
	}
	entries := make(map[string][]byte, len(stored))
	for _, entry := range stored {
		entries[entry.Key] = []byte(entry.JSON)
	}
	return heads[0].Version, entries, nil
}

func (tx *targetTx) SaveCatalog(ctx context.Context, version int64, entries map[string][]byte) error {
	writes := []mongo.WriteModel{mongo.NewUpdateOneModel().SetFilter(isCatalogHead).SetUpdate(bson.M{"$set": bson.M{"version": version}})}
	for key, entry := range entries {
		writes = append(writes, mongo.NewReplaceOneModel().SetFilter(hasID(key)).SetReplacement(catalogEntry{key, version, string(entry)}).SetUpsert(true))
	}
	if _, err := tx.catalog.BulkWrite(tx.inTransaction(ctx), writes); err != nil {
		return fmt.Errorf("saving the catalog: %w", driverError(err))
	}
	return nil
}
