package mongodb

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/milepost-cdc/milepost/codec"
)

// MongoDB's locks lack two things. A transaction that meets one fails rather than waits, so one that needs many
// could starve. And those of a process that has died are held for a minute. A queue makes up for both: a transaction
// waits for the earlier tickets that it conflicts with, and kills the session of any that is no longer renewed.
//
// Only progress depends on the queue. The locks alone keep the copy right.
const (
	renewEvery = 500 * time.Millisecond
	// ticketLife is how long a ticket lasts without being renewed.
	ticketLife = 4 * time.Second
	// handoverGrace is how long a partition's former owner has for a transaction that a claim is waiting for.
	handoverGrace = time.Second

	firstPoll, slowestPoll = time.Millisecond, 25 * time.Millisecond
)

// purpose says what a transaction is going to lock.
type purpose string

const (
	toWrite   purpose = "write" // one partition
	toClaim   purpose = "claim" // one partition, for a new owner
	toLockAll purpose = "all"
)

// ticket is a place in the queue. Its document also has the server's times "issued" and "renewed".
type ticket struct {
	ID      bson.ObjectID `bson:"_id"`
	Purpose purpose       `bson:"purpose"`
	Key     string        `bson:"key"` // the partition's, if there is one
	Session bson.Raw      `bson:"session"`
}

// queuedTicket is a ticket as it is read, with the milliseconds since its two times.
type queuedTicket struct {
	Ticket       ticket `bson:",inline"`
	SinceIssued  int64  `bson:"sinceIssued"`
	SinceRenewed int64  `bson:"sinceRenewed"`
}

func (t ticket) conflictsWith(other ticket) bool {
	return t.Purpose == toLockAll || other.Purpose == toLockAll || t.Key == other.Key
}

// mayEvict reports whether t need not wait for an earlier ticket's transaction to end by itself.
func (t ticket) mayEvict(earlier queuedTicket) bool {
	replaced := t.Purpose == toClaim && earlier.Ticket.Purpose == toWrite && t.Key == earlier.Ticket.Key
	return earlier.SinceRenewed > ticketLife.Milliseconds() || replaced && earlier.SinceIssued > handoverGrace.Milliseconds()
}

// queuePlace holds one ticket, from joinQueue until leave.
type queuePlace struct {
	ticket  ticket
	queue   *mongo.Collection
	timeout time.Duration

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup
}

func joinQueue(ctx context.Context, queue *collectionRead, t ticket) (*queuePlace, error) {
	t.ID = bson.NewObjectID()
	// A failover ends every transaction, so it does no harm if it loses tickets.
	quick := options.Collection().SetWriteConcern(writeconcern.W1()).SetReadConcern(readconcern.Local())
	p := &queuePlace{ticket: t, queue: queue.collection.Clone(quick), timeout: queue.timeout}
	if err := p.issue(ctx); err != nil {
		return nil, err
	}
	ctx, p.stopRenewing = context.WithCancel(ctx)
	p.renewing.Go(func() {
		for sleep(ctx, renewEvery) == nil {
			// If this keeps failing the transaction is killed, and reports that.
			_, _ = p.queue.UpdateOne(ctx, hasID(t.ID), bson.M{"$currentDate": bson.M{"renewed": true}})
		}
	})
	return p, nil
}

func (p *queuePlace) issue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	_, err := p.queue.UpdateOne(ctx, hasID(p.ticket.ID),
		bson.M{"$setOnInsert": p.ticket, "$currentDate": bson.M{"issued": true, "renewed": true}}, options.UpdateOne().SetUpsert(true))
	return driverError(err)
}

// awaitTurn returns once no earlier ticket conflicts with this one.
func (p *queuePlace) awaitTurn(ctx context.Context) error {
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		if first, err := p.isFirst(ctx); first || err != nil {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

var queueInOrder = bson.A{
	bson.M{"$sort": bson.D{{Key: "issued", Value: 1}, {Key: "_id", Value: 1}}},
	bson.M{"$set": bson.M{
		"sinceIssued":  bson.M{"$subtract": bson.A{"$$NOW", "$issued"}},
		"sinceRenewed": bson.M{"$subtract": bson.A{"$$NOW", "$renewed"}},
	}},
}

func (p *queuePlace) isFirst(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var queue []queuedTicket
	cursor, err := p.queue.Aggregate(ctx, queueInOrder)
	if err == nil {
		err = cursor.All(ctx, &queue)
	}
	if err != nil {
		return false, driverError(err)
	}
	own := slices.IndexFunc(queue, func(q queuedTicket) bool { return q.Ticket.ID == p.ticket.ID })
	if own < 0 { // it was evicted
		return false, p.issue(ctx)
	}
	first := true
	for _, earlier := range queue[:own] {
		if p.ticket.mayEvict(earlier) {
			if err := p.evict(ctx, earlier.Ticket); err != nil {
				return false, err
			}
		} else if p.ticket.conflictsWith(earlier.Ticket) {
			first = false
		}
	}
	return first, nil
}

// evict aborts a ticket's transaction, and then removes the ticket.
func (p *queuePlace) evict(ctx context.Context, t ticket) error {
	admin := p.queue.Database().Client().Database("admin")
	err := driverError(admin.RunCommand(ctx, bson.D{{Key: "killSessions", Value: bson.A{t.Session}}}).Err())
	// A server that does not allow it ends the transaction in its own time.
	if errors.Is(err, codec.ErrUnavailable) {
		return err
	}
	_, err = p.queue.DeleteOne(ctx, hasID(t.ID))
	return driverError(err)
}

// leave gives up the ticket. Unless its transaction has certainly ended, it aborts that first.
// If it fails, the ticket expires and the next in the queue does the same.
func (p *queuePlace) leave(ctx context.Context, ended bool) {
	p.stopRenewing()
	p.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if ended {
		_, _ = p.queue.DeleteOne(ctx, hasID(p.ticket.ID))
	} else {
		_ = p.evict(ctx, p.ticket)
	}
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
