package mirror

import (
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// change is a row's event on its way into the copy.
type change struct {
	*codec.Event
	table *table
	// cause is the event as it was delivered.
	cause *codec.Event
	// fromSource reports a row that is newer than all that the copy has.
	fromSource bool
	// suspect reports that the source is to be asked for the row, as the event may be out of order.
	suspect bool
	// beginsLoad reports that every row of the table is about to be written.
	beginsLoad bool
}

func (c change) isDocument() bool { return c.Key.Columns() == nil }

// blame makes a refusal that of the change's event.
func (c change) blame(err error) error {
	if errors.Is(err, target.ErrRefused) {
		return &eventError{c.cause, err}
	}
	return err
}

// errAgain reports that a table or a change has been put right, and that what was worked out before is void.
var errAgain = errors.New("the step has to be worked out again")

// writeStep writes the net effect of some events.
func (x *txn) writeStep(events []*codec.Event) (err error) {
	x.maySplit = len(events) > 1
	changes := make([]change, len(events))
	for i, e := range events {
		c := &changes[i]
		*c = change{Event: e, cause: e, fromSource: e.Pos.Offset < 0 && !x.repairs(), suspect: x.repairs()}
		if e.Key.IsZero() {
			return c.blame(refuse("the change names no row; give its table a primary key, or leave the table out"))
		}
		if i > 0 && e.Table == events[i-1].Table {
			c.table = changes[i-1].table
		} else if c.table, err = x.table(e.Table); err != nil {
			return c.blame(err)
		}
		if !c.fromSource && !x.repairs() {
			if err := x.admit(c.table, e); err != nil {
				return c.blame(err)
			}
		}
	}
	var effects []*effect
	for err = errAgain; errors.Is(err, errAgain); {
		for i := range changes {
			c := &changes[i]
			c.suspect = c.suspect || x.source != nil && !c.fromSource && x.isSuspect(*c)
		}
		if changes, err = x.lookUp(changes); err == nil {
			effects, err = x.netEffects(changes)
		}
	}
	if err != nil {
		return err
	}
	for _, f := range effects {
		if err := x.writeEffect(f); err != nil {
			return err
		}
	}
	return nil
}

// isSuspect reports a change of the stream that is behind its table's fence, or from another shape of the table.
func (x *txn) isSuspect(c change) bool {
	t := c.table
	switch {
	case !t.Fence.IsZero() && !c.Source.Time.After(t.Fence):
		return true
	case c.isDocument() && c.Op == codec.Delete && len(t.Lanes) > 1: // a change of shard key is a delete and an insert, in any partitions
		members := 0
		for range c.Key.All() {
			members++
		}
		return members > 1
	case !t.Exists, t.Documents, c.isDocument():
		return false
	case c.Op == codec.Delete, c.After.Columns() == nil:
		return !c.hasKey()
	}
	return !x.plan(c).agrees()
}

// hasKey reports whether the change's key has the columns of its table's.
func (c change) hasKey() bool {
	if key := c.Key.Columns(); len(key) == 1 && len(c.table.Key) == 1 && key[0].Name == c.table.Key[0] {
		return true
	}
	return c.table.hasKey(c.keyNames())
}

// netEffects gives the tables the shapes that the changes need, and works out what is left of the changes.
func (x *txn) netEffects(changes []change) (effects []*effect, err error) {
	for _, c := range changes {
		if x.source != nil && !c.fromSource && x.isSuspect(c) { // an earlier change has created or reshaped its table
			return nil, errAgain
		}
		if err := x.prepare(c); err != nil {
			return nil, c.blame(err)
		}
	}
	byTable := map[*table]*effect{}
	for i := range changes {
		c := &changes[i]
		f := byTable[c.table]
		if f == nil && c.table.Exists {
			f = newEffect(x, c.table, len(changes)-i)
			byTable[c.table], effects = f, append(effects, f)
		}
		if f != nil { // otherwise it deletes from a table that is not there
			f.changes = append(f.changes, c)
		}
	}
	room := readBytes
	for _, f := range effects {
		if err := f.readBases(&room); err != nil {
			return nil, err
		}
		for _, c := range f.changes {
			if err := f.add(c); err != nil {
				return nil, c.blame(err)
			}
		}
	}
	return effects, nil
}

// prepare makes a change's table ready for it.
func (x *txn) prepare(c change) error {
	t := c.table
	switch {
	case c.isDocument() && t.Exists && !t.Documents:
		return refuse("%q holds rows in the target, and this is a document", t.Name)
	case c.Op == codec.Delete && t.Exists && !c.isDocument() && !c.hasKey():
		return x.reload(t, c.Event, "its key has changed")
	case c.Op == codec.Delete:
		return nil
	case c.isDocument() && !t.Exists:
		return &needsCollection{t.Name}
	case c.isDocument():
		return nil
	case c.After.Columns() == nil, c.Flags.Has(codec.Incomplete):
		return refuse("the change lacks its row, or a value that the copy does not have; give the mirror a Source")
	}
	return x.fit(c)
}
