package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// querier is a *sql.DB or a *sql.Tx.
type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	PrepareContext(context.Context, string) (*sql.Stmt, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// reader is a [target.Reader], inside a transaction or outside.
type reader struct {
	db   querier
	path string
}

// query scans each row of a query into the variables that dest points to, and then calls each.
func (r reader) query(ctx context.Context, query string, args, dest []any, each func() error) error {
	rows, err := r.db.QueryContext(ctx, query, args...)
	if err != nil {
		return r.explain(err)
	}
	defer func() { _ = rows.Close() }() // rows.Err has any error
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return r.explain(err)
		}
		if err := each(); err != nil {
			return err
		}
	}
	return r.explain(rows.Err())
}

// texts returns the one column of a query.
func (r reader) texts(ctx context.Context, query string, args ...any) (all []string, err error) {
	var text string
	err = r.query(ctx, query, args, []any{&text}, func() error {
		all = append(all, text)
		return nil
	})
	return all, err
}

// unlessUnprepared drops the error of reading the mirror's own tables where no mirror has run.
func unlessUnprepared(err error) error {
	if errors.Is(err, target.ErrReshaped) {
		return nil
	}
	return err
}

func (r reader) Catalog(ctx context.Context, since int64) (version int64, entries map[string][]byte, err error) {
	entries = map[string][]byte{}
	if err := r.db.QueryRowContext(ctx, "SELECT version FROM milepost_catalog_version").Scan(&version); err != nil {
		return 0, entries, unlessUnprepared(r.explain(err))
	}
	var key string
	var entry []byte
	err = r.query(ctx, "SELECT key, entry FROM milepost_catalog WHERE version > ?", []any{since}, []any{&key, &entry}, func() error {
		entries[key] = entry
		return nil
	})
	return version, entries, err
}

func (r reader) Progress(ctx context.Context) (map[string]target.Progress, error) {
	all := map[string]target.Progress{}
	var key string
	var p target.Progress
	err := r.query(ctx, "SELECT partition, position, state FROM milepost_positions", nil, []any{&key, &p.Position, &p.State}, func() error {
		all[key] = p
		return nil
	})
	return all, unlessUnprepared(err)
}

func (r reader) Describe(ctx context.Context, name codec.Name) (*target.Table, error) {
	t := &target.Table{Name: name}
	var column, declared string
	var placeInKey int // from 1
	inKey := map[int]int{}
	// Unlike table_xinfo, table_info leaves out generated columns.
	err := r.query(ctx, `SELECT c.name, c.type, c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name = ? COLLATE NOCASE ORDER BY c.cid`,
		[]any{name.String()}, []any{&column, &declared, &placeInKey}, func() error {
			if placeInKey > 0 {
				inKey[placeInKey] = len(t.Columns)
			}
			t.Columns = append(t.Columns, target.Column{Name: column, Type: typeOf(declared)})
			return nil
		})
	if err != nil || len(t.Columns) == 0 {
		return nil, err
	}
	for i := range len(inKey) {
		t.Key = append(t.Key, inKey[i+1])
	}
	return t, nil
}

// rowBuffer is the memory that the rows of one call share.
type rowBuffer struct {
	table  *target.Table
	values []any
	dest   []any // pointers to values
	cells  target.Row
}

func newRowBuffer(t *target.Table) *rowBuffer {
	n := len(t.Columns)
	b := &rowBuffer{table: t, values: make([]any, n), dest: make([]any, n), cells: make(target.Row, n)}
	for i := range b.dest {
		b.dest[i] = &b.values[i]
	}
	return b
}

// row spells the values that were last scanned.
func (b *rowBuffer) row() target.Row {
	for i, c := range b.table.Columns {
		b.cells[i] = cellOf(c.Type, b.values[i], b.cells[i])
	}
	return b.cells
}

func selectFrom(t *target.Table) string {
	columns := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = "+" + quote(c.Name) // hides the declared type, or the driver would parse a DATE column's text
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + quote(t.Name.String())
}

// Scan's cursor holds the last key as SQLite stores it, since a number and its text sort apart.
func (r reader) Scan(ctx context.Context, t *target.Table, cursor []byte, limit int, yield func(target.Row) error) ([]byte, error) {
	query := selectFrom(t)
	var after []any
	if cursor != nil {
		if err := gob.NewDecoder(bytes.NewReader(cursor)).Decode(&after); err != nil || len(after) != len(t.Key) {
			return nil, fmt.Errorf("the cursor is not from a scan of %q", t.Name)
		}
		for i, value := range after {
			if b, ok := value.([]byte); ok && b == nil {
				after[i] = []byte{} // gob makes it nil, which would be NULL
			}
		}
		query += whereKey(t, ">")
	}
	b, count := newRowBuffer(t), 0
	err := r.query(ctx, query+" ORDER BY "+nameList(keyColumns(t))+" LIMIT ?", append(after, limit), b.dest, func() error {
		count++
		return yield(b.row())
	})
	if err != nil || count < limit {
		return nil, err
	}
	last := make([]any, len(t.Key))
	for i, at := range t.Key {
		last[i] = b.values[at]
	}
	if slices.Contains(last, nil) {
		return nil, fmt.Errorf("%q has a row with NULL in its key, which a scan cannot get past; delete that row", t.Name)
	}
	var next bytes.Buffer
	err = gob.NewEncoder(&next).Encode(last)
	return next.Bytes(), err
}

func (r reader) Get(ctx context.Context, t *target.Table, keys []target.Row, yield func(target.Row) error) error {
	b := newRowBuffer(t)
	return r.eachKey(ctx, t, selectFrom(t), keys, func(ctx context.Context, s *sql.Stmt, key []any) error {
		switch err := s.QueryRowContext(ctx, key...).Scan(b.dest...); {
		case errors.Is(err, sql.ErrNoRows):
			return nil
		case err != nil:
			return r.explain(err)
		}
		return yield(b.row())
	})
}

// runner runs a prepared statement with one row's values.
type runner func(ctx context.Context, s *sql.Stmt, values []any) error

// eachKey runs a statement, which lacks its WHERE, for the row of each key.
func (r reader) eachKey(ctx context.Context, t *target.Table, statement string, keys []target.Row, run runner) error {
	key := &target.Table{Columns: keyColumns(t)}
	for i := range t.Key {
		key.Key = append(key.Key, i)
	}
	return r.eachRow(ctx, key, statement+whereKey(t, "="), keys, run)
}

// eachRow prepares a statement that has a parameter for each of t's columns, and runs it for each row.
func (r reader) eachRow(ctx context.Context, t *target.Table, statement string, rows []target.Row, run runner) error {
	if len(rows) == 0 {
		return nil
	}
	s, err := r.db.PrepareContext(ctx, statement)
	if err != nil {
		return r.explain(err)
	}
	defer func() { _ = s.Close() }() // it repeats the last run's error
	values := make([]any, len(t.Columns))
	uncanceled := context.WithoutCancel(ctx) // the driver would set up a watch on ctx for every row
	for _, row := range rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, c := range t.Columns {
			if slices.Contains(t.Key, i) {
				values[i], err = keyValueOf(c, row[i])
			} else {
				values[i], err = valueOf(c, row[i])
			}
			if err != nil {
				return err
			}
		}
		if err := run(uncanceled, s, values); err != nil {
			return err
		}
	}
	return nil
}
