//go:build integration

package realproducers_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// account's Step is drawn from a sequence while the row is locked, so it rises with each change of a row.
type account struct{ ID, Step int64 }

// guardedCopy applies a change only if its version says so.
type guardedCopy struct {
	mu       sync.Mutex
	steps    map[int64]int64 // of the rows that exist
	highest  map[int64]int64 // that each row has had
	versions map[string]codec.Version
	applied  map[string]bool // each key with each version
	faults   []string

	dropped   int               // changes that the guard kept out
	lastLSN   map[string]uint64 // by key
	lsnFell   int               // applied changes with an LSN below that of the row's last
	overtaken int               // changes with an LSN below that of the one before them in the partition
	previous  map[int32]uint64
}

func (g *guardedCopy) apply(_ context.Context, c consumer.Change[account]) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	key, lsn := c.Event.Key.Canonical(), c.Source.Sequence
	if !c.Version().Supersedes(g.versions[key]) {
		if g.dropped++; !g.applied[key+" "+string(c.Version())] {
			g.faults = append(g.faults, fmt.Sprintf("at %v, a change of row %s was dropped, and none with its version was applied", c.Pos, key))
		}
		return nil
	}
	g.applied[key+" "+string(c.Version())] = true
	if lsn < g.lastLSN[key] {
		g.lsnFell++
	}
	if lsn < g.previous[c.Pos.Partition] {
		g.overtaken++
	}
	g.versions[key], g.lastLSN[key], g.previous[c.Pos.Partition] = c.Version(), lsn, lsn
	if c.Op == codec.Delete {
		delete(g.steps, c.Key.ID)
		return nil
	}
	if c.After.Step <= g.highest[c.Key.ID] {
		g.faults = append(g.faults, fmt.Sprintf("at %v, row %d went from step %d to %d", c.Pos, c.Key.ID, g.highest[c.Key.ID], c.After.Step))
	}
	g.steps[c.Key.ID], g.highest[c.Key.ID] = c.After.Step, c.After.Step
	return nil
}

// sessions are connections whose transactions a test interleaves.
type sessions struct {
	*testing.T
	conns []*pgx.Conn
}

func (s sessions) run(i int, sql string, args ...any) {
	s.Helper()
	_, err := s.conns[i].Exec(s.Context(), sql, args...)
	check(s.T, err)
}

// overlap runs rounds of three transactions at once, on rows apart, and commits them in any order.
func (s sessions) overlap(random *rand.Rand, rounds int) {
	for range rounds {
		ids := random.Perm(12)
		for i := range 3 {
			s.run(i, "BEGIN")
		}
		for range 12 {
			i := random.IntN(3)
			id, other := ids[4*i+random.IntN(2)], ids[4*i+2+random.IntN(2)]
			switch random.IntN(5) {
			case 0:
				s.run(i, "DELETE FROM accounts WHERE id = $1", id)
			case 1:
				s.run(i, "UPDATE accounts SET id = $2, step = DEFAULT WHERE id = $1 AND NOT EXISTS (SELECT FROM accounts WHERE id = $2)", id, other)
			default:
				s.run(i, "INSERT INTO accounts (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET step = DEFAULT", id)
			}
		}
		for _, i := range random.Perm(3) {
			s.run(i, "COMMIT")
		}
	}
}

// insertBeforeDelete has an INSERT logged before the DELETE that frees its key. It waits in another index meanwhile.
func (s sessions) insertBeforeDelete() {
	s.run(0, "INSERT INTO accounts (id) VALUES (100)")
	s.run(0, "BEGIN; INSERT INTO accounts (id, name) VALUES (101, 'taken')")
	inserted := make(chan error, 1)
	go func() {
		_, err := s.conns[1].Exec(s.Context(), "INSERT INTO accounts (id, name) VALUES (100, 'taken')")
		inserted <- err
	}()
	for waiting := false; !waiting; {
		check(s.T, s.conns[2].QueryRow(s.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)").Scan(&waiting))
	}
	s.run(2, "DELETE FROM accounts WHERE id = 100")
	s.run(0, "ROLLBACK")
	check(s.T, <-inserted)
}

func TestIntegrationVersionGuardsACopy(t *testing.T) {
	dsn, broker := testenv.Postgres(t), testkafka.Kafka(t, testkafka.Options{})
	db := sessions{T: t}
	for range 3 {
		conn, err := pgx.Connect(t.Context(), dsn)
		check(t, err)
		defer func() { _ = conn.Close(t.Context()) }()
		db.conns = append(db.conns, conn)
	}
	db.run(0, "CREATE TABLE accounts (id bigint NOT NULL, name text UNIQUE, step bigserial); ALTER TABLE accounts ADD PRIMARY KEY (id); INSERT INTO accounts (id) VALUES (0), (1)")

	sink := &guardedCopy{
		steps: map[int64]int64{}, highest: map[int64]int64{}, versions: map[string]codec.Version{}, lastLSN: map[string]uint64{}, previous: map[int32]uint64{},
		applied: map[string]bool{},
	}
	mux := consumer.Mux{Strict: true}
	consumer.On(&mux, "public.accounts", sink.apply)
	c, err := consumer.New(consumer.Config{
		Brokers: broker.Addrs(), TopicPattern: `pg\.public\..*`, Group: "g", Format: debezium.JSON(),
		CheckpointEvery: time.Second, StallAfter: 4 * time.Second, Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.Run(ctx, consumer.Each(mux.Handle)) }()

	connector := testenv.DebeziumPostgres(t, broker.Addrs()[0], dsn, map[string]map[string]string{
		"pg": merged(safeSettings(t, "Debezium on PostgreSQL"), map[string]string{"topic.creation.default.partitions": "3"}),
	})
	converge := func() {
		t.Helper()
		// Each partition gets a last row, so that a resend has ended too.
		db.run(0, "INSERT INTO accounts (id) SELECT generate_series(200, 230) ON CONFLICT (id) DO UPDATE SET step = DEFAULT")
		rows, _ := db.conns[0].Query(t.Context(), "SELECT id, step FROM accounts")
		want := map[int64]int64{}
		var a account
		_, err := pgx.ForEachRow(rows, []any{&a.ID, &a.Step}, func() error { want[a.ID] = a.Step; return nil })
		check(t, err)
		check(t, connector.Await(func(context.Context) error {
			sink.mu.Lock()
			defer sink.mu.Unlock()
			if len(done) == 0 && !maps.Equal(sink.steps, want) {
				return fmt.Errorf("the copy is %v, want %v", sink.steps, want)
			}
			return nil
		}))
		if len(done) > 0 {
			t.Fatal(<-done)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	converge() // the snapshot
	db.overlap(random, 20)
	converge()
	connector.Stop() // which saves its offsets
	connector = connector.Again(t)

	db.overlap(random, 30)
	db.insertBeforeDelete()
	converge()
	connector.Kill() // which does not
	db.overlap(random, 10)
	connector = connector.Again(t)
	converge()

	cancel()
	check(t, <-done)
	t.Logf("the guard dropped %d changes; %d came out of LSN order, and %d had an LSN below their row's last", sink.dropped, sink.overtaken, sink.lsnFell)
	if len(sink.faults) > 0 || sink.dropped < 100 || sink.overtaken == 0 || sink.lsnFell == 0 {
		t.Errorf("the copy went back, or the run lacked a resend or an overlap: %q", sink.faults)
	}
}
