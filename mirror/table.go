package mirror

import (
	"cmp"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file finds, creates and drops whole tables.

// table returns the entry for an event's table, and makes one if there is none.
func (x *txn) table(name codec.Name) (*table, error) {
	if t := x.tables[name]; t != nil {
		return t, nil
	}
	full, err := x.fullName(name)
	if err != nil {
		return nil, err
	}
	place := "database " + full.String()
	if full.Table != "" {
		if place, err = x.driver.Place(full); err != nil {
			return nil, err
		}
	}
	t := x.entryAt(place)
	switch {
	case t == nil:
		t, err = x.newTable(place, full)
	case t.Name != full && full.Database == "" && t.Exists: // it is a part of the entry's name
	case t.Name != full && t.Name.Database != "" && t.Exists:
		err = refuse("%q and %q would be one table in the target; leave one out, or give it a target of its own", t.Name, full)
	case t.Name != full, t.Group != x.group && !x.repairs():
		if err = x.mayAlter(); err == nil {
			t.Name, t.Group = full, cmp.Or(x.group, t.Group)
		}
	}
	if err != nil {
		return nil, err
	}
	if t.Exists || full.Database != "" { // otherwise a later event may yet complete its name
		x.tables[name] = t
	}
	return t, nil
}

// entryAt returns nil if there is none.
func (x *txn) entryAt(place string) *table {
	stored := x.catalog.tables[place]
	if x.all && x.clones[place] == nil && stored != nil {
		x.clones[place], _ = parseTable(place, stored.entry()) // it has been parsed once
	}
	return cmp.Or(x.clones[place], stored)
}

// fullName completes a name that lacks its database, as that of a tombstone may.
func (x *txn) fullName(name codec.Name) (codec.Name, error) {
	if name.Database != "" || name.Table == "" {
		return name, nil
	}
	names := x.known(func(t *table) bool {
		isShown := t.Exists || len(t.Lanes) > 0 && t.Name.Database != ""
		return isShown && t.Name.Table == name.Table && slices.Contains([]string{"", t.Name.Schema, t.Name.Database}, name.Schema)
	})
	switch {
	case len(names) == 0, slices.Contains(names, name):
		return name, nil
	case len(names) > 1:
		return name, refuse("it names no database, and could be of %q or %q", names[0], names[1])
	}
	return names[0], nil
}

// known returns the names of the tables whose entries match, in order.
func (x *txn) known(match func(*table) bool) (names []codec.Name) {
	for _, entries := range []map[string]*table{x.catalog.tables, x.clones} {
		for place, t := range entries {
			if own := x.clones[place]; (own == nil || own == t) && t.Name.Table != "" && match(t) {
				names = append(names, t.Name)
			}
		}
	}
	slices.SortFunc(names, func(a, b codec.Name) int { return cmp.Compare(a.String(), b.String()) })
	return names
}

func (x *txn) newTable(place string, name codec.Name) (*table, error) {
	if err := x.mayAlter(); err != nil {
		return nil, err
	}
	t := &table{place: place, Format: formatVersion, Name: name, Group: x.group}
	if dropped := x.catalog.tables["database "+name.Database]; dropped != nil && name.Table != "" {
		own, _ := parseTable(place, dropped.entry())
		t.Applied, t.Recent = own.Applied, own.Recent
	}
	x.clones[place] = t
	if name.Table == "" {
		return t, nil
	}
	return t, x.discover(t)
}

// discover looks for a table that the entry does not know of, which someone else has then created.
func (x *txn) discover(t *table) error {
	if t.Exists {
		return nil
	}
	found, err := x.tx.Describe(x.ctx, t.Name)
	if err != nil || found == nil {
		return err
	}
	if len(found.Key) == 0 {
		return refuse("%q is already in the target, with no primary key; give it the source's, or drop it", t.Name)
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

// isIntact reports whether the target still has the table, with all the columns of its entry.
func (x *txn) isIntact(t *table) (bool, error) {
	found, err := x.tx.Describe(x.ctx, t.Name)
	return found != nil && hasColumns(found, t.whole()), err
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

// create makes the table that the entry describes.
func (x *txn) create(t *table, by *ddl.Change) error {
	t.Exists, t.Created, t.Filled = true, true, t.Filled || len(t.Lanes) > 0
	model := target.Model{Change: by}
	if x.matchesIndexes() {
		model.Source, t.Unmatched = x.source, x.nextVersion()
	}
	return x.tx.Create(x.ctx, t.whole(), model)
}

// createCollection makes a table of documents, unless the table exists.
func (x *txn) createCollection(t *table, by *ddl.Change) error {
	if err := x.mayAlter(); err != nil {
		return err
	}
	if err := x.discover(t); err != nil || t.Exists {
		return err
	}
	t.shape = shape{Documents: true, Filled: t.Filled}
	return x.create(t, by)
}

// checkOwn refuses to do something to a table that the mirror did not create. The event may be nil.
func (x *txn) checkOwn(t *table, e *codec.Event, what string) error {
	if !t.Exists || t.Created || x.options.Adopt {
		return nil
	}
	failure := &ChangeError{Table: t.Name, Problem: "the mirror would have to " + what + ", and it did not create the table", NeedsAdopt: true}
	if e != nil && e.Op == codec.DDL {
		failure.Position = e.Pos.String()
	}
	return failure
}

func (x *txn) drop(t *table, e *codec.Event) error {
	if err := cmp.Or(x.mayAlter(), x.checkOwn(t, e, "drop it")); err != nil {
		return err
	}
	if t.Exists {
		if err := x.tx.Drop(x.ctx, t.Name); err != nil {
			return err
		}
	}
	return x.forgetShape(t)
}

func (x *txn) forgetShape(t *table) error {
	for _, c := range t.Columns {
		if err := x.endDoubt(c); err != nil {
			return err
		}
	}
	err := x.dropList(&t.Stale)
	t.shape, t.Unmatched = shape{}, 0
	return err
}

func (x *txn) truncate(t *table, e *codec.Event) error {
	if err := x.checkOwn(t, e, "empty it"); err != nil || !t.Exists {
		return err
	}
	if x.sql() == nil {
		return x.drop(t, e)
	}
	return x.sql().Empty(x.ctx, t.Name)
}

// rename gives a table a name that is free.
func (x *txn) rename(from, to *table) error {
	if err := x.forgetShape(to); err != nil {
		return err
	}
	if from.Exists {
		if err := x.tx.Rename(x.ctx, from.Name, to.Name); err != nil {
			return err
		}
		if x.matchesIndexes() { // the source could not be asked about them under the old name
			to.Unmatched = x.nextVersion()
		}
	}
	if from.Reload != 0 || from.Stale != "" { // its load will find nothing under the old name
		to.Reload = x.nextVersion()
	}
	to.shape, from.shape, from.Unmatched = from.shape, shape{}, 0
	to.Fence, to.WasFilled = later(to.Fence, from.Fence), to.WasFilled || to.Filled
	if !slices.Contains(from.Successors, to.Name) {
		from.Successors = newest(append(from.Successors, to.Name))
	}
	return nil
}
