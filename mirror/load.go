package mirror

import (
	"context"
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// A load begins by listing the keys that the copy has. Each row that is written meanwhile leaves
// the list, and the load's end deletes the rest. No other partition writes during either step.

// beginLoad does nothing if the event's load has begun.
func (s *store) beginLoad(ctx context.Context, e *codec.Event) error {
	place, err := s.driver.Place(e.Table)
	if t := s.latest.Load().tables[place]; err != nil || t != nil && t.Load == e.Load && t.Name == e.Table {
		return err
	}
	var stale keyList
	inTable := func(fn func(*txn, *table) error) func(*txn) error { return withTable(e.Table, fn) }
	if err := s.alter(ctx, inTable(func(x *txn, t *table) error { return x.prepareLoad(t, e) })); err != nil {
		return err
	}
	if err := s.alter(ctx, inTable(func(x *txn, t *table) (err error) {
		if stale = ""; !t.Exists {
			return nil
		}
		if empty, err := x.isEmpty(t); empty || err != nil {
			return err
		}
		t.Stale, err = x.newList()
		stale = t.Stale
		return err
	})); err != nil {
		return err
	}
	for cursor, more := []byte(nil), stale != ""; more; more = cursor != nil {
		var next []byte
		if err := s.transact(ctx, inTable(func(x *txn, t *table) (err error) {
			next, err = x.listPage(stale, t.keys(), cursor, func(target.Row) bool { return true })
			return err
		})); err != nil {
			return err
		}
		cursor = next
	}
	unordered := !s.aligned && len(s.mirror.consumer.Status().Partitions) > 1
	return s.alter(ctx, inTable(func(x *txn, t *table) (err error) {
		at := e.Source.Time
		if at.IsZero() { // as on the end of a load that found no rows
			at, err = x.sourceTime(t, e)
		}
		if t.Load, t.Reload, t.LoadedAt = e.Load, 0, at; unordered { // it may stand for a TRUNCATE that one partition has missed, and another has yet to pass
			t.Fence = later(t.Fence, at)
		}
		return err
	}))
}

func withTable(name codec.Name, fn func(*txn, *table) error) func(*txn) error {
	return func(x *txn) error {
		t, err := x.table(name)
		if err != nil {
			return err
		}
		return fn(x, t)
	}
}

// prepareLoad gives a table the shape of its load's first row.
func (x *txn) prepareLoad(t *table, e *codec.Event) error {
	if err := x.refresh(t); err != nil {
		return err
	}
	if err := x.checkSweep(t, nil); err != nil {
		return err
	}
	if err := x.dropList(&t.Stale); err != nil {
		return err
	}
	for _, c := range t.Columns {
		if err := x.endDoubt(c); err != nil {
			return err
		}
		c.Optional, c.Sightings = false, nil
	}
	t.Vanished, t.Filled, t.WasFilled = false, true, true
	switch c := (change{Event: e, table: t, cause: e, fromSource: true, beginsLoad: true}); {
	case e.Op == codec.LoadEnd:
		return nil
	case c.isDocument():
		return x.prepareCollection(t)
	default:
		return x.fit(c)
	}
}

func (x *txn) prepareCollection(t *table) error {
	if x.matchesIndexes() {
		t.Unmatched = x.nextVersion()
	}
	return x.createCollection(t, nil)
}

// checkSweep refuses a load that could delete rows which the mirror did not write.
func (x *txn) checkSweep(t *table, e *codec.Event) error {
	if !t.HadRows {
		return nil
	}
	return x.checkOwn(t, e, "load it and delete the rows that the source lacks")
}

// endLoad deletes the rows that the load has not confirmed.
func (s *store) endLoad(ctx context.Context, e *codec.Event, last lastStep) error {
	if err := s.beginLoad(ctx, e); err != nil {
		return err
	}
	if err := s.alter(ctx, withTable(e.Table, func(x *txn, t *table) error { return x.mendShape(t, e) })); err != nil {
		return err
	}
	for more := true; more; {
		if err := s.transact(ctx, withTable(e.Table, func(x *txn, t *table) (err error) {
			more, err = x.sweep(t)
			return err
		})); err != nil {
			return err
		}
	}
	return s.alter(ctx, last(func(x *txn) (int, error) {
		return 0, withTable(e.Table, func(x *txn, t *table) error {
			if err := x.dropList(&t.Stale); err != nil {
				return err
			}
			return x.shapeEmptyTable(t, e)
		})(x)
	}))
}

// sweep deletes some stale rows, and reports whether there were any.
func (x *txn) sweep(t *table) (bool, error) {
	if t.Stale == "" {
		return false, nil
	}
	keys, err := x.readList(t.Stale, pageRows)
	if err != nil || len(keys) == 0 {
		return false, err
	}
	// Under a collation, a listed key may find a row that the load has written with another spelling of it.
	part, listed := t.keys(), map[string]bool{}
	for _, key := range keys {
		listed[identity(x.driver, part, key)] = true
	}
	var stale target.Changes
	if err := x.tx.Get(x.ctx, part, keys, func(row target.Row) error {
		if key := keyOf(part, row); listed[identity(x.driver, part, key)] {
			stale.Deletes = append(stale.Deletes, cloneRow(key))
		}
		return nil
	}); err != nil {
		return false, err
	}
	if err := x.tx.Write(x.ctx, part, stale); err != nil {
		return false, err
	}
	return true, x.editList(t.Stale, part, nil, keys)
}

// shapeEmptyTable creates, reshapes or drops a table whose load had no row to go by.
func (x *txn) shapeEmptyTable(t *table, e *codec.Event) error {
	if t.Exists {
		if empty, err := x.isEmpty(t); !empty || err != nil {
			return err
		}
	}
	chunk, err := x.peek(t, e)
	switch t.Vanished = errors.Is(err, source.ErrNoTable); {
	case t.Vanished && x.checkOwn(t, nil, "") == nil:
		return x.drop(t, e)
	case t.Vanished, errors.Is(err, source.ErrNoKey):
		return nil
	case err != nil:
		return err
	case chunk.Columns == nil && x.hasDocuments:
		return x.prepareCollection(t)
	case chunk.Columns == nil:
		return nil
	}
	layout, nulls := codec.NewColumns(chunk.Columns), make([]codec.Value, len(chunk.Columns))
	for i := range nulls {
		nulls[i] = codec.NullValue()
	}
	model := &codec.Event{Op: codec.Snapshot, Table: t.Name, Key: layout.Key(nulls), After: layout.Row(nulls), Pos: e.Pos}
	return x.fit(change{Event: model, table: t, cause: e, fromSource: true, beginsLoad: true})
}
