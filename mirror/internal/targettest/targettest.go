// Package targettest checks that a [target.Driver] does what package target says.
package targettest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// Subject is a database to test.
type Subject struct {
	// Open returns a new driver each time, as another process would have. All reach
	// one database, in which no mirror has run. [Run] closes them, and leaves its tables behind.
	Open func(*testing.T) target.Driver
	// RefusesNothing says that the database holds every cell and name. Another may refuse the rare ones, but never change them.
	RefusesNothing bool
}

// Run tests what every driver does, and then either what a [target.DocumentDriver] or what a SQL database does.
func Run(t *testing.T, subject Subject) {
	open := func() target.Driver {
		d := subject.Open(t)
		t.Cleanup(func() {
			if err := d.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		})
		return d
	}
	shared := rig{Subject: subject, driver: open(), other: open()}
	type test struct {
		name string
		run  func(*rig)
	}
	run := func(each test) {
		t.Run(each.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r := shared
			r.T, r.ctx, r.prefix = t, ctx, strings.ToLower(each.name)
			each.run(&r)
		})
	}
	run(test{"Unprepared", testUnprepared})
	shared.prepare(t)
	// Those that alter many tables come before those that leave many behind, since SQLite reads every definition at each ALTER.
	tests := []test{{"TableNames", testTableNames}}
	if _, ok := shared.driver.(target.DocumentDriver); ok {
		tests = append(tests, []test{{"Documents", testDocuments}, {"DocumentIDs", testDocumentIDs}, {"Follow", testFollow}}...)
	} else {
		tests = append(tests, []test{
			{"ColumnNames", testColumnNames}, {"Cells", testCells}, {"Widening", testWidening}, {"Keys", testKeys}, {"Columns", testColumns},
			{"Retyping", testRetyping}, {"ShapeRollback", testShapeRollback}, {"SomeColumns", testSomeColumns}, {"Errors", testErrors},
		}...)
	}
	tests = append(tests, []test{
		{"Claims", testClaims}, {"Fencing", testFencing}, {"PartitionLock", testPartitionLock}, {"LockOfAll", testLockOfAll},
		{"Contention", testContention}, {"Rollback", testRollback}, {"Catalog", testCatalog},
		{"Writes", testWrites}, {"Paging", testPaging}, {"Get", testGet}, {"Tables", testTables},
	}...)
	for _, each := range tests {
		run(each)
	}
}

// rig is what one test works with. Its methods end the test at an error, unless they return one.
type rig struct {
	*testing.T
	Subject
	ctx           context.Context
	driver, other target.Driver
	prefix        string // of the test's own tables and groups
}

// prepare calls Prepare as processes that start together would.
func (r rig) prepare(t *testing.T) {
	results := make(chan error)
	drivers := []target.Driver{r.driver, r.other, r.driver, r.other}
	for _, d := range drivers {
		go func() { results <- d.Prepare(t.Context()) }()
	}
	var err error
	for range drivers {
		err = errors.Join(err, <-results)
	}
	if err != nil {
		t.Fatalf("Prepare: %v", err)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) name(table string) codec.Name {
	return codec.Name{Database: "targettest", Table: r.prefix + "_" + table}
}

// patiently repeats a call while the database is unavailable, which is how some report a lock that is taken.
func (r *rig) patiently(call func() error) error {
	for {
		if err := call(); !errors.Is(err, codec.ErrUnavailable) || r.ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (r *rig) tryClaim(d target.Driver, partition int32) (c target.Claim, p target.Progress, err error) {
	err = r.patiently(func() error {
		c, p, err = d.Claim(r.ctx, r.prefix, consumer.Partition{Topic: "topic", ID: partition})
		return err
	})
	return c, p, err
}

func (r *rig) claim(d target.Driver, partition int32) *target.Claim {
	r.Helper()
	c, _, err := r.tryClaim(d, partition)
	r.must(err)
	return &c
}

// body is the function of a transaction.
type body = func(context.Context, target.Tx, target.Locked) error

func (r *rig) transact(d target.Driver, lock target.Lock, fn body) error {
	return r.patiently(func() error { return d.Transact(r.ctx, lock, fn) })
}

// try calls fn in a transaction that locks everything.
func (r *rig) try(fn func(context.Context, target.Tx) error) error {
	return r.transact(r.driver, target.Lock{All: true}, func(ctx context.Context, tx target.Tx, _ target.Locked) error { return fn(ctx, tx) })
}

func (r *rig) tryCreate(t *target.Table) error {
	return r.try(func(ctx context.Context, tx target.Tx) error { return tx.Create(ctx, t, target.Model{}) })
}

func (r *rig) tryWrite(t *target.Table, c target.Changes) error {
	return r.try(func(ctx context.Context, tx target.Tx) error { return tx.Write(ctx, t, c) })
}

// create makes a table with these rows.
func (r *rig) create(t *target.Table, rows ...target.Row) *target.Table {
	r.Helper()
	r.must(r.tryCreate(t))
	r.must(r.tryWrite(t, target.Changes{Inserts: rows}))
	return t
}

// refused reports whether err is a refusal that the subject is allowed. Any other error ends the test.
func (r *rig) refused(err error) bool {
	r.Helper()
	if errors.Is(err, target.ErrRefused) && !r.RefusesNothing {
		return true
	}
	r.must(err)
	return false
}

func (r *rig) describe(name codec.Name) *target.Table {
	r.Helper()
	t, err := r.other.Describe(r.ctx, name)
	r.must(err)
	return t
}

// collect returns a yield function that keeps copies of the rows.
func collect(into *[]target.Row) func(target.Row) error {
	return func(row target.Row) error {
		kept := make(target.Row, len(row))
		for i, cell := range row {
			kept[i] = slices.Clone(cell)
		}
		*into = append(*into, kept)
		return nil
	}
}

// scan reads a whole table in pages of that many rows.
func scan(ctx context.Context, from target.Reader, t *target.Table, limit int) (rows []target.Row, err error) {
	for cursor := []byte(nil); ; {
		before := len(rows)
		if cursor, err = from.Scan(ctx, t, cursor, limit, collect(&rows)); err != nil {
			return nil, err
		}
		if got := len(rows) - before; got > limit || (cursor == nil) != (got < limit) {
			return nil, fmt.Errorf("a scan yielded %d rows for a limit of %d, and the cursor %q", got, limit, cursor)
		}
		if cursor == nil {
			return rows, nil
		}
	}
}

// expect checks that another process reads exactly these rows, in any order.
func (r *rig) expect(t *target.Table, want ...target.Row) {
	r.Helper()
	got, err := scan(r.ctx, r.other, t, 100)
	r.must(err)
	r.sameRows(t, got, want)
}

func (r *rig) get(t *target.Table, keys ...target.Row) (rows []target.Row) {
	r.Helper()
	r.must(r.other.Get(r.ctx, t, keys, collect(&rows)))
	return rows
}

func (r *rig) sameRows(t *target.Table, got, want []target.Row) {
	r.Helper()
	if g, w := slices.Sorted(slices.Values(r.spell(t, got))), slices.Sorted(slices.Values(r.spell(t, want))); !slices.Equal(g, w) {
		r.Errorf("%q has %d rows:\n%.2000s\nwant %d:\n%.2000s", t.Name, len(g), strings.Join(g, "\n"), len(w), strings.Join(w, "\n"))
	}
}

// null stands for NULL in the arguments of row.
const null = "<NULL>"

func row(cells ...string) target.Row {
	r := make(target.Row, len(cells))
	for i, cell := range cells {
		if cell != null {
			r[i] = append([]byte{}, cell...)
		}
	}
	return r
}
