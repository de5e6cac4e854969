package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// formatVersion is that of the catalog's entries and of each partition's state. Both are stored in the target.
const formatVersion = 1

var errNewer = errors.New("the target was written by a newer version of Milepost")

// catalog is what all members know of the copy's tables, at one version. It never changes.
type catalog struct {
	version int64
	tables  map[string]*table // by their places in the target
	// unfinished are those with a load, a match of indexes, or a doubt still to come to an end.
	unfinished []*table
}

func readCatalog(ctx context.Context, r target.Reader) (*catalog, error) {
	version, entries, err := r.Catalog(ctx, 0)
	if err != nil {
		return nil, err
	}
	return new(catalog).with(version, entries)
}

// with returns the catalog that these entries make of c.
func (c *catalog) with(version int64, entries map[string][]byte) (*catalog, error) {
	next := &catalog{version: version, tables: map[string]*table{}}
	maps.Copy(next.tables, c.tables)
	for place, entry := range entries {
		t, err := parseTable(place, entry)
		if err != nil {
			return nil, err
		}
		next.tables[place] = t
	}
	for _, t := range next.tables {
		if t.Reload != 0 || t.Unmatched != 0 || t.hasDoubt() {
			next.unfinished = append(next.unfinished, t)
		}
	}
	return next, nil
}

func (c *catalog) hasDoubt(group string) bool {
	return slices.ContainsFunc(c.unfinished, func(t *table) bool { return t.Group == group && t.hasDoubt() })
}

// table is an entry of the catalog. It outlives the table itself, since rows from before a drop may still
// be on their way. One whose Name has no Table stands for the tables of a database that have no entry yet.
type table struct {
	place string

	Format int        `json:"v"`
	Name   codec.Name `json:"name"`
	Group  string     `json:"group,omitempty"` // the last to write to it
	shape

	// Lanes are the partitions that its rows have come through since Applied, up to two.
	Lanes []string `json:"lanes,omitempty"`
	// WasFilled reports that a table of this name has ever been Filled.
	WasFilled bool `json:"wasFilled,omitempty"`
	// Moved reports that a row changed its key while all came through one lane.
	Moved bool `json:"moved,omitempty"`
	// Applied is the last change that was made in place, and that no older row may follow.
	Applied *applied `json:"applied,omitempty"`
	// Successors are the names that such changes gave it.
	Successors []codec.Name `json:"successors,omitempty"`
	// Recent are the last few schema changes, oldest first, by which their copies are known.
	Recent []*statement `json:"recent,omitempty"`

	// These times are by the source's clock. A change from up to Fence may be out of order, so its row is
	// looked up. ReadAt is no earlier than the last such look-up. LoadedAt is when the last load began.
	Fence    time.Time `json:"fence,omitzero"`
	ReadAt   time.Time `json:"readAt,omitzero"`
	LoadedAt time.Time `json:"loadedAt,omitzero"`

	// Mismatched reports that it is loaded again because the source could not look up its key, and that no look-up has worked since.
	Mismatched bool `json:"mismatched,omitempty"`
	// Vanished reports that the source no longer had it at such a read, and so was ahead by a drop or a rename.
	Vanished bool `json:"vanished,omitempty"`

	// These two are the catalog's version when it came to need a load, or its source's indexes, or else 0.
	Reload    int64 `json:"reload,omitempty"`
	Unmatched int64 `json:"unmatched,omitempty"`
	// Load is the id of the last load to have begun.
	Load int64 `json:"load,omitempty"`
	// Done is the position of the last change that was made by hand. A row from up to DoneAt may lack columns.
	Done   string    `json:"done,omitempty"`
	DoneAt time.Time `json:"doneAt,omitzero"`
}

// shape is the part of an entry that a rename takes along, and that a drop ends.
type shape struct {
	Exists bool `json:"exists,omitempty"`
	// Created reports that a mirror created it. If not, HadRows reports that it was not empty when first seen.
	Created   bool `json:"created,omitempty"`
	HadRows   bool `json:"hadRows,omitempty"`
	Documents bool `json:"documents,omitempty"`
	// Filled reports that it has had rows or a load. Otherwise the producer may not capture it.
	Filled bool `json:"filled,omitempty"`
	// Columns may hold some before the table exists: those that a DDL has added ahead of the first row.
	Columns []*column `json:"columns,omitempty"`
	Key     []string  `json:"key,omitempty"`
	// Stale lists the rows that the load in progress has yet to confirm. Its end deletes them.
	Stale keyList `json:"stale,omitempty"`
}

type column struct {
	target.Column
	// Declared is the type that the source last gave it. The copy's may be wider.
	Declared target.Type `json:"declared,omitzero"`
	// Sightings are the types that its stored values may have been written under.
	Sightings []*sighting `json:"sightings,omitempty"`
	// Redefined is the change that last gave it another type, or with no DDL the first row to show one.
	Redefined *applied `json:"redefined,omitempty"`
	// Blank reports that it holds only NULL, under a type that no row has confirmed.
	Blank bool `json:"blank,omitempty"`
	// Ignored reports that it was found in the target, and that no row has had it. It is left alone.
	// Bypassed reports that rows have been written without it since, so that it is new to the source if one has it.
	Ignored  bool `json:"ignored,omitempty"`
	Bypassed bool `json:"bypassed,omitempty"`

	// The rest says what becomes of a row that lacks the column. With Fill, it is older than the
	// column and has that cell. With Optional, someone has consented to leave the column as it is.
	Fill     *fill  `json:"fill,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	Doubt    *doubt `json:"doubt,omitempty"`
}

// sighting is a type that rows have declared for a column. A later change of the column's type has to preserve
// its values. An earlier one need not: partitions and loads may run ahead of the DDL.
type sighting struct {
	Type  target.Type `json:"type"`
	Text  string      `json:"text,omitempty"` // as the rows spell it
	Since time.Time   `json:"since,omitzero"` // the oldest such row's time
}

type fill struct {
	Cell []byte `json:"cell"` // nil for NULL
}

// doubt says that rows have come both with and without a column, ahead of the DDL that will say why.
type doubt struct {
	Position codec.Position `json:"position"` // of the first row to show that
	// Nulls lists the rows that came with NULL in it. Any other NULL stands for the column's default.
	Nulls keyList `json:"nulls"`
}

func parseTable(place string, entry []byte) (*table, error) {
	t := &table{place: place}
	switch err := json.Unmarshal(entry, t); {
	case t.Format > formatVersion:
		return nil, errNewer
	case err != nil || t.Format < 1:
		return nil, fmt.Errorf("the mirror's record of %q is damaged; restore it from a backup", place)
	}
	return t, nil
}

func (t *table) entry() []byte {
	text, _ := json.Marshal(t) // no field can fail
	return text
}

// column returns the column with exactly that name, or nil.
func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.Columns, func(c *column) bool { return c.Name == name }); i >= 0 {
		return t.Columns[i]
	}
	return nil
}

// columnInDDL is like column, but as in MySQL letter case need not match.
func (t *table) columnInDDL(name string) *column {
	if i := slices.IndexFunc(t.Columns, func(c *column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 && t.column(name) == nil {
		return t.Columns[i]
	}
	return t.column(name)
}

func (t *table) hasDoubt() bool {
	return slices.ContainsFunc(t.Columns, func(c *column) bool { return c.Doubt != nil })
}

func (t *table) inKey(c *column) bool { return slices.Contains(t.Key, c.Name) }

// hasKey reports whether these are the key's columns, in any order.
func (t *table) hasKey(names []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(t.Key)))
}

// part returns those of the table's columns that match, and its key, for a driver.
func (t *table) part(match func(*column) bool) *target.Table {
	if t.Documents {
		return target.Documents(t.Name)
	}
	p := &target.Table{Name: t.Name, Key: make([]int, len(t.Key))}
	for _, c := range t.Columns {
		at := slices.Index(t.Key, c.Name)
		if at >= 0 {
			p.Key[at] = len(p.Columns)
		}
		if at >= 0 || match(c) {
			p.Columns = append(p.Columns, c.Column)
		}
	}
	return p
}

func (t *table) whole() *target.Table   { return t.part(func(*column) bool { return true }) }
func (t *table) written() *target.Table { return t.part(func(c *column) bool { return !c.Ignored }) }
func (t *table) keys() *target.Table    { return t.part(func(*column) bool { return false }) }

// isPostgres reports a table that has a schema, as one of MySQL's never does.
func (t *table) isPostgres() bool { return t.Name.Schema != "" }
