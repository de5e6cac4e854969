package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// spareTable is a name that a table has for a moment, inside one transaction.
const spareTable = "milepost_spare"

func (tx *transaction) Create(ctx context.Context, t *target.Table, _ target.Model) error {
	if err := checkColumns(t.Columns); err != nil {
		return err
	}
	var definitions strings.Builder
	for i, c := range t.Columns {
		definitions.WriteString("\n  " + quote(c.Name) + " " + declaredType(c.Type))
		if slices.Contains(t.Key, i) {
			definitions.WriteString(" NOT NULL")
		}
		definitions.WriteString(",")
	}
	return tx.exec(ctx, "CREATE TABLE "+quote(t.Name.String())+" ("+definitions.String()+"\n  PRIMARY KEY ("+nameList(keyColumns(t))+"))")
}

func (tx *transaction) Drop(ctx context.Context, name codec.Name) error {
	return tx.exec(ctx, "DROP TABLE IF EXISTS "+quote(name.String()))
}

func (tx *transaction) Rename(ctx context.Context, from, to codec.Name) error {
	// SQLite would refuse a change of case alone in one step.
	if err := tx.alter(ctx, from, "RENAME TO "+spareTable); err != nil {
		return err
	}
	return tx.exec(ctx, "ALTER TABLE "+spareTable+" RENAME TO "+quote(to.String()))
}

func (tx *transaction) alter(ctx context.Context, table codec.Name, action string) error {
	return tx.exec(ctx, "ALTER TABLE "+quote(table.String())+" "+action)
}

func (tx *transaction) Empty(ctx context.Context, name codec.Name) error {
	return tx.exec(ctx, "DELETE FROM "+quote(name.String()))
}

func (tx *transaction) AddColumn(ctx context.Context, t *target.Table, c target.Column, fill []byte) error {
	if err := checkColumns(append(slices.Clone(t.Columns), c)); err != nil {
		return err
	}
	if err := tx.alter(ctx, t.Name, "ADD COLUMN "+quote(c.Name)+" "+declaredType(c.Type)); err != nil {
		return err
	}
	return tx.fill(ctx, t.Name, c, fill)
}

func (tx *transaction) Fill(ctx context.Context, t *target.Table, column string, cell []byte) error {
	c, err := columnNamed(t, column)
	if err != nil {
		return err
	}
	return tx.fill(ctx, t.Name, c, cell)
}

func (tx *transaction) fill(ctx context.Context, table codec.Name, c target.Column, cell []byte) error {
	value, err := valueOf(c, cell)
	if err != nil || value == nil {
		return err
	}
	return tx.exec(ctx, "UPDATE "+quote(table.String())+" SET "+quote(c.Name)+" = ? WHERE "+quote(c.Name)+" IS NULL", value)
}

func (tx *transaction) DropColumn(ctx context.Context, t *target.Table, name string) error {
	// SQLite refuses to drop a column that an index lists, where the source dropped both.
	indexes, err := tx.texts(ctx, `SELECT DISTINCT i.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c
		WHERE i.origin = 'c' AND c.name = ? COLLATE NOCASE`, t.Name.String(), name)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if err := tx.exec(ctx, "DROP INDEX "+quote(index)); err != nil {
			return err
		}
	}
	return tx.alter(ctx, t.Name, "DROP COLUMN "+quote(name))
}

func (tx *transaction) RenameColumn(ctx context.Context, t *target.Table, from, to string) error {
	if err := checkName(to); err != nil {
		return err
	}
	return tx.alter(ctx, t.Name, "RENAME COLUMN "+quote(from)+" TO "+quote(to))
}

func columnNamed(t *target.Table, name string) (target.Column, error) {
	for _, c := range t.Columns {
		if foldCase(c.Name) == foldCase(name) {
			return c, nil
		}
	}
	return target.Column{}, fmt.Errorf("%w: %q has no column %q", target.ErrReshaped, t.Name, name)
}
