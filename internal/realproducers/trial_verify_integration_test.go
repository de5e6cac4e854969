//go:build integration

package realproducers_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	verifyRows    = 20_000
	verifyRuns    = 20
	withheld      = 20
	largeRowBytes = 11 << 20
	exitDiffers   = 6
)

// lossySource is a source whose stream can be made to miss changes.
type lossySource interface {
	trialSource
	// withhold keeps from the stream the changes that its function makes, of which there are so many.
	withhold(changes int, change func())
}

func TestLongVerifyMongoDBToMongoDB(t *testing.T)  { verifyMongoDB(t, newMongoCopy) }
func TestLongVerifyMongoDBToPostgres(t *testing.T) { verifyMongoDB(t, newDocumentCopy) }

func verifyMongoDB(t *testing.T, newCopy func(*mongoSource) trialCopy) {
	s, source := newStage(t), newMongoSource(t)
	w := newShopWorkload(source.mongoShop, firstTable, verifyRows, *trialSeed)
	source.startProducer(s.broker)
	testVerify(newTrial(t, s, source, newCopy(source)), source, w)
}

func TestLongVerifyMySQLToPostgres(t *testing.T) {
	s, source := newStage(t), newDebeziumSource(t)
	source.exec("CREATE TABLE %s (_id bigint PRIMARY KEY, n bigint NOT NULL, note mediumtext NOT NULL)", firstTable)
	w := newShopWorkload(source.sqlShop, firstTable, verifyRows, *trialSeed)
	source.startProducer(s.broker, firstTable)
	testVerify(newTrial(t, s, source, newRowCopy(source)), source, w)
}

func testVerify(r *trial, source lossySource, w *shopWorkload) {
	work := func() { w.run(10) }
	r.start(tableFlag(firstTable))
	r.until("the load", work, func() bool { return len(r.loads()) > 0 })
	r.requireEqual("the first load")
	for range verifyRuns {
		r.requireVerdict(work, 0, nil)
	}
	r.t.Logf("with nothing withheld, %d runs of verify reported no row, during %d changes", verifyRuns, w.changes)

	r.requireEqual("those runs") // or the look-up for an earlier change could bring a withheld one along
	var want []string
	source.withhold(withheld, func() { want = makeStrayChanges(w) })
	r.requireVerdict(work, exitDiffers, want)
	for i := range want {
		want[i] += " repaired"
	}
	r.requireVerdict(work, 0, want, "--repair")
	r.t.Logf("verify named the %d rows whose changes were withheld, and then repaired them", len(want))
	r.requireVerdict(work, 0, nil)
	r.requireEqual("the repair")
	if loads := r.loads(); loads[firstTable] != 1 {
		r.t.Errorf("something other than the repair may have mended the copy, since the loads were %v", loads)
	}
}

// makeStrayChanges changes rows that the workload will then leave alone, and returns what verify should say of them.
func makeStrayChanges(w *shopWorkload) (verdicts []string) {
	for len(verdicts) < withheld {
		id, verdict := w.pickUnspared(), "changed"
		switch turn := len(verdicts) % 3; {
		case w.exists[id] == (turn == 0):
			continue
		case turn == 0:
			row := w.newRow(id)
			if len(verdicts) == 0 {
				row.Note = strings.Repeat("x", largeRowBytes)
			}
			w.db.insert(w.table, row)
			verdict = "missing"
		case turn == 1:
			w.serial++
			w.db.update(w.table, id, w.serial)
		default:
			w.db.remove(w.table, id)
			w.exists[id], verdict = false, "extra"
		}
		w.spared, verdicts = append(w.spared, id), append(verdicts, fmt.Sprint("shop.", w.table, " ", id, " ", verdict))
	}
	return verdicts
}

// requireVerdict runs verify while the work goes on and a member is killed. It must end with that code, and name exactly those rows.
func (r *trial) requireVerdict(work func(), wantCode int, want []string, flags ...string) {
	r.t.Helper()
	verify := r.command("verify", "verify", append(flags, tableFlag(firstTable))...)
	r.killInTransaction(work, r.leastKilled()...)
	code := r.awaitExit(verify, work)

	var got []string
	for line := range strings.Lines(verify.WholeOutput()) {
		if !strings.HasPrefix(line, "{") {
			continue
		}
		var d struct {
			DB, Table, Verdict string
			Repaired           bool
			Key                struct {
				ID json.RawMessage `json:"_id"`
			}
		}
		check(r.t, json.Unmarshal([]byte(line), &d))
		id := strings.TrimSuffix(strings.TrimPrefix(string(d.Key.ID), `{"$numberLong":"`), `"}`)
		text := fmt.Sprint(d.DB, ".", d.Table, " ", id, " ", d.Verdict)
		if d.Repaired {
			text += " repaired"
		}
		got = append(got, text)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); code != wantCode || !slices.Equal(got, want) {
		r.t.Fatalf("verify %v exited with %d, want %d. It named\n%q\nwant\n%q\nIts output ends:\n%s%s", flags, code, wantCode, got, want, verify.Output(), r.outputs())
	}
}
