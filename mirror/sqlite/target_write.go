package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// transaction holds the file's write lock.
type transaction struct {
	reader
	claim *target.Claim // nil in a repair
}

var _ target.SQLTx = (*transaction)(nil)

func (tx *transaction) exec(ctx context.Context, statement string, args ...any) error {
	_, err := tx.db.ExecContext(ctx, statement, args...)
	return tx.explain(err)
}

// nullableText binds JSON as text, which SQLite's functions can read.
func nullableText(b []byte) sql.NullString { return sql.NullString{String: string(b), Valid: b != nil} }

func (tx *transaction) Save(ctx context.Context, p target.Progress, changes int) error {
	if tx.claim == nil {
		return errors.New("the transaction has no partition to save a position for")
	}
	return tx.exec(ctx, "UPDATE milepost_positions SET position = ?, state = ?, changes = changes + ? WHERE partition = ?",
		p.Position, nullableText(p.State), changes, tx.claim.Key)
}

func (tx *transaction) SaveCatalog(ctx context.Context, version int64, entries map[string][]byte) error {
	for key, entry := range entries {
		if err := tx.exec(ctx, "REPLACE INTO milepost_catalog (key, version, entry) VALUES (?, ?, ?)", key, version, nullableText(entry)); err != nil {
			return err
		}
	}
	return tx.exec(ctx, "UPDATE milepost_catalog_version SET version = ?", version)
}

func (tx *transaction) Write(ctx context.Context, t *target.Table, c target.Changes) error {
	if err := checkColumns(t.Columns); err != nil {
		return err
	}
	run := func(ctx context.Context, s *sql.Stmt, values []any) error {
		_, err := s.ExecContext(ctx, values...)
		return tx.explain(err)
	}
	if err := tx.eachKey(ctx, t, "DELETE FROM "+quote(t.Name.String()), c.Deletes, run); err != nil {
		return err
	}
	// Upserts go first, since one may give up a unique value that a new row takes.
	return tx.eachRow(ctx, t, upsert(t), slices.Concat(c.Upserts, c.Inserts), run)
}

// upsert is not a REPLACE, which would clear the columns that t leaves out, and delete rows that share a unique value.
func upsert(t *target.Table) string {
	var assignments []string
	for i, c := range t.Columns {
		if !slices.Contains(t.Key, i) {
			assignments = append(assignments, quote(c.Name)+" = excluded."+quote(c.Name))
		}
	}
	action := "NOTHING"
	if len(assignments) > 0 {
		action = "UPDATE SET " + strings.Join(assignments, ", ")
	}
	// The alias is for a table that is itself named excluded.
	return "INSERT INTO " + quote(t.Name.String()) + " AS stored (" + nameList(t.Columns) + ") VALUES " + parameters(len(t.Columns)) +
		" ON CONFLICT (" + nameList(keyColumns(t)) + ") DO " + action
}
