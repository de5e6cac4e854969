package mirror

import (
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file takes in what others have done in the target.

// discover looks for a table that the entry does not know of, which someone else has then created.
func (x *txn) discover(t *table) error {
	if t.Exists {
		return nil
	}
	found, err := x.tx.Describe(x.ctx, t.Name)
	if err != nil || found == nil {
		return err
	}
	if err := checkKey(found); err != nil {
		return err
	}
	_, onlyDocuments := x.driver.(target.DocumentDriver)
	t.shape = shape{Exists: true, Documents: onlyDocuments}
	for _, c := range found.Columns {
		t.Columns = append(t.Columns, &column{Column: c, Ignored: true})
	}
	for _, i := range found.Key {
		t.Key = append(t.Key, found.Columns[i].Name)
	}
	t.Documents = t.Documents || t.hasKey([]string{"_id"}) && t.column("doc") != nil
	empty, err := x.isEmpty(t)
	t.HadRows, t.Filled, t.WasFilled = !empty, true, true
	return err
}

// checkKey refuses a table whose keys may not read back as they were written. A sweep or a repair would take its rows for others.
func checkKey(t *target.Table) error {
	if len(t.Key) == 0 {
		return refuse("%q is already in the target, with no primary key; give it the source's, or drop it", t.Name)
	}
	if i := slices.IndexFunc(t.Key, func(at int) bool { return t.Columns[at].Type.Class == target.Other }); i >= 0 {
		c := t.Columns[t.Key[i]]
		return refuse("%q is already in the target, and its key's column %q has the type %q, which may respell a key; "+
			"give it the type that the mirror would, or drop the table", t.Name, c.Name, c.Type.Native)
	}
	return nil
}

// rediscover takes a table as the target has it now, after it was changed by hand.
func (x *txn) rediscover(t *table) error {
	if err := x.mayAlter(); err != nil {
		return err
	}
	before := t.shape
	if err := x.forgetShape(t); err != nil {
		return err
	}
	if err := x.discover(t); err != nil {
		return err
	}
	if t.Exists && before.Exists {
		t.Created, t.HadRows = before.Created, before.HadRows
	}
	for _, old := range before.Columns {
		if c := t.column(old.Name); c != nil && old.Fill != nil && c.Type.Class == old.Type.Class { // rows from before it may still come
			c.Fill, c.Ignored = old.Fill, false
		}
	}
	return nil
}

// isIntact reports whether the target still has the table, with all the columns of its entry. It adds any others to that.
func (x *txn) isIntact(t *table) (bool, error) {
	found, err := x.tx.Describe(x.ctx, t.Name)
	if found == nil || !hasColumns(found, t.whole()) {
		return false, err
	}
	for _, c := range found.Columns {
		if !t.Documents && t.column(c.Name) == nil {
			t.Columns = append(t.Columns, &column{Column: c, Ignored: true, Bypassed: true})
		}
	}
	return true, nil
}

func hasColumns(t, wanted *target.Table) bool {
	names := map[string]bool{}
	for _, c := range t.Columns {
		names[c.Name] = true
	}
	for _, c := range wanted.Columns {
		if !names[c.Name] {
			return false
		}
	}
	return true
}

// refresh brings an entry up to date with what someone else has done to its table.
func (x *txn) refresh(t *table) error {
	if !t.Exists {
		return x.discover(t)
	}
	if intact, err := x.isIntact(t); intact || err != nil {
		return err
	}
	return x.rediscover(t)
}

func (x *txn) isEmpty(t *table) (bool, error) {
	empty := true
	_, err := x.tx.Scan(x.ctx, t.keys(), nil, 1, func(target.Row) error {
		empty = false
		return nil
	})
	return empty, err
}

// mendShapes is mendShape for the tables of some events.
func (x *txn) mendShapes(events []*codec.Event) error {
	checked := map[*table]bool{}
	for _, e := range events {
		t, err := x.table(e.Table)
		if err != nil || checked[t] {
			continue // the batch itself says what is wrong with a name
		}
		checked[t] = true
		if err := x.mendShape(t, e); err != nil {
			return err
		}
	}
	return nil
}

// mendShape has a table loaded again if someone has dropped it, or dropped or renamed a column of it.
func (x *txn) mendShape(t *table, e *codec.Event) error {
	if !t.Exists {
		return nil
	}
	if intact, err := x.isIntact(t); intact || err != nil {
		return err
	}
	if err := x.reload(t, e, "it has been dropped in the target, or has lost a column there"); err != nil {
		return err
	}
	return x.rediscover(t)
}
