package mirror

import (
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file compares a row's columns with its table's.

type planKey struct {
	table      *table
	layout     *codec.Column // the first of the slice, which rows of one layout share
	shard      string
	fromSource bool
}

// plan says how the rows of one layout go into a table.
type plan struct {
	layout []codec.Column // without the columns that are left out, and under the table's names
	from   []string       // for each of those, its name in the rows

	added, lacking []string // the columns that only the rows have, and that only the table has
	changed        []string // those whose stored values may not be what the rows' type has made of them
	otherKey       bool
	settled        bool // the table has been given this shape

	columns []*column // those that are written
	at      []int     // for each of those, its index in the rows' own columns, or -1
}

// agrees reports whether the rows can be written as they are, if perhaps under wider types.
func (p *plan) agrees() bool {
	return len(p.added)+len(p.lacking)+len(p.changed) == 0 && !p.otherKey
}

func (x *txn) plan(c change) *plan {
	t, e, fromSource := c.table, c.Event, c.fromSource
	columns := e.After.Columns()
	key := planKey{t, &columns[0], e.Source.Shard, fromSource}
	if p := x.plans[key]; p != nil {
		return p
	}
	p := &plan{}
	for _, own := range columns {
		original := own.Name
		if own.Name = c.presentName(own.Name); own.Name == "" {
			continue
		}
		p.layout, p.from = append(p.layout, own), append(p.from, original)
		if have := t.column(own.Name); have == nil || have.Ignored && have.Bypassed {
			p.added = append(p.added, own.Name)
		} else if !x.continues(c, have, cell.Declared(own, t.isPostgres())) {
			p.changed = append(p.changed, own.Name)
		}
	}
	isExcused := !t.DoneAt.IsZero() && !fromSource && !e.Source.Time.After(t.DoneAt)
	for _, have := range t.Columns {
		at := slices.IndexFunc(p.layout, func(c codec.Column) bool { return c.Name == have.Name })
		expected := have.Fill != nil && !fromSource || have.Optional || isExcused || have.Doubt != nil && x.source == nil
		if at < 0 && !have.Ignored && !expected {
			p.lacking = append(p.lacking, have.Name)
		}
		if have.Ignored && !t.inKey(have) {
			continue
		}
		if at >= 0 {
			at = slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name == p.from[at] })
		}
		p.columns, p.at = append(p.columns, have), append(p.at, at)
	}
	p.otherKey = !t.hasKey(c.keyNames())
	if x.plans == nil {
		x.plans = map[planKey]*plan{}
	}
	x.plans[key] = p
	return p
}

// presentName returns what a change's column is called in the table, or "" if it has been dropped. The
// change may be older than a DDL that has been applied: a slower shard's, or one that the producer has sent again.
func (c change) presentName(name string) string {
	for _, s := range c.table.Recent {
		if renamed, ok := s.Columns[name]; ok && !c.fromSource && c.table.column(name) == nil &&
			(s.awaits(c.Source.Shard) || !c.Source.Time.After(s.Time)) {
			name = renamed
		}
	}
	return name
}

func (c change) keyNames() (names []string) {
	for _, own := range c.Key.Columns() {
		names = append(names, c.presentName(own.Name))
	}
	return names
}

// continues reports whether a row that declares a column so can stand beside the column's stored values.
func (x *txn) continues(c change, have *column, declared target.Type) bool {
	if declared.Class == "" {
		return true
	}
	_, joins := cell.Join(have.Type, declared)
	finer, coarser := cell.Rounds(declared, have.Declared), cell.Rounds(have.Declared, declared)
	switch older := !c.fromSource && x.mayPrecede(c.Event, have.Redefined); {
	case older && (finer || !joins): // the source has since changed this very value
		return false
	case have.Blank:
		return true
	case !joins, x.announces(c.table), !cell.IsNumber(declared): // without DDL, rows do not declare a time's fraction
		return joins
	case x.source != nil && !c.fromSource:
		return !finer && !coarser
	default:
		return !coarser || older
	}
}
