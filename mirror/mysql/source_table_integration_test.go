//go:build integration

package mysql

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

func (r rig) testUnreadableTables(t *testing.T) {
	r.exec(t, `CREATE TABLE keyless (a INT UNIQUE, b INT NOT NULL, KEY (b));
		CREATE TABLE two_keys (a INT NOT NULL UNIQUE, b INT NOT NULL UNIQUE);
		CREATE TABLE one_nullable (a INT UNIQUE, b INT NOT NULL UNIQUE);
		CREATE TABLE prefixed (body TEXT, PRIMARY KEY (body(5)));
		CREATE VIEW a_view AS SELECT * FROM keyless;
		CREATE TABLE gone (a INT); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone`)
	_, err := firstChunk(t, r.open(t, "root", "ticdc-open"), readOf("one_nullable"))
	check(t, err)
	_, err = firstChunk(t, r.open(t, "root", "canal"), readOf("one_nullable"))
	expectError(t, err, source.ErrNoKey, "no key of a unique index")

	s := r.open(t, "root", "debezium")
	for _, c := range []struct {
		name  string
		want  error
		words string
	}{
		{"shop.keyless", source.ErrNoKey, "add a primary key"},
		{"shop.two_keys", source.ErrNoKey, `["a" "b"]`},
		{"shop.one_nullable", source.ErrNoKey, "any of the indexes"},
		{"shop.prefixed", source.ErrNoKey, `prefix of column "body"`},
		{"shop.a_view", source.ErrNoKey, "it is a view"},
		{"shop.broken", source.ErrNoKey, "it is a view"},
		{"shop.gone", source.ErrNoTable, ""},
		{"nowhere.gone", source.ErrNoTable, ""},
	} {
		name, err := s.ParseName(c.name)
		check(t, err)
		_, err = s.Estimate(t.Context(), name)
		expectError(t, err, c.want, c.name, c.words)
		_, err = firstChunk(t, s, source.Read{Table: name})
		expectError(t, err, c.want, c.name, c.words)
	}
}

func (r rig) testLetterCase(t *testing.T) {
	r.exec(t, "CREATE TABLE Orders (n INT PRIMARY KEY) SELECT n FROM "+series(50)+"; ANALYZE TABLE orders")
	s := r.open(t, "root", "debezium")
	for _, name := range []codec.Name{{Database: "shop", Table: "Orders"}, {Database: "SHOP", Table: "orders"}} {
		_, err := s.Estimate(t.Context(), name)
		expectError(t, err, nil, "spells the name shop.orders")
	}
	if n, err := s.Estimate(t.Context(), codec.Name{Table: "orders"}); n != 50 || err != nil {
		t.Errorf("the estimate is %d, %v", n, err)
	}
}

func (r rig) testChangedDefinition(t *testing.T) {
	r.exec(t, "CREATE TABLE altered (id INT AUTO_INCREMENT PRIMARY KEY, k VARCHAR(3) NOT NULL); INSERT INTO altered (k) VALUES ('a'), ('b')")
	s := r.open(t, "root", "debezium")
	request := source.Scan{Read: readOf("altered"), Rows: 1}
	next := func(statement string) (source.Chunk, error) {
		r.exec(t, statement)
		return s.Scan(t.Context(), request)
	}
	first, err := next("DO 1")
	check(t, err)
	request.Cursor = first.Next
	chunk, err := next("INSERT INTO altered (k) VALUES ('c')")
	check(t, err)
	if &chunk.Rows[0].Row.Columns()[0] != &first.Rows[0].Row.Columns()[0] {
		t.Error("an insert made the source read the layout again")
	}
	chunk, err = next("ALTER TABLE altered ADD added INT INVISIBLE DEFAULT 7 FIRST")
	check(t, err)
	if got := chunk.Rows[0].Row.String(); got != `{"added":7,"id":2,"k":"b"}` {
		t.Errorf("after a column was added, the row is %s", got)
	}
	r.exec(t, "CREATE TABLE unfilled LIKE altered")
	empty, err := firstChunk(t, s, readOf("unfilled"))
	check(t, err)
	if want := chunk.Rows[0].Row.Columns(); !slices.Equal(chunk.Columns, want) || !slices.Equal(empty.Columns, want) {
		t.Errorf("a chunk has the columns %v, and one with no rows %v, want %v", chunk.Columns, empty.Columns, want)
	}
	_, err = next("ALTER TABLE altered MODIFY id INT, DROP PRIMARY KEY, ADD PRIMARY KEY (id DESC)")
	expectError(t, err, source.ErrStaleCursor)

	request.Cursor = nil
	chunk, err = next("ALTER TABLE altered DROP PRIMARY KEY, ADD PRIMARY KEY (k)")
	check(t, err)
	request.Cursor = chunk.Next
	_, err = next("ALTER TABLE altered MODIFY k VARCHAR(3) COLLATE utf8mb4_bin")
	expectError(t, err, source.ErrStaleCursor)
	_, err = next("DROP TABLE altered")
	expectError(t, err, source.ErrNoTable)
}

// The table flips between two definitions, and in each the value names its own kind.
func (r rig) testRacingAlter(t *testing.T) {
	r.exec(t, `CREATE TABLE racing (id INT PRIMARY KEY, v VARCHAR(9)) SELECT 1 AS id, 'text' AS v;
		CREATE TABLE spare (id INT PRIMARY KEY, v VARBINARY(9)) SELECT 1 AS id, 'bytes' AS v`)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			_, err = r.admin.ExecContext(context.WithoutCancel(ctx), "RENAME TABLE racing TO aside, spare TO racing, aside TO spare")
		}
		stopped <- err
	}()
	defer func() { stop(); check(t, <-stopped) }()
	s := r.open(t, "root", "debezium")
	for flips, last := 0, codec.KindText; flips < 50 && len(stopped) == 0; {
		chunk, err := firstChunk(t, s, readOf("racing"))
		check(t, err)
		v := chunk.Rows[0].Row.Get("v")
		if v.Kind().String() != string(v.Bytes()) {
			t.Fatalf("%s were read as %s", v.Bytes(), v.Kind())
		}
		if v.Kind() != last {
			flips, last = flips+1, v.Kind()
		}
	}
}

func (r rig) testLocks(t *testing.T) {
	r.exec(t, "CREATE TABLE locked (n INT PRIMARY KEY) SELECT 1 AS n")
	writer, err := r.admin.Conn(t.Context())
	check(t, err)
	defer func() { _ = writer.Close() }()
	write := func(statements string) {
		_, err := writer.ExecContext(t.Context(), statements)
		check(t, err)
	}
	s := r.open(t, "root", "debezium")
	write("BEGIN; UPDATE locked SET n = 2")
	if got := spell(scanAll(t, s, readOf("locked"), 1), "n"); got != "1" {
		t.Errorf("beside an open transaction, the rows are %s", got)
	}
	// This would fail if the source had kept a lock.
	write("ROLLBACK AND NO CHAIN; SET lock_wait_timeout = 1; LOCK TABLES locked WRITE")
	defer write("UNLOCK TABLES; SET lock_wait_timeout = DEFAULT")
	_, err = s.pool.ExecContext(t.Context(), "SET lock_wait_timeout = 1") // on its only connection
	check(t, err)
	_, err = firstChunk(t, s, readOf("locked"))
	expectError(t, err, codec.ErrUnavailable, "waiting for a lock")
}

func (r rig) testPrivileges(t *testing.T) {
	r.exec(t, `CREATE TABLE guarded (id INT PRIMARY KEY, v INT); CREATE TABLE veiled (id INT PRIMARY KEY, v INT INVISIBLE);
		CREATE VIEW guarded_view AS SELECT * FROM guarded;
		CREATE USER reader IDENTIFIED BY 'hush@#%:', slashed IDENTIFIED BY 'hush/?%41', partial, deleter, outsider, unsure, crowded WITH MAX_USER_CONNECTIONS 0;
		GRANT REPLICATION CLIENT ON *.* TO reader, slashed, partial, deleter, outsider, crowded;
		GRANT SELECT ON shop.* TO reader, slashed, unsure, crowded; ALTER USER crowded WITH MAX_USER_CONNECTIONS 1;
		GRANT SELECT (id) ON guarded TO partial, deleter; GRANT SELECT (id) ON veiled TO partial, deleter; GRANT DELETE ON veiled TO deleter`)
	for _, login := range []string{"reader:hush@#%:", "slashed:hush/?%2541", "crowded"} {
		_, err := firstChunk(t, r.open(t, login, "debezium"), readOf("guarded"))
		check(t, err)
	}
	for _, c := range []struct {
		login, table string
		want         error
		words        string
	}{
		{"reader:hush", "guarded", nil, "Access denied"},
		{"slashed:hush/?%41", "guarded", nil, "%25"},
		{"partial", "guarded", nil, "SELECT on the whole table"},
		{"partial", "veiled", nil, "SELECT on the whole table"},
		{"deleter", "veiled", nil, "SELECT on the whole table"},
		{"outsider", "guarded", nil, "SELECT on the whole table"},
		{"outsider", "missing", nil, "SELECT on the whole table"},
		{"unsure", "guarded", nil, "grant REPLICATION CLIENT"},
		{"reader:hush@#%:", "guarded_view", source.ErrNoKey, "it is a view"},
		{"crowded", "guarded", codec.ErrUnavailable, "connections"},
	} {
		s := r.open(t, c.login, "debezium")
		_, err := firstChunk(t, s, readOf(c.table))
		expectError(t, err, c.want, c.words)
		_, err = s.Estimate(t.Context(), readOf(c.table).Table)
		expectError(t, err, c.want, c.words)
	}
}

func (r rig) testOutage(t *testing.T) {
	r.exec(t, "CREATE TABLE lasting (n INT PRIMARY KEY) SELECT n FROM "+series(2))
	s := r.open(t, "root", "debezium")
	request := source.Scan{Read: readOf("lasting"), Rows: 1}
	first, err := s.Scan(t.Context(), request)
	check(t, err)
	request.Cursor = first.Next

	// The server dies in the middle of one call, and is down for the next.
	r.exec(t, "FLUSH ENGINE LOGS")
	locker, err := r.admin.Conn(t.Context())
	check(t, err)
	defer func() { _ = locker.Close() }()
	_, err = locker.ExecContext(t.Context(), "LOCK TABLES lasting WRITE")
	check(t, err)
	failed := make(chan error)
	go func() {
		_, err := s.Scan(t.Context(), request)
		failed <- err
	}()
	r.await(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'Waiting for table metadata lock'")
	r.process.Kill()
	expectError(t, <-failed, codec.ErrUnavailable)
	_, err = s.Scan(t.Context(), request)
	expectError(t, err, codec.ErrUnavailable, r.addr)

	var chunk source.Chunk
	check(t, r.process.Again(t).Await(func(ctx context.Context) (err error) {
		if chunk, err = s.Scan(ctx, request); err != nil && ctx.Err() == nil && !errors.Is(err, codec.ErrUnavailable) {
			t.Errorf("while the server started: %v", err)
		}
		return err
	}))
	if got := spell(chunk.Rows, "n"); got != "2" {
		t.Errorf("after the outage, the scan went on with %q", got)
	}
}
