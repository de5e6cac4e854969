package mirror

import (
	"context"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// A collection's indexes and options follow in one of two ways. With a source they are matched with the source's after each change
// of them, which no order of partitions can spoil, and which brings those that are older than the stream. Without one each change is repeated.

const otherOptions = "its collection in the target has an option that differs and cannot be changed, such as its collation"

func (w *writer) matchesIndexes() bool {
	d, ok := w.driver.(target.DocumentDriver)
	return ok && w.source != nil && d.Reads(w.source)
}

func changesCollection(c *ddl.Change) bool {
	return slices.Contains([]ddl.Kind{ddl.CreateCollection, ddl.CollMod, ddl.CreateIndexes, ddl.DropIndexes}, c.Kind)
}

func (x *txn) ensureCollection(name codec.Name, by *ddl.Change) error {
	t, err := x.table(name)
	if err != nil {
		return err
	}
	return x.createCollection(t, by)
}

// changeCollection is the part of such a change that belongs in a transaction.
func (x *txn) changeCollection(t *table, c *ddl.Change) error {
	if x.matchesIndexes() && t.Exists {
		t.Unmatched = x.nextVersion()
	}
	isView := slices.ContainsFunc(c.Options, func(o ddl.Member) bool { return o.Name == "viewOn" })
	if c.Kind != ddl.CreateCollection || isView && x.sql() != nil {
		return nil
	}
	t.Filled = true // MongoDB's stream has a collection's creation only if it has its documents
	return x.createCollection(t, c)
}

// repeatChange reports false if the change does not fit the copy's collection.
func (s *store) repeatChange(ctx context.Context, e *codec.Event) (fits bool, err error) {
	c := e.DDL
	d, ok := s.driver.(target.DocumentDriver)
	if !ok || !changesCollection(c) || s.matchesIndexes() || s.isDone(e) {
		return true, nil
	}
	if copied, err := s.options.copies(c.Object); !copied || err != nil {
		return true, err
	}
	model := c
	if c.Kind != ddl.CreateCollection {
		model = nil
	}
	if err := s.alter(ctx, func(x *txn) error { return x.ensureCollection(c.Object, model) }); err != nil {
		return false, err
	}
	err = s.persist(ctx, func() (err error) {
		fits, err = d.Follow(ctx, c)
		return err
	})
	return fits, err
}

// matchIndexes does what an entry's Unmatched asks for.
func (s *store) matchIndexes(ctx context.Context, asked *table) error {
	d, _ := s.driver.(target.DocumentDriver)
	var fits bool
	if err := s.persist(ctx, func() (err error) {
		fits, err = d.Match(ctx, s.source, asked.Name)
		return err
	}); err != nil {
		return fmt.Errorf("giving %q its source's indexes: %w", asked.Name, err)
	}
	return s.alter(ctx, withTable(asked.Name, func(x *txn, t *table) error {
		if t.Unmatched != asked.Unmatched { // it is done, or has to be done again
			return nil
		}
		if t.Unmatched = 0; fits {
			return nil
		}
		cause := &codec.Event{Pos: codec.Position{Offset: -1}}
		if err := x.drop(t, cause); err != nil {
			return err
		}
		return x.reload(t, cause, otherOptions)
	}))
}
