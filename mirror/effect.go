package mirror

import (
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// effect is what some changes leave of one table's rows.
type effect struct {
	x       *txn
	table   *table
	part    *target.Table // the columns that are written
	changes []*change

	rows []outcome
	at   map[string]int // indexes into rows, by identity
	// bases are the stored rows that partial changes build on, by identity.
	bases map[string]target.Row

	text   []byte   // what is left of the memory that cells are cut from
	cells  [][]byte // and rows
	values []codec.Value
}

// outcome is the last state of one row.
type outcome struct {
	key, row target.Row // row is nil if it is deleted
	isNew    bool       // its first change was an insert
	// nulls are the doubted columns that it came with NULL in.
	nulls []*column
}

func newEffect(x *txn, t *table, size int) *effect {
	size = min(size, pageRows)
	return &effect{x: x, table: t, part: t.written(), changes: make([]*change, 0, size), rows: make([]outcome, 0, size), at: make(map[string]int, size)}
}

// needsBase reports a change that does not settle its row by itself.
func (f *effect) needsBase(c *change) bool {
	switch {
	case c.Op == codec.Delete, c.fromSource && !slices.ContainsFunc(f.table.Columns, func(c *column) bool { return c.Optional }):
		return false
	case c.Flags.Has(codec.IfMissing), c.isDocument():
		return c.Flags.Has(codec.IfMissing) || c.After.IsZero()
	}
	present := 0
	for range c.After.All() {
		present++
	}
	return present < len(c.After.Columns()) || present < len(f.part.Columns)
}

func (f *effect) readBases(room *int) error {
	var keys []target.Row
	for _, c := range f.changes {
		if !f.needsBase(c) {
			continue
		}
		if f.bases == nil {
			f.bases = map[string]target.Row{}
		}
		key, ok := f.key(c, keysOf(c.Event)[0])
		if !ok {
			continue
		}
		id := f.identity(key)
		if _, asked := f.bases[id]; !asked {
			f.bases[id], keys = nil, append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return f.x.tx.Get(f.x.ctx, f.part, keys, func(row target.Row) error {
		for _, c := range row {
			*room -= len(c)
		}
		if *room < 0 && f.x.maySplit {
			return errTooMuch
		}
		f.bases[f.identity(keyOf(f.part, row))] = cloneRow(row)
		return nil
	})
}

func (f *effect) identity(key target.Row) string { return identity(f.x.driver, f.part, key) }

// key reports false for a key that the table cannot have.
func (f *effect) key(c *change, key codec.Row) (target.Row, bool) {
	if f.table.Documents {
		return documentKey(f.x.driver, key), true
	}
	values := make([]codec.Value, len(f.table.Key))
	for name, v := range key.All() {
		if at := slices.Index(f.table.Key, c.presentName(name)); at >= 0 {
			values[at] = v
		}
	}
	return rowKey(f.part, values)
}

// base returns the row that a change finds, or nil.
func (f *effect) base(c *change) target.Row {
	if f.bases == nil {
		return nil
	}
	key, ok := f.key(c, keysOf(c.Event)[0])
	if !ok {
		return nil
	}
	id := f.identity(key)
	if at, changed := f.at[id]; changed {
		return f.rows[at].row
	}
	return f.bases[id]
}

func (f *effect) add(c *change) (err error) {
	if c.Op == codec.Delete {
		return f.remove(c, c.Key)
	}
	base := f.base(c)
	if base != nil && c.Flags.Has(codec.IfMissing) {
		return nil
	}
	next := outcome{isNew: c.Op == codec.Insert || c.Op == codec.Snapshot && f.table.Stale == ""}
	if f.table.Documents {
		next.row, err = f.document(c, base)
	} else {
		next.row, next.nulls, err = f.row(c, base)
	}
	if err != nil {
		return err
	}
	// Under a collation that ignores case, a row that was looked up may have another key than was asked for.
	if movesRow(c.Event) || c.fromSource && c.Op == codec.Update || c.Flags.Has(codec.LookedUp) {
		for _, key := range keysOf(c.Event) {
			if err := f.remove(c, key); err != nil {
				return err
			}
		}
	}
	next.key = keyOf(f.part, next.row)
	f.set(next)
	return nil
}

func (f *effect) remove(c *change, key codec.Row) error {
	if spelled, ok := f.key(c, key); ok {
		f.set(outcome{key: spelled})
		return nil
	}
	for _, name := range f.table.Key { // a key that is too wide for the table is not in it, but one of another kind might be
		v := key.Get(name)
		if _, joins := cell.Join(f.table.column(name).Type, cell.Of(v)); !joins && !f.table.column(name).Blank && !c.fromSource {
			return f.misfit(c, f.table.column(name), v)
		}
	}
	return nil
}

func (f *effect) set(next outcome) {
	id := f.identity(next.key)
	if at, changed := f.at[id]; changed {
		next.isNew = f.rows[at].isNew
		f.rows[at] = next
		return
	}
	f.at[id], f.rows = len(f.rows), append(f.rows, next)
}

func (x *txn) writeEffect(f *effect) error {
	var c target.Changes
	for _, r := range f.rows {
		switch {
		case r.row == nil:
			c.Deletes = append(c.Deletes, r.key)
		case r.isNew:
			c.Inserts = append(c.Inserts, r.row)
		default:
			c.Upserts = append(c.Upserts, r.row)
		}
	}
	if len(f.rows) == 0 {
		return nil
	}
	if err := x.tx.Write(x.ctx, f.part, c); err != nil {
		return err
	}
	edit := func(l keyList, belongs func(outcome) bool) error {
		var add, remove []target.Row
		for _, r := range f.rows {
			if belongs(r) {
				add = append(add, r.key)
			} else {
				remove = append(remove, r.key)
			}
		}
		return x.editList(l, f.part, add, remove)
	}
	for _, col := range f.table.Columns {
		if col.Doubt != nil {
			if err := edit(col.Doubt.Nulls, func(r outcome) bool { return slices.Contains(r.nulls, col) }); err != nil {
				return err
			}
		}
	}
	if f.table.Stale == "" {
		return nil
	}
	return edit(f.table.Stale, func(outcome) bool { return false })
}
