package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// A row's own columns say what its table must have. This file gives the table that shape.
//
// A row of the stream may be of any age, so it only ever adds to the table. One that
// was just read from the source is newer than all else, and may also take away.

// fit gives a table the shape that a change's row needs.
func (x *txn) fit(c change) error {
	t := c.table
	if !t.Exists {
		if err := x.createFor(c); err != nil {
			return err
		}
	}
	if t.Documents {
		return refuse("%q holds documents in the target, and this is a row", t.Name)
	}
	p := x.plan(c)
	if p.settled {
		return nil
	}
	if !p.agrees() {
		if err := x.reshape(c, p); err != nil {
			return err
		}
	}
	for _, declared := range p.layout {
		if err := x.confirm(c, t.column(declared.Name), declared); err != nil {
			return err
		}
	}
	for _, have := range t.Columns {
		if have.Ignored && !have.Bypassed && t.Done == "" {
			if err := x.mayAlter(); err != nil {
				return err
			}
			have.Bypassed = true
		}
	}
	x.plan(c).settled = true
	return nil
}

// createFor creates a change's table with the columns of its row, unless someone else has created it.
func (x *txn) createFor(c change) error {
	t := c.table
	if x.sql() == nil {
		return refuse("the target holds only documents, and this is a row")
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	if err := x.discover(t); err != nil || t.Exists {
		return err
	}
	announced := t.Columns
	t.Columns, t.Key = nil, nil
	for _, own := range c.Key.Columns() {
		t.Key = append(t.Key, own.Name)
	}
	for _, declared := range c.After.Columns() {
		col := newColumn(declared.Name, cell.Declared(declared, t.isPostgres()))
		if v := c.After.Get(col.Name); col.Blank && v.Kind() > codec.KindNull {
			col.Type, col.Blank = cell.Of(v), false
		}
		if i := slices.IndexFunc(announced, func(a *column) bool { return a.Name == col.Name }); i >= 0 {
			col = announced[i]
			announced = slices.Delete(announced, i, i+1)
		}
		t.Columns = append(t.Columns, col)
	}
	t.Columns = append(t.Columns, announced...)
	for _, name := range t.Key {
		if t.column(name) == nil {
			return refuse("its key has the column %q, and its row does not", name)
		}
	}
	return x.create(t, nil)
}

func newColumn(name string, declared target.Type) *column {
	if declared.Class == "" {
		return &column{Column: target.Column{Name: name, Type: target.Type{Class: target.Text}}, Blank: true}
	}
	return &column{Column: target.Column{Name: name, Type: declared}, Declared: declared}
}

// reshape acts on a row that does not agree with its table. With a source, only a row from there comes here.
func (x *txn) reshape(c change, p *plan) error {
	t := c.table
	if err := x.mayAlter(); err != nil {
		return err
	}
	if x.repairs() {
		return refuse("the table has other columns, types or another key than in the source, so it needs a load")
	}
	if p.otherKey || slices.ContainsFunc(p.changed, func(name string) bool { return t.inKey(t.column(name)) }) {
		return x.recreate(c)
	}
	if _, err := x.isIntact(t); err != nil { // someone may have added the column in the target first
		return err
	}
	for _, declared := range p.layout {
		var err error
		switch fresh := newColumn(declared.Name, cell.Declared(declared, t.isPostgres())); {
		case slices.Contains(p.changed, declared.Name):
			err = x.replaceType(c, t.column(declared.Name), fresh.Type)
		case slices.Contains(p.added, declared.Name):
			if t.column(fresh.Name) == nil {
				err = x.addColumn(t, fresh)
			}
			if err == nil {
				t.column(fresh.Name).Ignored = false
				err = x.doubtColumn(c, t.column(fresh.Name), "rows have come with the new column %q, and no DDL says what the older rows have in it")
			}
		}
		if err != nil {
			return err
		}
	}
	for _, name := range p.lacking {
		var err error
		switch have := t.column(name); {
		case !c.fromSource:
			err = x.doubtColumn(c, have, "rows have come without the column %q, and no DDL says why")
		case t.Created || x.options.Adopt:
			err = x.dropColumn(t, have)
		default:
			have.Ignored, have.Bypassed = true, true
		}
		if err != nil {
			return err
		}
	}
	clear(x.plans)
	return nil
}

// recreate begins a table again under another key.
func (x *txn) recreate(c change) error {
	t := c.table
	if err := x.rewrite(c, "its key has changed"); err != nil {
		return err
	}
	if !c.fromSource { // it was to be done by hand
		return refuse("%q has another key in the target than its rows do", t.Name)
	}
	if err := x.drop(t, c.Event); err != nil {
		return err
	}
	return x.createFor(c)
}

// replaceType gives a column a type that does not follow from its stored values.
func (x *txn) replaceType(c change, have *column, declared target.Type) error {
	if err := x.rewrite(c, fmt.Sprintf("the type of its column %q has changed", have.Name)); err != nil {
		return err
	}
	have.Declared = declared
	if _, joins := cell.Join(have.Type, declared); joins {
		return nil
	}
	if !c.fromSource { // it was to be done by hand
		return refuse("the column %q has a type in the target that does not hold the source's values", have.Name)
	}
	if err := x.checkOwn(c.table, c.Event, fmt.Sprintf("empty its column %q", have.Name)); err != nil {
		return err
	}
	have.Fill = nil
	return x.retype(c.table, have, declared, false)
}

// rewrite sees to it that every row of a table is written anew.
func (x *txn) rewrite(c change, problem string) error {
	if c.beginsLoad {
		return nil
	}
	return x.reload(c.table, c.Event, problem)
}

// confirm makes a column hold the type that a row declares for it.
func (x *txn) confirm(c change, have *column, own codec.Column) error {
	declared := cell.Declared(own, c.table.isPostgres())
	if err := x.sight(c, have, declared, own.Type); err != nil {
		return err
	}
	if declared.Class == "" && !have.Ignored {
		return nil
	}
	joined, joins := cell.Join(have.Type, cmp.Or(declared, have.Type))
	finer := !x.announces(c.table) && cell.Rounds(declared, have.Declared)
	if joins && joined == have.Type && !finer && !have.Blank && !have.Ignored {
		return nil
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	replaces := have.Blank && (!joins || have.Declared.Class == "")
	if replaces {
		joined = declared
	}
	if have.Declared.Class == "" || replaces || finer {
		have.Declared = declared
	}
	if finer {
		have.Redefined = x.newApplied(c.Event)
	}
	have.Blank, have.Ignored, have.Bypassed = false, false, false
	return x.retype(c.table, have, joined, !replaces)
}

// sight notes that a row has come with a column of that type.
func (x *txn) sight(c change, have *column, declared target.Type, text string) error {
	since := c.Source.Time
	if have.Ignored { // the values that were there before are taken to be like it
		since = time.Time{}
	}
	i := slices.IndexFunc(have.Sightings, func(s *sighting) bool { return s.Type == declared && s.Text == text })
	if declared.Class == "" || i >= 0 && !since.Before(have.Sightings[i].Since) {
		return nil
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	if i >= 0 {
		have.Sightings[i].Since = since
	} else {
		have.Sightings = append(have.Sightings, &sighting{declared, text, since})
	}
	return nil
}
