//go:build integration

package postgres

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
	"github.com/milepost-cdc/milepost/mirror/internal/targettest"
)

func TestIntegrationTarget(t *testing.T) {
	admin := newRig(t, testenv.Postgres(t))
	t.Run("conformance", func(t *testing.T) {
		url := admin.newDatabase()
		targettest.Run(t, targettest.Subject{Open: func(t *testing.T) target.Driver {
			d, err := newDriver(url)
			check(t, err)
			return d
		}})
	})
	for name, test := range map[string]func(*targetRig){
		"types of existing tables": testDescribedTypes,
		"nothing is cut":           testNothingIsCut,
		"widenings":                testWidenings,
		"a user's table":           testUsersTable,
		"dependents":               testDependents,
		"names that clash":         testClashingNames,
		"inserts that exist":       testInsertsThatExist,
		"settings":                 testTargetSettings,
		"first release":            testFirstReleasePositions,
		"schema named as the role": testSchemaNamedAsRole,
		"privileges":               testTargetPrivileges,
		"small pool":               testSmallPool,
		"frozen owner":             testFrozenOwner,
	} {
		t.Run(name, func(t *testing.T) {
			url := admin.newDatabase()
			test(&targetRig{newRig(t, url), openDriver(t, url)})
		})
	}
}

func testDescribedTypes(r *targetRig) {
	r.run("CREATE DOMAIN code AS varchar(3); CREATE DOMAIN subcode AS code")
	for declared, want := range map[string]target.Type{
		"numeric":        {Class: target.Decimal},
		"numeric(12,2)":  {Class: target.Decimal, Size: 12, Scale: 2},
		"varchar":        {Class: target.Text},
		"varchar(7)":     {Class: target.Text, Size: 7},
		"uuid":           {Class: target.Text, Native: "uuid"},
		"timestamp":      {Class: target.DateTime, Scale: 6},
		"timestamptz(0)": {Class: target.Instant},
		"time(2)":        {Class: target.Time, Scale: 2, Native: "time"},
		"interval":       {Class: target.Time, Scale: 6},
		"interval(3)":    {Class: target.Time, Scale: 3},
		"interval hour":  {Class: target.Other, Native: "interval"},
		"char(4)":        {Class: target.Other, Native: "bpchar"},
		"bit(4)":         {Class: target.Other, Native: `"bit"`},
		"int[]":          {Class: target.Other, Native: "integer[]"},
		"subcode":        {Class: target.Text, Size: 3},
	} {
		r.run("DROP TABLE IF EXISTS t; CREATE TABLE t (gone int, a int, twice int GENERATED ALWAYS AS (2 * a) STORED, b int, v " +
			declared + ", PRIMARY KEY (b, a) INCLUDE (v)); ALTER TABLE t DROP gone")
		if t := r.describe("t"); len(t.Columns) != 3 || t.Columns[2].Type != want || !reflect.DeepEqual(t.Key, []int{1, 0}) {
			r.Errorf("%s is described as %+v", declared, t)
		}
	}
	r.run("CREATE VIEW shown AS SELECT 1 AS id")
	_, err := r.to.Describe(r.Context(), codec.Name{Table: "shown"})
	expectTargetError(r, err, target.ErrRefused, "not a table")
}

// testNothingIsCut tries each way into a column with values that the server would take, in part.
func testNothingIsCut(r *targetRig) {
	r.run("CREATE DOMAIN code AS varchar(3); CREATE DOMAIN price AS numeric(10,2)")
	for _, c := range []struct{ declared, fits, tooMuch string }{
		{"varchar(3)", "äöü", secret},
		{"varchar(3)", "ab ", "abc "},
		{"code", "abc", secret},
		{"price", "1.23", "1.2345"},
		{"bit(2)", "10", "101"},
		{"text", "a", secret + "\x00"},
		{"text", "a", secret + "\xff"},
		{"numeric(5,2)", "1.500", "1.505"},
		{"numeric(5,2)", "NaN", "1000"},
		{"smallint", "-32768", "32768"},
		{"real", "+Inf", "1e39"},
		{"timestamp", "2026-05-01 08:30:00.123456000", "2026-05-01 08:30:00.1234567"},
		{"timestamptz(1)", "2026-05-01T08:30:00.10Z", "2026-05-01T08:30:00.15Z"},
		{"date", "0000-02-29", "0000-00-00"},
		{"time", "24:00:00", "-01:00:00"},
		{"time", "00:00:00", "25:00:00"},
		{"jsonb", `"a"`, `"` + secret + `\u0000"`},
	} {
		r.run("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v " + c.declared + "); INSERT INTO t VALUES (0)")
		t := r.describe("t")
		for _, cell := range []string{c.tooMuch, c.fits} {
			errs := []error{
				r.alone(func(ctx context.Context, tx target.SQLTx) error { return tx.Fill(ctx, t, "v", []byte(cell)) }),
				r.write(t, target.Changes{Inserts: numbered(1, minCopyRows, cell)}),
				r.write(t, target.Changes{Upserts: numbered(0, 1, cell)}),
				r.write(t, target.Changes{Upserts: numbered(-1, 1, cell)}),
			}
			if v := t.Columns[1].Type; v.Class != target.Other {
				errs = append(errs, r.alone(func(ctx context.Context, tx target.SQLTx) error {
					return tx.AddColumn(ctx, t, target.Column{Name: "added", Type: v}, []byte(cell))
				}))
			}
			for way, err := range errs {
				if (err == nil) != (cell == c.fits) {
					r.Errorf("%q into %s, by way %d: %v", cell, c.declared, way, err)
				} else if err != nil {
					expectTargetError(r, err, target.ErrRefused, "")
				}
			}
		}
	}

	r.run("CREATE TABLE keyed (a varchar(3), b numeric(2,1), c smallint, PRIMARY KEY (a, b, c)); INSERT INTO keyed VALUES ('abc', 1.5, 1)")
	t := r.describe("keyed")
	check(r, r.write(t, target.Changes{Deletes: []target.Row{cells("abcd", "1.5", "1"), cells("abc", "1.51", "1"), cells("abc", "1.5", "65537")}}))
	r.expectRows(t, "abc|1.5|1")
}

func numbered(first, count int, v string) (rows []target.Row) {
	for id := first; id < first+count; id++ {
		rows = append(rows, cells(strconv.Itoa(id), v))
	}
	return rows
}

func testWidenings(r *targetRig) {
	for _, c := range []struct {
		from, cell string
		to         target.Type
		want       string
		rewrites   bool
	}{
		{"boolean", "1", target.Type{Class: target.Int, Size: 16}, "1 smallint", true},
		{"boolean", "1", target.Type{Class: target.Decimal, Size: 20}, "1 numeric(20,0)", true},
		{"integer", "-7", target.Type{Class: target.Decimal, Size: 12, Scale: 2}, "-7.00 numeric(12,2)", true},
		{"integer", "2147483647", target.Type{Class: target.Float, Size: 64}, "2147483647 double precision", true},
		{"real", "0.1", target.Type{Class: target.Float, Size: 64}, "0.10000000149011612 double precision", true},
		{"float8", "0.30000000000000004", target.Type{Class: target.Decimal}, "0.30000000000000004 numeric", true},
		{"numeric(3,1)", "1.5", target.Type{Class: target.Decimal, Size: 9, Scale: 1}, "1.5 numeric(9,1)", false},
		{"varchar(3)", "abc", target.Type{Class: target.Text, Size: 9}, "abc character varying(9)", false},
		{"varchar(3)", "abc", target.Type{Class: target.Text}, "abc text", false},
		{"inet", "10.0.0.1", target.Type{Class: target.Text}, "10.0.0.1 text", true},
		{"cidr", "10.0.0.0/8", target.Type{Class: target.Text}, "10.0.0.0/8 text", true},
		{"jsonb", "[1]", target.Type{Class: target.JSON}, "[1] json", true},
		{"time", "08:30:00.5", target.Type{Class: target.Time, Scale: 6}, "08:30:00.5 interval", true},
		{"date", "-0043-03-15", target.Type{Class: target.DateTime}, "-0043-03-15 00:00:00 timestamp without time zone", true},
		{"timestamp(0)", "2026-05-01 08:30:00", target.Type{Class: target.DateTime, Scale: 3}, "2026-05-01 08:30:00 timestamp without time zone", false},
	} {
		r.run("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v " + c.from + ")")
		t := r.describe("t")
		check(r, r.write(t, target.Changes{Upserts: []target.Row{cells("1", c.cell), {[]byte("2"), nil}}}))
		const file = "SELECT pg_relation_filenode('t')::text"
		before := r.text(file)
		check(r, r.alone(func(ctx context.Context, tx target.SQLTx) error {
			return tx.Retype(ctx, t, target.Column{Name: "v", Type: c.to}, true)
		}))
		declared := r.text("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'v'")
		cell, found := strings.CutSuffix(c.want, " "+declared)
		if rewritten := r.text(file) != before; !found || rewritten != c.rewrites {
			r.Errorf("%s became %s, want %s; rewritten: %v", c.from, declared, c.want, rewritten)
		}
		r.expectRows(r.describe("t"), "1|"+cell+",2|NULL")
	}
}

func testUsersTable(r *targetRig) {
	r.run(`CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN temper AS mood;
		CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, m temper, tags text[] CONSTRAINT few CHECK (cardinality(tags) < 3),
			body text NOT NULL DEFAULT 'none', PRIMARY KEY (id, m)) PARTITION BY HASH (id);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)`)
	t := r.describe("t")
	check(r, r.write(t, target.Changes{Inserts: []target.Row{cells("7", "glad", "{a}", "x"), cells("7", "sad", "{}", "y"), cells("9", "sad", "{}", "z")}}))
	withoutBody := &target.Table{Name: t.Name, Columns: t.Columns[:3], Key: t.Key}
	check(r, r.write(withoutBody, target.Changes{Deletes: []target.Row{cells("9", "sad")}, Upserts: []target.Row{cells("7", "glad", "{a,b}")}}))
	r.expectRows(t, "7|sad|{}|y,7|glad|{a,b}|x")
	expectTargetError(r, r.write(t, target.Changes{Upserts: []target.Row{append(cells("8", "sad", "{"+secret+"}"), nil)}}), target.ErrRefused, `would be NULL: "body"`)
	expectTargetError(r, r.write(t, target.Changes{Upserts: []target.Row{cells("8", "sad", "{a,b,c}", secret)}}), target.ErrRefused, `constraint: "few"`)
}

func testDependents(r *targetRig) {
	t := tableOf("t", target.Type{Class: target.DateTime, Scale: 3})
	check(r, r.create(t))
	r.run("CREATE VIEW report AS SELECT * FROM t")
	retype := func(to target.Type) error {
		return r.alone(func(ctx context.Context, tx target.SQLTx) error {
			return tx.Retype(ctx, t, target.Column{Name: "v", Type: to}, true)
		})
	}
	check(r, retype(target.Type{Class: target.DateTime, Scale: 6}))
	expectTargetError(r, retype(target.Type{Class: target.DateTime, Scale: 9}), target.ErrRefused, "keeps 6")
	expectTargetError(r, retype(target.Type{Class: target.Text}), target.ErrRefused, "used by a view")
	expectTargetError(r, r.alone(func(ctx context.Context, tx target.SQLTx) error { return tx.Drop(ctx, t.Name) }), target.ErrRefused, "view report")
	expectTargetError(r, r.alone(func(ctx context.Context, tx target.SQLTx) error { return tx.DropColumn(ctx, t, "v") }), target.ErrRefused, "view report")
}

func testClashingNames(r *targetRig) {
	text := target.Type{Class: target.Text}
	check(r, r.create(tableOf("orders", text)))
	check(r, r.create(tableOf("orders_pkey", text)))

	r.run(`CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int PRIMARY KEY); INSERT INTO a.t VALUES (1);
		CREATE TABLE b.t (id int PRIMARY KEY); CREATE TABLE a.moved ()`)
	check(r, r.alone(func(ctx context.Context, tx target.SQLTx) error {
		return tx.Rename(ctx, codec.Name{Database: "a", Table: "t"}, codec.Name{Database: "b", Table: "moved"})
	}))
	r.expectText("SELECT id::text FROM b.moved", "1")

	for name, words := range map[string]string{"xmin": "reserved", strings.Repeat("c", 64): "63 bytes"} {
		t := tableOf("odd", text)
		t.Columns[1].Name = name
		expectTargetError(r, r.create(t), target.ErrRefused, words)
		t.Name.Table = "orders"
		expectTargetError(r, r.write(t, target.Changes{Upserts: numbered(1, 1, "")}), target.ErrRefused, words)
	}
}

func testInsertsThatExist(r *targetRig) {
	t := tableOf("t", target.Type{Class: target.Text})
	check(r, r.create(t))
	// A sequence counts the COPY statements, since it is not rolled back with them.
	r.run(`CREATE SEQUENCE copies MINVALUE 0; SELECT nextval('copies');
		CREATE FUNCTION count_copy() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN IF current_query() LIKE '%COPY%' THEN PERFORM nextval('copies'); END IF; RETURN NULL; END $$;
		CREATE TRIGGER counted BEFORE INSERT ON t EXECUTE FUNCTION count_copy()`)
	const writes = 2 + upsertsAfterCollision + 1
	for i := range writes { // each has one new row
		check(r, r.write(t, target.Changes{Inserts: numbered(0, minCopyRows+i, strconv.Itoa(i))}))
		r.expectText("SELECT count(*) || ' ' || string_agg(DISTINCT v, ',') FROM t", fmt.Sprint(minCopyRows+i, i))
	}
	r.expectText("SELECT last_value::text FROM copies", "3")

	const many = 2*maxStatementRows + 1
	check(r, r.write(t, target.Changes{Upserts: numbered(0, many, "last")}))
	r.expectText("SELECT count(*)::text FROM t WHERE v = 'last'", strconv.Itoa(many))
}

func testTargetSettings(r *targetRig) {
	r.to = openDriver(r, r.dsn+"&DateStyle=German&TimeZone=Asia/Kolkata&IntervalStyle=iso_8601&extra_float_digits=-5"+
		"&synchronous_commit=off&default_transaction_isolation=serializable&bytea_output=escape")
	r.run(`CREATE TABLE t (at timestamptz PRIMARY KEY, span interval, f float8, b bytea,
		settings text DEFAULT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation'))`)
	t := r.describe("t")
	t.Columns = t.Columns[:4]
	check(r, r.write(t, target.Changes{Upserts: []target.Row{
		cells("-0043-03-15T01:02:03.5Z", "-838:59:59", "0.30000000000000004", "\x00"), cells("0000-01-02T00:00:00Z", "00:00:01", "-Inf", ""),
	}}))
	r.expectRows(t, "-0043-03-15T01:02:03.5Z|-838:59:59|0.30000000000000004|\x00,0000-01-02T00:00:00Z|00:00:01|-Inf|")
	r.expectText("SELECT min(at) || ', ' || min(settings) FROM t", "0044-03-15 01:02:03.5+00 BC, on, read committed")

	expectTargetError(r, openDriver(r, r.dsn+"&TimeZone=Nowhere").Prepare(r.Context()), nil, "22023")
}
