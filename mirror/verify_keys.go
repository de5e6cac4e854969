package mirror

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file pairs the two sides' tables and keys.

// comparison is that of one table.
type comparison struct {
	*verifier
	name codec.Name
	// columns and key are the source's, as the comparison began. Both are nil for documents.
	columns, key []codec.Column
	keyLayout    *codec.Columns

	// suspects have yet to be read again. The open ones still differed then.
	suspects, open []*suspect
	prepared       bool // the copy is ready for a repair
}

func (v *verifier) newComparison(ctx context.Context, name codec.Name) (*comparison, error) {
	var first source.Chunk
	err := v.repairer.persist(ctx, func() (err error) {
		first, err = v.Source.Scan(ctx, source.Scan{Read: source.Read{Table: name, Bytes: 1}, Rows: 1})
		return err
	})
	if err != nil {
		return nil, &consumer.SourceError{Table: name, Err: err}
	}
	c := &comparison{verifier: v, name: name, columns: first.Columns}
	c.key = slices.DeleteFunc(slices.Clone(c.columns), func(c codec.Column) bool { return !c.Key })
	if len(first.Rows) > 0 {
		c.columns, c.key = first.Rows[0].Row.Columns(), first.Rows[0].Key.Columns()
	}
	c.keyLayout = codec.NewColumns(c.key)
	_, err = c.describe(ctx)
	return c, err
}

func (c *comparison) documents() bool { return c.columns == nil }

// describe returns the copy's table as it is now, or nil. Its Key is in the order of the source's.
func (c *comparison) describe(ctx context.Context) (t *target.Table, err error) {
	if err := c.repairer.persist(ctx, func() error {
		t, err = c.driver.Describe(ctx, c.name)
		return err
	}); err != nil || t == nil {
		return nil, err
	}
	if err := checkKey(t); err != nil {
		return nil, err
	}
	documents := target.Documents(c.name)
	if c.documents() && hasColumns(t, documents) {
		return documents, nil
	}
	var key []int
	for _, k := range c.key {
		key = append(key, slices.IndexFunc(t.Columns, func(c target.Column) bool { return c.Name == k.Name }))
	}
	if c.documents() || !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(t.Key))) {
		return nil, errors.New("it has another key in the copy than in the source, so their rows cannot be paired; load it again")
	}
	t.Key = key
	return t, nil
}

// sourceID and copyID are the same for one row's keys.
func (c *comparison) sourceID(key codec.Row) string {
	if c.documents() {
		return key.Canonical()
	}
	id := make([]byte, 0, 64)
	for _, k := range c.key {
		id = cell.AppendValueKey(id, key.Get(k.Name))
		id = binary.AppendUvarint(id, uint64(len(id)))
	}
	return string(id)
}

func (c *comparison) copyID(t *target.Table, row target.Row) string {
	if c.documents() {
		return identity(c.driver, t, row[:1])
	}
	id := make([]byte, 0, 64)
	for _, at := range t.Key {
		id = cell.AppendCellKey(id, row[at], t.Columns[at].Type)
		id = binary.AppendUvarint(id, uint64(len(id)))
	}
	return string(id)
}

// copyKey reports false for a key that the copy's table cannot have.
func (c *comparison) copyKey(t *target.Table, key codec.Row) (target.Row, bool) {
	if c.documents() {
		return documentKey(c.driver, key), true
	}
	values := make([]codec.Value, len(c.key))
	for i, k := range c.key {
		values[i] = key.Get(k.Name)
	}
	roomy := *t
	roomy.Columns = slices.Clone(t.Columns)
	for _, at := range t.Key { // SQLite does not keep to a column's size
		if col := &roomy.Columns[at].Type; col.Class == target.Text || col.Class == target.Decimal {
			col.Size = 0
		}
	}
	return rowKey(&roomy, values)
}

// sourceKey returns the key of a row of the copy's. It reports false if the source cannot have that, and the key is then only to be shown.
func (c *comparison) sourceKey(ctx context.Context, t *target.Table, key target.Row) (_ codec.Row, possible bool, err error) {
	if c.documents() {
		return c.documentID(ctx, t, key)
	}
	values, possible := make([]codec.Value, len(key)), true
	for i, at := range t.Key {
		if values[i] = cell.Value(key[i], t.Columns[at].Type, c.key[i].Kind); values[i].Kind() == codec.KindAbsent {
			values[i], possible = codec.TextValue(key[i]), false
		}
	}
	return c.keyLayout.Row(values), possible, nil
}

func (c *comparison) documentID(ctx context.Context, t *target.Table, key target.Row) (id codec.Row, possible bool, err error) {
	if _, spelled := c.driver.(target.DocumentDriver); spelled {
		id, err = codec.ParseDocument(key[0], storedLimits)
		return id, true, err
	}
	is := func(value string) bool {
		id, _ = codec.ParseDocument([]byte(`{"_id":`+value+`}`), storedLimits) // if it fails, the row is zero
		return !id.IsZero() && id.Canonical() == string(key[0])
	}
	if hex, ok := strings.CutPrefix(string(key[0]), "oid:"); ok && is(`{"$oid":"`+hex+`"}`) || is(string(key[0])) {
		return id, true, nil
	}
	var members map[string]json.RawMessage // a rarer type of id has to be taken from its document
	if err := c.repairer.persist(ctx, func() error {
		return c.driver.Get(ctx, t, []target.Row{key}, func(row target.Row) error {
			_ = json.Unmarshal(row[1], &members) // if it fails, there is no id
			return nil
		})
	}); err != nil || is(string(members["_id"])) {
		return id, true, err
	}
	is(string(codec.TextValue(key[0]).AppendJSON(nil)))
	return id, false, nil
}
