// Package target says what a mirror needs of the database that holds its copy. Package mirror
// decides everything. A [Driver] only spells those decisions for one kind of database.
package target

import (
	"context"
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/ddl"
)

var (
	// ErrFenced reports that the partition has been claimed again since this claim.
	ErrFenced = errors.New("another member now owns the partition")
	// ErrRefused marks a failure that some row, name or type is to blame for, such as a value
	// that its column cannot hold, or a constraint. The same call would fail again.
	ErrRefused = errors.New("the target refuses it")
	// ErrReshaped marks a statement that names a table or column which is not there.
	ErrReshaped = errors.New("the target has no such table or column")
)

// OwnDatabase is the Database of the tables in which a mirror keeps lists of keys.
const OwnDatabase = "milepost"

// Target is the database that holds a copy.
type Target struct{ driver Driver }

// New returns the Target that users hold for a driver.
func New(d Driver) *Target { return &Target{d} }

// DriverOf undoes [New].
func DriverOf(t *Target) Driver { return t.driver }

// Close closes the target's connections.
func (t *Target) Close() error { return t.driver.Close() }

// A Driver is one database. Its methods are called concurrently.
//
// An error that waiting may cure, such as a lost connection, a deadlock or a write
// conflict, wraps [codec.ErrUnavailable]. No error holds a password or row data.
type Driver interface {
	// Reader's methods see what is committed. They write nothing, and work where no mirror has ever run.
	Reader

	// Place returns text that is the same for two names exactly if this database would keep them in one table.
	// It does no I/O, and fails with [ErrRefused] for a name that it cannot hold, or that is the driver's own.
	Place(name codec.Name) (string, error)
	// Prepare creates what holds positions and the catalog, if that is missing. Many processes may call it at once.
	Prepare(ctx context.Context) error
	// Claim fences out the partition's former owner, and returns what that last saved. It waits for any
	// transaction that has locked all partitions. If the group has no row for the partition,
	// it takes over the one that the first release's example stored under "topic/partition".
	Claim(ctx context.Context, group string, p consumer.Partition) (Claim, Progress, error)
	// Transact takes the lock, calls fn once, and commits durably if that returns nil. It returns fn's error as it is.
	Transact(ctx context.Context, lock Lock, fn func(context.Context, Tx, Locked) error) error
	Close() error
}

// Claim is one assignment of a partition.
type Claim struct {
	Key   string // as [PositionKey] gives it
	Owner int64  // rises with each assignment
}

// PositionKey names a partition's row of progress. It is stored, so it must never change.
func PositionKey(group string, p consumer.Partition) string { return group + "/" + p.String() }

// Progress is what a partition stores with its rows.
type Progress struct {
	Position []byte // nil if none was saved
	State    []byte // JSON, or nil
	// Token is the newest resume token that the first release's MongoDB example applied. It is only ever read.
	Token string
}

// Lock says what a transaction locks until it ends.
type Lock struct {
	// Claim is the partition whose row it locks. If that has another owner, Transact fails
	// with [ErrFenced]. It is nil for a repair, which sets All.
	Claim *Claim
	// All locks the catalog first, and then the row of every partition of every group. So no other
	// transaction runs beside this one, and only such a transaction may change the catalog or a table's shape.
	All bool
}

// Locked is what a transaction finds once it has its lock.
type Locked struct {
	Version  int64  // the catalog's, which is 0 at first
	Position []byte // the claim's
}

// A Reader reads the copy. The rows that it yields are valid only during the call of yield, which
// must not use the Reader. An error from yield is returned as it is.
type Reader interface {
	// Catalog returns the catalog's version, and by their keys the entries that were saved after version since.
	// Outside a transaction the entries may be newer than the version, but never older.
	Catalog(ctx context.Context, since int64) (version int64, entries map[string][]byte, err error)
	// Progress returns that of every partition of every group, by [PositionKey].
	Progress(ctx context.Context) (map[string]Progress, error)
	// Describe returns a table as the database has it, or nil if there is none. A collection
	// has the columns of [Documents]. Generated columns are left out.
	Describe(ctx context.Context, name codec.Name) (*Table, error)
	// Scan yields up to limit rows that follow the cursor in the order of their keys, or the
	// first for a nil cursor. It returns the next cursor, which is nil if it yielded fewer than limit.
	Scan(ctx context.Context, t *Table, cursor []byte, limit int, yield func(Row) error) (next []byte, err error)
	// Get yields the rows that have these keys, in any order. The keys differ from each other.
	Get(ctx context.Context, t *Table, keys []Row, yield func(Row) error) error
}

// A Tx is a transaction. Its reads see its own writes. After an error it is only rolled back.
//
// A transaction of a [DocumentDriver] that calls Create, Drop or Rename neither reads nor writes the
// rows of those tables afterwards, so the driver may put these off. It must then do them
// in order once the transaction has committed, even after a crash, and before the fn of any later one is called.
type Tx interface {
	Reader

	// Save stores the claim's Position and State, and adds to its count of changes.
	Save(ctx context.Context, p Progress, changes int) error
	// SaveCatalog sets the catalog's version, and stores these entries of JSON with it.
	SaveCatalog(ctx context.Context, version int64, entries map[string][]byte) error
	// Write deletes, and then stores. No key is in the changes twice.
	Write(ctx context.Context, t *Table, c Changes) error

	// Create makes a table that does not exist, with its database or schema. Only its key is NOT NULL.
	Create(ctx context.Context, t *Table, like Model) error
	// Drop drops a table if it exists, and nothing else with it.
	Drop(ctx context.Context, name codec.Name) error
	// Rename gives a table a name that is free, perhaps in another database or schema.
	Rename(ctx context.Context, from, to codec.Name) error
}

// Changes is the net effect of a batch on one table.
type Changes struct {
	Deletes []Row // keys, which need not exist
	// Upserts replace their rows, or are added. So do Inserts, but these are very likely new.
	// Columns of the database's table that the Table leaves out keep their values.
	Inserts, Upserts []Row
}

// A SQLTx is the Tx of a SQL database. The methods' tables are as they were before the call.
type SQLTx interface {
	Tx

	// Empty deletes every row.
	Empty(ctx context.Context, name codec.Name) error
	// AddColumn gives every row the cell fill, which may be nil. The column keeps no default.
	AddColumn(ctx context.Context, t *Table, c Column, fill []byte) error
	// DropColumn drops a column that is not in the key.
	DropColumn(ctx context.Context, t *Table, name string) error
	RenameColumn(ctx context.Context, t *Table, from, to string) error
	// Retype gives the column of that name c's type, and does nothing if the database spells both alike.
	// With keep, the new type holds every value of the old one, and they stay. Without, all become NULL,
	// and the column is in the key only if the table is empty.
	Retype(ctx context.Context, t *Table, c Column, keep bool) error
	// Fill sets a column to the cell wherever it is NULL.
	Fill(ctx context.Context, t *Table, column string, cell []byte) error
}

// Model says where a new collection gets its options from. A SQL database ignores it.
type Model struct {
	Source source.Source // as it has the collection now; nil without one
	Change *ddl.Change   // or else by the change that created it, which may be nil too
}

// A DocumentDriver is a Driver that holds only documents, and has indexes and options that follow the source's.
// These methods run outside any transaction, may take long, and do no harm if they run again.
//
// They report false if the collection has an option that differs and cannot be changed, such as its collation.
type DocumentDriver interface {
	Driver

	// Follow repeats a change of the kind CreateCollection, CollMod, CreateIndexes or DropIndexes on a collection that exists.
	Follow(ctx context.Context, c *ddl.Change) (fits bool, err error)
	// Reads reports whether Match and Model can use this source.
	Reads(from source.Source) bool
	// Match gives a collection that exists the indexes and options that the source's has now. It drops only indexes
	// that it or Follow made. It does nothing if the source has no such collection.
	Match(ctx context.Context, from source.Source, name codec.Name) (fits bool, err error)
}
