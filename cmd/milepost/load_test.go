package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// ops checks each event's op and id, as in "insert:1 load-end". It returns
// the last one's load, after reading that as JavaScript would.
func (r result) ops(want string) (load int64) {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.out) {
		var e struct {
			Op   string
			Key  map[string]json.RawMessage
			Load float64
		}
		check(r.T, json.Unmarshal([]byte(line), &e))
		if load = int64(e.Load); load != 0 && !strings.Contains(line, fmt.Sprintf(`"load":%d,`, load)) {
			r.Errorf("a float64 does not hold the load of %s", line)
		}
		got = append(got, strings.TrimSuffix(e.Op+":"+string(e.Key["_id"]), ":"))
	}
	if strings.Join(got, " ") != want {
		r.Errorf("want %s:\n%s%s", want, r.out, r.err)
	}
	return load
}

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFirstLoadThenTheStream(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 9), checkpoint)
	consume := "consume --group test --until-end " + at + " --source " + sourceWith(t, map[string][]int{"a.x": {1, 2}}) + " --table a.x"
	r := milepost(t, "", consume, "--op insert,update,replace,snapshot").expect(exitOK, `loaded 2 rows of "a.x"`)
	load := r.ops("snapshot:1 snapshot:2 load-end")
	if end := fmt.Sprintf(`{"op":"load-end","db":"a","table":"x","load":%d,"partition":0}`+"\n", load); !strings.HasSuffix(r.out, end) || strings.Contains(r.out, "offset") {
		t.Error(r.out)
	}

	// The source refuses the tables that are left out, so these must not be looked up.
	check(t, sub.Send(0, patch("a.secret", 5), patch("b.x", 6), patch("b.a.x", 7), patch("a.x", 2), checkpoint))
	if got := milepost(t, "", consume).expect(exitOK, `"lookedUp":true`, `the changes of "b.x" are left out`).ops("update:2"); got != load {
		t.Errorf("a later change bears the load %d, want %d", got, load)
	}
}

func TestTableThatWasLeftOutIsLoadedAgain(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	consume := "consume --group test --until-end " + at + " --source " + sourceWith(t, map[string][]int{"a.x": {1}, "a.y*": {}})
	milepost(t, "", consume, "--table a.x").expect(exitOK).ops("snapshot:1 load-end")
	check(t, sub.Send(0, patch("a.x", 1), checkpoint))
	milepost(t, "", consume, `--table a.y\*`).expect(exitOK).ops("load-end")
	milepost(t, "", consume, `--table a.x,a.y\*`).expect(exitOK).ops("snapshot:1 load-end")
}

func TestRenamedTableIsNotReadUnderAHiddenName(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	consume := "consume --group test --until-end " + at + " --table a.x --source " + sourceWith(t, map[string][]int{"a.x": {1}})
	milepost(t, "", consume).expect(exitOK).ops("snapshot:1 load-end")
	rename := consumertest.Raw([]byte(`{"operationType":"rename","ns":{"db":"a","coll":"x"},"to":{"db":"a","coll":"old"}}`))
	check(t, sub.Send(0, rename, insert("a.old", 2), checkpoint))
	milepost(t, "", consume).expect(exitOK).ops("ddl snapshot:1 load-end")
}

func TestReloadOnLossNeedsNoConsentForHiddenTables(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	consume := "consume --group test --until-end " + at + " --table a.x --source " + sourceWith(t, map[string][]int{"a.x": {1, 2}})
	first := milepost(t, "", consume).expect(exitOK).ops("snapshot:1 snapshot:2 load-end")
	check(t, sub.Send(0, insert("a.hidden", 5), checkpoint))
	milepost(t, "", consume).expect(exitOK).ops("")

	check(t, sub.Send(0, consumertest.Delete("a.x", consumertest.Row{"_id": 1}), checkpoint, insert("a.hidden", 6), checkpoint))
	check(t, sub.Purge(0, 5))
	sourceWith(t, map[string][]int{"a.x": {2}})
	const advice = "with --source, --table and --reload-on-loss"
	milepost(t, "", "status --group test", at).expect(exitDataLost, advice)
	milepost(t, "", consume).expect(exitDataLost, "offsets 3-4", advice).ops("")
	r := milepost(t, "", consume, "--reload-on-loss").expect(exitOK, "offsets 3-4", "loading the tables again, as --reload-on-loss is set")
	if second := r.ops("snapshot:2 load-end"); second <= first {
		t.Errorf("the load %d follows %d", second, first)
	}
	check(t, sub.Send(0, insert("a.hidden", 7), insert("a.x", 3), checkpoint))
	milepost(t, "", consume).expect(exitOK).ops("insert:3")
}

func TestUnfinishedLoad(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, checkpoint)
	at += " --group test"
	ids := make([]int, 1000)
	for i := range ids {
		ids[i] = i
	}
	source := "--source " + sourceWith(t, map[string][]int{"a.x": ids})
	milepost(t, "", "consume", at, source, "--table a.secret").expect(exitFailed, `reading "a.secret" from the source`)

	var out sharedText
	slow := start(t, &out, "consume --table a.x --load-rate 1 "+at+" "+source)
	eventually(t, "a row is loaded", func() bool { return strings.Contains(out.String(), "snapshot") })
	slow.signal()
	slow.wait().expect(exitOK)
	milepost(t, "", "status", at).expect(exitOK, `Load: loading "a.x": `, "tables left: 1")
	milepost(t, "", "status --json", at).expect(exitOK, `"load":{"tablesLeft":1,"id":`, `"db":"a","table":"x","rows":`)
	milepost(t, "", "consume", at).expect(exitFailed, "give consume --source and --table as they were, or give it --source alone")

	rest := milepost(t, "", "consume --until-end --table a.x", at, source).expect(exitOK, "load-end")
	if rows := strings.Count(out.String()+rest.out, `"snapshot"`); rows != len(ids) {
		t.Errorf("the two runs gave %d rows", rows)
	}
	if r := milepost(t, "", "status --json", at).expect(exitOK); strings.Contains(r.out, `"load"`) {
		t.Error(r.out)
	}
}

func TestLoadEndGoesWithAllTheWritesOfItsTable(t *testing.T) {
	table := codec.Name{Database: "db", Schema: "public", Table: "x"}
	where, err := parseCondition("id=1")
	check(t, err)
	for name, c := range map[string]struct {
		printer
		want bool
	}{
		"no filter":          {printer{}, true},
		"only the writes":    {printer{ops: []string{"insert", "update", "replace", "snapshot"}}, true},
		"some writes":        {printer{ops: []string{"insert", "load-end"}}, false},
		"some rows":          {printer{conditions: []*condition{where}}, false},
		"its table":          {printer{tableChoice: tableChoice{tables: []string{"public.x"}, loaded: &loadedTables{names: []codec.Name{table}}}}, true},
		"some other's table": {printer{tableChoice: tableChoice{loaded: &loadedTables{names: []codec.Name{{Table: "y"}}}}}, false},
	} {
		check(t, c.prepare(new(consumer.Config)))
		if got := c.wants(&codec.Event{Op: codec.LoadEnd, Table: table}); got != c.want {
			t.Errorf("%s: shown is %v", name, got)
		}
	}
	p := printer{tableChoice: tableChoice{tables: []string{"public.x"}, loaded: &loadedTables{names: []codec.Name{table}}}}
	check(t, p.prepare(new(consumer.Config)))
	if !p.wants(&codec.Event{Op: codec.Delete, Table: codec.Name{Table: "x"}}) {
		t.Error("a tombstone that names no database is left out")
	}
}

func TestLoadOnATerminal(t *testing.T) {
	events, err := consumertest.Events(consumertest.MongoDB, patch("a.x", 1))
	check(t, err)
	completed, row, nowhere := events[0], memoryRow(1).Row, codec.Position{Partition: 2, Offset: -1}
	completed.After, completed.Flags = row, codec.LookedUp
	for want, e := range map[string]codec.Event{
		`0@0    update  a.x [lookedUp] {"_id":1,"from":"source"}`:                         completed,
		`2@-    snapshot a.x [load 7] {"_id":1,"from":"source"}`:                          {Op: codec.Snapshot, Table: completed.Table, After: row, Load: 7, Pos: nowhere},
		"2@-    load-end a.x [load 7] rows that were not written with this load are gone": {Op: codec.LoadEnd, Table: completed.Table, Load: 7, Pos: nowhere},
	} {
		if got := readable(stream{}, &e, false); got != want {
			t.Error(got)
		}
	}
}

func TestStatusOfALoad(t *testing.T) {
	for want, load := range map[string]consumer.LoadStatus{
		`"load":{"tablesLeft":2,"rows":0}}`: {Tables: 2, RowsLeft: -1, TimeLeft: consumer.Unknown},
		`"load":{"tablesLeft":1,"id":7,"db":"a","table":"x","rows":5,"rowsLeft":900,"secondsLeft":90}}`: {
			Tables: 1, ID: 7, Table: codec.Name{Database: "a", Table: "x"}, Rows: 5, RowsLeft: 900, TimeLeft: 90 * time.Second,
		},
	} {
		report := []consumer.PartitionStatus{{Partition: consumer.Partition{Topic: "a"}, Load: load}, {Partition: consumer.Partition{Topic: "b"}, Load: load}}
		if text := statusJSON(report, nil); strings.Count(text, want) != 2 {
			t.Error(text)
		}
		if text := strings.Join(strings.Fields(statusTable(stream{}, report)), " "); strings.Count(text, load.String()) != 1 {
			t.Error(text)
		}
	}
}

func TestProgressIsReportedWhileALoadMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		moving := consumer.LoadStatus{Tables: 1, ID: 7, Table: codec.Name{Database: "a", Table: "x"}, Rows: 5, RowsLeft: 900, TimeLeft: time.Minute}
		further := moving
		further.Rows = 6
		loads := []consumer.LoadStatus{{}, moving, moving, further, {}}
		var said sharedText
		var asked atomic.Int32
		began, ended := time.Now(), make(chan struct{})
		stop := reportLoads(newConsole(io.Discard, &said), func() consumer.Status {
			n := int(asked.Add(1))
			if n == len(loads) {
				close(ended)
			}
			return consumer.Status{Load: loads[n-1]}
		})
		<-ended
		stop()
		if want := fmt.Sprintf("progress: %v\nprogress: %v\n", moving, further); said.String() != want || time.Since(began) != 50*time.Second {
			t.Errorf("after %v: %s", time.Since(began), said.String())
		}
	})
}

func TestDecodeNamesTheLetterOfALoadedRow(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 2), checkpoint)
	cfg, letters := sub.Config(), fileOf(t, "")
	db, err := openSource(sourceWith(t, map[string][]int{"a.x": {1}}), cfg.Format)
	check(t, err)
	cfg.Source, cfg.Tables, cfg.UntilEnd, cfg.DeadLetter = db, []string{"a.x"}, true, consumer.DeadLetterFile(letters)
	member, err := consumer.New(cfg)
	check(t, err)
	check(t, member.Run(t.Context(), consumer.Each(func(_ context.Context, e codec.Event) error {
		if e.Op == codec.Snapshot {
			return consumer.Permanent(errors.New("no"))
		}
		return nil
	})))
	text, err := os.ReadFile(letters)
	check(t, err)
	file := string(text) + milepost(t, "", "capture --until-end", at).out
	const what = `line 1: it is the dead letter of a row that was loaded from "a.x"`
	milepost(t, file, decodeMongo, "--capture").expect(exitFailed, what).ops("")
	milepost(t, file, decodeMongo, "--capture --skip-bad").expect(exitFailed, what).ops("insert:2")
	milepost(t, file, decodeMongo).expect(exitFailed, "it is a dead letter; add --capture")
}
