//go:build integration

package realproducers_test

import (
	"maps"
	"strconv"
	"testing"
)

// mirrorWorkload changes the rows and the schema of a source that has rows from the start. The largest table is firstTable.
type mirrorWorkload interface {
	trialSource
	tables() []string
	// write changes some rows and keys, and has two rows swap a unique value.
	write()
	// extend makes a schema change that must cause no load. The first few are in firstTable.
	extend()
	// reshape makes the next of the other schema changes. It reports whether it has made each kind by now.
	reshape() (madeAll bool)
}

// mirrorSize is how much a mirror trial does.
type mirrorSize struct {
	rows, loadRate int
	loadKills      int // during the first load
	extendKills    int // after it, under changes that must cause no load
	// killsEach is how often each member is to be killed by the end, and reshapes how many changes precede each of those last kills.
	killsEach, reshapes int
}

var (
	fullMirror  = mirrorSize{rows: 50_000, loadRate: 600, loadKills: 6, extendKills: 6, killsEach: 15, reshapes: 1}
	shortMirror = mirrorSize{rows: 10_000, loadRate: 200, loadKills: 1, reshapes: 12}
)

func TestLongMirrorMongoDBToMongoDB(t *testing.T) {
	mirrorMongoDB(t, newStage(t), newMongoCopy, fullMirror)
}
func TestLongMirrorMongoDBToPostgres(t *testing.T) {
	mirrorMongoDB(t, newStage(t), newDocumentCopy, fullMirror)
}
func TestLongMirrorMySQLToPostgres(t *testing.T) { mirrorMySQL(t, newStage(t), fullMirror) }

// The two mostly wait, so they run side by side.
func TestIntegrationMirror(t *testing.T) {
	s := newStage(t)
	t.Run("MongoDB to MongoDB", func(t *testing.T) {
		t.Parallel()
		mirrorMongoDB(t, s, newMongoCopy, shortMirror)
	})
	t.Run("MySQL to PostgreSQL", func(t *testing.T) {
		t.Parallel()
		mirrorMySQL(t, s, shortMirror)
	})
}

func mirrorMongoDB(t *testing.T, s stage, newCopy func(*mongoSource) trialCopy, size mirrorSize) {
	source := newMongoSource(t)
	w := newMongoWorkload(source, size.rows)
	source.startProducer(s.broker)
	testMirror(newTrial(t, s, source, newCopy(source)), w, size)
}

func mirrorMySQL(t *testing.T, s stage, size mirrorSize) {
	source := newDebeziumSource(t)
	w := newMySQLWorkload(source, size.rows)
	source.startProducer(s.broker, w.tables()...)
	testMirror(newTrial(t, s, source, newRowCopy(source)), w, size)
}

func testMirror(r *trial, w mirrorWorkload, size mirrorSize) {
	once := map[string]int{}
	for _, table := range w.tables() {
		once[table] = 1
	}
	requireNoReload := func(after string) {
		r.t.Helper()
		if r.requireEqual(after); !maps.Equal(r.loads(), once) {
			r.t.Errorf("after %s, the tables have been loaded so often: %v\n%s", after, r.loads(), r.reloadReasons())
		}
	}
	extendAndKill := func(kills int) {
		const kinds = 8 // four of added columns, each followed by a widening
		for range kinds {
			w.extend()
			w.write()
		}
		for range kills {
			r.killInTransaction(w.write, 0, 1)
			w.extend()
			w.write()
			w.extend()
		}
	}

	r.start(tableFlag(w.tables()...), "--load-rate", strconv.Itoa(size.loadRate))
	r.until("the load of "+firstTable, w.write, func() bool { return r.isLoading(firstTable) })
	if extendAndKill(size.loadKills); !r.isLoading(firstTable) {
		r.t.Error("the load ended before the schema changes and kills that were meant to hit it")
	}
	r.start(tableFlag(w.tables()...)) // at full speed
	requireNoReload("the first load")

	r.start() // with no --table, it also copies the tables that are yet to come
	extendAndKill(size.extendKills)
	requireNoReload("more changes that need no load")

	for madeAll := false; !madeAll || min(r.kills[0], r.kills[1]) < size.killsEach; {
		for range size.reshapes {
			madeAll = w.reshape()
			w.write()
			w.extend()
			w.write()
		}
		r.killInTransaction(w.write, r.leastKilled()...)
	}
	r.requireEqual("every kind of schema change")
	r.requireEqualAtEnd()
}

// leastKilled lists the members that may be killed next, so that neither gets far ahead.
func (r *trial) leastKilled() (members []int) {
	const lead = 3
	for member, kills := range r.kills {
		if kills < r.kills[1-member]+lead {
			members = append(members, member)
		}
	}
	return members
}
