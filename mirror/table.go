package mirror

import (
	"cmp"
	"fmt"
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
	place := x.databasePlace(full.String())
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
		err = x.takeOver(t, full)
	}
	if err != nil {
		return nil, err
	}
	if t.Exists || full.Database != "" { // otherwise a later event may yet complete its name
		x.tables[name] = t
	}
	return t, nil
}

// takeOver gives an entry to this group, under the name that its stream has.
func (x *txn) takeOver(t *table, name codec.Name) error {
	if err := x.mayAlter(); err != nil {
		return err
	}
	isOthers := t.Group != "" && t.Group != x.group && !x.repairs()
	if t.Name, t.Group = name, cmp.Or(x.group, t.Group); !isOthers {
		return nil
	}
	// A new group may read the stream again from its start, into a copy that has been cleared for that.
	t.Recent, t.Applied = nil, nil
	if err := x.refresh(t); err != nil || t.Exists {
		return err
	}
	*t = table{place: t.place, Format: formatVersion, Name: t.Name, Group: t.Group}
	return nil
}

// databasePlace is where a database has its own entry. Each group has one, since each drops its own tables.
func (x *txn) databasePlace(database string) string {
	return fmt.Sprintf("database %q of %q", database, x.group)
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
	if dropped := x.catalog.tables[x.databasePlace(name.Database)]; dropped != nil && name.Table != "" {
		own, _ := parseTable(place, dropped.entry())
		t.Applied, t.Recent = own.Applied, own.Recent
	}
	x.clones[place] = t
	if name.Table == "" {
		return t, nil
	}
	return t, x.discover(t)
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
