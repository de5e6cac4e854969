package mirror

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/cell"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// storedLimits let through any document that a target has stored.
var storedLimits = codec.Limits{MessageBytes: math.MaxInt, Depth: 1000}

// keyOf returns a row's key, which shares its cells.
func keyOf(t *target.Table, row target.Row) target.Row {
	if len(t.Key) == 1 {
		return row[t.Key[0] : t.Key[0]+1]
	}
	key := make(target.Row, len(t.Key))
	for i, at := range t.Key {
		key[i] = row[at]
	}
	return key
}

func cloneRow(row target.Row) target.Row {
	clone := make(target.Row, len(row))
	for i, c := range row {
		clone[i] = bytes.Clone(c)
	}
	return clone
}

// identity returns text that is the same exactly for the keys of one row.
func identity(d target.Driver, t *target.Table, key target.Row) string {
	if _, spelled := d.(target.DocumentDriver); spelled {
		doc, _ := codec.ParseDocument(key[0], storedLimits) // we or the driver made it from a document
		return doc.Canonical()
	}
	if len(key) == 1 {
		return string(cell.Plain(key[0], t.Columns[t.Key[0]].Type))
	}
	var id []byte
	for i, at := range t.Key {
		plain := cell.Plain(key[i], t.Columns[at].Type)
		id = append(binary.AppendUvarint(id, uint64(len(plain))), plain...)
	}
	return string(id)
}

// documentKey returns the key of a document's row in a target.
func documentKey(d target.Driver, key codec.Row) target.Row {
	if _, spelled := d.(target.DocumentDriver); spelled {
		return target.Row{key.AppendJSON(nil)}
	}
	return target.Row{[]byte(key.Canonical())}
}

// rowKey returns the key of a SQL row in a target. It reports false if the table's key cannot have these values, which are in its order.
func rowKey(t *target.Table, values []codec.Value) (target.Row, bool) {
	key := make(target.Row, len(t.Key))
	for i, at := range t.Key {
		spelled, err := cell.Append([]byte{}, values[i], t.Columns[at].Type)
		if err != nil {
			return nil, false
		}
		key[i] = cell.Plain(spelled, t.Columns[at].Type)
	}
	return key, true
}
