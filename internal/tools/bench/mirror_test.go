//go:build integration

package bench

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

const (
	// The backlog is so many transactions, each of which deletes one row, updates five, and inserts fourteen.
	mirrorTransactions       = 20_000
	mirrorChanges, mirrorIDs = 20 * mirrorTransactions, 14 * mirrorTransactions
	mirrorPartitions         = 3
	mirrorTurns              = 3
	mirrorTopic              = "bench.shop.orders"
	// warmUp is the share of the backlog that is not timed. It covers starting, joining, and the JVM's compiling.
	warmUp = 0.25
)

// workload updates rows from anywhere in the table, so that a batch seldom has one row twice.
// Of each transaction's new rows, the first two are there to be deleted, and the rest to be updated.
const workload = `DO $$ BEGIN
	PERFORM setseed(0);
	FOR n IN 0..%d - 1 LOOP
		DELETE FROM shop.orders WHERE id = 14 * (n / 2 - 1) + n %% 2;
		FOR i IN 1..5 LOOP
			UPDATE shop.orders SET status = 'paid', quantity = quantity + 1, updated = updated + '1 hour'
			WHERE id = (SELECT 14 * floor(random() * n)::int + 2 + floor(random() * 12)::int);
		END LOOP;
		INSERT INTO shop.orders SELECT id, 1e9 + id, 'new', '深圳', 'leave it at the front desk, please', id + 0.9, id %% 9, id / 8.0,
			id %% 2 = 0, CASE id %% 3 WHEN 0 THEN 'SPRING' END, at, at
		FROM generate_series(14 * n, 14 * n + 13) id, LATERAL (SELECT timestamp '2026-05-01 08:30' + id * interval '1 second') t(at);
		COMMIT;
	END LOOP;
END $$`

// BenchmarkMirror compares `milepost mirror` with Debezium's JDBC sink, on one backlog from Debezium's PostgreSQL connector.
func BenchmarkMirror(b *testing.B) {
	command, broker := buildCommand(b), testkafka.Kafka(b, testkafka.Options{})
	want, address, url := produceBacklog(b, broker), broker.Addrs()[0], testenv.Postgres(b)
	compareFigures(b, mirrorTurns, func() figures {
		return copyBacklog(b, url, want, func(*pgx.Conn) *testenv.Process {
			p, err := testenv.Command{Path: command, Dir: b.TempDir(), Args: []string{"mirror", "--brokers", address, "--topic", mirrorTopic,
				"--group", testkafka.Name(b), "--format", "debezium", "--checkpoint-every", "5s", "--to", url}}.Start()
			check(b, err)
			return p
		})
	}, func() figures {
		return copyBacklog(b, url, want, func(db *pgx.Conn) *testenv.Process {
			createOrders(b, db)
			return testenv.DebeziumJDBCSink(b, address, url, map[string]string{
				"name": testkafka.Name(b), "topics": mirrorTopic, "tasks.max": strconv.Itoa(mirrorPartitions), "collection.name.format": "shop.orders",
				"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "use.reduction.buffer": "true",
				"batch.size": "2000", "consumer.override.max.poll.records": "2000", "consumer.override.max.partition.fetch.bytes": "8388608",
			})
		})
	})
}

func createOrders(b *testing.B, db *pgx.Conn) {
	execute(b, db, "CREATE SCHEMA shop; "+createTable("orders", "timestamp", "timestamptz"))
}

func execute(b *testing.B, db *pgx.Conn, sql string) {
	_, err := db.Exec(b.Context(), sql)
	check(b, err)
}

// digest sums up every value of the table.
func digest(b *testing.B, db *pgx.Conn) (sum string) {
	check(b, db.QueryRow(b.Context(), "SELECT count(*) || ' rows, ' || sum(hashtextextended(o::text, 0)) FROM shop.orders o").Scan(&sum))
	return sum
}

// produceBacklog runs the workload through Debezium, and returns the source's digest.
func produceBacklog(b *testing.B, broker testkafka.Broker) (sum string) {
	testkafka.CreateNamedTopic(b, broker, mirrorTopic, mirrorPartitions, nil)
	source := testenv.StartPostgres(b)
	defer source.Crash()
	withPostgres(b, source.DSN, func(db *pgx.Conn) {
		createOrders(b, db)
		execute(b, db, "CREATE PUBLICATION bench FOR ALL TABLES")
		execute(b, db, "SELECT pg_create_logical_replication_slot('bench', 'pgoutput')")
		execute(b, db, fmt.Sprintf(workload, mirrorTransactions))
		sum = digest(b, db)
	})
	debezium := testenv.DebeziumPostgres(b, broker.Addrs()[0], source.DSN, map[string]map[string]string{
		"bench": {"snapshot.mode": "no_data", "producer.override.batch.size": "150000", "producer.override.linger.ms": "100"},
	})
	defer debezium.Kill()
	// Each delete has a tombstone. The first transaction finds no row to update, and the first two none to delete.
	const records = mirrorChanges + mirrorTransactions - 5 - 2*2
	debezium.Until(b, func() bool {
		ends, err := kadm.NewClient(broker.Client()).ListEndOffsets(b.Context(), mirrorTopic)
		check(b, err)
		var sent int64
		ends.Each(func(end kadm.ListedOffset) { sent += end.Offset })
		return sent == records
	})
	return sum
}

// progressQuery looks for a sample of the rows that are never deleted. It gives the share that has come, and whether the last ones have.
var progressQuery = fmt.Sprintf(`SELECT
	(SELECT count(*) / 250.0 FROM shop.orders WHERE id = ANY (ARRAY(SELECT generate_series(2, %d, %[1]d / 250)))),
	(SELECT count(*) = 40 FROM shop.orders WHERE id >= %[1]d - 40)`, mirrorIDs)

// copyBacklog measures a process that copies the backlog into an empty database, by watching that database.
func copyBacklog(b *testing.B, url, want string, start func(*pgx.Conn) *testenv.Process) (result figures) {
	withPostgres(b, url, func(db *pgx.Conn) {
		execute(b, db, "DROP SCHEMA IF EXISTS shop CASCADE; DROP TABLE IF EXISTS milepost_positions, milepost_catalog; SET enable_seqscan = off; SET jit = off")
		execute(b, db, "CHECKPOINT")
		p := start(db)
		defer p.Kill()
		var share float64
		var done bool
		await := func(reached func() bool) time.Time {
			check(b, p.Await(func(ctx context.Context) error {
				if err := db.QueryRow(ctx, progressQuery).Scan(&share, &done); err != nil || reached() {
					return err
				}
				return fmt.Errorf("%.0f%% of the rows have come", 100*share)
			}))
			return time.Now()
		}
		began := await(func() bool { return share >= warmUp })
		timed := (1 - share) * mirrorChanges
		ended := await(func() bool { return done })
		p.Until(b, func() bool { return digest(b, db) == want }) // a last batch of deletes may follow the last inserts
		result = figures{"changes/s": timed / ended.Sub(began).Seconds(), "MiB": p.PeakMiB(b)}
		b.Log(result)
	})
	return result
}
