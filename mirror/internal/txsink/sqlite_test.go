package txsink_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/sqlite"
)

func openSQL(t testing.TB, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// newSQLite opens a file with SQLite's defaults, so with no WAL and no busy timeout. Its outage is a full disk.
func newSQLite(t *testing.T) (d database, path string) {
	path = filepath.Join(t.TempDir(), "sink.db")
	db := openSQL(t, "sqlite", path+"?_pragma=max_page_count(1000)&_pragma=foreign_keys(1)")
	db.SetMaxOpenConns(1)
	var full atomic.Bool
	d = database{
		kind: "sqlite", admin: openSQL(t, "sqlite", path+"?_pragma=busy_timeout(10000)"),
		outage: full.Store, trouble: "INSERT INTO applied VALUES (zeroblob(10000000), 0)",
	}
	d.sink = func(group string, fn function) consumer.Handler {
		return sqlite.Sink(db, group, forSQL(func(tx tx, events []codec.Event) error {
			if full.Load() {
				return tx.exec(d.trouble)
			}
			return fn(tx, events)
		}))
	}
	_, err := d.admin.ExecContext(t.Context(), createApplied)
	must(t, err)
	return d, path
}

func TestSQLite(t *testing.T) {
	d, _ := newSQLite(t)
	d.testAll(t)
	d.run(t, "a swallowed failure that rolls back", func(r *rig) {
		r.fails(func(tx tx, events []codec.Event) error {
			_, _, _ = r.apply(tx, events[:1]), tx.exec("INSERT OR ROLLBACK INTO applied VALUES (NULL, NULL)"), r.apply(tx, events[1:])
			return nil
		}, "has failed or ended")
		r.resumes()
	})
	d.run(t, "a deferred constraint", func(r *rig) {
		r.keepLetters()
		r.exec("CREATE TABLE deferred (id INTEGER PRIMARY KEY, parent REFERENCES deferred DEFERRABLE INITIALLY DEFERRED)")
		fn := r.then(func(tx tx, events []codec.Event) error {
			if has(events, 3) {
				return tx.exec("INSERT INTO deferred VALUES (1, 2)")
			}
			return nil
		})
		r.fails(fn, "cannot be committed")
		r.expect(nil)
		r.cfg.BatchEvents = 1
		must(r, r.consume(fn))
		r.expect([]int{1, 2, 4, 5, 6}, 3)
	})
}

func TestFaultsCountNothingTwice(t *testing.T) {
	d, path := newSQLite(t)
	d.testFaults(t, func(group string, fn function) consumer.Handler {
		return sqlite.Sink(openSQL(t, "sqlite", path), group, forSQL(fn))
	})
}

func TestBadArguments(t *testing.T) {
	db := openSQL(t, "sqlite", filepath.Join(t.TempDir(), "sink.db"))
	fn := func(context.Context, *sql.Tx, []codec.Event) error { return nil }
	for want, h := range map[string]consumer.Handler{
		"database is nil": sqlite.Sink(nil, "group", fn),
		"function is nil": sqlite.Sink(db, "group", nil),
		"group is empty":  sqlite.Sink(db, "", fn),
		"group is longer": sqlite.Sink(db, strings.Repeat("g", 1025), fn),
		"is not text":     sqlite.Sink(db, "a\xffb", fn),
		"has a NUL":       sqlite.Sink(db, "a\x00b", fn),
		"unable to open":  sqlite.Sink(openSQL(t, "sqlite", filepath.Join(t.TempDir(), "missing", "sink.db")), "group", fn),
	} {
		if _, err := h(t.Context(), consumer.Partition{Topic: "t"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
