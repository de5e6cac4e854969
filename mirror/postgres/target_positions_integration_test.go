//go:build integration

package postgres

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

var firstPartition = consumer.Partition{Topic: "topic"}

func (r *targetRig) claim(group string) (target.Claim, string) {
	r.Helper()
	claim, progress, err := r.to.Claim(r.Context(), group, firstPartition)
	check(r, err)
	return claim, string(progress.Position)
}

func (r *targetRig) save(claim target.Claim, position string) error {
	return r.to.Transact(r.Context(), target.Lock{Claim: &claim}, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
		return tx.Save(ctx, target.Progress{Position: []byte(position)}, 1)
	})
}

func testFirstReleasePositions(r *targetRig) {
	r.run(`CREATE TABLE milepost_positions (partition text PRIMARY KEY, owner bigint NOT NULL DEFAULT 1, position bytea, changes bigint NOT NULL DEFAULT 0);
		INSERT INTO milepost_positions VALUES ('topic/0', 5, 'old', 40)`)
	if all, err := r.to.Progress(r.Context()); err != nil || string(all["topic/0"].Position) != "old" {
		r.Errorf("before any mirror has run, the progress is %v: %v", all, err)
	}
	claim, position := r.claim("g")
	check(r, r.save(claim, position+" and new"))
	r.claim("other")
	r.run("INSERT INTO milepost_positions VALUES ('topic/0', 1, 'stale', 0)") // as if the example had been started again
	r.claim("g")
	r.expectText("SELECT string_agg(concat_ws(' ', partition, owner, encode(position, 'escape'), changes), ', ' ORDER BY partition) FROM milepost_positions",
		"g/topic/0 7 old and new 41, other/topic/0 1 0, topic/0 1 stale 0")
}

func testSchemaNamedAsRole(r *targetRig) {
	claim, _ := r.claim("g")
	t := tableOf("t", target.Type{Class: target.Text})
	t.Name.Database = "postgres"
	check(r, r.create(t))
	check(r, r.save(claim, "kept"))

	r.to = openDriver(r, r.dsn)
	check(r, r.to.Prepare(r.Context()))
	if _, position := r.claim("g"); position != "kept" {
		r.Errorf("the position is %q", position)
	}
	expectTargetError(r, openDriver(r, r.dsn+"&search_path=nowhere").Prepare(r.Context()), nil, "search_path")
}

func testTargetPrivileges(r *targetRig) {
	r.run("CREATE ROLE copier LOGIN; REVOKE CREATE ON SCHEMA public FROM public")
	r.to = openDriver(r, strings.Replace(r.dsn, "postgres@", "copier@", 1))
	expectTargetError(r, r.to.Prepare(r.Context()), nil, "CREATE on the first schema")

	r.run("GRANT CREATE ON SCHEMA public TO copier") // with no right to create schemas
	t := tableOf("t", target.Type{Class: target.Text})
	check(r, r.create(t))
	r.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
	_, err := r.to.Scan(r.Context(), t, nil, 1, func(target.Row) error { return nil })
	expectTargetError(r, err, nil, "row-level security")
}

// testSmallPool has many more partitions than connections, and each reads outside its transaction while that is open.
func testSmallPool(r *targetRig) {
	d := openDriver(r, r.dsn+"&pool_max_conns=1")
	errs := make([]error, 32)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			claim, _, err := d.Claim(r.Context(), "g", consumer.Partition{Topic: strings.Repeat("t", i+1)})
			errs[i] = errors.Join(err, d.Transact(r.Context(), target.Lock{Claim: &claim, All: i%4 == 0}, func(ctx context.Context, _ target.Tx, _ target.Locked) error {
				_, err := d.Progress(ctx)
				return err
			}))
		})
	}
	wg.Wait()
	check(r, errors.Join(errs...))
}

func testFrozenOwner(r *targetRig) {
	r.run("CREATE TABLE t (id int)")
	r.to.frozenAfter = 300 * time.Millisecond
	for _, inCopy := range []bool{false, true} {
		claim, _ := r.claim("g")
		frozen, ended := make(chan struct{}), make(chan error, 1)
		stalled, thaw := io.Pipe()
		go func() {
			ended <- r.to.Transact(r.Context(), target.Lock{Claim: &claim}, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
				if err := tx.Save(ctx, target.Progress{Position: []byte("lost")}, 1); err != nil {
					return err
				}
				close(frozen)
				if inCopy {
					_, _ = tx.(*targetTx).session.conn.CopyFrom(ctx, stalled, "COPY t FROM STDIN")
				}
				_, _ = io.ReadAll(stalled)
				return nil
			})
		}()
		select {
		case <-frozen:
		case err := <-ended:
			r.Fatal(err)
		}
		if _, position := r.claim("g"); position != "" {
			r.Errorf("the new owner found the position %q", position)
		}
		check(r, thaw.Close())
		expectTargetError(r, <-ended, codec.ErrUnavailable, "")
	}
}
