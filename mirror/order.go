package mirror

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/ddl"
)

// Partitions are in no order with each other, so a change such as a TRUNCATE may meet rows that are
// newer than it, and be followed by older ones. This file tells when that cannot have happened, and mends it when it may have.
//
// A change is made in place only if all of its table's rows have come through its own partition. If
// an older row then comes through another, or if it could not be made in place, the table is loaded again. A load alone
// would not do: an old insert could still follow, with no delete behind it. So the table also gets a fence,
// and every change from before that has its row looked up.

const (
	// clockSlack allows for times that are cut to the second, and for a change that shows a moment after its time.
	clockSlack = 2 * time.Second
	// clockSkew is how far the source's clock is taken to be ahead of ours, where it has not told the time.
	clockSkew = time.Minute
	// remembered is how many statements and successors a table keeps.
	remembered = 64
)

// applied is a change that was made in place.
type applied struct {
	Lane  string    `json:"lane"`
	Order [2]uint64 `json:"order,omitzero"` // as in [codec.Source]
	// Until is the latest time that a row from before it can bear.
	Until time.Time `json:"until"`
}

func (x *txn) newApplied(e *codec.Event) *applied {
	a := &applied{Lane: x.lane, Order: e.Source.Order, Until: e.Source.Time.Add(clockSlack)}
	if x.source != nil || e.Source.Time.IsZero() { // a statement bears the time of its start, and may have waited long
		a.Until = later(a.Until, time.Now())
	}
	return a
}

// mayPrecede reports whether an event may be older than a change that has come before it. The change may be nil.
func (x *txn) mayPrecede(e *codec.Event, a *applied) bool {
	if a == nil || x.isInOrder(a.Lane) {
		return false
	}
	if a.Order != [2]uint64{} && e.Source.Order != [2]uint64{} {
		return slices.Compare(e.Source.Order[:], a.Order[:]) < 0
	}
	return !e.Source.Time.After(a.Until)
}

// statement is a schema change that may come again: from each shard, in each partition, or in a resend.
type statement struct {
	Sum  uint32    `json:"sum"`          // of its text
	At   string    `json:"at,omitempty"` // its place in the source, if the producer sends one
	Lane string    `json:"lane"`
	Time time.Time `json:"time,omitzero"`
	// Shards have sent it. Crossed have sent rows that it should have followed, and that it Destroys or moves.
	Shards   []string `json:"shards,omitempty"`
	Crossed  []string `json:"crossed,omitempty"`
	Destroys bool     `json:"destroys,omitempty"`
	// Columns gives the new name of each column that it renamed, or "" for one that it dropped.
	Columns map[string]string `json:"columns,omitempty"`
}

func (x *txn) newStatement(e *codec.Event) *statement {
	c := e.DDL
	s := &statement{Sum: crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %q %s", c.Kind, c.Names(), c.SQL)), Lane: x.lane, Time: e.Source.Time, Columns: map[string]string{}}
	if src := e.Source; src.Position != "" {
		s.At = fmt.Sprint(src.Shard, " ", src.Position, " ", src.Time.Unix())
	} else if src.Sequence != 0 {
		s.At = fmt.Sprint(src.Shard, " ", src.Sequence)
	}
	for _, clause := range c.Columns {
		renames := (clause.Op == ddl.RenameColumn || clause.Op == ddl.RedefineColumn) && clause.Column.Name != clause.Name
		if renames {
			s.Columns[clause.Name] = clause.Column.Name
		} else if clause.Op == ddl.DropColumn {
			s.Columns[clause.Name] = ""
		}
	}
	if e.Source.Shard != "" {
		s.Shards = []string{e.Source.Shard}
	}
	return s
}

// awaits reports whether a shard has yet to send its copy.
func (s *statement) awaits(shard string) bool {
	return shard != "" && len(s.Shards) > 0 && !slices.Contains(s.Shards, shard)
}

// admit notes that a row of the stream is about to be written, and acts on whatever it is out of order with.
func (x *txn) admit(t *table, e *codec.Event) error {
	if x.isDone(e) && t.Done != e.Pos.String() {
		if err := x.takeAsDone(t, e); err != nil {
			return err
		}
	}
	if err := x.checkApplied(t, e); err != nil {
		return err
	}
	if x.source == nil && !e.Source.Time.IsZero() && !e.Source.Time.After(t.Fence) {
		return x.reload(t, e, "a change from before its last load has come, and may be out of order")
	}
	for _, s := range t.Recent {
		if s.Destroys && s.awaits(e.Source.Shard) && !slices.Contains(s.Crossed, e.Source.Shard) {
			if err := x.mayAlter(); err != nil {
				return err
			}
			s.Crossed = append(s.Crossed, e.Source.Shard)
		}
	}
	if len(t.Lanes) < 2 && !slices.Contains(t.Lanes, x.lane) {
		if err := x.mayAlter(); err != nil {
			return err
		}
		if err := x.checkSpelling(t, e); err != nil {
			return err
		}
		t.Filled, t.WasFilled = true, true
		if t.Lanes = append(t.Lanes, x.lane); len(t.Lanes) > 1 && t.Moved {
			t.Moved = false
			return x.reload(t, e, "its rows come through several partitions, and one of them has changed its key")
		}
	}
	if !movesRow(e) {
		return nil
	}
	return x.admitMove(t, e)
}

// checkSpelling acts on the first row of a table that a rename may have named in another letter case, which some servers ignore.
func (x *txn) checkSpelling(t *table, e *codec.Event) error {
	if t.Exists || t.Documents || e.Key.Columns() == nil || x.known(func(other *table) bool {
		return other.Exists && other.Filled && !other.HadRows && len(other.Lanes) == 0 && other.Load == 0 && strings.EqualFold(other.Name.String(), t.Name.String())
	}) == nil {
		return nil
	}
	return x.reload(t, e, "its older rows may be in a table that was renamed to the same name in another letter case")
}

// admitMove takes a change of key. Where each key has its own partition, that is out of order with one of the two.
func (x *txn) admitMove(t *table, e *codec.Event) error {
	switch {
	case len(t.Lanes) > 1 && x.source != nil:
		return x.fence(t, e)
	case len(t.Lanes) > 1:
		return x.reload(t, e, "a row has changed its key, which is in no order with the changes of its rows in other partitions")
	case t.Moved:
		return nil
	}
	err := x.mayAlter()
	if err == nil {
		t.Moved = true
	}
	return err
}

// checkApplied acts on an event that should have preceded a change which was made in place.
func (x *txn) checkApplied(t *table, e *codec.Event) error {
	if !x.mayPrecede(e, t.Applied) {
		return nil
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	t.Fence, t.Applied = later(t.Fence, t.Applied.Until), nil
	return x.reloadWithSuccessors(t, e, "a change of it has come through another partition than a schema change that may be newer")
}

func (x *txn) reloadWithSuccessors(t *table, e *codec.Event, problem string) error {
	successors := t.Successors
	t.Successors = nil
	for _, name := range successors {
		next, err := x.table(name)
		if err == nil {
			err = x.reloadWithSuccessors(next, e, problem)
		}
		if err != nil {
			return err
		}
	}
	return x.reload(t, e, problem)
}

// isOrdered reports whether the copy has all of a table that precedes an event, and nothing that follows it, as far as can be known now.
func (x *txn) isOrdered(t *table, e *codec.Event) bool {
	otherLanes := slices.ContainsFunc(t.Lanes, func(lane string) bool { return !x.isInOrder(lane) })
	return !otherLanes && !t.Vanished && (t.ReadAt.IsZero() || e.Source.Time.After(t.ReadAt))
}

// reload has a table loaded again for the sake of an event, or fails if that cannot be.
func (x *txn) reload(t *table, e *codec.Event, problem string) error {
	switch {
	case x.isDone(e), t.Name.Table == "": // a database's own entry has no rows
		return nil
	case x.repairs():
		return refuse("%s; the table needs a load", problem)
	case x.source == nil:
		return &ChangeError{Table: t.Name, Position: e.Pos.String(), Problem: problem, NeedsSource: true}
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	if err := x.checkSweep(t, e); err != nil {
		return err
	}
	if t.Reload != x.nextVersion() {
		t.Reload = x.nextVersion()
		x.notes = append(x.notes, fmt.Sprintf("%q will be loaded again: %s", t.Name, problem))
	}
	return x.fence(t, e)
}

// fence makes every change of the table so far a reason to look its row up. It locks all partitions,
// so that none writes a key between this one's look-up and its write.
func (x *txn) fence(t *table, e *codec.Event) error {
	if err := x.mayAlter(); err != nil || x.fenced[t] {
		return err
	}
	now, err := x.sourceTime(t, e)
	if err != nil {
		return err
	}
	if x.fenced == nil {
		x.fenced = map[*table]bool{}
	}
	t.Fence, x.fenced[t] = later(t.Fence, later(now, e.Source.Time).Add(clockSlack)), true
	return nil
}

// sourceTime reads the source's clock, or else allows for it.
func (x *txn) sourceTime(t *table, e *codec.Event) (time.Time, error) {
	chunk, err := x.peek(t, e)
	if errors.Is(err, source.ErrNoTable) || errors.Is(err, source.ErrNoKey) || err == nil && chunk.Time.IsZero() {
		return time.Now().Add(clockSkew), nil
	}
	return chunk.Time, err
}

// takeAsDone goes on from a table that was put right by hand.
func (x *txn) takeAsDone(t *table, e *codec.Event) error {
	if t.Name.Table == "" {
		return nil
	}
	if err := x.rediscover(t); err != nil {
		return err
	}
	for _, c := range t.Columns { // other partitions may still have rows from the other side of the change
		c.Optional = e.After.Columns() != nil && !slices.ContainsFunc(e.After.Columns(), func(own codec.Column) bool { return own.Name == c.Name })
	}
	if x.source == nil {
		t.Fence = time.Time{}
	}
	t.Done, t.DoneAt, t.Applied, t.Moved = e.Pos.String(), e.Source.Time.Add(clockSlack), nil, false
	if e.Op == codec.DDL && e.DDL.Kind != ddl.AlterTable && !changesCollection(e.DDL) { // no older row may follow it
		t.Applied = x.newApplied(e)
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func newest[T *statement | codec.Name](list []T) []T { return list[max(len(list)-remembered, 0):] }
