package main

import (
	"path"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// tableChoice is --table: which tables a command prints or copies.
type tableChoice struct {
	tables []string
	filter *tableFilter  // of tables, once prepared; nil if there are none, or they are loaded
	loaded *loadedTables // of tables; nil unless they are loaded
}

func (t *tableChoice) prepareTables(c *console) error {
	for i, pattern := range t.tables {
		t.tables[i] = strings.TrimSpace(pattern)
		if _, err := path.Match(pattern, ""); err != nil && t.loaded == nil {
			return usagef("--table %q: want a name or a pattern, such as orders, shop.orders or shop.*", pattern)
		}
	}
	if t.loaded != nil {
		t.loaded.prepare(t.tables, c.warn)
	} else if len(t.tables) > 0 {
		t.filter = newTableFilter(t.tables, c.warn)
	}
	return nil
}

// finishTables names those that have matched nothing, at the end of a run.
func (t *tableChoice) finishTables(failure error) {
	if t.filter != nil {
		t.filter.finish(failure)
	}
	if t.loaded != nil {
		t.loaded.stream.finish(failure)
	}
}

// showsTable reports whether --table lets through the rows of a table.
func (t *tableChoice) showsTable(n codec.Name) bool {
	switch {
	case n.Table == "": // what has no table, such as a dropped database, may concern any of them
		return true
	case t.loaded != nil:
		return t.loaded.wants(n)
	}
	return t.filter == nil || t.filter.wants(n)
}

// showsTarget is showsTable for a name in a DDL, which may be zero or lack its database.
func (t *tableChoice) showsTarget(n codec.Name) bool {
	if t.loaded != nil {
		return t.loaded.wants(n)
	}
	return t.filter.wants(n) || t.filter.mayWant(n)
}

func (t *tableChoice) wantsTable(e *codec.Event) bool {
	if t.filter == nil && t.loaded == nil || e.Table.Table == "" {
		return true
	}
	wanted := t.showsTable(e.Table)
	if e.DDL != nil {
		for _, target := range append([]ddl.Target{e.DDL.Target}, e.DDL.More...) {
			object, to := t.showsTarget(target.Object), t.showsTarget(target.To)
			wanted = wanted || object || to
		}
	}
	if t.loaded != nil && e.Pos.Offset >= 0 { // a load's own event has the source's name
		t.loaded.watch(e.Table)
	}
	return wanted
}
