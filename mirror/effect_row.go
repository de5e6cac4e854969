package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file makes the stored row of one change.

func (f *effect) document(c *change, base target.Row) (target.Row, error) {
	doc := c.After
	switch {
	case !doc.IsZero():
	case c.Patch == nil:
		return nil, refuse("the change lacks its document; give the mirror a Source")
	case base == nil:
		return nil, refuse("it patches a document that the copy does not have; give the mirror a Source")
	default:
		stored, err := codec.ParseDocument(base[1], storedLimits)
		if err == nil {
			doc, err = c.Patch.Apply(stored)
		}
		if err != nil {
			return nil, refuse("its patch does not fit the copy's document (%w); give the mirror a Source", err)
		}
	}
	key := c.Key
	if id := doc.Get("_id"); id.Kind() == codec.KindText && id.String() != key.Get("_id").String() { // as under a collation
		key, _ = codec.ParseDocument(append(id.AppendJSON([]byte(`{"_id":`)), '}'), storedLimits)
	}
	return target.Row{documentKey(f.x.driver, key)[0], doc.AppendJSON(nil)}, nil
}

// row returns the cells of a change's row.
func (f *effect) row(c *change, base target.Row) (row target.Row, nulls []*column, err error) {
	p, own := f.x.plan(*c), c.After.Columns()
	f.values = append(f.values[:0], make([]codec.Value, len(own))...)
	next := 0
	for name, v := range c.After.All() {
		for own[next].Name != name {
			next++
		}
		f.values[next] = v
		next++
	}
	if len(f.cells) < len(p.columns) {
		f.cells = make([][]byte, len(p.columns)*min(len(f.changes), 256))
	}
	row, f.cells = f.cells[:len(p.columns):len(p.columns)], f.cells[len(p.columns):]
	for i, col := range p.columns {
		var v codec.Value
		isKey := slices.Contains(f.part.Key, i)
		if p.at[i] >= 0 {
			if v = f.values[p.at[i]]; v.Kind() == codec.KindAbsent && isKey {
				v = c.Key.Get(own[p.at[i]].Name)
			}
		}
		switch {
		case v.Kind() > codec.KindNull:
			if row[i], err = f.cell(c, col, v); err != nil {
				return nil, nil, err
			}
			if isKey {
				row[i] = cell.Plain(row[i], col.Type)
			}
		case isKey:
			return nil, nil, refuse("it has no value in the key's column %q", col.Name)
		case v.Kind() == codec.KindNull:
			if col.Doubt != nil {
				nulls = append(nulls, col)
			}
		case p.at[i] < 0 && col.Fill != nil:
			row[i] = col.Fill.Cell
		case p.at[i] < 0 && col.Doubt != nil: // its DDL will fill it
		case base != nil && p.at[i] >= 0 && base[i] == nil && col.Doubt != nil:
			return nil, nil, f.x.undecided(c, col)
		case base != nil:
			row[i] = base[i]
		case p.at[i] >= 0:
			return nil, nil, refuse("it leaves out the column %q of a row that the copy does not have; give the mirror a Source", col.Name)
		}
	}
	return row, nulls, nil
}

func (f *effect) cell(c *change, col *column, v codec.Value) ([]byte, error) {
	const slabBytes = 64 << 10
	if cap(f.text) < 256 {
		f.text = make([]byte, 0, min(slabBytes, 512*len(f.changes)))
	}
	text, err := cell.Append(f.text, v, col.Type)
	switch {
	case errors.Is(err, cell.ErrMisfit), err == nil && col.Blank:
		return nil, f.misfit(c, col, v)
	case err != nil:
		return nil, refuse("the value of its column %q cannot be read: %w", col.Name, err)
	case len(text) <= cap(f.text):
		f.text = text[len(text):]
	}
	return text[:len(text):len(text)], nil
}

// misfit acts on a value that its column does not hold. It never returns nil.
func (f *effect) misfit(c *change, col *column, v codec.Value) error {
	x, own := f.x, cell.Of(v)
	joined, joins := cell.Join(col.Type, own)
	switch {
	case col.Blank && (!joins || col.Declared.Class == ""):
		joined = own
	case col.Blank:
	case !joins && x.source != nil && !c.fromSource:
		c.suspect = true
		return errAgain
	case !joins, joined == col.Type:
		return refuse("its column %q has a value of the kind %s, which the copy's %s column cannot hold", col.Name, v.Kind(), col.Type.Class)
	}
	if err := x.mayAlter(); err != nil {
		return err
	}
	if err := x.retype(f.table, col, joined, !col.Blank); err != nil {
		return err
	}
	col.Blank = false
	return cmp.Or(x.sight(*c, col, own, ""), errAgain) // the rows may not declare a type, or a time's fraction
}

// undecided refuses a partial row that leaves a doubted column NULL, which may or may not stand for its default.
func (x *txn) undecided(c *change, col *column) error {
	return &ChangeError{Table: c.table.Name, Position: c.Pos.String(), NeedsSource: true,
		Problem: fmt.Sprintf("a change that leaves out the new column %q has come ahead of that column's DDL", col.Name)}
}
