//go:build integration

package realproducers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// typeFamily is some of MySQL's types, each wider than the one before.
type typeFamily struct {
	types []string
	// value returns a literal that fits the type at that place, and if it can, none before it.
	value func(r *rand.Rand, width int) string
}

var typeFamilies = []typeFamily{
	{[]string{"smallint", "int", "bigint"}, func(r *rand.Rand, width int) string { return fmt.Sprint(r.Int64N(1<<(16<<width-1)-1) - 9) }},
	{[]string{"varchar(10)", "varchar(40)", "text"}, func(r *rand.Rand, width int) string {
		return "'" + strings.Repeat(fmt.Sprint("é''深🚚", r.IntN(1000)), 1+4*width) + "'"
	}},
	{[]string{"decimal(8,2)", "decimal(12,2)", "decimal(20,4)"}, func(r *rand.Rand, width int) string {
		return fmt.Sprintf("-%d.%d", r.Int64N([]int64{1e6, 1e10, 1e16}[width]), r.IntN([]int{100, 100, 10_000}[width]))
	}},
	{[]string{"datetime", "datetime(3)", "datetime(6)"}, func(r *rand.Rand, width int) string {
		return fmt.Sprintf("'%d-02-03 04:05:06%s'", 1900+r.IntN(200), []string{"", ".125", ".000007"}[width])
	}},
	{[]string{"int unsigned", "bigint unsigned"}, func(r *rand.Rand, width int) string { return fmt.Sprint(r.Uint64() >> (32 - 32*width)) }},
	{[]string{"varbinary(8)", "varbinary(30)"}, func(r *rand.Rand, width int) string {
		return "0x" + strings.Repeat(fmt.Sprintf("%016x", r.Uint64()), 1+width)
	}},
	{[]string{"double"}, func(r *rand.Rand, _ int) string { return fmt.Sprint(float64(r.IntN(8000)) / 8) }},
	{[]string{"date"}, func(r *rand.Rand, _ int) string { return fmt.Sprintf("'%d-12-31'", 1900+r.IntN(200)) }},
}

// modelColumn is a column outside the key.
type modelColumn struct {
	name    string
	family  typeFamily
	width   int
	notNull bool
	initial string // its default, or empty
}

func (c *modelColumn) definition() string {
	text := c.name + " " + c.family.types[c.width]
	if c.notNull {
		text += " NOT NULL"
	}
	if c.initial != "" && c.family.types[c.width] != "text" { // which can have none
		text += " DEFAULT " + c.initial
	}
	return text
}

func (c *modelColumn) value(r *rand.Rand) string {
	if !c.notNull && r.IntN(4) == 0 {
		return "NULL"
	}
	return c.family.value(r, c.width)
}

// modelTable has the key id, whose values are below span.
type modelTable struct {
	name    string
	span    int
	columns []*modelColumn
}

// mysqlWorkload has a large table, the seats, and small tables that come and go.
type mysqlWorkload struct {
	*debeziumSource
	random            *rand.Rand
	large             *modelTable
	small             []*modelTable
	seated            []int // the seat of each id
	serial            int   // the last number in a name
	columns           int   // how many have been made
	extends, reshapes int
	history           []string // of the schema
}

func newMySQLWorkload(s *debeziumSource, rows int) *mysqlWorkload {
	w := &mysqlWorkload{debeziumSource: s, random: rand.New(rand.NewPCG(*trialSeed, 2))}
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("the schema changes were:\n%s", strings.Join(w.history, "\n"))
		}
	})
	w.large = w.create(firstTable, rows)
	for range 3 {
		w.small = append(w.small, w.create(w.newName("t"), 100))
	}
	w.exec("CREATE TABLE %s (id int PRIMARY KEY, seat int NOT NULL UNIQUE)", seatTable)
	for id := range seats {
		w.seated = append(w.seated, id)
		w.exec("INSERT INTO %s VALUES (%d, %[2]d)", seatTable, id)
	}
	return w
}

func (w *mysqlWorkload) tables() (names []string) {
	for _, t := range w.small {
		names = append(names, t.name)
	}
	return append(names, seatTable, firstTable)
}

func (w *mysqlWorkload) ddl(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
	w.exec(format, args...)
}

func (w *mysqlWorkload) newName(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

// newColumn goes through the families, and through NULL and NOT NULL with and without a default.
func (w *mysqlWorkload) newColumn() *modelColumn {
	w.columns++
	c := &modelColumn{name: w.newName("c"), family: typeFamilies[w.random.IntN(len(typeFamilies))], notNull: w.columns%4 >= 2}
	// With no default, such a column would be filled with zero dates, which Debezium cannot send.
	if w.columns%2 == 0 || c.notNull && strings.HasPrefix(c.family.types[0], "date") {
		c.initial = c.family.value(w.random, 0)
	}
	return c
}

// create gives the rows the even ids, so that new ones land on both sides of a scan.
func (w *mysqlWorkload) create(name string, rows int) *modelTable {
	t := &modelTable{name: name, span: 2 * rows}
	definitions := "id bigint PRIMARY KEY"
	for i := range 3 {
		c := &modelColumn{name: w.newName("c"), family: typeFamilies[i]}
		t.columns, definitions = append(t.columns, c), definitions+", "+c.definition()
	}
	w.ddl("CREATE TABLE %s (%s)", name, definitions)
	ids := make([]int, rows)
	for i := range ids {
		ids[i] = 2 * i
	}
	for some := range slices.Chunk(ids, 5000) {
		w.exec("%s", w.replace(t, some...))
	}
	return t
}

// replace returns a statement that inserts these rows, or overwrites them.
func (w *mysqlWorkload) replace(t *modelTable, ids ...int) string {
	names, rows := "id", make([]string, len(ids))
	for _, c := range t.columns {
		names += ", " + c.name
	}
	for i, id := range ids {
		rows[i] = fmt.Sprint(id)
		for _, c := range t.columns {
			rows[i] += ", " + c.value(w.random)
		}
	}
	return fmt.Sprintf("REPLACE INTO %s (%s) VALUES (%s)", t.name, names, strings.Join(rows, "), ("))
}

func (w *mysqlWorkload) anySmall() *modelTable { return w.small[w.random.IntN(len(w.small))] }

func (w *mysqlWorkload) anyColumn(t *modelTable) *modelColumn {
	return t.columns[w.random.IntN(len(t.columns))]
}

// anyID is one of twenty busy ids half of the time, so that changes race with reads and with each other.
func (w *mysqlWorkload) anyID(t *modelTable) int {
	if w.random.IntN(2) == 0 {
		return w.random.IntN(20) * t.span / 20
	}
	return w.random.IntN(t.span)
}

func (w *mysqlWorkload) write() {
	for range 6 {
		for _, t := range []*modelTable{w.large, w.anySmall()} {
			switch id, c, choice := w.anyID(t), w.anyColumn(t), w.random.IntN(10); {
			case choice < 3:
				w.exec("%s", w.replace(t, id))
			case choice < 4:
				w.exec("DELETE FROM %s WHERE id = %d", t.name, id)
			case choice < 6:
				w.exec("UPDATE IGNORE %s SET id = %d WHERE id = %d", t.name, w.anyID(t), id)
			default:
				w.exec("UPDATE %s SET %s = %s WHERE id = %d", t.name, c.name, c.value(w.random), id)
			}
		}
	}
	swapSeats(w.random, w.seated, func(id, seat int) { w.exec("UPDATE %s SET seat = %d WHERE id = %d", seatTable, seat, id) })
}

// swapSeats has two rows swap their seats, by way of one that no row has.
func swapSeats(r *rand.Rand, seated []int, move func(id, seat int)) {
	pair := r.Perm(len(seated))
	a, b := pair[0], pair[1]
	seated[a], seated[b] = seated[b], seated[a]
	move(a, -1)
	move(b, seated[b])
	move(a, seated[a])
}

// extend adds a column and widens one, in turn.
func (w *mysqlWorkload) extend() {
	const inLarge = 20
	t := w.large
	if w.extends++; w.extends > inLarge && w.random.IntN(8) > 0 {
		t = w.anySmall()
	}
	narrow := slices.DeleteFunc(slices.Clone(t.columns), func(c *modelColumn) bool { return c.width == len(c.family.types)-1 })
	if w.extends%2 == 0 && len(narrow) > 0 {
		c := narrow[w.random.IntN(len(narrow))]
		c.width++
		w.ddl("ALTER TABLE %s MODIFY %s", t.name, c.definition())
		return
	}
	c := w.newColumn()
	t.columns = append(t.columns, c)
	w.ddl("ALTER TABLE %s ADD %s%s", t.name, c.definition(), []string{"", "", " FIRST", " AFTER id"}[w.random.IntN(4)])
}

func (w *mysqlWorkload) reshape() (madeAll bool) {
	changes := []func(*modelTable){
		w.renameColumn, w.dropColumn, w.truncate, w.createSmall, w.renameTable, w.swapTables, w.dropTable, w.recreate, w.replaceColumn,
		func(*modelTable) { w.renameColumn(w.large) }, func(*modelTable) { w.dropColumn(w.large) },
	}
	changes[w.reshapes%len(changes)](w.anySmall())
	w.reshapes++
	return w.reshapes >= len(changes)
}

func (w *mysqlWorkload) renameColumn(t *modelTable) {
	c, to := w.anyColumn(t), w.newName("c")
	w.ddl("ALTER TABLE %s RENAME COLUMN %s TO %s", t.name, c.name, to)
	c.name = to
}

func (w *mysqlWorkload) dropColumn(t *modelTable) {
	if len(t.columns) > 1 {
		c := w.anyColumn(t)
		t.columns = slices.DeleteFunc(t.columns, func(other *modelColumn) bool { return other == c })
		w.ddl("ALTER TABLE %s DROP %s", t.name, c.name)
	}
}

// replaceColumn drops a column, and adds another under its name.
func (w *mysqlWorkload) replaceColumn(t *modelTable) {
	old, c := w.anyColumn(t), w.newColumn()
	c.name = old.name
	*old = *c
	w.ddl("ALTER TABLE %s DROP %s; ALTER TABLE %[1]s ADD %[3]s", t.name, c.name, c.definition())
}

func (w *mysqlWorkload) truncate(t *modelTable) { w.ddl("TRUNCATE %s", t.name) }

func (w *mysqlWorkload) createSmall(*modelTable) {
	w.small = append(w.small, w.create(w.newName("t"), 100))
}

func (w *mysqlWorkload) renameTable(t *modelTable) {
	to := w.newName("t")
	w.ddl("RENAME TABLE %s TO %s", t.name, to)
	t.name = to
}

func (w *mysqlWorkload) swapTables(a *modelTable) {
	b := w.small[(slices.Index(w.small, a)+1)%len(w.small)]
	w.ddl("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s", a.name, b.name)
	a.name, b.name = b.name, a.name
}

func (w *mysqlWorkload) dropTable(t *modelTable) {
	w.ddl("DROP TABLE %s", t.name)
	w.small = slices.DeleteFunc(w.small, func(other *modelTable) bool { return other == t })
}

// recreate drops a table, and makes another under its name.
func (w *mysqlWorkload) recreate(t *modelTable) {
	w.dropTable(t)
	w.small = append(w.small, w.create(t.name, 50))
}
