package sqlite

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

var (
	bigint = target.Type{Class: target.Int, Size: 64}
	orders = codec.Name{Database: "shop", Table: "orders"}
)

// userFile is a copy in which a user has run statements of their own.
type userFile struct {
	*testing.T
	*driver
	run func(statements string)
	ask func(query string) string
}

func newUserFile(t *testing.T, statements string) userFile {
	d := prepared(t)
	db := openFile(t, d.path)
	f := userFile{T: t, driver: d}
	f.run = func(statements string) {
		t.Helper()
		_, err := db.ExecContext(t.Context(), statements)
		must(t, err)
	}
	f.ask = func(query string) (answer string) {
		t.Helper()
		must(t, db.QueryRowContext(t.Context(), query).Scan(&answer))
		return answer
	}
	f.run(statements)
	return f
}

// alter calls fn with the table shop.orders as it is.
func (f userFile) alter(fn func(target.SQLTx, *target.Table) error) error {
	table, err := f.Describe(f.Context(), orders)
	must(f, err)
	return f.change(f.Context(), func(tx target.SQLTx) error { return fn(tx, table) })
}

func (f userFile) retype(column string, to target.Type) error {
	return f.alter(func(tx target.SQLTx, t *target.Table) error {
		return tx.Retype(f.Context(), t, target.Column{Name: column, Type: to}, true)
	})
}

func (f userFile) write(cells ...string) error {
	var row target.Row
	for _, cell := range cells {
		row = append(row, []byte(cell))
	}
	return f.alter(func(tx target.SQLTx, t *target.Table) error {
		return tx.Write(f.Context(), t, target.Changes{Upserts: []target.Row{row}})
	})
}

func (f userFile) expect(query, want string) {
	f.Helper()
	if got := f.ask(query); got != want {
		f.Errorf("%s\n gives %s\n  want %s", query, got, want)
	}
}

func TestRetypeKeepsWhatTheUserAdded(t *testing.T) {
	f := newUserFile(t, `
		CREATE TABLE "shop.orders" (id INT NOT NULL, n INT CHECK (n <> 13), rowid TEXT, PRIMARY KEY (id));
		INSERT INTO "shop.orders" (_rowid_, id, n, rowid) VALUES (70, 1, 5, 'r');
		ALTER TABLE "shop.orders" ADD COLUMN note TEXT DEFAULT 'mine';
		ALTER TABLE "shop.orders" ADD COLUMN twice AS (n * 2);
		CREATE INDEX by_n ON "shop.orders" (n) WHERE n > 0;
		CREATE VIEW big AS SELECT n FROM "shop.orders";
		CREATE TABLE log (id INT REFERENCES "shop.orders" ON DELETE CASCADE);
		INSERT INTO log VALUES (1);
		CREATE TRIGGER added AFTER INSERT ON "SHOP.orders" BEGIN INSERT INTO log VALUES (new.id); END;
		CREATE TRIGGER elsewhere AFTER DELETE ON log BEGIN DELETE FROM "shop.orders"; END`)
	const others = `SELECT group_concat(sql ORDER BY name) FROM sqlite_schema WHERE name <> 'shop.orders'`
	before := f.ask(others)
	must(t, f.retype("N", target.Type{Class: target.Decimal, Size: 20}))
	must(t, f.retype("id", bigint))
	f.expect(others, before)
	f.expect(`SELECT json_array(_rowid_, id, n, rowid, note, twice) FROM "shop.orders"`, `[70,1,"5","r","mine",10]`)

	must(t, f.write("2", "18446744073709551615", "", ""))
	f.expect(`SELECT group_concat(n) FROM big`, "5,18446744073709551615")
	f.expect(`SELECT group_concat(id) FROM log`, "1,2")
	f.expect(`PRAGMA integrity_check`, "ok")
	if err := f.write("3", "13", "", ""); !errors.Is(err, target.ErrRefused) {
		t.Errorf("a row that breaks the CHECK gives %v", err)
	}

	// A view follows a rename, so the rebuild has put its setting back.
	must(t, f.alter(func(tx target.SQLTx, _ *target.Table) error {
		return tx.Rename(t.Context(), orders, codec.Name{Database: "shop", Table: "sales"})
	}))
	f.expect(`SELECT count(*) FROM big`, "2")
}

func TestRetypeConverts(t *testing.T) {
	f := newUserFile(t, `CREATE TABLE "shop.orders" (id INTEGER PRIMARY KEY, n SMALLINT, s TEXT, d DATE_TEXT, f DOUBLE_BLOB) WITHOUT ROWID;
		INSERT INTO "shop.orders" VALUES (1, 3, 'é', '2026-05-01', 0.1), (2, NULL, NULL, '-infinity', NULL)`)
	must(t, errors.Join(f.retype("n", target.Type{Class: target.Float, Size: 64}),
		f.retype("s", target.Type{Class: target.Bytes}), f.retype("d", target.Type{Class: target.DateTime})))
	f.expect(`SELECT group_concat(quote(n) || ' ' || quote(s) || ' ' || d, ', ') FROM "shop.orders"`, "3.0 X'C3A9' 2026-05-01 00:00:00, NULL NULL -infinity")
	if err := f.retype("f", target.Type{Class: target.Text}); !errors.Is(err, target.ErrRefused) {
		t.Errorf("a float made text gives %v", err)
	}
}

func TestIndexGoesWithItsColumn(t *testing.T) {
	f := newUserFile(t, `CREATE TABLE "shop.orders" (id INT PRIMARY KEY, a INT, b INT);
		CREATE INDEX ab ON "shop.orders" (b, a); CREATE INDEX b ON "shop.orders" (b); CREATE VIEW v AS SELECT b FROM "shop.orders"`)
	drop := func(column string) error {
		return f.alter(func(tx target.SQLTx, table *target.Table) error { return tx.DropColumn(t.Context(), table, column) })
	}
	must(t, drop("a"))
	if err := drop("b"); !errors.Is(err, target.ErrRefused) || !strings.Contains(err.Error(), "view v") {
		t.Errorf("dropping a view's column gives %v", err)
	}
	f.expect(`SELECT group_concat(name) FROM pragma_index_list('shop.orders') WHERE origin = 'c'`, "b")
}

// SQLite renames nothing while any view is broken, so the error must name the view.
func TestViewOfDroppedTable(t *testing.T) {
	f := newUserFile(t, `CREATE TABLE "shop.orders" (id INT PRIMARY KEY, a INT); CREATE VIEW v AS SELECT * FROM "shop.dropped"`)
	must(t, f.retype("a", bigint))
	err := f.alter(func(tx target.SQLTx, table *target.Table) error { return tx.RenameColumn(t.Context(), table, "a", "b") })
	if !errors.Is(err, target.ErrRefused) || !strings.Contains(err.Error(), "view v") {
		t.Errorf("got %v", err)
	}
}

func TestUsersTableRoundsNothing(t *testing.T) {
	f := newUserFile(t, `CREATE TABLE "shop.orders" (id INTEGER PRIMARY KEY, v DATE);
		CREATE TRIGGER picky BEFORE INSERT ON "shop.orders" WHEN new.v = 'secret' BEGIN SELECT RAISE(ABORT, new.v); END`)
	for cell, want := range map[string]string{
		"2026-05-01": "2026-05-01", "12.50": "12.5", "9223372036854775807": "9223372036854775807",
		"007": "", "1e3": "", "+1": "", "12345678901234567890.12": "", "0.12345678901234567890": "", "secret": "",
	} {
		err := f.write("1", cell)
		if want == "" {
			if !errors.Is(err, target.ErrRefused) || strings.Contains(err.Error(), cell) {
				t.Errorf("%q gives %v", cell, err)
			}
			continue
		}
		must(t, errors.Join(err, f.alter(func(tx target.SQLTx, table *target.Table) error {
			_, err := tx.Scan(t.Context(), table, nil, 2, func(row target.Row) error {
				if string(row[1]) != want {
					return fmt.Errorf("%q reads back as %q", cell, row[1])
				}
				return nil
			})
			return err
		})))
	}
}

func TestDescribeUndoesCreate(t *testing.T) {
	want := &target.Table{Name: orders, Key: []int{1, 0}}
	for i, typ := range []target.Type{
		{Class: target.Bool}, {Class: target.Int, Size: 16}, {Class: target.Int, Size: 32}, bigint,
		{Class: target.Float, Size: 32}, {Class: target.Float, Size: 64}, {Class: target.Decimal}, {Class: target.Decimal, Size: 10, Scale: 2},
		{Class: target.Text}, {Class: target.Text, Size: 20}, {Class: target.Bytes}, {Class: target.JSON}, {Class: target.Date},
		{Class: target.Time}, {Class: target.DateTime, Scale: 9}, {Class: target.Instant, Scale: 3},
	} {
		want.Columns = append(want.Columns, target.Column{Name: fmt.Sprint("c", i), Type: typ})
	}
	d := prepared(t)
	must(t, d.change(t.Context(), func(tx target.SQLTx) error { return tx.Create(t.Context(), want, target.Model{}) }))
	if got, err := d.Describe(t.Context(), orders); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReplaceType(t *testing.T) {
	for before, want := range map[string]string{
		`CREATE TABLE v (v INT, w INT)`:                                 `CREATE TABLE v (v NEW, w INT)`,
		`CREATE TABLE "(v" (a CHECK (a IN (1, v)), V)`:                  `CREATE TABLE "(v" (a CHECK (a IN (1, v)), V NEW)`,
		`CREATE TABLE t (a DEFAULT ', v', [v] DECIMAL (10, 2)NOT NULL)`: `CREATE TABLE t (a DEFAULT ', v', [v] NEW NOT NULL)`,
		"CREATE TABLE t (a, -- v,\n/* ) */ 'v' UNSIGNED INT UNIQUE)":    "CREATE TABLE t (a, -- v,\n/* ) */ 'v' NEW UNIQUE)",
		`CREATE TABLE t (a, PRIMARY KEY (v))`:                           ``,
	} {
		if got, _ := replaceType(before, "v", "NEW"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
