package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// column is a column of a table.
type column struct {
	columnType
	name      string
	collation string // empty unless it holds text
	nullable  bool
	inKey     bool
	spelling  spelling
}

// keyPart is a column of the index that a table is read by.
type keyPart struct {
	*column
	at         int // its place among the table's columns
	descending bool
}

// table is one definition of a table, and how to read by it. Only rowSize ever changes.
type table struct {
	definition string // from SHOW CREATE TABLE, which tells when this is out of date
	producer   producer
	sqlName    string // `database`.`table`
	columns    []*column
	index      string    // the name of the key's index
	key        []keyPart // in the order of the index
	// unscannable says why the index cannot give the rows in order, or is nil.
	unscannable error

	declared []codec.Column // as the stream has them
	layout   *codec.Columns
	// keyLayout is set if the stream has the key's columns in another order than the table does.
	keyLayout *codec.Columns

	// rowSize is the mean size of the rows last read, or 0. It says how many to ask for.
	rowSize atomic.Int64
}

// nextAutoIncrement matches the one part of a definition that changes with the rows.
var nextAutoIncrement = regexp.MustCompile(`(\n\) ENGINE=\w+.*?) AUTO_INCREMENT=\d+`)

var (
	errView        = fmt.Errorf("%w: it is a view, whose changes are in no stream; name its tables", source.ErrNoKey)
	errSomeColumns = errors.New("the user may read only some of the columns; grant SELECT on the whole table")
)

// openTable begins a transaction, and returns the table's definition, which holds until that ends.
func (s *Source) openTable(ctx context.Context, c session, name codec.Name) (*table, error) {
	sqlName := quoteName(name.Database) + "." + quoteName(name.Table)
	definition, err := holdDefinition(ctx, c, sqlName)
	switch code := serverCode(err); code {
	case codeNoTable, codeNoDatabase: // the server says so only to a user who could read the table
		s.tables.Delete(name)
		return nil, source.ErrNoTable
	case codeTableDenied, codeColumnDenied, codeBrokenView:
		if entry, _ := catalogEntry(ctx, c, name); strings.HasSuffix(entry["type"], "VIEW") {
			return nil, errView
		}
		return nil, fmt.Errorf("%w; check the name, and grant SELECT on the whole table", err)
	}
	if err != nil {
		return nil, err
	}
	if known, ok := s.tables.Load(name); ok && known.(*table).definition == definition {
		return known.(*table), nil
	}
	t := &table{definition: definition, producer: s.producer, sqlName: sqlName}
	if err := t.readColumns(ctx, c); err != nil {
		return nil, err
	}
	if err := t.readKey(ctx, c); err != nil {
		return nil, err
	}
	t.makeLayouts()
	s.tables.Store(name, t)
	return t, nil
}

func holdDefinition(ctx context.Context, c session, sqlName string) (string, error) {
	if _, err := c.conn.ExecContext(ctx, "BEGIN"); err != nil {
		return "", err
	}
	// Like any SELECT, this keeps ALTER TABLE from finishing until the transaction ends.
	if _, err := c.records(ctx, "SELECT * FROM "+sqlName+" LIMIT 0"); err != nil {
		return "", err
	}
	shown, err := c.record(ctx, "SHOW CREATE TABLE "+sqlName)
	if err != nil {
		return "", err
	}
	definition, isTable := shown["Create Table"]
	if !isTable {
		return "", errView
	}
	return nextAutoIncrement.ReplaceAllString(definition, "$1"), nil
}

func (t *table) readColumns(ctx context.Context, c session) error {
	shown, err := c.records(ctx, "SHOW FULL COLUMNS FROM "+t.sqlName)
	if err != nil {
		return err
	}
	// That lists only the columns that the user has a privilege on, and SELECT * passes over
	// invisible ones. But the definition has a line for each.
	if strings.Count(t.definition, "\n  `") > len(shown) {
		return errSomeColumns
	}
	for _, r := range shown {
		if t.producer.ticdc && strings.Contains(r["Extra"], "VIRTUAL GENERATED") {
			continue
		}
		col := &column{columnType: parseType(r["Type"]), name: r["Field"], collation: r["Collation"], nullable: r["Null"] == "YES"}
		if col.base == "vector" && t.producer.ticdc {
			col.class = classText
		}
		if col.class == classUnknown {
			return fmt.Errorf("column %q has the type %s, which this release cannot read", col.name, col.base)
		}
		col.spelling = t.producer.spellingOf(col)
		t.columns = append(t.columns, col)
	}
	return nil
}

func (t *table) readKey(ctx context.Context, c session) error {
	shown, err := c.records(ctx, "SHOW INDEX FROM "+t.sqlName)
	if err != nil {
		return err
	}
	if t.index, err = t.producer.chooseIndex(shown); err != nil {
		return err
	}
	for _, r := range shown {
		if r["Key_name"] != t.index {
			continue
		}
		at := slices.IndexFunc(t.columns, func(col *column) bool { return col.name == r["Column_name"] })
		if at < 0 {
			return fmt.Errorf("%w: its index %q is on a value that the stream does not send; add a primary key", source.ErrNoKey, t.index)
		}
		col := t.columns[at]
		col.inKey = true
		t.key = append(t.key, keyPart{col, at, r["Collation"] == "D"})
		if r["Sub_part"] != "" {
			t.unscannable = fmt.Errorf("%w that it can be read in order by: the index %q has only a prefix of column %q; make a key of whole columns",
				source.ErrNoKey, t.index, col.name)
		}
	}
	return nil
}

// chooseIndex returns the name of the index that the producer makes keys from, given the rows of SHOW INDEX.
func (p producer) chooseIndex(parts []record) (string, error) {
	var unique []string
	allowsNull := map[string]bool{}
	for _, part := range parts {
		name := part["Key_name"]
		if name == "PRIMARY" {
			return name, nil
		}
		if part["Non_unique"] == "0" && !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
		allowsNull[name] = allowsNull[name] || part["Null"] == "YES"
	}
	usable := slices.DeleteFunc(slices.Clone(unique), func(name string) bool { return allowsNull[name] })
	switch {
	case len(usable) == 0:
		return "", fmt.Errorf("%w, nor a unique index of NOT NULL columns; add a primary key", source.ErrNoKey)
	case p.needsPrimaryKey:
		return "", fmt.Errorf("%w, and the producer may make no key of a unique index; add a primary key", source.ErrNoKey)
	case len(usable) > 1, p.debezium && len(unique) > 1:
		// Debezium takes the first in the statement that it happened to read, which the catalog does not keep.
		return "", fmt.Errorf("%w, and the producer may have keyed it by any of the indexes %q; add a primary key", source.ErrNoKey, unique)
	}
	return usable[0], nil
}

func (t *table) makeLayouts() {
	declared := make([]codec.Column, len(t.columns))
	for i, col := range t.columns {
		declared[i] = t.producer.declare(col)
	}
	t.declared, t.layout = declared, codec.NewColumns(declared)
	if t.producer.debezium && !slices.IsSortedFunc(t.key, func(a, b keyPart) int { return a.at - b.at }) {
		var key []codec.Column
		for _, part := range t.key {
			key = append(key, declared[part.at])
		}
		t.keyLayout = codec.NewColumns(key)
	}
}

// selectList names the columns, since * leaves out the invisible ones.
func (t *table) selectList() string {
	list := make([]string, len(t.columns))
	for i, col := range t.columns {
		if list[i] = quoteName(col.name); col.isLabelled() && t.producer.numberedLabels {
			list[i] = asNumber(col.name)
		}
	}
	return strings.Join(list, ", ")
}

// asNumber is the SQL for an ENUM's position or a SET's bit mask.
func asNumber(name string) string { return "CAST(" + quoteName(name) + " AS UNSIGNED)" }

// rowsToAskFor returns about how many rows fill that many bytes. Rows past that would be sent in vain.
func (t *table) rowsToAskFor(bytes int) int {
	const firstGuess = 16
	size := int(t.rowSize.Load())
	if size == 0 {
		return firstGuess
	}
	return bytes/size + 1
}

// catalogEntry returns a table's db, name, type and estimate, however the server matches the name. It is nil if there is none.
func catalogEntry(ctx context.Context, c session, name codec.Name) (record, error) {
	const query = "SELECT table_schema AS db, table_name AS name, table_type AS type, table_rows AS estimate FROM information_schema.tables WHERE "
	// The second reads the whole catalog, and is needed only where that compares names more strictly than a query does.
	for _, condition := range []string{"table_schema = ? AND table_name = ?", "LOWER(table_schema) = LOWER(?) AND LOWER(table_name) = LOWER(?)"} {
		entries, err := c.records(ctx, query+condition, name.Database, name.Table)
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 {
			exact := slices.IndexFunc(entries, func(r record) bool { return r["db"] == name.Database && r["name"] == name.Table })
			return entries[max(exact, 0)], nil
		}
	}
	return nil, nil
}
