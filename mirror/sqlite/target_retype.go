package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

func (tx *transaction) Retype(ctx context.Context, t *target.Table, c target.Column, keep bool) error {
	stored, err := tx.Describe(ctx, t.Name)
	if err != nil {
		return err
	} else if stored == nil {
		return fmt.Errorf("%w: there is no table %q", target.ErrReshaped, t.Name)
	}
	old, err := columnNamed(stored, c.Name)
	if err != nil || declaredType(old.Type) == declaredType(c.Type) && old.Type.Class != target.Other {
		return err
	}
	value := "NULL"
	if keep {
		if value, err = conversion(old, c.Type); err != nil {
			return err
		}
	}
	return tx.rebuild(ctx, stored, target.Column{Name: old.Name, Type: c.Type}, value)
}

// conversion returns an expression that spells a column's values as a wider type does.
func conversion(c target.Column, to target.Type) (string, error) {
	name := quote(c.Name)
	switch from := c.Type.Class; {
	case from == to.Class:
		return name, nil
	case from == target.Float: // SQLite spells a real number in its own way
		return "", fmt.Errorf("%w: SQLite cannot turn the column %q from float to %s exactly", target.ErrRefused, c.Name, to.Class)
	case to.Class == target.Float:
		return "iif(" + name + " = 'NaN', 'NaN', CAST(" + name + " AS REAL))", nil
	case to.Class == target.Bytes:
		return "CAST(" + name + " AS BLOB)", nil
	case from == target.Date && to.Class == target.DateTime:
		return "iif(" + name + " LIKE '%infinity', " + name + ", " + name + " || ' 00:00:00')", nil
	}
	return name, nil // a column of text turns an integer into its digits
}

// rebuild copies a table into one in which the column c has its new type and the given
// value, since SQLite cannot alter a type. All else about the table stays as it was.
func (tx *transaction) rebuild(ctx context.Context, t *target.Table, c target.Column, value string) error {
	name := t.Name.String()
	// The table's own statement comes first, and then those of its indexes and triggers.
	statements, err := tx.texts(ctx, `SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL
		ORDER BY type <> 'table', rowid`, name)
	if err != nil {
		return err
	}
	create, ok := replaceType(statements[0], c.Name, declaredType(c.Type))
	if !ok {
		return fmt.Errorf("%w: the definition of %q does not show the column %q", target.ErrRefused, t.Name, c.Name)
	}
	// A full-text index finds rows by their rowid, which has three names in case columns take some.
	columns, err := tx.texts(ctx, `SELECT column1 FROM (VALUES ('rowid'), ('_rowid_'), ('oid'))
		WHERE column1 NOT IN (SELECT lower(name) FROM pragma_table_xinfo(?1))
		AND EXISTS (SELECT * FROM pragma_table_list(?1) WHERE NOT wr) LIMIT 1`, name)
	if err != nil {
		return err
	}
	values := slices.Clone(columns)
	for _, column := range t.Columns {
		columns = append(columns, quote(column.Name))
		if column.Name == c.Name {
			values = append(values, value)
		} else {
			values = append(values, quote(column.Name))
		}
	}
	if err := tx.moveAside(ctx, name); err != nil {
		return err
	}
	copyRows := "INSERT OR ABORT INTO " + quote(name) + " (" + strings.Join(columns, ", ") + ") SELECT " + strings.Join(values, ", ") + " FROM " + spareTable
	for _, statement := range append([]string{create, copyRows, "DROP TABLE " + spareTable}, statements[1:]...) {
		if err := tx.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// moveAside renames a table to spareTable, and leaves the views, triggers and foreign keys that refer to it with the old name.
func (tx *transaction) moveAside(ctx context.Context, table string) error {
	err := tx.exec(ctx, "PRAGMA legacy_alter_table = ON; ALTER TABLE "+quote(table)+" RENAME TO "+spareTable)
	// The setting belongs to the connection, so a rollback would not undo it.
	return errors.Join(err, tx.exec(context.WithoutCancel(ctx), "PRAGMA legacy_alter_table = OFF"))
}
