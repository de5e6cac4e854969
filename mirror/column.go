package mirror

import (
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file changes one column, in the entry and in the table if that exists.

// pageRows is how many rows are read from the copy at once.
const pageRows = 5000

func (x *txn) addColumn(t *table, c *column) error {
	if t.Exists {
		var cell []byte
		if c.Fill != nil {
			cell = c.Fill.Cell
		}
		if err := x.sql().AddColumn(x.ctx, t.whole(), c.Column, cell); err != nil {
			return err
		}
	}
	t.Columns = append(t.Columns, c)
	return nil
}

func (x *txn) dropColumn(t *table, c *column) error {
	if t.Exists {
		if err := x.sql().DropColumn(x.ctx, t.whole(), c.Name); err != nil {
			return err
		}
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(other *column) bool { return other == c })
	return x.endDoubt(c)
}

func (x *txn) renameColumn(t *table, c *column, name string) error {
	if t.Exists {
		if err := x.sql().RenameColumn(x.ctx, t.whole(), c.Name, name); err != nil {
			return err
		}
	}
	if at := slices.Index(t.Key, c.Name); at >= 0 {
		t.Key[at] = name
	}
	c.Name = name
	return nil
}

// retype is as in [target.SQLTx].
func (x *txn) retype(t *table, c *column, to target.Type, keep bool) error {
	if t.Exists && to != c.Type {
		if err := x.sql().Retype(x.ctx, t.whole(), target.Column{Name: c.Name, Type: to}, keep); err != nil {
			return err
		}
	}
	if c.Type.Class == target.Float && to.Size != c.Type.Size { // the cell would be read with other digits
		c.Fill = nil
	}
	c.Type = to
	return nil
}

func (x *txn) doubt(col *column, at codec.Position) (keyList, error) {
	nulls, err := x.newList()
	col.Doubt = &doubt{Position: at, Nulls: nulls}
	return nulls, err
}

// doubtColumn acts on a column that some rows have and others lack. The problem has a verb for its name.
func (x *txn) doubtColumn(c change, col *column, problem string) error {
	t := c.table
	switch {
	case x.isDone(c.Event), c.beginsLoad, t.Reload != 0 && x.source != nil:
		return nil
	case !x.announces(t):
		return x.reload(t, c.Event, fmt.Sprintf(problem, col.Name))
	}
	nulls, err := x.doubt(col, c.Pos)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.After.Columns(), func(own codec.Column) bool { return own.Name == col.Name }) { // it is new, so no stored row came with it
		return nil
	}
	part := t.part(func(other *column) bool { return other == col })
	at := slices.Index(part.Columns, col.Column)
	for cursor, more := []byte(nil), true; more && err == nil; more = cursor != nil {
		cursor, err = x.listPage(nulls, part, cursor, func(row target.Row) bool { return row[at] == nil })
	}
	return err
}

// resolveDoubt gives the rows that came without a column the cell that its DDL has now named.
func (x *txn) resolveDoubt(t *table, col *column, cell []byte) error {
	if cell == nil {
		return x.endDoubt(col)
	}
	if err := x.sql().Fill(x.ctx, t.whole(), col.Name, cell); err != nil {
		return err
	}
	part := t.written()
	at := slices.Index(part.Columns, col.Column)
	for {
		keys, err := x.readList(col.Doubt.Nulls, 100) // few, since their rows may be large
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return x.endDoubt(col)
		}
		var nulls target.Changes
		if err := x.tx.Get(x.ctx, part, keys, func(row target.Row) error {
			row = cloneRow(row)
			row[at], nulls.Upserts = nil, append(nulls.Upserts, row)
			return nil
		}); err != nil {
			return err
		}
		if err := x.tx.Write(x.ctx, part, nulls); err != nil {
			return err
		}
		if err := x.editList(col.Doubt.Nulls, part, nil, keys); err != nil {
			return err
		}
	}
}

func (x *txn) endDoubt(c *column) error {
	if c.Doubt == nil {
		return nil
	}
	nulls := c.Doubt.Nulls
	c.Doubt = nil
	return x.dropList(&nulls)
}

// giveUpOnDDL acts on a doubt that no DDL has ended.
func (x *txn) giveUpOnDDL(name codec.Name, column string) error {
	t, err := x.table(name)
	if err != nil {
		return err
	}
	c := t.column(column)
	if c == nil || c.Doubt == nil { // another member has seen to it
		return nil
	}
	first := &codec.Event{Table: name, Pos: c.Doubt.Position}
	if err := x.reload(t, first, fmt.Sprintf("rows have come both with and without the column %q, and no DDL has said why", column)); err != nil {
		return err
	}
	c.Optional = x.isDone(first)
	return x.endDoubt(c)
}
