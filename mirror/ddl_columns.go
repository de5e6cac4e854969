package mirror

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file follows what CREATE TABLE and ALTER TABLE do to columns.

// createTable creates a table ahead of its first row, if the statement says enough.
func (d *schemaChange) createTable(t *table) error {
	// A server that ignores letter case logs the statement as it was typed, and its rows in lower case.
	if t == nil || t.Exists || d.sql() == nil || t.Name.String() != strings.ToLower(t.Name.String()) {
		return nil
	}
	if err := d.discover(t); err != nil || t.Exists {
		return err
	}
	defined, err := d.Apply(ddl.Table{})
	if err != nil || len(defined.PrimaryKey) == 0 || d.IfNotExists { // the last may be of an older table with other columns
		return nil //nolint:nilerr // its first row creates it
	}
	t.shape = shape{Key: defined.PrimaryKey}
	for _, c := range defined.Columns {
		col := newColumn(c.Name, cell.Defined(c))
		col.Blank, col.Optional = true, c.Generated != "" // some producers leave those out
		t.Columns = append(t.Columns, col)
	}
	return d.create(t, nil)
}

// alterTable makes what it can of an ALTER TABLE in place, and has the table loaded again if that is not all.
func (d *schemaChange) alterTable(t *table) error {
	if t.Documents {
		return d.reload(t, d.event, "it holds documents in the target, and the change is of columns")
	}
	a := alteration{schemaChange: d, table: t, renames: map[*column]string{}}
	if err := a.run(); err != nil {
		return err
	}
	if (d.DropsPrimaryKey || len(d.PrimaryKey) > 0) && t.Exists && !t.hasKey(d.PrimaryKey) {
		a.problem = "its key has changed"
	}
	if a.problem != "" {
		return d.reload(t, d.event, a.problem)
	}
	if len(d.own.Columns) == 0 || d.resent {
		return nil
	}
	_, err := d.checkOrder()
	return err
}

// alteration is the work of one ALTER TABLE on one table.
type alteration struct {
	*schemaChange
	table   *table
	renames map[*column]string
	problem string // why the table needs a load, if it does
}

func (a *alteration) run() error {
	each := func(step func(ddl.ColumnChange) error) error {
		for _, c := range a.Columns {
			if err := step(c); err != nil {
				return err
			}
		}
		return nil
	}
	if err := each(a.dropOrRename); err != nil {
		return err
	}
	if err := a.rename(); err != nil {
		return err
	}
	if err := each(a.redefine); err != nil {
		return err
	}
	return each(a.add)
}

func (a *alteration) note(format, column string) {
	if a.table.Exists {
		a.problem = fmt.Sprintf(format, column)
	}
}

// dropOrRename drops a column, or notes its new name. All clauses find their columns by the old names.
func (a *alteration) dropOrRename(c ddl.ColumnChange) error {
	t, name := a.table, c.Column.Name
	switch {
	case c.Op == ddl.DropColumn:
		name = ""
	case c.Op != ddl.RenameColumn && c.Op != ddl.RedefineColumn, name == c.Name && t.columnInDDL(name) == t.column(name):
		return nil
	}
	have := t.columnInDDL(c.Name)
	if have == nil {
		if name != "" && !c.Conditional && !a.resent {
			a.note("the copy has no column %q to rename", c.Name)
		}
		return nil
	}
	switch a.own.Columns[have.Name] = name; {
	case name != "" && a.resent:
		a.note("the producer has sent the renaming of its column %q again", c.Name)
	case name != "":
		a.renames[have] = name
	case t.inKey(have):
		a.note("the column %q of its key has been dropped", c.Name)
	default:
		return a.dropColumn(t, have)
	}
	return nil
}

func (a *alteration) rename() error {
	t := a.table
	for col, name := range a.renames {
		if taken := t.columnInDDL(name); taken != nil && a.renames[taken] == "" {
			a.note("the copy already has the column %q that another was renamed to", name)
			return nil
		} else if taken != nil && taken != col { // a slower shard's rows could not be told from newer ones
			a.own.Destroys = true
		}
	}
	moving := slices.DeleteFunc(slices.Clone(t.Columns), func(c *column) bool { return a.renames[c] == "" })
	if len(moving) > 1 { // they may swap names
		for _, col := range moving {
			if err := a.renameColumn(t, col, "milepost_"+strings.ToLower(rand.Text())); err != nil {
				return err
			}
		}
	}
	for _, col := range moving {
		if err := a.renameColumn(t, col, a.renames[col]); err != nil {
			return err
		}
	}
	return nil
}

func (a *alteration) redefine(c ddl.ColumnChange) error {
	have := a.table.columnInDDL(c.Column.Name)
	if c.Op != ddl.RedefineColumn && c.Op != ddl.SetType || have == nil || a.resent {
		return nil
	}
	defined := cell.Defined(c.Column)
	spoils := func(s *sighting) bool {
		return (!s.Since.After(a.event.Source.Time) || a.event.Source.Time.IsZero()) && !cell.Preserves(s.Type, s.Text, c.Column)
	}
	joined, joins := cell.Join(have.Type, defined)
	switch have.Redefined = a.newApplied(a.event); {
	case have.Blank && have.Doubt == nil && c.Column.Generated == "" && c.Column.Null != ddl.NotNull && (!joins || have.Declared.Class == ""):
		fresh := newColumn(have.Name, defined)
		have.Declared = fresh.Declared
		return a.retype(a.table, have, fresh.Type, false)
	case !joins, c.Column.Generated != "", slices.ContainsFunc(have.Sightings, spoils), have.Ignored && spoils(&sighting{Type: have.Type}):
		have.Fill = nil
		if a.note("its column %q has a new type, under which the source may have changed its values", c.Name); !joins {
			return nil
		}
	}
	have.Declared = defined
	return a.retype(a.table, have, joined, true)
}

func (a *alteration) add(c ddl.ColumnChange) error {
	t := a.table
	if c.Op != ddl.AddColumn {
		return nil
	}
	value, known := cell.Default(c.Column)
	have := t.columnInDDL(c.Name)
	if have != nil && have.Ignored && !c.Conditional { // someone has added it in the target first, and no row has come with it
		if _, err := a.doubt(have, a.event.Pos); err != nil {
			return err
		}
		have.Ignored, have.Bypassed = false, false
	}
	switch {
	case a.resent && slices.ContainsFunc(t.Recent, func(s *statement) bool { return s.Columns[c.Name] != "" }) && have == nil: // it has been renamed since
		return nil
	case have == nil:
		if _, reused := a.own.Columns[c.Name]; reused { // a slower shard's rows could not be told from newer ones
			a.own.Destroys = true
		}
		have = newColumn(c.Name, cell.Defined(c.Column))
		if have.Blank = !known || value == nil; known {
			have.Fill = &fill{value}
			if value != nil {
				have.Sightings = []*sighting{{have.Type, c.Column.Type, a.event.Source.Time}}
			}
		} else {
			a.note(unknownDefault, c.Name)
		}
		return a.addColumn(t, have)
	case have.Doubt == nil && (c.Conditional || !known): // every row has come with it
		return nil
	case !known:
		a.note(unknownDefault, c.Name)
		return nil
	}
	// Its rows have come first, with their own idea of its type.
	defined := cell.Defined(c.Column)
	var err error
	switch joined, joins := cell.Join(have.Type, defined); {
	case value == nil:
	case have.Blank:
		err = a.retype(t, have, defined, false)
		have.Blank, have.Declared = false, defined
	case joins && (defined.Class != target.Float || joined == defined): // a wider float would read the cell with other digits
		err = a.retype(t, have, joined, true)
	case have.Doubt != nil:
		a.note(unknownDefault, c.Name)
		fallthrough
	default:
		return nil
	}
	if have.Fill = (&fill{value}); err != nil || have.Doubt == nil {
		return err
	}
	return a.resolveDoubt(t, have, value)
}

const unknownDefault = "only the source knows what its older rows have in the new column %q"
