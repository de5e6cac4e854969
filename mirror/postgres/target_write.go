package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

const (
	// minCopyRows is how many inserts repay COPY's round trip and savepoint.
	minCopyRows = 50
	// upsertsAfterCollision is how many of a table's writes do without COPY, after one that met an existing row.
	upsertsAfterCollision = 16
)

// Write sends inserts by COPY, which is the fastest way in by far but fails if a row exists. The rest go as arrays.
func (tx *targetTx) Write(ctx context.Context, t *target.Table, c target.Changes) error {
	table, err := newCopyTable(t)
	if err != nil {
		return err
	}
	if len(c.Inserts) < minCopyRows || tx.collisions.expected(table.name) {
		return tx.deleteAndUpsert(ctx, table, c.Deletes, slices.Concat(c.Upserts, c.Inserts))
	}
	if err := tx.deleteAndUpsert(ctx, table, c.Deletes, c.Upserts); err != nil {
		return err
	}
	for rows := range portions(c.Inserts) {
		copied, err := tx.copyIn(ctx, table, rows)
		if err == nil && !copied {
			tx.collisions.note(table.name)
			err = tx.deleteAndUpsert(ctx, table, nil, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteAndUpsert takes one round trip, unless the upserts need several statements.
func (tx *targetTx) deleteAndUpsert(ctx context.Context, t *copyTable, deletes, upserts []target.Row) error {
	var steps []statement
	for keys := range portions(deletes) {
		params, err := t.key.arrays(keys)
		if err != nil {
			return err
		}
		steps = append(steps, statement{sql: fmt.Sprintf("DELETE FROM %s t USING (%s) g WHERE %s", t.name, t.key.given(), t.sameKey()), params: params})
	}
	for rows := range portions(upserts) {
		params, err := t.columns.arrays(rows)
		if err != nil {
			return err
		}
		if err := tx.run(ctx, append(steps, statement{sql: t.upsertSQL(), params: params})...); err != nil {
			return err
		}
		steps = nil
	}
	if len(steps) == 0 {
		return nil
	}
	return tx.run(ctx, steps...)
}

func (t *copyTable) upsertSQL() string {
	values := slices.DeleteFunc(slices.Clone(t.columns), func(c copyColumn) bool {
		return slices.ContainsFunc(t.key, func(k copyColumn) bool { return k.Name == c.Name })
	})
	onConflict := "DO NOTHING"
	if len(values) > 0 {
		onConflict = fmt.Sprintf("DO UPDATE SET (%s) = ROW(%s)", values.names(""), values.names("excluded."))
	}
	return fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE %s ON CONFLICT (%s) %s",
		t.name, t.columns.names(""), t.columns.given(), t.key.names(""), onConflict)
}

// copyIn adds the rows. It reports false, and adds none, if they break a constraint, as they do if one exists.
func (tx *targetTx) copyIn(ctx context.Context, t *copyTable, rows []target.Row) (bool, error) {
	text, err := t.columns.copyText(rows)
	if err != nil {
		return false, err
	}
	sql := fmt.Sprintf("SAVEPOINT inserts; COPY %s (%s) FROM STDIN; RELEASE inserts", t.name, t.columns.names(""))
	switch _, err := tx.session.conn.CopyFrom(ctx, bytes.NewReader(text), sql); {
	case err == nil:
		return true, nil
	case hasState(err, classConstraint):
		return false, tx.run(ctx, statement{sql: "ROLLBACK TO inserts"}, statement{sql: "RELEASE inserts"})
	default:
		return false, tx.session.server.classifyForTarget(ctx, err)
	}
}

// copyEscapes has the letter that follows a backslash, for each byte that needs one in COPY's text format.
var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func (columns copyColumns) copyText(rows []target.Row) ([]byte, error) {
	size := 0
	for _, row := range rows {
		size += sizeOf(row) // its allowance for each cell leaves room for some escapes
	}
	dst := make([]byte, 0, size)
	for _, row := range rows {
		for i := range columns {
			c := &columns[i].Column
			text, err := serverText(c, row[i])
			switch {
			case err != nil:
				return nil, err
			case text == nil:
				dst = append(dst, `\N`...)
			case c.Type.Class == target.Bytes:
				dst = hex.AppendEncode(append(dst, `\\x`...), text)
			default:
				start := 0
				for at, b := range text {
					if letter := copyEscapes[b]; letter != 0 {
						dst, start = append(append(dst, text[start:at]...), '\\', letter), at+1
					}
				}
				dst = append(dst, text[start:]...)
			}
			dst = append(dst, '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst, nil
}

// collisions remembers the tables whose inserts were not new. In a replay or a second load the next ones
// will not be either, and each COPY that fails is wasted work and an error in the server's log.
type collisions struct {
	mu          sync.Mutex
	upsertsLeft map[string]int
}

func (c *collisions) note(table string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upsertsLeft == nil {
		c.upsertsLeft = map[string]int{}
	}
	c.upsertsLeft[table] = upsertsAfterCollision
}

// expected reports whether this write of the table should do without COPY.
func (c *collisions) expected(table string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upsertsLeft[table] == 0 {
		delete(c.upsertsLeft, table)
		return false
	}
	c.upsertsLeft[table]--
	return true
}
