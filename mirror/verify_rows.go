package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file reads rows by key. They are held only as hashes, under a seed that is new for each call of Verify.

// hasher hashes rows for one goroutine.
type hasher struct {
	seed maphash.Seed
	// exact takes JSON by its meaning, and not by its spelling. That is too slow for every row.
	exact bool
	text  []byte
}

func (h *hasher) sum(isJSON bool) uint64 {
	if value := jsontext.Value(h.text[1:]); h.exact && isJSON &&
		value.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true), jsontext.PreserveRawStrings(false)) == nil {
		h.text = append(h.text[:1], value...)
	}
	return maphash.Bytes(h.seed, h.text)
}

func (h *hasher) value(v codec.Value) uint64 {
	h.text = cell.AppendValueKey(h.text[:0], v)
	return h.sum(v.Kind() == codec.KindJSON)
}

func (h *hasher) cell(text []byte, t target.Type, isJSON bool) uint64 {
	h.text = cell.AppendCellKey(h.text[:0], text, t)
	return h.sum(isJSON)
}

// document takes numbers by their values, since a stream in relaxed JSON has lost their widths.
func (h *hasher) document(doc codec.Row) uint64 {
	var sum maphash.Hash
	sum.SetSeed(h.seed)
	doc.Hash(&sum)
	return sum.Sum64()
}

func (h *hasher) storedDocument(text []byte) uint64 {
	doc, _ := codec.ParseDocument(text, storedLimits) // if it fails, the row is zero, and so differs
	return h.document(doc)
}

// image is a row as one side had it. The zero image is no row.
type image struct {
	names []string // of a SQL row's columns
	sums  []uint64 // for each of those, or one for a document
	size  int      // of the source's row, in bytes
}

func (i image) exists() bool { return i.sums != nil }

// differences returns the columns in which a copy is not as this image of the source's. The copy's other columns do not count.
func (i image) differences(copied image) (columns []string, differs bool) {
	if i.names == nil || !copied.exists() {
		return nil, !slices.Equal(i.sums, copied.sums)
	}
	for at, name := range i.names {
		if other := slices.Index(copied.names, name); other < 0 || copied.sums[other] != i.sums[at] {
			columns = append(columns, name)
		}
	}
	return columns, columns != nil
}

func (h *hasher) sourceImage(row codec.Row, names []string) image {
	switch {
	case row.IsZero():
		return image{}
	case row.Columns() == nil:
		return image{sums: []uint64{h.document(row)}}
	}
	i := image{names: names[:0:0]}
	for name, v := range row.All() {
		i.names, i.sums = append(i.names, name), append(i.sums, h.value(v))
	}
	if slices.Equal(i.names, names) {
		i.names = names // so that they are held once
	}
	return i
}

// readSource returns the source's rows for some suspects, and its time once they were read.
func (c *comparison) readSource(ctx context.Context, suspects []*suspect) (images []image, at time.Time, err error) {
	h, names := hasher{seed: c.seed, exact: true}, []string(nil)
	for len(images) < len(suspects) {
		rest := suspects[len(images):min(len(images)+lookUpKeys, len(suspects))]
		lookup := source.Lookup{Read: source.Read{Table: c.name, Bytes: scanBytes}}
		for _, s := range rest {
			lookup.Keys = append(lookup.Keys, s.key)
		}
		var found source.Found
		if err := c.repairer.persist(ctx, func() (err error) {
			found, err = c.Source.Get(ctx, lookup)
			return err
		}); err != nil || len(found.Rows) == 0 || len(found.Rows) > len(rest) {
			return nil, at, &consumer.SourceError{Table: c.name, Err: cmp.Or(err, errBadGet)}
		}
		for i, row := range found.Rows {
			if !row.Row.IsZero() && c.sourceID(row.Key) != rest[i].id { // as under a collation that ignores case
				row.Row = codec.Row{}
			}
			next := h.sourceImage(row.Row, names)
			next.size = row.Size
			if images = append(images, next); next.exists() {
				names = next.names
			}
		}
		at = later(at, found.Time)
	}
	return images, at, nil
}

// readCopy returns the copy's rows for some suspects.
func (c *comparison) readCopy(ctx context.Context, suspects []*suspect) (images []image, err error) {
	for reshapes := 0; ; reshapes++ {
		t, err := c.describe(ctx)
		if images = make([]image, len(suspects)); err != nil || t == nil {
			return images, err
		}
		for from := 0; from < len(suspects) && err == nil; from += lookUpKeys {
			to := min(from+lookUpKeys, len(suspects))
			err = c.repairer.persist(ctx, func() error { return c.readImages(ctx, t, suspects[from:to], images[from:to]) })
		}
		if err == nil {
			return images, nil
		} else if !errors.Is(err, target.ErrReshaped) || reshapes == maxReshapes {
			return nil, fmt.Errorf("reading the copy: %w", err)
		}
	}
}

func (c *comparison) readImages(ctx context.Context, t *target.Table, suspects []*suspect, images []image) error {
	h, at := hasher{seed: c.seed, exact: true}, map[string][]int{}
	var keys []target.Row
	for i, s := range suspects {
		if key, ok := c.copyKey(t, s.key); ok && at[s.id] == nil {
			keys = append(keys, key)
		}
		at[s.id] = append(at[s.id], i)
	}
	if len(keys) == 0 {
		return nil
	}
	var names []string
	var isJSON []bool
	for _, col := range t.Columns {
		names = append(names, col.Name)
		isJSON = append(isJSON, col.Type.Class == target.JSON || slices.ContainsFunc(c.columns, func(own codec.Column) bool { return own.Name == col.Name && own.Kind == codec.KindJSON }))
	}
	err := c.driver.Get(ctx, t, keys, func(row target.Row) error {
		found := image{names: names}
		if c.documents() {
			found = image{sums: []uint64{h.storedDocument(row[1])}}
		}
		for i := range found.names {
			found.sums = append(found.sums, h.cell(row[i], t.Columns[i].Type, isJSON[i]))
		}
		for _, i := range at[c.copyID(t, row)] {
			images[i] = found
		}
		return nil
	})
	if half := len(suspects) / 2; errors.Is(err, target.ErrRefused) && half > 0 { // some key is one that the copy cannot even read
		return cmp.Or(c.readImages(ctx, t, suspects[:half], images[:half]), c.readImages(ctx, t, suspects[half:], images[half:]))
	} else if errors.Is(err, target.ErrRefused) {
		return nil
	}
	return err
}
