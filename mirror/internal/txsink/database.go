// Package txsink is the transactional sink of the packages postgres, mysql and sqlite.
// It stores what the user's function wrote and the position in one transaction.
package txsink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// Table has a row for each group and partition, with these columns:
//
//	consumer_group, topic_partition  the key, compared by bytes
//	owner     rises with each assignment, which fences out the former owner
//	position  the consumer's, or NULL
//	begun     rises at the start of each transaction
//	saved     is set to begun with the position, at the end of the transaction
//
// So saved shows whether a COMMIT that got no answer took effect, and a begun
// that is ahead of it shows that something else committed the transaction.
const Table = "milepost_sink_positions"

// IdleLimit is how long a server lets a transaction wait for its next statement. It frees the locks of a member that has frozen.
const IdleLimit = time.Minute

// Database is what differs between databases. T is the transaction that the user's function gets.
// Statements have a ? for each parameter.
type Database[T any] struct {
	// Prepare creates [Table] if it is missing. It returns a name for it, in SQL, that
	// holds even if the user's function changes the session's schema or database.
	Prepare func(context.Context) (table string, err error)
	// Begin starts a transaction, which outlives the context.
	Begin func(context.Context) (Tx[T], error)

	// OnConflict makes an INSERT into Table update the row that has its key. Assignments follow it.
	OnConflict string
	// BeforeCall and AfterCall go around the user's function. AfterCall fails if that ended or spoiled the transaction.
	BeforeCall, AfterCall string
	// CheckDeferred fails if a commit would break a deferred constraint. It may be empty.
	CheckDeferred string
	// DDLCommits reports that a DDL statement commits the transaction, and that the next statement begins another.
	DDLCommits bool

	// Explain takes row data out of the error of one of the sink's own
	// statements, and wraps codec.ErrUnavailable if waiting may cure it.
	Explain func(context.Context, error) error
	// IsOutage reports whether an error of the user's function wraps one by which
	// the database says that it is in trouble, such as a deadlock or a full disk.
	IsOutage func(error) bool
}

// ownFailure marks the error of one of the sink's own statements. No event is to blame, so it is an outage or ends the run.
func (db Database[T]) ownFailure(ctx context.Context, err error) error {
	switch err = db.Explain(ctx, err); {
	case errors.Is(err, codec.ErrUnavailable):
		return err
	case ctx.Err() != nil:
		return unavailable(err)
	}
	return consumer.Fatal(err)
}

func unavailable(cause error) error {
	return fmt.Errorf("the database is %w: %w", codec.ErrUnavailable, cause)
}

// A Tx is a transaction with a connection of its own.
type Tx[T any] interface {
	// ForUser returns what the user's function gets.
	ForUser() T
	Exec(ctx context.Context, statement string, args ...any) (rowsAffected int64, err error)
	QueryRow(ctx context.Context, query string, args ...any) Row
	Commit(context.Context) error
	// Close rolls back what is not committed, and gives up the connection. It fails
	// with [ErrEscaped], or else only if the connection has broken.
	Close() error
}

// Row is the result of a query for one row.
type Row interface{ Scan(dest ...any) error }

// ErrEscaped reports that the user's function may have stored rows by itself. Another call would store them again.
var ErrEscaped = errors.New("the sink's function ended its transaction, so what it wrote may be stored without a position, " +
	"and its events will come again; it must not commit, roll back or, on MySQL, run DDL for a change of a row")
