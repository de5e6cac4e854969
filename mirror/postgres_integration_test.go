//go:build integration

package mirror_test

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/postgres"
)

// postgresCopy returns a new database of a server.
func postgresCopy(t *testing.T, server, name string) copyDB {
	admin, err := sql.Open("pgx", server)
	check(t, err)
	_, err = admin.Exec("CREATE DATABASE " + name)
	check(t, errors.Join(err, admin.Close()))
	address, err := url.Parse(server)
	check(t, err)
	address.Path = name
	to, err := postgres.NewTarget(address.String())
	check(t, err)
	db, err := sql.Open("pgx", address.String())
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(db.Close(), to.Close())) })
	return copyDB{db, to, `SELECT tablename FROM pg_tables WHERE schemaname = 'shop'`, func(table string) string { return `shop."` + table + `"` }}
}

// Unlike SQLite, PostgreSQL lets partitions write at the same time.
func TestIntegrationHistoriesOnPostgres(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			runHistory(t, postgresCopy(t, server, fmt.Sprint("copy", seed)), seed)
		})
	}
}

func TestIntegrationRenameInLetterCase(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	for i, r := range []*rig{newRig(t, 1), newRigOn(t, postgresCopy(t, server, "minding"), 1), newRigOn(t, postgresCopy(t, server, "ignoring"), 1)} {
		r.create("t", "qty int")
		r.put("t", row{"id": 9, "qty": 9})
		if i < 2 { // the source tells t from T
			r.rename("t", "T")
			r.put("T", row{"id": 1, "qty": 1})
			check(t, r.finish())
			expectLines(t, r.copy.query(t, "SELECT id FROM "+r.copy.quote("T")+" ORDER BY id"), "id=1", "id=9")
			continue
		}
		r.run("RENAME TABLE t TO U", func() { r.tables = map[string]*sourceTable{"u": r.tables["t"]} })
		r.put("u", row{"id": 1, "qty": 1})
		expectChangeError(t, r.finish(), "letter case")
	}
}
