package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
)

// A repair locks every partition, and only then looks the rows up and writes them. So nothing that the mirror writes is newer
// than what the repair has read. Writing a row that was read before, if the copy's is unchanged, would revive one that was deleted meanwhile.

var errNoMirror = errors.New("no mirror has ever written to this database, so it is not repaired; check that it is the copy")

var errPatches = errors.New("the mirror has no source, so it applies patches, which would not fit a repaired document; run it with a source first")

// repairedAtOnce returns how many of the rows go into the next transaction. It is at least one.
func repairedAtOnce(suspects []*suspect) (n int) {
	for size := 0; n < min(len(suspects), lookUpKeys) && size < scanBytes; n++ {
		size += suspects[n].latest().size
	}
	return n
}

// repair mends the suspects' rows, and notes the result in each one's difference.
func (c *comparison) repair(ctx context.Context, suspects []*suspect, found []Difference) error {
	if !c.prepared {
		stored, err := c.driver.Progress(ctx)
		if err == nil && len(stored) == 0 {
			return errNoMirror
		}
		if err == nil {
			err = c.driver.Prepare(ctx)
		}
		if err != nil {
			return fmt.Errorf("preparing the copy for a repair: %w", err)
		}
		c.prepared = true
	}
	var events []*codec.Event
	for _, s := range suspects {
		events = append(events, &codec.Event{Op: codec.Update, Table: c.name, Key: s.key, Pos: codec.Position{Offset: -1}})
	}
	b := &batch{events: events}
	setAside := func(e *codec.Event, cause error) error {
		found[slices.Index(events, e)].Reason = cause.Error()
		return nil
	}
	if err := c.repairer.apply(ctx, b, setAside, withTable(c.name, func(x *txn, t *table) error {
		if err := x.prepareRepair(t, c.documents()); err != nil {
			return err
		}
		return b.write(x)
	})); err != nil {
		return fmt.Errorf("repairing the copy: %w", err)
	}
	for i := range found {
		found[i].Repaired = found[i].Reason == ""
	}
	return nil
}

func (x *txn) prepareRepair(t *table, documents bool) error {
	stored, err := x.tx.Progress(x.ctx)
	if err != nil {
		return err
	}
	var mirrored, hasSource bool
	for key, progress := range stored {
		if t.Group != "" && !strings.HasPrefix(key, t.Group+"/") { // where no group has written the table yet, any may
			continue
		}
		s, err := parseState(progress)
		if err != nil {
			return err
		}
		if mirrored, hasSource = true, hasSource || s.HasSource; s.Seen != (codec.Source{}) && t.Group != "" {
			x.seen = append(x.seen, s.Seen)
		}
	}
	if documents && mirrored && !hasSource {
		return errPatches
	}
	return x.refresh(t)
}
