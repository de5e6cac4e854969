//go:build integration

package realproducers_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

var loadHandler = flag.String("load.handler", "", "Batches, ByKey or Stored, in place of each load test's own")

const (
	loadPartitions          = 3
	firstTable, secondTable = "orders", "customers"
)

// loadSize is how much a load test does.
type loadSize struct {
	firstRows, secondRows, rate int
	// The loading member is killed each time that it has loaded so many rows: after a purge, and otherwise.
	purgeKillEvery, killEvery int
	leastKills                int // during the first load
	purged, backlog           int // statements
}

var (
	fullLoad  = loadSize{firstRows: 100_000, secondRows: 20_000, rate: 20_000, purgeKillEvery: 40_000, killEvery: 7000, leastKills: 10, purged: 2000, backlog: 5000}
	shortLoad = loadSize{firstRows: 6000, secondRows: 1000, rate: 3000, purgeKillEvery: 10_000, killEvery: 3800, leastKills: 1, purged: 300, backlog: 500}
)

func TestIntegrationLoadMongoDB(t *testing.T)  { loadMongoDB(t, shortLoad) }
func TestIntegrationLoadMySQL(t *testing.T)    { loadMySQL(t, shortLoad) }
func TestIntegrationLoadPostgres(t *testing.T) { loadPostgres(t, shortLoad) }

func TestLongLoadMongoDB(t *testing.T)  { loadMongoDB(t, fullLoad) }
func TestLongLoadMySQL(t *testing.T)    { loadMySQL(t, fullLoad) }
func TestLongLoadPostgres(t *testing.T) { loadPostgres(t, fullLoad) }

func loadMongoDB(t *testing.T, size loadSize) {
	uri := testenv.Mongo(t)
	db := &mongoShop{t: t, db: mongotest.Connect(t, uri).Database("shop")}
	testLoads(t, db, size, memberSettings{Database: "mongodb", URL: uri, Handler: "Batches"})
}

func loadMySQL(t *testing.T, size loadSize) {
	addr, conn := startMySQL(t)
	db := &sqlShop{t: t, db: conn, debezium: testenv.DebeziumMySQL, server: addr, heading: mysqlHeading}
	db.createTables()
	testLoads(t, db, size, memberSettings{Database: "mysql", URL: "mysql://root@" + addr + "/shop", Handler: "ByKey"})
}

func loadPostgres(t *testing.T, size loadSize) {
	dsn := testenv.Postgres(t)
	conn, err := sql.Open("pgx", dsn)
	check(t, err)
	defer func() { _ = conn.Close() }()
	db := &sqlShop{t: t, db: conn, debezium: testenv.DebeziumPostgres, server: dsn, heading: "Debezium on PostgreSQL"}
	db.createTables()
	db.exec("ALTER TABLE shop.%s ALTER note SET STORAGE EXTERNAL", firstTable)
	testLoads(t, db, size, memberSettings{Database: "postgres", URL: dsn, Handler: "Stored"})
}

// loadRun is two consumer processes that keep a copy of a database.
type loadRun struct {
	t             *testing.T
	db            shopDatabase
	size          loadSize
	broker        testkafka.Broker
	first, second *shopWorkload
	copy          *journalCopy
	settings      memberSettings
	members       [2]*testenv.Process
	random        *rand.Rand
}

func testLoads(t *testing.T, db shopDatabase, size loadSize, settings memberSettings) {
	r := &loadRun{
		t: t, db: db, size: size, broker: testkafka.Kafka(t, testkafka.Options{}), settings: settings,
		first:  newShopWorkload(db, firstTable, size.firstRows, *trialSeed),
		second: newShopWorkload(db, secondTable, size.secondRows, *trialSeed),
		copy:   newJournalCopy(t, firstTable, secondTable),
		random: rand.New(rand.NewPCG(*trialSeed, 0)),
	}
	r.settings.Broker, r.settings.Journal, r.settings.LoadRate = r.broker.Addrs()[0], r.copy.file.Name(), size.rate
	if *loadHandler != "" {
		r.settings.Handler = *loadHandler
	}
	db.startProducer(r.broker)
	r.firstLoad()
	r.reloadAfterPurge()
	r.addTableWhileBehind()
}

// firstLoad starts the members and the workload while Debezium is still starting.
func (r *loadRun) firstLoad() {
	r.start(firstTable)
	kills := r.loadThroughKills(firstTable, r.size.killEvery, func() { r.first.run(20) })
	got := r.requireEqual("the first load", r.first)
	if kills < r.size.leastKills {
		r.t.Errorf("only %d kills hit the member that was loading", kills)
	}
	if got.lookedUp == 0 && r.settings.Database != "mysql" { // whose rows are all whole
		r.t.Error("no row was looked up")
	}
}

// reloadAfterPurge leaves the log empty and the database idle, so that only the load can mend the copy.
func (r *loadRun) reloadAfterPurge() {
	r.killAll()
	r.first.run(r.size.purged)
	r.awaitProducer(r.first)
	topic := r.db.topic(firstTable)
	ends, err := kadm.NewClient(r.broker.Client()).ListEndOffsets(r.t.Context(), topic)
	check(r.t, errors.Join(err, ends.Error()))
	ends.Each(func(end kadm.ListedOffset) { testkafka.DeleteRecords(r.t, r.broker, topic, end.Partition, end.Offset) })

	r.start(firstTable)
	r.loadThroughKills(firstTable, r.size.purgeKillEvery, func() {})
	if got := r.requireEqual("the load after a purge", r.first); got.swept == 0 {
		r.t.Error("the purge hid no delete")
	}
}

func (r *loadRun) addTableWhileBehind() {
	for _, m := range r.members {
		m.Stop() // and not Kill, after which older changes would come again and spoil the count
	}
	r.copy.follow(r.t)
	r.copy.resetTallies()
	r.first.changes = 0
	r.first.run(r.size.backlog)
	r.second.run(r.size.backlog / 10)
	r.awaitProducer(r.first)

	r.start(firstTable, secondTable)
	r.loadThroughKills(secondTable, r.size.killEvery, func() { r.first.run(10); r.second.run(10) })
	r.requireEqual("the added table", r.second)
	if got := r.requireEqual("the first table meanwhile", r.first); len(got.loaded) > 0 || len(got.changes) != r.first.changes {
		r.t.Errorf("the first table got %d loaded rows and %d of its %d changes", len(got.loaded), len(got.changes), r.first.changes)
	}
}

func (r *loadRun) start(tables ...string) {
	r.settings.Topics, r.settings.Tables = nil, nil
	for _, table := range tables {
		r.settings.Topics = slices.Compact(append(r.settings.Topics, r.db.topic(table)))
		r.settings.Tables = append(r.settings.Tables, "shop."+table)
	}
	for i := range r.members {
		r.launch(i)
	}
}

func (r *loadRun) launch(member int) {
	r.settings.Member = member
	argument, err := json.Marshal(r.settings)
	check(r.t, err)
	r.members[member] = testenv.Self(r.t, "TestLoadMember", string(argument))
}

func (r *loadRun) killAll() {
	for _, m := range r.members {
		m.Kill()
	}
	r.copy.follow(r.t)
	r.copy.resetTallies()
}

// until does the work and follows the copy, again and again, until the condition holds.
func (r *loadRun) until(what string, work func(), done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s; the members' output ends:\n%s\nand\n%s", what, r.members[0].Output(), r.members[1].Output())
		}
		work()
		r.db.relay()
		r.copy.follow(r.t)
	}
}

// loadThroughKills waits for the end of the table's load. Each time that so many more rows have come it kills
// the member that is loading, and now and then the other too. It returns how often it killed the former.
func (r *loadRun) loadThroughKills(table string, every int, work func()) (kills int) {
	got := &r.copy.tables[table].tally
	for {
		r.until("the load of "+table, work, func() bool { return len(got.loads) > 0 || len(got.loaded) >= (kills+1)*every })
		if len(got.loads) > 0 {
			r.t.Logf("%s: the loading member was killed %d times", table, kills)
			return kills
		}
		kills++
		for i, m := range r.members {
			if i == r.copy.loader || r.random.IntN(4) == 0 {
				m.Kill()
				r.launch(i)
			}
		}
	}
}

// awaitProducer waits until Kafka has all of the workload's changes.
func (r *loadRun) awaitProducer(w *shopWorkload) {
	marks := w.mark()
	r.db.relay()
	client, err := kgo.NewClient(append(r.broker.ClientOpts(), kgo.ConsumeTopics(r.db.topic(w.table)), kgo.FetchMaxWait(100*time.Millisecond))...)
	check(r.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	for seen := 0; seen < len(marks); {
		check(r.t, ctx.Err())
		for record := range client.PollFetches(ctx).RecordsAll() {
			if bytes.Contains(record.Value, []byte(marks[0].Note)) {
				seen++
			}
		}
	}
}

// requireEqual waits until the copy has caught up, compares it with the database, and returns what its handler was given.
func (r *loadRun) requireEqual(stage string, w *shopWorkload) tally {
	r.t.Helper()
	marks, got := w.mark(), r.copy.tables[w.table]
	r.until("the copy to catch up", func() {}, func() bool {
		return !slices.ContainsFunc(marks, func(mark shopRow) bool { return got.rows[mark.ID].Row == "" })
	})
	rows := r.db.rows(w.table)
	var wrong []string
	for _, row := range rows {
		if want := describeRow(row.N, row.Note); got.rows[row.ID].Row != want {
			wrong = append(wrong, fmt.Sprintf("%d is %q, want %q", row.ID, got.rows[row.ID].Row, want))
		}
	}
	if len(wrong) > 0 || len(got.rows) != len(rows) {
		r.t.Fatalf("%s: the copy has %d rows and the source %d; %d differ, such as %q", stage, len(got.rows), len(rows), len(wrong), wrong[:min(len(wrong), 5)])
	}

	repeats := 0
	for _, times := range got.changes {
		repeats += times - 1
	}
	r.t.Logf("%s: %d rows are equal, after %d loaded (%d again), %d changes (%d again), %d look-ups and %d rows swept",
		stage, len(rows), len(got.loaded), len(got.loadedAgain), len(got.changes), repeats, got.lookedUp, got.swept)
	if len(got.loads) > 1 || len(got.loadedAgain) > len(got.loaded)/2 {
		r.t.Errorf("%s: a kill began the load again", stage)
	}
	if r.settings.Handler == "Stored" && len(got.loadedAgain)+repeats > 0 {
		r.t.Errorf("%s: a store got an event twice", stage)
	}
	return got.tally
}
