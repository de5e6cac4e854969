package mirror

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// readBytes bounds the rows that are read for one step of a batch, from the source or from the copy.
const readBytes = 32 << 20

// errTooMuch reports events that need more than readBytes, and so have to be taken in smaller steps.
var errTooMuch = errors.New("the rows are too large to read at once")

var errBadGet = errors.New("its Get did not give one row or a miss for each of the first keys")

// lookUp replaces each suspect change by what the source has now for its keys.
func (x *txn) lookUp(changes []change) ([]change, error) {
	suspects := map[*table][]*codec.Event{}
	for _, c := range changes {
		if c.suspect {
			suspects[c.table] = append(suspects[c.table], c.Event)
		}
	}
	if len(suspects) == 0 {
		return changes, nil
	}
	room := readBytes
	rows := map[*table]map[string]codec.Row{}
	for t, events := range suspects {
		var err error
		if rows[t], err = x.readRows(t, events, &room); err != nil {
			return nil, err
		}
	}
	var settled []change
	for _, c := range changes {
		if !c.suspect {
			settled = append(settled, c)
			continue
		}
		for _, key := range keysOf(c.Event) {
			row, read := rows[c.table][key.Canonical()]
			if !read {
				continue
			}
			e := &codec.Event{Op: codec.Update, Table: c.Table, Key: key, After: row, Pos: c.Pos, Source: c.Source}
			e.Source.Time = later(e.Source.Time, x.readAt)
			if row.IsZero() {
				e.Op = codec.Delete
			}
			settled = append(settled, change{Event: e, table: c.table, cause: c.cause, fromSource: true})
		}
	}
	return settled, nil
}

// movesRow reports an update that gives its row another key.
func movesRow(e *codec.Event) bool { return e.Op == codec.Update && !e.OldKey.IsZero() }

func keysOf(e *codec.Event) []codec.Row {
	if movesRow(e) {
		return []codec.Row{e.OldKey, e.Key}
	}
	return []codec.Row{e.Key}
}

// readRows returns the source's rows for the events' keys, by their canonical text. A missing row is zero.
func (x *txn) readRows(t *table, events []*codec.Event, room *int) (map[string]codec.Row, error) {
	rows := map[string]codec.Row{}
	lookup := source.Lookup{Read: source.Read{Table: t.Name, Bytes: readBytes}}
	for _, e := range events {
		for _, key := range keysOf(e) {
			id := key.Canonical()
			if _, asked := rows[id]; !asked {
				rows[id], lookup.Keys = codec.Row{}, append(lookup.Keys, key)
			}
		}
		if last := len(lookup.Seen) - 1; e.Source != (codec.Source{}) && (last < 0 || lookup.Seen[last] != e.Source) {
			lookup.Seen = append(lookup.Seen, e.Source)
		}
	}
	lookup.Seen = append(lookup.Seen, x.seen...)
	for len(lookup.Keys) > 0 {
		found, err := x.source.Get(x.ctx, lookup)
		switch {
		case errors.Is(err, source.ErrNoTable):
			return rows, x.noteVanished(t)
		case errors.Is(err, source.ErrKeyMismatch) && x.maySplit: // they may be from both sides of a change of key
			return nil, errTooMuch
		case errors.Is(err, source.ErrKeyMismatch) && !x.repairs():
			return nil, x.outdatedKey(t, events[0], err)
		case err == nil && (len(found.Rows) == 0 || len(found.Rows) > len(lookup.Keys)):
			err = errBadGet
		}
		if err != nil {
			return nil, &consumer.SourceError{Table: t.Name, Err: err}
		}
		for i, row := range found.Rows {
			rows[lookup.Keys[i].Canonical()], *room = row.Row, *room-row.Size
		}
		if *room < 0 && x.maySplit {
			return nil, errTooMuch
		}
		if t.Mismatched {
			if err := x.mayAlter(); err != nil {
				return nil, err
			}
			t.Mismatched = false
		}
		x.readAt = later(x.readAt, found.Time)
		if err := x.noteRead(t, found.Time); err != nil {
			return nil, err
		}
		lookup.Keys = lookup.Keys[len(found.Rows):]
	}
	return rows, nil
}

// outdatedKey has a load stand for a change whose key the source no longer has. If a load does not cure that, it is an error.
func (x *txn) outdatedKey(t *table, e *codec.Event, cause error) error {
	switch {
	case t.Reload != 0, t.Load != 0 && !e.Source.Time.IsZero() && !e.Source.Time.After(t.LoadedAt):
		return nil
	case t.Mismatched, t.Documents:
		return &consumer.SourceError{Table: t.Name, Err: cause}
	}
	err := x.reload(t, e, "its key has changed in the source")
	if err == nil && x.all {
		t.Mismatched = true
	}
	return err
}

// noteRead records that the copy may be ahead of the stream. That matters only while a change could be made in place.
func (x *txn) noteRead(t *table, at time.Time) error {
	if at = at.Add(clockSlack); len(t.Lanes) > 1 && !x.aligned || !at.After(t.ReadAt) {
		return nil
	}
	err := x.mayAlter()
	if err == nil {
		t.ReadAt = at.Add(clockSlack) // so that the next few look-ups need no lock
	}
	return err
}

func (x *txn) noteVanished(t *table) error {
	if t.Vanished {
		return nil
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	t.Vanished = true
	return nil
}

// peek asks the source for its time and the table's columns, once it has the event.
func (x *txn) peek(t *table, e *codec.Event) (source.Chunk, error) {
	seen := slices.DeleteFunc([]codec.Source{e.Source}, func(s codec.Source) bool { return s == codec.Source{} || e.Pos.Offset < 0 })
	chunk, err := x.source.Scan(x.ctx, source.Scan{Read: source.Read{Table: t.Name, Bytes: 1, Seen: seen}, Rows: 1})
	if err != nil {
		err = fmt.Errorf("reading %q from the source: %w", t.Name, err)
	}
	return chunk, err
}
