//go:build integration

package postgres

import (
	"context"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// targetRig is a driver, and a connection with which a test looks at its database.
type targetRig struct {
	*rig
	to *driver
}

// newDatabase creates a database in the rig's server, and returns its URL.
func (r *rig) newDatabase() string {
	name := unusedName()
	r.run("CREATE DATABASE " + name)
	return strings.Replace(r.dsn, "/postgres?", "/"+name+"?", 1)
}

func openDriver(tb testing.TB, url string) *driver {
	tb.Helper()
	d, err := newDriver(url)
	check(tb, err)
	tb.Cleanup(func() { check(tb, d.Close()) })
	return d
}

// alone calls fn in a transaction that has locked everything.
func (r *targetRig) alone(fn func(context.Context, target.SQLTx) error) error {
	return r.to.Transact(r.Context(), target.Lock{All: true}, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
		return fn(ctx, tx.(target.SQLTx))
	})
}

func (r *targetRig) create(t *target.Table) error {
	return r.alone(func(ctx context.Context, tx target.SQLTx) error { return tx.Create(ctx, t, target.Model{}) })
}

func (r *targetRig) write(t *target.Table, c target.Changes) error {
	return r.alone(func(ctx context.Context, tx target.SQLTx) error { return tx.Write(ctx, t, c) })
}

func (r *targetRig) describe(table string) *target.Table {
	r.Helper()
	t, err := r.to.Describe(r.Context(), codec.Name{Table: table})
	check(r, err)
	return t
}

// expectRows scans a row at a time, so that every key serves as a cursor. Rows are parted by commas, and cells by |.
func (r *targetRig) expectRows(t *target.Table, want string) {
	r.Helper()
	var rows []string
	for cursor, more := []byte(nil), true; more; more = cursor != nil {
		var err error
		cursor, err = r.to.Scan(r.Context(), t, cursor, 1, func(row target.Row) error {
			cells := make([]string, len(row))
			for i, cell := range row {
				if cells[i] = string(cell); cell == nil {
					cells[i] = "NULL"
				}
			}
			rows = append(rows, strings.Join(cells, "|"))
			return nil
		})
		check(r, err)
	}
	if got := strings.Join(rows, ","); got != want {
		r.Errorf("%s has %s, want %s", t.Name, got, want)
	}
}

func (r *targetRig) expectText(sql, want string) {
	r.Helper()
	if got := r.text(sql); got != want {
		r.Errorf("%s gives %s, want %s", sql, got, want)
	}
}

func cells(values ...string) target.Row {
	row := make(target.Row, len(values))
	for i, v := range values {
		row[i] = []byte(v)
	}
	return row
}

// tableOf returns a table with the key id and the column v.
func tableOf(name string, v target.Type) *target.Table {
	return &target.Table{Name: codec.Name{Table: name}, Key: []int{0},
		Columns: []target.Column{{Name: "id", Type: target.Type{Class: target.Int, Size: 32}}, {Name: "v", Type: v}}}
}
