//go:build integration

package postgres

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// These share a server, and each has tables of its own.
func TestIntegrationSource(t *testing.T) {
	dsn := testenv.Postgres(t)
	newRig(t, dsn).run(`CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE EXTENSION ltree SCHEMA ext;
		CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad'); CREATE DOMAIN temper AS mood; CREATE DOMAIN email AS ext.citext;
		CREATE TYPE pair AS (a int, b text)`)
	for name, test := range map[string]func(*rig){
		"CompositeKeys": testCompositeKeys, "KeyTypes": testKeyTypes, "UsesTheIndex": testUsesTheIndex, "OddNames": testOddNames,
		"ByteBound": testByteBound, "ServerSettings": testServerSettings, "Alterations": testAlterations,
		"AlterationDuringACall": testAlterationDuringACall, "Relatives": testRelatives, "Unreadable": testUnreadable,
		"Matching": testMatching, "Mismatches": testMismatches, "Privileges": testPrivileges, "Passwords": testPasswords,
		"Estimate": testEstimate, "Unlogged": testUnlogged,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, dsn)
			test(r)
			r.await("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'milepost' AND xact_start IS NOT NULL")
		})
	}
}

func testCompositeKeys(r *rig) {
	r.run(`CREATE TABLE lines (n serial, a int, b text, c ext.citext, PRIMARY KEY (c, a, b));
		INSERT INTO lines (a, b, c) SELECT a, b, c FROM unnest('{9,10,-1}'::int[]) a, unnest('{"",x}'::text[]) b, unnest('{a,B,c}'::text[]) c`)
	want := r.text("SELECT string_agg(n::text, ',' ORDER BY c, a, b) FROM lines")
	for size := 1; size <= 19; size++ {
		r.expectColumn(r.scanAll("lines", size), "n", want)
	}
	if key := r.scanAll("lines", 20)[0].Key.String(); key != `{"c":"a","a":-1,"b":""}` {
		r.Errorf("the first key is %s", key)
	}
}

func testKeyTypes(r *rig) {
	for sqlType, values := range map[string]string{
		"bigint": "-9223372036854775808|9|10", "oid": "1|4294967295", "bool": "f|t", "numeric": "-1|0.50|1e30", "numeric(5,2)": "1.5|10",
		"real": "-Infinity|0.1|0.10000001|NaN", "float8": "5e-324|0.1|0.10000000000000002", "money": "-1|0.01|1000",
		"text": `|NULL|a"\,{}|é`, `text COLLATE "und-x-icu"`: "a|B|c", "varchar(3)": "a|a |b", "char(3)": "a|ab", `"char"`: "a|b", "name": "a|b",
		"ext.citext": "a|B|c", "email": "a|B|c", "ext.ltree": "a|a.b|a_b", "mood": "sad|ok|glad", "temper": "sad|ok|glad", "pair": "(9,b)|(10,a)",
		"bytea": `\x|\x00|\xff`, "uuid": "00000000-0000-0000-0000-000000000000|ffffffff-ffff-4fff-bfff-ffffffffffff", "jsonb": `"a"|1.10|{"a":1}`,
		"date": "-infinity|0044-03-15 BC|0001-02-29 BC|10000-01-01|infinity", "time": "00:00:00.000001|24:00:00", "timetz": "08:00+08|08:00Z",
		"timestamp": "0044-03-15 01:00:00.5 BC|2026-01-01 00:00:00.000001|infinity", "timestamptz": "-infinity|0044-03-15 01:00Z BC|2026-01-01 00:00:00.000001+08",
		"interval": "-1 year -2 days +00:00:01.5|-0.000001 sec|0|100 hours", "inet": "10.0.0.0/8|10.0.0.1|::1", "cidr": "9.0.0.0/8|10.0.0.0/8",
		"bit(1)": "0|1", "bit(3)": "001|100", "bit(65)": strings.Repeat("0", 64) + "1|" + strings.Repeat("1", 65), "varbit": "01|1",
		"int[]": "{}|{9}|{10}", "tstzrange": "empty|[2020-01-01Z,)", "pg_lsn": "0/9|0/10",
	} {
		r.run("DROP TABLE IF EXISTS keyed; CREATE TABLE keyed (k " + sqlType + " PRIMARY KEY, n serial)")
		for value := range strings.SplitSeq(values, "|") {
			r.run("INSERT INTO keyed VALUES ('" + value + "')")
		}
		r.Log(sqlType)
		want, rows := r.text("SELECT string_agg(n::text, ',' ORDER BY k) FROM keyed"), r.scanAll("keyed", 1)
		r.expectColumn(rows, "n", want)
		var keys []codec.Row
		for _, row := range rows {
			keys = append(keys, row.Key)
		}
		found, err := r.get("keyed", keys...)
		if sqlType == "timetz" || sqlType == "varbit" || sqlType == "int[]" {
			expectError(r, err, source.ErrKeyMismatch, "does not send enough")
			continue
		}
		check(r, err)
		r.expectColumn(found, "n", want)
	}
}

func testUsesTheIndex(r *rig) {
	r.run(`CREATE TABLE indexed (a temper, b email, c varchar(9), PRIMARY KEY (a, b, c));
		INSERT INTO indexed SELECT 'ok', g, g FROM generate_series(1, 1000) g`)
	_, err := r.read(r.Context(), r.request("indexed"), func(reader *reader) error {
		for sql, params := range map[string][]any{
			reader.layout.queries.after:  {"10", "ok", "5", "5"},
			reader.layout.queries.lookup: {"{ok}", "{5}", "{5}"},
		} {
			var plan string
			check(r, reader.tx.QueryRow(r.Context(), "EXPLAIN (FORMAT JSON) "+sql, append([]any{pgx.QueryExecModeExec}, params...)...).Scan(&plan))
			if !strings.Contains(plan, `"Index Cond"`) || strings.Contains(plan, `"Filter"`) || strings.Contains(plan, `"Sort"`) {
				r.Errorf("%s is run as %s", sql, plan)
			}
		}
		return nil
	})
	check(r, err)
}

func testOddNames(r *rig) {
	const table = `"a.b ""c"""."x'; --$1 表"`
	r.run(`CREATE SCHEMA "a.b ""c"""; CREATE TABLE ` + table + ` ("select" int, "t.""%s" int, place int, v0 int, k int, PRIMARY KEY ("t.""%s", place));
		INSERT INTO ` + table + ` VALUES (7, 1, 9), (8, 2, 3)`)
	rows := r.scanAll(table, 1)
	r.expectColumn(rows, "select", "7,8")
	found, err := r.get(table, rows[1].Key, rows[0].Key)
	check(r, err)
	r.expectColumn(found, `t."%s`, "2,1")
}

func testByteBound(r *rig) {
	// The small rows lead the source to ask for all of the large ones.
	r.run(`CREATE TABLE sized (id int PRIMARY KEY, body text);
		INSERT INTO sized SELECT g, repeat('x', CASE WHEN g <= 100 THEN 91 ELSE 1 << 20 END) FROM generate_series(1, 130) g`)
	read := r.request("sized")
	read.Bytes = 1 << 20
	var keys []codec.Row
	for cursor, chunks := []byte(nil), 0; chunks == 0 || cursor != nil; chunks++ {
		chunk, err := r.Scan(r.Context(), source.Scan{Read: read, Cursor: cursor, Rows: 1000})
		check(r, err)
		size := 0
		for _, row := range chunk.Rows {
			if id, _ := row.Key.Get("id").Int64(); size >= read.Bytes || int(id) != len(keys)+1 {
				r.Fatalf("row %d follows row %d and %d bytes", id, len(keys), size)
			}
			size, keys = size+row.Size, append(keys, row.Key)
		}
		if cursor = chunk.Next; cursor != nil && size < read.Bytes || len(cursor) > 16 || time.Since(chunk.Time).Abs() > time.Minute {
			r.Fatalf("a chunk has %d bytes, the cursor %q and the time %v", size, cursor, chunk.Time)
		}
	}
	if len(keys) != 130 {
		r.Fatalf("%d rows were read", len(keys))
	}
	missing := keyOf("id", codec.IntValue(0))
	for bound, want := range map[int]string{1: "-,1", 150: "-,1,-,2", 1 << 20: "-,1,-,2,101", plenty: "-,1,-,2,101,1,-"} {
		read.Bytes = bound
		found, err := r.Get(r.Context(), source.Lookup{Read: read, Keys: []codec.Row{missing, keys[0], missing, keys[1], keys[100], keys[0], missing}})
		check(r, err)
		r.expectColumn(found.Rows, "id", want)
	}
}

func testServerSettings(r *rig) {
	r.run(`CREATE TABLE spelled (at timestamptz, f float8, b bytea, d date, i interval, span tstzrange, note text, PRIMARY KEY (at, f, b));
		INSERT INTO spelled VALUES ('2026-05-01 08:30:00.5Z', 0.30000000000000004, '\x00ff', '2026-05-01', '-1 day 2 hours', '[2026-05-01Z,)', 'é')`)
	r.Source = openSource(r, r.dsn+"&DateStyle=German&TimeZone=Asia/Kolkata&IntervalStyle=sql_standard&bytea_output=escape&extra_float_digits=-5"+
		"&client_encoding=LATIN1&default_transaction_isolation=serializable&search_path=ext")
	const want = `{"at":"2026-05-01T08:30:00.5Z","f":0.30000000000000004,"b":"AP8=","d":"2026-05-01","i":"P0Y0M-1DT2H0M0S",` +
		`"span":"[\"2026-05-01 00:00:00+00\",)","note":"é"}`
	if got := r.scanAll("spelled", 1)[0].Row.String(); got != want {
		r.Errorf("got  %s\nwant %s", got, want)
	}
}

func testAlterations(r *rig) {
	r.run("CREATE TABLE altered (id int PRIMARY KEY, a int, b int); INSERT INTO altered VALUES (1, 2, 3), (4, 5, 6)")
	first, err := r.scan("altered", nil, 1)
	check(r, err)
	if again := r.scanAll("altered", 9); &again[0].Row.Columns()[0] != &first.Rows[0].Row.Columns()[0] {
		r.Error("the columns are not reused")
	}
	r.run("ALTER TABLE altered DROP a, ALTER b TYPE real, ADD c text DEFAULT 'new', ADD g int GENERATED ALWAYS AS (id) STORED")
	next, err := r.scan("altered", first.Next, 9)
	check(r, err)
	if row := next.Rows[0].Row; row.String() != `{"id":4,"b":6,"c":"new"}` || row.Get("b").Kind() != codec.KindFloat || next.Next != nil {
		r.Errorf("after the change the row is %s, and the cursor %q", row, next.Next)
	}
	r.run("CREATE TABLE unfilled (LIKE altered INCLUDING ALL)")
	empty, err := r.scan("unfilled", nil, 1)
	check(r, err)
	if want := next.Rows[0].Row.Columns(); !slices.Equal(next.Columns, want) || !slices.Equal(empty.Columns, want) {
		r.Errorf("a chunk has the columns %v, and one with no rows %v, want %v", next.Columns, empty.Columns, want)
	}
	for _, change := range []string{
		"ALTER TABLE altered ALTER b TYPE int, DROP CONSTRAINT altered_pkey, ADD PRIMARY KEY (b)",
		"ALTER TABLE altered ALTER b TYPE text",
		`ALTER TABLE altered ALTER b TYPE text COLLATE "und-x-icu"`,
		"DROP TABLE altered; CREATE TYPE label AS ENUM ('" + secret + "'); CREATE TABLE altered (k label PRIMARY KEY); INSERT INTO altered VALUES ('" + secret + "')",
		"ALTER TYPE label RENAME VALUE '" + secret + "' TO 'other'",
		"ALTER TABLE altered RENAME TO former; CREATE TABLE altered (LIKE former INCLUDING ALL)",
	} {
		before, err := r.scan("altered", nil, 1)
		check(r, err)
		r.run(change)
		_, err = r.scan("altered", before.Next, 1)
		expectError(r, err, source.ErrStaleCursor, "altered")
	}
}

func testAlterationDuringACall(r *rig) {
	r.run("CREATE TABLE raced (id int PRIMARY KEY, n int); INSERT INTO raced VALUES (1, 2)")
	r.scanAll("raced", 9)
	r.run("BEGIN; ALTER TABLE raced ALTER n TYPE real, ADD m int DEFAULT 3") // as many bytes as before, and a rewrite
	var chunk source.Chunk
	done := make(chan error)
	go func() {
		var err error
		chunk, err = r.scan("raced", nil, 9)
		done <- err
	}()
	r.await("SELECT bool_or(NOT granted) FROM pg_locks")
	r.run("COMMIT")
	check(r, <-done)
	r.expectColumn(chunk.Rows, "n", "2")
	r.expectColumn(chunk.Rows, "m", "3")
}

func testRelatives(r *rig) {
	r.run(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent); INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (2);
		CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY HASH (id);
		CREATE TABLE part0 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE part1 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO whole SELECT generate_series(1, 5); ANALYZE whole; CREATE PUBLICATION stream FOR TABLE whole`)
	r.expectColumn(r.scanAll("parent", 9), "id", "1")

	_, err := r.Estimate(r.Context(), r.request("whole").Table)
	expectError(r, err, nil, "public.part0, public.part1")
	_, err = r.scan("whole", nil, 1)
	expectError(r, err, nil, "publish_via_partition_root")
	r.expectColumn(r.scanAll("part0", 1), "id", r.text("SELECT string_agg(id::text, ',' ORDER BY id) FROM part0"))

	r.run("ALTER PUBLICATION stream SET (publish_via_partition_root)")
	r.expectColumn(r.scanAll("whole", 2), "id", "1,2,3,4,5")
	if n, err := r.Estimate(r.Context(), r.request("whole").Table); n != 5 || err != nil {
		r.Errorf("the estimate is %d, %v", n, err)
	}
	_, err = r.scan("part0", nil, 1)
	expectError(r, err, nil, "public.whole")
}

func testEstimate(r *rig) {
	r.run("CREATE TABLE counted (id int PRIMARY KEY) WITH (autovacuum_enabled = off)")
	for _, step := range []struct {
		sql  string
		want int64
	}{{"", -1}, {"ANALYZE counted", 0}, {"INSERT INTO counted SELECT generate_series(1, 500); ANALYZE counted", 500}} {
		r.run(step.sql)
		if n, err := r.Estimate(r.Context(), r.request("counted").Table); n != step.want || err != nil {
			r.Errorf("after %q the estimate is %d, %v", step.sql, n, err)
		}
	}
}
