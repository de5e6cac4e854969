package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// change runs statements that change a table. What the server does not support there, such as to
// retype a column that a view uses, it will refuse again.
func (tx *targetTx) change(ctx context.Context, statements ...statement) error {
	err := tx.run(ctx, statements...)
	if errors.Is(err, errNotSupported) {
		return fmt.Errorf("%w: %w", target.ErrRefused, err)
	}
	return err
}

func sqlf(format string, args ...any) statement { return statement{sql: fmt.Sprintf(format, args...)} }

// ensureSchema looks first, because CREATE SCHEMA IF NOT EXISTS needs its privilege even if the schema exists.
func (tx *targetTx) ensureSchema(ctx context.Context, schema string) error {
	exists := false
	err := tx.run(ctx, statement{sql: "SELECT true FROM pg_catalog.pg_namespace WHERE nspname = $1", params: [][]byte{[]byte(schema)},
		row: func([][]byte) error { exists = true; return nil }})
	if err != nil || exists {
		return err
	}
	return tx.change(ctx, sqlf("CREATE SCHEMA %s", quote(schema)))
}

func (tx *targetTx) Create(ctx context.Context, t *target.Table, _ target.Model) error {
	table, err := newCopyTable(t)
	if err != nil {
		return err
	}
	definitions := make([]string, len(t.Columns))
	for i, c := range table.columns {
		declared, err := typeSQL(c.Column, slices.Contains(t.Key, i))
		if err != nil {
			return err
		}
		definitions[i] = c.quoted + " " + declared
	}
	if err := tx.ensureSchema(ctx, schemaOf(t.Name)); err != nil {
		return err
	}
	// The index's usual name, orders_pkey, may be that of a table still to come.
	return tx.change(ctx, sqlf("CREATE TABLE %s (%s, CONSTRAINT %s PRIMARY KEY (%s))", table.name, strings.Join(definitions, ", "), unusedName(), table.key.names("")))
}

func (tx *targetTx) Drop(ctx context.Context, name codec.Name) error {
	table, err := tableSQL(name)
	if err != nil {
		return err
	}
	return tx.change(ctx, sqlf("DROP TABLE IF EXISTS %s RESTRICT", table))
}

func (tx *targetTx) Empty(ctx context.Context, name codec.Name) error {
	table, err := tableSQL(name)
	if err != nil {
		return err
	}
	return tx.change(ctx, sqlf("TRUNCATE %s RESTRICT", table))
}

func (tx *targetTx) Rename(ctx context.Context, from, to codec.Name) error {
	table, fromErr := tableSQL(from)
	_, toErr := tableSQL(to)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	oldSchema, newSchema := schemaOf(from), schemaOf(to)
	if oldSchema == newSchema {
		return tx.change(ctx, sqlf("ALTER TABLE %s RENAME TO %s", table, quote(to.Table)))
	}
	// A table moves with its name and its key's, and either may be taken in the new schema.
	var steps []statement
	err := tx.run(ctx, statement{sql: "SELECT conname::text FROM pg_catalog.pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'",
		params: [][]byte{[]byte(table)}, row: func(f [][]byte) error {
			steps = append(steps, sqlf("ALTER TABLE %s RENAME CONSTRAINT %s TO %s", table, quote(string(f[0])), unusedName()))
			return nil
		}})
	if err != nil {
		return err
	}
	if err := tx.ensureSchema(ctx, newSchema); err != nil {
		return err
	}
	moving := unusedName()
	return tx.change(ctx, append(steps,
		sqlf("ALTER TABLE %s RENAME TO %s", table, moving),
		sqlf("ALTER TABLE %s SET SCHEMA %s", quote(oldSchema, moving), quote(newSchema)),
		sqlf("ALTER TABLE %s RENAME TO %s", quote(newSchema, moving), quote(to.Table)))...)
}

func (tx *targetTx) AddColumn(ctx context.Context, t *target.Table, c target.Column, fill []byte) error {
	table, tableErr := tableSQL(t.Name)
	column, columnErr := newCopyColumn(c)
	declared, typeErr := typeSQL(c, false)
	text, fillErr := serverText(&c, fill)
	if err := cmp.Or(tableErr, columnErr, typeErr, fillErr); err != nil {
		return err
	}
	add := fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", table, column.quoted, declared)
	if fill == nil {
		return tx.change(ctx, statement{sql: add})
	}
	// A default fills the rows without rewriting them. DDL takes no parameters, so the value goes by way of a setting.
	return tx.change(ctx,
		statement{sql: "SELECT set_config('milepost.fill', " + column.param(1) + "::text, true)", params: [][]byte{text}},
		sqlf("%s DEFAULT current_setting('milepost.fill')::%s", add, column.cast),
		sqlf("ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", table, column.quoted))
}

func (tx *targetTx) DropColumn(ctx context.Context, t *target.Table, name string) error {
	table, tableErr := tableSQL(t.Name)
	column, columnErr := columnSQL(name)
	if err := cmp.Or(tableErr, columnErr); err != nil {
		return err
	}
	return tx.change(ctx, sqlf("ALTER TABLE %s DROP COLUMN %s RESTRICT", table, column))
}

func (tx *targetTx) RenameColumn(ctx context.Context, t *target.Table, from, to string) error {
	table, tableErr := tableSQL(t.Name)
	oldName, fromErr := columnSQL(from)
	newName, toErr := columnSQL(to)
	if err := cmp.Or(tableErr, fromErr, toErr); err != nil {
		return err
	}
	return tx.change(ctx, sqlf("ALTER TABLE %s RENAME COLUMN %s TO %s", table, oldName, newName))
}

// describeColumn returns the quoted name of a table, and one of its columns as the server has it.
func (tx *targetTx) describeColumn(ctx context.Context, name codec.Name, column string) (table string, c copyColumn, inKey bool, err error) {
	t, err := tx.Describe(ctx, name)
	if err != nil {
		return "", c, false, err
	}
	table = quote(schemaOf(name), name.Table)
	if t != nil {
		if i := slices.IndexFunc(t.Columns, func(c target.Column) bool { return c.Name == column }); i >= 0 {
			c, err = newCopyColumn(t.Columns[i])
			return table, c, slices.Contains(t.Key, i), err
		}
	}
	return "", c, false, fmt.Errorf("postgres: %w: %s has no column %q", target.ErrReshaped, table, column)
}

func (tx *targetTx) Retype(ctx context.Context, t *target.Table, c target.Column, keep bool) error {
	table, old, inKey, err := tx.describeColumn(ctx, t.Name, c.Name)
	if err != nil {
		return err
	}
	was, oldErr := typeSQL(old.Column, inKey)
	declared, newErr := typeSQL(c, inKey)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return err
	}
	// Times are spelled without their scale, but a table that the mirror did not create may declare one.
	if was == declared && (!hasSeconds(c.Type.Class) || old.Type.Scale >= c.Type.Scale) {
		return nil
	}
	value := "NULL"
	if keep {
		if value, err = widenedSQL(old, c); err != nil {
			return err
		}
	}
	return tx.change(ctx, sqlf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", table, old.quoted, declared, value))
}

// widenedSQL returns the old column's value, in a form that the server can store in the new one.
func widenedSQL(old copyColumn, c target.Column) (string, error) {
	cast, err := castSQL(c)
	switch {
	case cast == old.cast: // without a cast the server sees that it need not rewrite the table
		return old.quoted, err
	case old.Type.Class == target.Bool:
		return old.quoted + "::integer::" + cast, err
	case old.Type.Class == target.Float && c.Type.Class == target.Decimal: // the direct cast rounds to 6 or 15 digits
		return old.quoted + "::text::" + cast, err
	case old.cast == "inet": // the cast would add /32 to an address
		return "abbrev(" + old.quoted + ")::" + cast, err
	}
	return old.quoted + "::" + cast, err
}

func (tx *targetTx) Fill(ctx context.Context, t *target.Table, column string, cell []byte) error {
	table, c, _, err := tx.describeColumn(ctx, t.Name, column)
	if err != nil {
		return err
	}
	text, err := serverText(&c.Column, cell)
	if err != nil {
		return err
	}
	return tx.run(ctx, statement{sql: fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", table, c.quoted, c.param(1)), params: [][]byte{text}})
}
