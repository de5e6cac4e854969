package postgres

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// copyReader reads the copy, inside a transaction or outside.
type copyReader struct {
	run      func(context.Context, ...statement) error // as [session.run]
	prepared *atomic.Pointer[ownTables]
}

// describeCopy gives a row for each column, or one with a NULL name if there is none. For a
// domain it gives the type beneath, since that and its modifier decide what would be cut or rounded.
const describeCopy = `
SELECT c.relkind IN ('r', 'p'), a.attname::text, base.oid::bigint, base.modifier::bigint, format_type(base.oid, -1),
	coalesce(i.indnkeyatts, 0)::bigint,
	coalesce(array_position((i.indkey::int2[])[0:i.indnkeyatts - 1], a.attnum), 0)::bigint
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
LEFT JOIN LATERAL (
	WITH RECURSIVE under(oid, modifier, depth) AS (
		SELECT a.atttypid, a.atttypmod, 0
		UNION ALL SELECT t.typbasetype, t.typtypmod, depth + 1 FROM pg_catalog.pg_type t, under WHERE t.oid = under.oid AND t.typtype = 'd'
	) SELECT * FROM under ORDER BY depth DESC LIMIT 1
) base ON true
LEFT JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indisprimary
WHERE n.nspname = $1 AND c.relname = $2 ORDER BY a.attnum`

func (r copyReader) Describe(ctx context.Context, name codec.Name) (*target.Table, error) {
	quoted, err := tableSQL(name)
	if err != nil {
		return nil, err
	}
	var t *target.Table
	keyColumnsLeft := 0
	err = r.run(ctx, statement{sql: describeCopy, params: [][]byte{[]byte(schemaOf(name)), []byte(name.Table)}, row: func(f [][]byte) error {
		isTable, column, keyColumns, placeInKey := boolField(f[0]), f[1], bigintField(f[5]), bigintField(f[6])
		if !isTable {
			return refusedf("%s exists, and is not a table", quoted)
		}
		if t == nil {
			t, keyColumnsLeft = &target.Table{Name: name, Key: make([]int, keyColumns)}, int(keyColumns)
		}
		if placeInKey > 0 {
			t.Key[placeInKey-1] = len(t.Columns)
			keyColumnsLeft--
		}
		if column != nil {
			t.Columns = append(t.Columns, target.Column{Name: string(column), Type: describedType(uint32(bigintField(f[2])), int(bigintField(f[3])), string(f[4]))})
		}
		return nil
	}})
	switch {
	case err != nil:
		return nil, err
	case keyColumnsLeft > 0:
		return nil, refusedf("the primary key of %s has a generated column", quoted)
	}
	return t, nil
}

func (r copyReader) Scan(ctx context.Context, t *target.Table, cursor []byte, limit int, yield func(target.Row) error) (next []byte, err error) {
	const noFingerprint = 0 // the mirror knows when a table's key changes
	table, err := newCopyTable(t)
	if err != nil {
		return nil, err
	}
	params, after := [][]byte{bigintParam(int64(limit))}, ""
	if cursor != nil {
		key, err := decodeCursor(cursor, noFingerprint, len(t.Key))
		if err != nil {
			return nil, fmt.Errorf("postgres: %w: the cursor is not for the key of %s", target.ErrReshaped, table.name)
		}
		params = append(params, key...)
		after = fmt.Sprintf("WHERE %s > (%s)", table.comparableKey(), table.key.list(func(i int, c *copyColumn) string { return c.param(i + 2) }))
	}
	query := table.yielding(yield)
	query.sql = fmt.Sprintf("SELECT %s FROM %s t %s ORDER BY %s LIMIT $1", table.columns.names("t."), table.name, after, table.key.names("t."))
	query.params = params
	convert, left := query.row, limit
	query.row = func(fields [][]byte) error {
		if left--; left == 0 {
			key := make([][]byte, len(t.Key))
			for n, i := range t.Key {
				key[n] = fields[i]
			}
			next = encodeCursor(noFingerprint, key)
		}
		return convert(fields)
	}
	if err := r.run(ctx, query); err != nil {
		return nil, err
	}
	return next, nil
}

func (r copyReader) Get(ctx context.Context, t *target.Table, keys []target.Row, yield func(target.Row) error) error {
	table, err := newCopyTable(t)
	if err != nil {
		return err
	}
	query := table.yielding(yield)
	// The LIMIT keeps this a probe of the index for each key in turn.
	query.sql = fmt.Sprintf("SELECT r.* FROM (%s) g, LATERAL (SELECT %s FROM %s t WHERE %s LIMIT 1) r",
		table.key.given(), table.columns.names("t."), table.name, table.sameKey())
	for some := range portions(keys) {
		if query.params, err = table.key.arrays(some); err != nil {
			return err
		}
		if err := r.run(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// yielding returns a statement, still without its SQL, that yields the table's rows from the connection's own buffer.
func (t *copyTable) yielding(yield func(target.Row) error) statement {
	formats := make([]int16, len(t.columns))
	for i, c := range t.columns {
		if c.Type.Class == target.Bytes {
			formats[i] = pgx.BinaryFormatCode
		}
	}
	return statement{formats: formats, row: func(fields [][]byte) error {
		for i, field := range fields {
			if field != nil {
				fields[i] = cellOf(t.columns[i].Type.Class, field)
			}
		}
		return yield(fields)
	}}
}
