package mongodb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// pendingStep is a command that cannot be in a transaction. The transaction stores it in the [catalogHead] instead.
//
// Steps are done oldest first, each under the lock on everything, and each is removed before the next begins.
// No other transaction proceeds while there is one. So only the oldest can ever be done twice, and with nothing in between.
type pendingStep struct {
	Action  stepAction `bson:"action"`
	Name    codec.Name `bson:"name"`
	To      codec.Name `bson:"to"`                // of a rename
	Options []byte     `bson:"options,omitempty"` // of a create, in BSON, since not every server stores a validator's names
}

type stepAction string

const (
	createAction stepAction = "create"
	dropAction   stepAction = "drop"
	renameAction stepAction = "rename"
)

func (s pendingStep) String() string {
	if s.Action == renameAction {
		return fmt.Sprintf("rename the MongoDB collection %q to %q", s.Name, s.To)
	}
	return fmt.Sprintf("%s the MongoDB collection %q", s.Action, s.Name)
}

func (tx *targetTx) Create(ctx context.Context, t *target.Table, like target.Model) error {
	name, err := tx.resolve(t.Name)
	if err != nil {
		return err
	}
	if err := tx.checkDatabaseCase(ctx, name); err != nil {
		return err
	}
	settings, err := tx.driver.modelOptions(ctx, t.Name, like)
	if err != nil {
		return err
	}
	return tx.putOff(ctx, pendingStep{Action: createAction, Name: name, Options: settings})
}

func (tx *targetTx) Drop(ctx context.Context, name codec.Name) error {
	name, err := tx.resolve(name)
	if err != nil {
		return err
	}
	return tx.putOff(ctx, pendingStep{Action: dropAction, Name: name})
}

func (tx *targetTx) Rename(ctx context.Context, from, to codec.Name) (err error) {
	step := pendingStep{Action: renameAction}
	if step.Name, err = tx.resolve(from); err != nil {
		return err
	}
	if step.To, err = tx.resolve(to); err != nil {
		return err
	}
	// Once it has committed, a step that cannot be done holds up every partition.
	if exists, err := tx.exists(ctx, step.Name); err != nil {
		return err
	} else if !exists {
		return fmt.Errorf("%w: cannot %s", target.ErrReshaped, step)
	}
	if taken, err := tx.exists(ctx, step.To); err != nil {
		return err
	} else if taken {
		return fmt.Errorf("%w: cannot %s, which exists", target.ErrRefused, step)
	}
	if err := tx.checkDatabaseCase(ctx, step.To); err != nil {
		return err
	}
	return tx.putOff(ctx, step)
}

// checkDatabaseCase refuses a new collection whose database the server has under another spelling.
func (tx *targetTx) checkDatabaseCase(ctx context.Context, name codec.Name) error {
	databases, err := tx.catalog.Database().Client().ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(true))
	for _, other := range databases {
		if other != name.Database && strings.EqualFold(other, name.Database) {
			return fmt.Errorf("%w: MongoDB collection %q: the target has the database %q, and cannot have two that differ only in case", target.ErrRefused, name, other)
		}
	}
	return driverError(err)
}

func (tx *targetTx) putOff(ctx context.Context, step pendingStep) error {
	tx.pending = append(tx.pending, step)
	if _, err := tx.catalog.UpdateOne(tx.inTransaction(ctx), isCatalogHead, bson.M{"$push": bson.M{"pending": step}}); err != nil {
		return driverError(err)
	}
	return tx.moveIndexRecords(ctx, step.Name, step.To)
}

// errNotCreated marks a create that the server rejects. It is given up, since it would hold up every group for ever.
var errNotCreated = errors.New("the copy lacks it until you create it by hand")

// finishPending returns once no step is pending. A create that it gives up is an error
// if it is among the caller's own steps, and otherwise a warning.
func (d *targetDriver) finishPending(ctx context.Context, own []pendingStep) error {
	var givenUp error
	lockAll := func(ctx context.Context, tx *targetTx) error { return tx.lockAll(ctx) }
	for more := true; more; {
		err := d.transact(ctx, ticket{Purpose: toLockAll}, lockAll, func(tx *targetTx) error {
			if more = len(tx.head.Pending) > 1; len(tx.head.Pending) == 0 {
				return nil
			}
			step := tx.head.Pending[0]
			err := tx.finishStep(ctx, step)
			switch {
			case !errors.Is(err, errNotCreated):
				return err
			case slices.ContainsFunc(own, func(s pendingStep) bool { return s.Name == step.Name }):
				givenUp = errors.Join(givenUp, err)
			default:
				slog.WarnContext(ctx, "a collection of the copy could not be created", "error", err)
			}
			return nil
		})
		if err != nil {
			return errors.Join(givenUp, err)
		}
	}
	return givenUp
}

func (tx *targetTx) finishStep(ctx context.Context, step pendingStep) error {
	c, err := tx.client.existing(ctx, step.Name)
	if err != nil {
		return err
	}
	// This succeeds only if the lock is still held, so c is the collection that the step means. If the process
	// now stalls and loses the lock, c's UUID keeps its command from a later collection of that name.
	if _, err := tx.catalog.UpdateOne(tx.inTransaction(ctx), isCatalogHead, bson.M{"$pop": bson.M{"pending": -1}}); err != nil {
		return driverError(err)
	}
	client := tx.catalog.Database().Client()
	switch {
	case step.Action == createAction && c == nil:
		err = runCommand(ctx, client.Database(step.Name.Database), append(bson.D{{Key: "create", Value: step.Name.Table}}, members(step.Options)...))
	case step.Action == dropAction && c != nil:
		err = c.alter(ctx, "drop")
	case step.Action == renameAction && c != nil:
		run := c.runGuarded
		if step.To.Database != step.Name.Database { // the server takes no UUID for that
			run = runCommand
		}
		err = run(ctx, client.Database("admin"), bson.D{{Key: "renameCollection", Value: step.Name.String()}, {Key: "to", Value: step.To.String()}})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, codec.ErrUnavailable) || ctx.Err() != nil:
		return fmt.Errorf("trying to %s: %w", step, err)
	case step.Action == createAction && errorCode(err) == codeNamespaceExists: // an earlier attempt was still running
		return nil
	case step.Action == createAction && errorCode(err) != codeUnauthorized: // another group's user may have the right
		return fmt.Errorf("cannot %s: %w; %w", step, err, errNotCreated)
	}
	return fmt.Errorf("cannot %s: %w; the mirror goes on once it can, or once you have done that by hand", step, err)
}

// alter runs a command on this very collection, and does nothing if that is gone.
func (r *collectionRead) alter(ctx context.Context, command string, arguments ...bson.E) error {
	return r.runGuarded(ctx, r.collection.Database(), append(bson.D{{Key: command, Value: r.collection.Name()}}, arguments...))
}

// runGuarded adds the collection's UUID to a command, so that it cannot reach another of the same name.
func (r *collectionRead) runGuarded(ctx context.Context, on *mongo.Database, command bson.D) error {
	guarded := command
	if uuid := r.info.Info.UUID; !uuid.IsZero() {
		guarded = append(slices.Clip(command), bson.E{Key: "collectionUUID", Value: uuid})
	}
	err := runCommand(ctx, on, guarded)
	if errorCode(err) == codeUnknownField { // as collectionUUID is before MongoDB 6.0
		err = runCommand(ctx, on, command)
	}
	if code := errorCode(err); code == codeNamespaceNotFound || code == codeCollectionUUIDMismatch {
		return nil
	}
	return err
}

// runCommand adds the write concern, which the driver does not do for a command that it is given whole.
func runCommand(ctx context.Context, on *mongo.Database, command bson.D) error {
	return driverError(on.RunCommand(ctx, append(slices.Clip(command), bson.E{Key: "writeConcern", Value: bson.M{"w": "majority"}})).Err())
}
