package mirror

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// Both sides are scanned at once, each in its own order of keys, and rows are paired by key within a window of
// a few pages. A row that finds no partner there is a suspect, as is a pair that differs, and suspects are read again by key.
// So where two databases sort their keys differently the comparison is slower, and no less right.

const (
	scanBytes   = 4 << 20 // of one read of the source
	lookUpKeys  = 1000
	windowPages = 4
	// maxReshapes is how often in a row a read is tried again after a schema change has reached the copy.
	maxReshapes = 5
)

// scanned is a row of one side.
type scanned struct {
	id     string
	sum    uint64
	key    codec.Row  // of the source's
	cells  target.Row // or the key of the copy's
	paired bool
}

type page struct {
	rows  []scanned
	table *target.Table // of the copy's
}

// side is what has been scanned of one side and may still find its partner.
type side struct {
	origin   origin
	next     chan page // nil once it has ended
	window   []page
	unpaired map[string]*scanned
}

func (c *comparison) walk(ctx context.Context) error {
	newSide := func(o origin) *side {
		return &side{origin: o, next: make(chan page, 1), unpaired: map[string]*scanned{}}
	}
	original, copied := newSide(inSource), newSide(inCopy)
	group, ctx := errgroup.WithContext(ctx)
	for pages, scan := range map[chan page]func(context.Context, func(page) error) error{original.next: c.scanSource, copied.next: c.scanCopy} {
		group.Go(func() error {
			err := scan(ctx, func(p page) error {
				select {
				case pages <- p:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			if err == nil { // after a failure, the rest must not look as if it were missing
				close(pages)
			}
			return err
		})
	}
	group.Go(func() error { return c.pair(ctx, original, copied) })
	return group.Wait()
}

func (c *comparison) pair(ctx context.Context, original, copied *side) error {
	for original.next != nil || copied.next != nil {
		behind, other := original, copied
		if original.next == nil || copied.next != nil && len(copied.unpaired) < len(original.unpaired) {
			behind, other = copied, original
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case p, ok := <-behind.next:
			if !ok {
				behind.next = nil
				continue
			}
			c.take(p, behind, other)
		}
		if err := c.retire(ctx, behind, windowPages); err != nil {
			return err
		}
		c.showProgress()
	}
	for _, s := range []*side{original, copied} {
		if err := c.retire(ctx, s, 0); err != nil {
			return err
		}
	}
	return c.recheck(ctx, true)
}

func (c *comparison) take(p page, own, other *side) {
	if own.window = append(own.window, p); own.origin == inSource {
		c.progress.Rows += int64(len(p.rows))
	}
	for i := range p.rows {
		row := &p.rows[i]
		partner := other.unpaired[row.id]
		if partner == nil {
			own.unpaired[row.id] = row
			continue
		}
		delete(other.unpaired, row.id)
		if row.paired, partner.paired = true, true; row.sum != partner.sum {
			if own.origin == inCopy {
				row = partner
			}
			c.suspect(row.id, row.key, inBoth)
		}
	}
}

// retire makes suspects of the unpaired rows in all but the last few pages.
func (c *comparison) retire(ctx context.Context, s *side, keep int) error {
	for len(s.window) > keep {
		p := s.window[0]
		s.window = slices.Delete(s.window, 0, 1)
		for _, row := range p.rows {
			if row.paired {
				continue
			}
			delete(s.unpaired, row.id)
			key, possible, err := row.key, true, error(nil)
			if s.origin == inCopy {
				key, possible, err = c.sourceKey(ctx, p.table, row.cells)
			}
			if err == nil && possible {
				c.suspect(row.id, key, s.origin)
			} else if err == nil {
				err = c.tell(Difference{Key: key, Verdict: Extra, Reason: "no row of the source could have this key"})
			}
			if err != nil {
				return err
			}
		}
	}
	return c.recheck(ctx, false)
}

// mix adds a column's hash to its row's.
func mix(row, column uint64) uint64 {
	return (bits.RotateLeft64(row, 23) ^ column) * 0x9e3779b97f4a7c15
}

func (c *comparison) scanSource(ctx context.Context, send func(page) error) error {
	h := hasher{seed: c.seed}
	for scan, more := (source.Scan{Read: source.Read{Table: c.name, Bytes: scanBytes}, Rows: pageRows}), true; more; more = scan.Cursor != nil {
		var chunk source.Chunk
		if err := c.repairer.persist(ctx, func() (err error) {
			chunk, err = c.Source.Scan(ctx, scan)
			return err
		}); err != nil {
			return &consumer.SourceError{Table: c.name, Err: err}
		}
		rows := make([]scanned, len(chunk.Rows))
		for i, row := range chunk.Rows {
			rows[i] = scanned{id: c.sourceID(row.Key), key: row.Key}
			if c.documents() {
				rows[i].sum = h.document(row.Row)
				continue
			}
			for _, v := range row.Row.All() {
				rows[i].sum = mix(rows[i].sum, h.value(v))
			}
		}
		if err := send(page{rows: rows}); err != nil {
			return err
		}
		scan.Cursor = chunk.Next
	}
	return nil
}

func (c *comparison) scanCopy(ctx context.Context, send func(page) error) error {
	h := hasher{seed: c.seed}
	t, err := c.describe(ctx)
	for cursor, reshapes := []byte(nil), 0; err == nil && t != nil; {
		var next []byte
		p := page{table: t}
		err = c.repairer.persist(ctx, func() (err error) {
			p.rows, next, err = c.scanPage(ctx, &h, t, cursor)
			return err
		})
		if reshapes++; errors.Is(err, target.ErrReshaped) && reshapes <= maxReshapes {
			t, err = c.describe(ctx)
			continue
		}
		if err != nil {
			break
		}
		if err := send(p); err != nil || next == nil {
			return err
		}
		cursor, reshapes = next, 0
	}
	if err != nil {
		return fmt.Errorf("reading the copy: %w", err)
	}
	return nil
}

func (c *comparison) scanPage(ctx context.Context, h *hasher, t *target.Table, cursor []byte) (rows []scanned, next []byte, err error) {
	var order []int // of the source's columns. If the copy lacks one, each row is a suspect
	for _, own := range c.columns {
		if at := slices.IndexFunc(t.Columns, func(c target.Column) bool { return c.Name == own.Name }); at >= 0 {
			order = append(order, at)
		}
	}
	rows = make([]scanned, 0, pageRows)
	next, err = c.driver.Scan(ctx, t, cursor, pageRows, func(row target.Row) error {
		s := scanned{id: c.copyID(t, row), cells: cloneRow(keyOf(t, row))}
		if c.documents() {
			s.sum = h.storedDocument(row[1])
		}
		for _, at := range order {
			s.sum = mix(s.sum, h.cell(row[at], t.Columns[at].Type, false))
		}
		rows = append(rows, s)
		return nil
	})
	return rows, next, err
}
