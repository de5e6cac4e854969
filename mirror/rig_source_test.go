package mirror_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/ddl"
)

// row has a value for each column by name: an int, a string, a codec.Value or nil.
type row map[string]any

// sourceTable has the key "id", which is an integer.
type sourceTable struct {
	columns []codec.Column
	layout  *codec.Columns
	rows    map[int]row
}

// database stands for MySQL, with the one database "shop". It is a source, and logs its changes as events.
type database struct {
	mu     sync.Mutex
	tables map[string]*sourceTable
	// now goes on by ten seconds with each change. It is far ahead of the real clock, so that the mirror's allowances for that hide nothing.
	now   time.Time
	log   []codec.Event
	shard string
}

func newDatabase() *database {
	return &database{tables: map[string]*sourceTable{}, now: time.Now().Add(24 * time.Hour)}
}

func tableName(table string) codec.Name { return codec.Name{Database: "shop", Table: table} }

var kinds = map[string]codec.Kind{
	"int": codec.KindInt, "bigint": codec.KindInt, "smallint": codec.KindInt, "decimal": codec.KindDecimal,
	"double": codec.KindFloat, "enum": codec.KindText, "varchar": codec.KindText, "text": codec.KindText, "json": codec.KindJSON, "date": codec.KindDate,
}

// define reads a column such as "qty int".
func define(definition string) codec.Column {
	words := strings.Fields(definition)
	base, _, _ := strings.Cut(words[1], "(")
	return codec.Column{Name: words[0], Type: words[1], Kind: kinds[base], Key: words[0] == "id"}
}

func (t *sourceTable) setColumns(columns []codec.Column) {
	t.columns, t.layout = columns, codec.NewColumns(slices.Clone(columns))
}

func (t *sourceTable) values(r row) []codec.Value {
	if r == nil {
		return nil
	}
	values := make([]codec.Value, len(t.columns))
	for i, c := range t.columns {
		switch v := r[c.Name].(type) {
		case nil:
			values[i] = codec.NullValue()
		case codec.Value:
			values[i] = v
		case int:
			if values[i] = codec.IntValue(int64(v)); c.Kind == codec.KindText {
				values[i] = codec.TextValue([]byte(strconv.Itoa(v)))
			}
		case string:
			values[i] = map[codec.Kind]func([]byte) codec.Value{
				codec.KindText: codec.TextValue, codec.KindDecimal: codec.DecimalValue, codec.KindJSON: codec.JSONValue, codec.KindDate: codec.DateValue,
			}[c.Kind]([]byte(v))
		}
	}
	return values
}

func (d *database) emit(e codec.Event) {
	d.now = d.now.Add(10 * time.Second)
	e.Source = codec.Source{Time: d.now, Position: fmt.Sprint("binlog:", len(d.log)), Shard: d.shard}
	d.log = append(d.log, e)
}

// change replaces the row with that id, if any, by after, if any.
func (d *database) change(table string, id int, after row) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.tables[table]
	before := t.rows[id]
	e := codec.Event{Op: codec.Update, Table: tableName(table)}
	switch delete(t.rows, id); {
	case after == nil:
		e.Op = codec.Delete
	case before == nil:
		e.Op = codec.Insert
		fallthrough
	default:
		t.rows[after["id"].(int)] = after
	}
	e.SetImages(t.layout, t.values(before), t.values(after))
	d.emit(e)
}

func (d *database) put(table string, r row) { d.change(table, r["id"].(int), r) }

// run logs a statement, whose effect is what do does.
func (d *database) run(statement string, do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
	c := ddl.ParseSQL(statement, "shop")
	d.emit(codec.Event{Op: codec.DDL, Table: c.Object, DDL: c})
}

func (d *database) create(table string, definitions ...string) {
	d.run(fmt.Sprintf("CREATE TABLE `%s` (id int PRIMARY KEY, %s)", table, strings.Join(definitions, ", ")), func() {
		columns := []codec.Column{define("id int")}
		for _, definition := range definitions {
			columns = append(columns, define(definition))
		}
		d.tables[table] = &sourceTable{rows: map[int]row{}}
		d.tables[table].setColumns(columns)
	})
}

// alter gives a table other columns, and edits a copy of each row.
func (d *database) alter(table, clause string, columns func([]codec.Column) []codec.Column, edit func(row)) {
	d.run("ALTER TABLE "+table+" "+clause, func() {
		t := d.tables[table]
		t.setColumns(columns(slices.Clone(t.columns)))
		for id, r := range t.rows {
			t.rows[id] = maps.Clone(r)
			edit(t.rows[id])
		}
	})
}

// add adds a column such as "qty int DEFAULT 5", in which the rows get value.
func (d *database) add(table, definition string, value any) {
	c := define(definition)
	d.alter(table, "ADD COLUMN "+definition, func(old []codec.Column) []codec.Column { return append(old, c) }, func(r row) { r[c.Name] = value })
}

// redefine gives a column another name or type.
func (d *database) redefine(table, column, definition string, convert func(any) any) {
	c := define(definition)
	d.alter(table, "CHANGE "+column+" "+definition, func(old []codec.Column) []codec.Column {
		old[slices.IndexFunc(old, func(o codec.Column) bool { return o.Name == column })] = c
		return old
	}, func(r row) {
		v := r[column]
		if delete(r, column); convert != nil && v != nil {
			v = convert(v)
		}
		r[c.Name] = v
	})
}

func (d *database) dropColumn(table, column string) {
	d.alter(table, "DROP COLUMN "+column, func(old []codec.Column) []codec.Column {
		return slices.DeleteFunc(old, func(c codec.Column) bool { return c.Name == column })
	}, func(r row) { delete(r, column) })
}

func (d *database) truncate(table string) {
	d.run("TRUNCATE "+table, func() { clear(d.tables[table].rows) })
}

func (d *database) drop(table string) {
	d.run("DROP TABLE "+table, func() { delete(d.tables, table) })
}

func (d *database) rename(from, to string) {
	d.run("RENAME TABLE "+from+" TO "+to, func() {
		d.tables[to] = d.tables[from]
		delete(d.tables, from)
	})
}

// heartbeat logs an event that has only the source's time.
func (d *database) heartbeat() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.emit(codec.Event{})
}

// dump returns each table's rows in the order of their ids, with their columns in the order of their names.
func (d *database) dump() map[string][]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	tables := map[string][]string{}
	for name, t := range d.tables {
		tables[name] = nil
		for _, id := range slices.Sorted(maps.Keys(t.rows)) {
			var cells []string
			for _, c := range t.columns {
				cells = append(cells, fmt.Sprint(c.Name, "=", t.rows[id][c.Name]))
			}
			tables[name] = append(tables[name], spellRow(cells))
		}
	}
	return tables
}

// spellRow leaves out the zeros that end a fraction.
func spellRow(cells []string) string {
	for i, c := range cells {
		if strings.Contains(c, ".") {
			cells[i] = strings.TrimSuffix(strings.TrimRight(c, "0"), ".")
		}
	}
	slices.Sort(cells)
	return strings.Join(cells, " ")
}

func (d *database) ParseName(text string) (codec.Name, error) {
	return tableName(strings.TrimPrefix(text, "shop.")), nil
}

func (d *database) Estimate(_ context.Context, name codec.Name) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.tables[name.Table]; t != nil {
		return int64(len(t.rows)), nil
	}
	return 0, source.ErrNoTable
}

func (t *sourceTable) read(id int) source.Row {
	values := t.values(t.rows[id])
	if values == nil {
		return source.Row{}
	}
	return source.Row{Key: t.layout.Key(values), Row: t.layout.Row(values), Size: 100}
}

func (d *database) Scan(_ context.Context, s source.Scan) (source.Chunk, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.tables[s.Table.Table]
	if t == nil {
		return source.Chunk{}, source.ErrNoTable
	}
	chunk := source.Chunk{Time: d.now, Columns: t.columns}
	from, _ := strconv.Atoi(string(s.Cursor))
	for _, id := range slices.Sorted(maps.Keys(t.rows)) {
		if s.Cursor != nil && id < from {
			continue
		}
		if len(chunk.Rows) == s.Rows {
			chunk.Next = []byte(strconv.Itoa(id))
			break
		}
		chunk.Rows = append(chunk.Rows, t.read(id))
	}
	return chunk, nil
}

func (d *database) Get(_ context.Context, l source.Lookup) (source.Found, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.tables[l.Table.Table]
	if t == nil {
		return source.Found{}, source.ErrNoTable
	}
	found := source.Found{Time: d.now}
	for _, key := range l.Keys {
		id, err := key.Get("id").Int64()
		if err != nil {
			return found, source.ErrKeyMismatch
		}
		found.Rows = append(found.Rows, t.read(int(id)))
	}
	return found, nil
}
