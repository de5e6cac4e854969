package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

const (
	positionsTable = "milepost_positions"
	// catalogTable has a row for each entry. Its row with the empty key is no entry, and holds the catalog's version.
	catalogTable = "milepost_catalog"
)

// ownTables says where positions and the catalog are.
type ownTables struct {
	// positions and catalog are quoted names, or empty if the search_path has no schema to create them in.
	positions, catalog string
	// The first release's example made the positions without their column state, and no catalog.
	hasPositions, hasCatalog bool
}

// findOwnTables looks along the whole search_path before it settles for its first schema. That one
// changes when the mirror creates a schema that is named like the role, and the positions must not seem to vanish.
const findOwnTables = `
SELECT path.name::text, positions.oid IS NOT NULL AS found, catalog.oid IS NOT NULL
FROM unnest(current_schemas(false)) WITH ORDINALITY path(name, place)
JOIN pg_catalog.pg_namespace n ON n.nspname = path.name
LEFT JOIN pg_catalog.pg_class positions ON positions.relnamespace = n.oid AND positions.relname = '` + positionsTable + `'
LEFT JOIN pg_catalog.pg_class catalog ON catalog.relnamespace = n.oid AND catalog.relname = '` + catalogTable + `'
ORDER BY found DESC, path.place LIMIT 1`

func (r copyReader) ownTables(ctx context.Context) (ownTables, error) {
	if known := r.prepared.Load(); known != nil {
		return *known, nil
	}
	var own ownTables
	err := r.run(ctx, statement{sql: findOwnTables, row: func(f [][]byte) error {
		schema := string(f[0])
		own = ownTables{quote(schema, positionsTable), quote(schema, catalogTable), boolField(f[1]), boolField(f[1]) && boolField(f[2])}
		return nil
	}})
	if err == nil && own.hasCatalog {
		r.prepared.Store(&own)
	}
	return own, err
}

func (d *driver) Prepare(ctx context.Context) error {
	d.prepared.Store(nil) // so that each run finds out whether the server is there
	_, err := d.prepare(ctx)
	return err
}

func (d *driver) prepare(ctx context.Context) (ownTables, error) {
	own, err := d.ownTables(ctx)
	if err != nil || own.hasCatalog {
		return own, err
	}
	oneAtATime := statement{sql: "SELECT pg_advisory_xact_lock(hashtext('milepost'))"}
	err = d.transact(ctx, []statement{oneAtATime}, func(tx *targetTx) error {
		if own, err = tx.ownTables(ctx); err != nil || own.hasCatalog {
			return err
		}
		if own.positions == "" {
			return errors.New("postgres: no schema on the role's search_path exists and is open to it, so there is no place for " + positionsTable)
		}
		return tx.run(ctx,
			statement{sql: "CREATE TABLE IF NOT EXISTS " + own.positions +
				" (partition text PRIMARY KEY, owner bigint NOT NULL DEFAULT 1, position bytea, changes bigint NOT NULL DEFAULT 0)"},
			statement{sql: "ALTER TABLE " + own.positions + " ADD COLUMN IF NOT EXISTS state json"},
			statement{sql: "CREATE TABLE IF NOT EXISTS " + own.catalog + " (key text PRIMARY KEY, version bigint NOT NULL, entry json)"},
			statement{sql: "INSERT INTO " + own.catalog + " VALUES ('', 0) ON CONFLICT DO NOTHING"})
	})
	return own, err
}

func (d *driver) Claim(ctx context.Context, group string, p consumer.Partition) (target.Claim, target.Progress, error) {
	claim, progress := target.Claim{Key: target.PositionKey(group, p)}, target.Progress{}
	own, err := d.prepare(ctx)
	if err != nil {
		return claim, progress, err
	}
	key := []byte(claim.Key)
	steps := []statement{
		{sql: "SET LOCAL lock_timeout = " + strconv.FormatInt(d.frozenAfter.Milliseconds()/4, 10)},
		{sql: fmt.Sprintf("UPDATE %s SET partition = $1 WHERE partition = $2 AND NOT EXISTS (SELECT FROM %[1]s WHERE partition = $1)", own.positions),
			params: [][]byte{key, []byte(p.String())}},
		{sql: "INSERT INTO " + own.positions + ` AS p (partition) VALUES ($1)
			ON CONFLICT (partition) DO UPDATE SET owner = p.owner + 1 RETURNING owner, position, state`,
			params: [][]byte{key}, row: func(f [][]byte) error {
				claim.Owner, progress = bigintField(f[0]), target.Progress{Position: bytes.Clone(f[1]), State: bytes.Clone(f[2])}
				return nil
			}},
	}
	for {
		if err := d.transact(ctx, steps, func(*targetTx) error { return nil }); !errors.Is(err, errLockTimeout) {
			return claim, progress, err
		}
		if err := d.endFrozenOwner(ctx, own, key); err != nil {
			return claim, progress, err
		}
	}
}

// endFrozenOwner ends the session that has locked a partition's row, if its client froze in the middle
// of a statement. The server's own timeouts cover only a client that froze between two.
func (d *driver) endFrozenOwner(ctx context.Context, own ownTables, key []byte) error {
	return d.run(ctx, statement{sql: `SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
		WHERE backend_xid = (SELECT xmax FROM ` + own.positions + ` WHERE partition = $1) AND usename = current_user
		AND wait_event_type = 'Client' AND state_change < now() - $2::bigint * interval '1 millisecond'`,
		params: [][]byte{key, bigintParam(d.frozenAfter.Milliseconds())}})
}

func (r copyReader) Progress(ctx context.Context) (map[string]target.Progress, error) {
	all := map[string]target.Progress{}
	own, err := r.ownTables(ctx)
	if err != nil || !own.hasPositions {
		return all, err
	}
	state := "state"
	if !own.hasCatalog {
		state = "NULL"
	}
	return all, r.run(ctx, statement{sql: "SELECT partition, position, " + state + " FROM " + own.positions, row: func(f [][]byte) error {
		all[string(f[0])] = target.Progress{Position: bytes.Clone(f[1]), State: bytes.Clone(f[2])}
		return nil
	}})
}

func (r copyReader) Catalog(ctx context.Context, since int64) (version int64, entries map[string][]byte, err error) {
	entries = map[string][]byte{}
	own, err := r.ownTables(ctx)
	if err != nil || !own.hasCatalog {
		return 0, entries, err
	}
	err = r.run(ctx, statement{sql: "SELECT key, version, entry FROM " + own.catalog + " WHERE version > $1 OR key = ''",
		params: [][]byte{bigintParam(since)}, row: func(f [][]byte) error {
			if len(f[0]) == 0 {
				version = bigintField(f[1])
			} else {
				entries[string(f[0])] = bytes.Clone(f[2])
			}
			return nil
		}})
	return version, entries, err
}

func (tx *targetTx) Save(ctx context.Context, p target.Progress, changes int) error {
	if tx.claim == nil {
		return errors.New("postgres: a transaction without a claim has no position to save")
	}
	return tx.run(ctx, statement{sql: "UPDATE " + tx.own.positions + " SET position = $1, state = $2, changes = changes + $3 WHERE partition = $4",
		params: [][]byte{p.Position, p.State, bigintParam(int64(changes)), []byte(tx.claim.Key)}})
}

func (tx *targetTx) SaveCatalog(ctx context.Context, version int64, entries map[string][]byte) error {
	sql := "INSERT INTO " + tx.own.catalog + " VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET version = excluded.version, entry = excluded.entry"
	steps := []statement{{sql: sql, params: [][]byte{{}, bigintParam(version), nil}}}
	for key, entry := range entries {
		steps = append(steps, statement{sql: sql, params: [][]byte{[]byte(key), bigintParam(version), entry}})
	}
	return tx.run(ctx, steps...)
}
