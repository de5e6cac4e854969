package postgres

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// The most that one statement carries, unless a single row is larger. They bound the memory on both sides.
const (
	maxStatementRows  = 16 << 10
	maxStatementBytes = 8 << 20
)

// copyTable is a table of the copy, spelled for statements. These call it t, and the rows that they are given g.
type copyTable struct {
	name         string // quoted
	columns, key copyColumns
}

type copyColumns []copyColumn

type copyColumn struct {
	target.Column
	quoted string
	cast   string // see [castSQL]
}

func newCopyTable(t *target.Table) (*copyTable, error) {
	name, err := tableSQL(t.Name)
	if err != nil {
		return nil, err
	}
	if len(t.Key) == 0 {
		return nil, refusedf("the table %s has no primary key", name)
	}
	table := &copyTable{name: name, columns: make(copyColumns, len(t.Columns))}
	for i, c := range t.Columns {
		if table.columns[i], err = newCopyColumn(c); err != nil {
			return nil, err
		}
	}
	for _, i := range t.Key {
		// A key that is too wide for its column is no fault in a look-up or a delete. It just finds nothing.
		c := table.columns[i]
		if c.Type.Size, c.Type.Scale = 0, maxTimeScale; c.Type.Class == target.Int {
			c.cast = "bigint"
		}
		table.key = append(table.key, c)
	}
	return table, nil
}

func newCopyColumn(c target.Column) (copyColumn, error) {
	quoted, nameErr := columnSQL(c.Name)
	cast, typeErr := castSQL(c)
	return copyColumn{c, quoted, cast}, cmp.Or(nameErr, typeErr)
}

// sentAs returns the type in which the column's cells travel.
func (c *copyColumn) sentAs() (name string, oid uint32) {
	if c.Type.Class == target.Bytes {
		return "bytea", pgtype.ByteaOID
	}
	return "text", pgtype.TextOID
}

// param returns the SQL for a cell that is the statement's parameter n.
func (c *copyColumn) param(n int) string {
	sent, _ := c.sentAs()
	return fmt.Sprintf("$%d::%s::%s", n, sent, c.cast)
}

// list spells each column, and parts them with commas.
func (columns copyColumns) list(spell func(i int, c *copyColumn) string) string {
	items := make([]string, len(columns))
	for i := range columns {
		items[i] = spell(i, &columns[i])
	}
	return strings.Join(items, ", ")
}

// names lists the columns, each after a prefix such as "t.".
func (columns copyColumns) names(prefix string) string {
	return columns.list(func(_ int, c *copyColumn) string { return prefix + c.quoted })
}

// given returns a query for the rows that [copyColumns.arrays] has made into parameters.
func (columns copyColumns) given() string {
	return "SELECT " + columns.list(func(i int, c *copyColumn) string {
		sent, _ := c.sentAs()
		return fmt.Sprintf("unnest($%d::%s[])::%s AS %s", i+1, sent, c.cast, c.quoted)
	})
}

// comparableKey returns the key of t as a row.
func (t *copyTable) comparableKey() string {
	return "(" + t.key.list(func(_ int, c *copyColumn) string {
		if c.Type.Class == target.Other { // a domain over an enum has no operators of its own
			return "t." + c.quoted + "::" + c.cast
		}
		return "t." + c.quoted
	}) + ")"
}

// sameKey returns the condition that t and g are one row.
func (t *copyTable) sameKey() string { return t.comparableKey() + " = (" + t.key.names("g.") + ")" }

// arrays returns an array in the binary format for each column of the rows.
func (columns copyColumns) arrays(rows []target.Row) ([][]byte, error) {
	const headerFields, lengthBytes, nullLength = 5, 4, math.MaxUint32
	arrays := make([][]byte, len(columns))
	for i := range columns {
		c, size := &columns[i], (headerFields+len(rows))*lengthBytes
		for _, row := range rows {
			size += len(row[i])
		}
		_, oid := c.sentAs()
		array := make([]byte, 0, size)
		// The header is: dimensions, whether it may have NULLs, the elements' type, their count, and the first one's index.
		for _, field := range [headerFields]uint32{1, 1, oid, uint32(len(rows)), 1} {
			array = binary.BigEndian.AppendUint32(array, field)
		}
		for _, row := range rows {
			text, err := serverText(&c.Column, row[i])
			switch {
			case err != nil:
				return nil, err
			case text == nil:
				array = binary.BigEndian.AppendUint32(array, nullLength)
			default:
				array = append(binary.BigEndian.AppendUint32(array, uint32(len(text))), text...)
			}
		}
		arrays[i] = array
	}
	return arrays, nil
}

// portions yields the rows in stretches that each fit one statement.
func portions(rows []target.Row) iter.Seq[[]target.Row] {
	return func(yield func([]target.Row) bool) {
		start, size := 0, 0
		for i, row := range rows {
			size += sizeOf(row)
			if end := i + 1; end == len(rows) || end-start == maxStatementRows || size >= maxStatementBytes {
				if !yield(rows[start:end]) {
					return
				}
				start, size = end, 0
			}
		}
	}
}
