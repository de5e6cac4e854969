//go:build integration

package postgres

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// BenchmarkTarget measures the driver alone. An operation is one transaction, or one read, of 1,000 rows of 12 columns.
func BenchmarkTarget(b *testing.B) {
	const batch, held = 1000, 200_000
	url := testenv.Postgres(b)
	r := &targetRig{newRig(b, url), openDriver(b, url)}
	r.run(`CREATE TABLE t (id bigint PRIMARY KEY, customer_id bigint, status text, city text, note text, total numeric(10,2),
		quantity int, weight float8, gift boolean, coupon text, placed timestamp, updated timestamptz) WITH (autovacuum_enabled = off)`)
	t, next := r.describe("t"), 0
	rows := func(count int, id func() int) (rows []target.Row) {
		for range count {
			n := strconv.Itoa(id())
			rows = append(rows, cells(n, n, "new", "深圳", "leave it at the front desk, please", n+".90", "3", n+".125", "1", "SPRING",
				"2026-05-01 08:30:00", "2026-05-01T08:30:00Z"))
		}
		return rows
	}
	fresh := func() int { next++; return next }
	old := func() func() int {
		id := rand.IntN(held)
		return func() int { id = (id + 7919) % held; return id + 1 }
	}
	keys := func(count int, id func() int) (keys []target.Row) {
		for range count {
			keys = append(keys, cells(fmt.Sprint(id())))
		}
		return keys
	}
	check(b, r.write(t, target.Changes{Inserts: rows(held, fresh)}))
	discard := func(target.Row) error { return nil }
	var cursor []byte
	for _, c := range []struct {
		name string
		run  func() error
	}{
		{"scan", func() (err error) { cursor, err = r.to.Scan(b.Context(), t, cursor, batch, discard); return err }},
		{"get", func() error { return r.to.Get(b.Context(), t, keys(batch, old()), discard) }},
		{"inserts", func() error { return r.write(t, target.Changes{Inserts: rows(batch, fresh)}) }},
		{"new upserts", func() error { return r.write(t, target.Changes{Upserts: rows(batch, fresh)}) }},
		{"updates", func() error { return r.write(t, target.Changes{Upserts: rows(batch, old())}) }},
		{"mixed", func() error {
			id := old()
			return r.write(t, target.Changes{Inserts: rows(batch*70/100, fresh), Upserts: rows(batch*25/100, id), Deletes: keys(batch*5/100, id)})
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				check(b, c.run())
			}
		})
	}
}
