package mirror

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// keyList names a table of the mirror's own that lists some keys of a copied table, or is empty for none.
// Marks are kept there so that the copied tables have only the source's columns.
type keyList string

// listed is a document of a keyList.
type listed struct {
	ID  string     `json:"_id"` // a hash, since a key may be too long for an index
	Key target.Row `json:"key,omitempty"`
}

func (l keyList) table() *target.Table {
	return target.Documents(codec.Name{Database: target.OwnDatabase, Table: string(l)})
}

func (x *txn) newList() (keyList, error) {
	l := keyList("keys_" + strings.ToLower(rand.Text()))
	return l, x.tx.Create(x.ctx, l.table(), target.Model{})
}

// dropList drops a list if there is one, and clears its name.
func (x *txn) dropList(l *keyList) error {
	if *l == "" {
		return nil
	}
	name := l.table().Name
	*l = ""
	return x.tx.Drop(x.ctx, name)
}

// editList adds and removes keys of a table.
func (x *txn) editList(l keyList, of *target.Table, add, remove []target.Row) error {
	_, spelled := x.driver.(target.DocumentDriver)
	id := func(key target.Row) (hash string, cell []byte) {
		sum := sha256.Sum256([]byte(identity(x.driver, of, key)))
		if hash = hex.EncodeToString(sum[:16]); spelled {
			return hash, []byte(`{"_id":"` + hash + `"}`)
		}
		return hash, []byte(hash)
	}
	var c target.Changes
	for _, key := range add {
		hash, cell := id(key)
		doc, _ := json.Marshal(listed{hash, key}) // no field can fail
		c.Inserts = append(c.Inserts, target.Row{cell, doc})
	}
	for _, key := range remove {
		_, cell := id(key)
		c.Deletes = append(c.Deletes, target.Row{cell})
	}
	if len(add)+len(remove) == 0 {
		return nil
	}
	return x.tx.Write(x.ctx, l.table(), c)
}

// listPage adds to a list the keys of those rows that match, among a page that follows the cursor. It returns the next cursor, or nil.
func (x *txn) listPage(l keyList, of *target.Table, cursor []byte, match func(target.Row) bool) (next []byte, err error) {
	var keys []target.Row
	if next, err = x.tx.Scan(x.ctx, of, cursor, pageRows, func(row target.Row) error {
		if match(row) {
			keys = append(keys, cloneRow(keyOf(of, row)))
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return next, x.editList(l, of, keys, nil)
}

// readList returns up to limit of a list's keys.
func (x *txn) readList(l keyList, limit int) (keys []target.Row, err error) {
	_, err = x.tx.Scan(x.ctx, l.table(), nil, limit, func(row target.Row) error {
		var doc listed
		if err := json.Unmarshal(row[1], &doc); err != nil || len(doc.Key) == 0 {
			return fmt.Errorf("the mirror's list %q is damaged", l)
		}
		keys = append(keys, doc.Key)
		return nil
	})
	return keys, err
}
