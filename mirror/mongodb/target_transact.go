package mongodb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// targetTx is a transaction. It locks a document by writing to it.
type targetTx struct {
	targetReader
	driver *targetDriver
	key    string // of the claim, if there is one

	positions, catalog, indexes *mongo.Collection

	head    catalogHead // as it was when the locks were taken
	written int         // bytes of documents
	// unfit, if set, is the collection whose indexes refused a document, and the server's code for that.
	unfit *unfitDocument
}

var (
	// takeLock is an update that always changes its document, since one that changes nothing takes no lock.
	takeLock = bson.M{"$inc": bson.M{"locks": int64(1)}}

	errUnsettled = errors.New("an earlier transaction has steps pending")
)

// A locker takes a transaction's locks. It may be called again, in a new transaction.
type locker func(context.Context, *targetTx) error

func (d *targetDriver) Transact(ctx context.Context, lock target.Lock, fn func(context.Context, target.Tx, target.Locked) error) error {
	turn := ticket{Purpose: toWrite}
	if lock.All {
		turn.Purpose = toLockAll
	}
	if lock.Claim != nil {
		turn.Key = lock.Claim.Key
	}
	var (
		position []byte
		used     *targetTx // nil unless fn was called
	)
	err := d.transactWhenSettled(ctx, turn, func(ctx context.Context, tx *targetTx) (err error) {
		if lock.All {
			if err := tx.lockAll(ctx); err != nil {
				return err
			}
		}
		if lock.Claim != nil {
			position, err = tx.lockClaim(ctx, *lock.Claim)
		}
		if err == nil && !lock.All {
			err = tx.readHead(tx.catalog.FindOne(tx.inTransaction(ctx), isCatalogHead))
		}
		return err
	}, func(tx *targetTx) error {
		used = tx
		return fn(ctx, tx, target.Locked{Version: tx.head.Version, Position: position})
	})
	switch {
	case used == nil:
		return err
	case used.unfit != nil && err != nil:
		return d.setIndexesAside(ctx, *used.unfit, err)
	}
	if err = d.aborts.check(turn.Key, used.written, err); err == nil && len(used.pending) > 0 {
		return d.finishPending(ctx, used.pending)
	}
	return err
}

// transactWhenSettled is like transact, but first does any steps that earlier transactions have left pending.
func (d *targetDriver) transactWhenSettled(ctx context.Context, turn ticket, lock locker, use func(*targetTx) error) error {
	for {
		err := d.transact(ctx, turn, lock, func(tx *targetTx) error {
			if len(tx.head.Pending) > 0 {
				return errUnsettled
			}
			return use(tx)
		})
		if !errors.Is(err, errUnsettled) {
			return err
		}
		if err := d.finishPending(ctx, nil); err != nil {
			return err
		}
	}
}

// transact waits until it has the locks, calls use once, and commits.
func (d *targetDriver) transact(ctx context.Context, turn ticket, lock locker, use func(*targetTx) error) error {
	queue, err := d.own(ctx, queueCollection)
	if err != nil {
		return err
	}
	own := queue.collection.Database()
	session, err := own.Client().StartSession()
	if err != nil {
		return driverError(err)
	}
	defer session.EndSession(ctx)
	turn.Session = session.ID()
	place, err := joinQueue(ctx, queue, turn)
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			abort(ctx, session)
		}
		place.leave(ctx, committed)
	}()

	tx := &targetTx{
		targetReader: targetReader{client: d.client, session: session, opened: map[codec.Name]*collectionRead{}},
		driver:       d, key: turn.Key,
		positions: own.Collection(positionsCollection), catalog: own.Collection(catalogCollection), indexes: own.Collection(indexesCollection),
	}
	if err := tx.begin(ctx, place, lock); err != nil {
		return err
	}
	if err := use(tx); err != nil {
		return err
	}
	err = writeError(session.CommitTransaction(ctx))
	committed = err == nil
	return err
}

// begin starts the transaction again and again, until it gets its locks.
func (tx *targetTx) begin(ctx context.Context, place *queuePlace, lock locker) error {
	for pause := firstPoll; ; pause = min(2*pause, 8*slowestPoll) {
		if err := place.awaitTurn(ctx); err != nil {
			return err
		}
		if err := tx.session.StartTransaction(); err != nil {
			return driverError(err)
		}
		if err := lock(ctx, tx); errorCode(err) != codeWriteConflict {
			return err
		}
		abort(ctx, tx.session)
		if err := sleep(ctx, pause+rand.N(pause)); err != nil {
			return err
		}
	}
}

// abort tries to end a session's transaction, even if ctx has ended.
func abort(ctx context.Context, session *mongo.Session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = session.AbortTransaction(ctx) // it fails only if there is none
}

func (tx *targetTx) readHead(result *mongo.SingleResult) error {
	tx.head = catalogHead{}
	found, err := decodeOne(result, &tx.head)
	if err == nil && !found {
		return fmt.Errorf("the collection %s.%s has been dropped or emptied; start the mirror again", target.OwnDatabase, catalogCollection)
	}
	return err
}

func (tx *targetTx) lockHead(ctx context.Context) error {
	return tx.readHead(tx.catalog.FindOneAndUpdate(tx.inTransaction(ctx), isCatalogHead, takeLock))
}

func (tx *targetTx) lockAll(ctx context.Context) error {
	if err := tx.lockHead(ctx); err != nil {
		return err
	}
	_, err := tx.positions.UpdateMany(tx.inTransaction(ctx), bson.D{}, takeLock)
	return driverError(err)
}

func (tx *targetTx) lockClaim(ctx context.Context, claim target.Claim) (position []byte, err error) {
	var stored positionDocument
	owned := append(hasID(claim.Key), bson.E{Key: "owner", Value: claim.Owner})
	found, err := decodeOne(tx.positions.FindOneAndUpdate(tx.inTransaction(ctx), owned, takeLock), &stored)
	if err == nil && !found {
		return nil, target.ErrFenced
	}
	return stored.Position, err
}

// A transaction that outgrows the server's cache or its time limit may get the same errors as one that met a
// passing conflict. It is taken to be too large once it has written this much, and been aborted this often in a row.
const (
	largeTransaction = 8 << 20
	maxAborts        = 5
)

const tooLargeAdvice = "lower Config.BatchEvents, or raise the server's cache size or its transactionLifetimeLimitSeconds"

// abortCounter counts the large transactions that the server has aborted in a row, for each partition.
type abortCounter struct {
	mu     sync.Mutex
	inARow map[string]int
}

// check returns a transaction's error, or in its place one that ends the retries.
func (c *abortCounter) check(key string, written int, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	code := errorCode(err)
	aborted := code == codeWriteConflict || code == codeCacheFull || code == codeNoSuchTransaction || code == codeTransactionExpired
	if !aborted || written < largeTransaction {
		delete(c.inARow, key)
		return err
	}
	if c.inARow == nil {
		c.inARow = map[string]int{}
	}
	if c.inARow[key]++; c.inARow[key] < maxAborts {
		return err
	}
	delete(c.inARow, key)
	return fmt.Errorf("the transaction is too large for the server, which has aborted it %d times, last after %d MiB and with error %d; %s",
		maxAborts, written>>20, code, tooLargeAdvice)
}
