package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/mirror"
)

// sqliteCopy is a copy that a test reads and changes by its own statements.
type sqliteCopy struct {
	t        *testing.T
	path, to string // to is the flag that names it
}

func newCopy(t *testing.T) sqliteCopy {
	path := filepath.Join(t.TempDir(), "copy.db")
	return sqliteCopy{t, path, "--to sqlite:" + path}
}

func (c sqliteCopy) expect(query, want string) {
	c.t.Helper()
	if got, err := queryTexts(c.t.Context(), c.path, query); err != nil || strings.Join(got, " ") != want {
		c.t.Errorf("%s gives %q, want %q; %v", query, got, want, err)
	}
}

func (c sqliteCopy) expectIDs(table, want string) {
	c.t.Helper()
	c.expect(`SELECT doc ->> '_id' FROM "`+table+`" ORDER BY 1`, want)
}

func (c sqliteCopy) expectTables(want string) {
	c.t.Helper()
	c.expect(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'milepost%' ORDER BY 1`, want)
}

func (c sqliteCopy) exec(statement string) {
	c.t.Helper()
	db, err := sql.Open("sqlite", c.path)
	check(c.t, err)
	_, err = db.ExecContext(c.t.Context(), statement)
	check(c.t, errors.Join(err, db.Close()))
}

func TestWrongUsageOfMirror(t *testing.T) {
	copied := newCopy(t)
	for args, want := range map[string]string{
		"--constraints":                "only to a copy in MongoDB",
		"--reload-on-loss":             "needs --source",
		"--whole-transactions":         "--whole-transactions needs a format that marks",
		"--align-ddl":                  "--align-ddl needs a format",
		"--group=":                     "--group is empty",
		"--table [":                    "want a name or a pattern",
		"--done t/0@1,0@3":             "such as orders/2@37",
		"--exec cat":                   "unknown flag",
		"--dead-letter " + copied.path: "a file of its own",
		"--source mongodb://127.0.0.1:1 --table a.*": "is a pattern",
	} {
		milepost(t, "", "mirror --brokers 127.0.0.1:1 --topic t --group g --format dts-mongodb", copied.to, args).expect(exitUsage, want)
	}
}

func TestMirrorCopiesWhatTableNamesAndResumes(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), insert("b.x", 2), insert("a.y", 3), checkpoint)
	copied := newCopy(t)
	command := "mirror --group test --until-end " + at + " " + copied.to
	if r := milepost(t, "", command, "--table a.*").expect(exitOK); r.out+r.err != "" {
		t.Errorf("it is not quiet: %s%s", r.out, r.err)
	}
	copied.expectTables("a.x a.y")

	copied.exec(`DELETE FROM "a.y"`) // a replay would bring the row back
	check(t, sub.Send(0, insert("a.x", 4), consumertest.Delete("a.x", consumertest.Row{"_id": 1}), checkpoint))
	milepost(t, "", command, "--table a.*,a.typo").expect(exitOK, `--table "a.typo" matched nothing`)
	copied.expectIDs("a.x", "4")
	copied.expectIDs("a.y", "")
}

func TestMirrorLoadsAndLoadsAgainAfterALoss(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	copied := newCopy(t)
	command := "mirror --group test --until-end --table a.x " + at + " " + copied.to + " --source " + sourceWith(t, map[string][]int{"a.x": {1, 2}})
	milepost(t, "", command).expect(exitOK, `loaded 2 rows of "a.x"`)
	copied.expectIDs("a.x", "1 2")

	// The source refuses the tables that are left out, so these must not be looked up.
	check(t, sub.Send(0, patch("a.secret", 5), patch("b.x", 6), insert("a.x", 3), checkpoint))
	milepost(t, "", command).expect(exitOK, `the changes of "b.x" are left out`)
	copied.expectTables("a.x")
	copied.expectIDs("a.x", "1 2 3")

	check(t, sub.Send(0, insert("a.x", 4), checkpoint, checkpoint))
	check(t, sub.Purge(0, 7))
	sourceWith(t, map[string][]int{"a.x": {2, 4}})
	milepost(t, "", command).expect(exitDataLost, "have mirror load the tables again")
	milepost(t, "", command, "--reload-on-loss").expect(exitOK)
	copied.expectIDs("a.x", "2 4")
}

func TestMirrorKeepsDeadLetters(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, checkpoint, insert("a.x", 1), consumertest.Raw([]byte(`{"broken`)), insert("a.x", 2), checkpoint)
	copied, letters := newCopy(t), fileOf(t, "")
	command := "mirror --group test --until-end " + at + " " + copied.to
	milepost(t, "", command).expect(exitFailed, "--dead-letter FILE")
	milepost(t, "", command, "--dead-letter", letters).expect(exitOK)
	copied.expectIDs("a.x", "1 2")
	if kept, err := os.ReadFile(letters); strings.Count(string(kept), `"offset":2`) != 1 {
		t.Errorf("%s; %v", kept, err)
	}
}

func TestPatchOfAnUnknownDocumentAsksForASource(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, patch("a.x", 1), checkpoint)
	milepost(t, "", "mirror --group test --until-end", at, newCopy(t).to).expect(exitFailed, "give the mirror a --source")
}

func TestMirrorLogsArePlainAndNoticesComeOnce(t *testing.T) {
	var said strings.Builder
	c := newConsole(io.Discard, &said)
	c.mask = passwordMask([]string{"postgres://u:s3cret@db"}, nil)
	log := slog.New(consoleLog{console: c})
	log.With("table", "a\x1b").Warn("it is down", "cause", errors.New("u:s3cret@db"))
	log.Info("it will be loaded")
	log.Debug("detail")
	if want := "warning: it is down; table: a\\x1b; cause: u:***@db\nnote: it will be loaded\n"; said.String() != want {
		t.Errorf("%q", &said)
	}

	_, at := subscribe(t, consumertest.MongoDB, checkpoint)
	r := milepost(t, "", "mirror --group test --until-end --table a.x", at, newCopy(t).to, "--source", sourceWith(t, map[string][]int{"a.x": {1}}))
	if strings.Count(r.err, "loaded 1 row") != 1 {
		t.Error(r.err)
	}
}

func TestAdviceOnAChangeCanBeFollowed(t *testing.T) {
	for _, way := range []string{"--adopt", "--done"} {
		t.Run(way, func(t *testing.T) {
			_, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), consumertest.MongoDDL("a.x", "drop", nil), insert("a.y", 2), checkpoint)
			copied := newCopy(t)
			copied.exec(`CREATE TABLE "a.x" (_id TEXT PRIMARY KEY, doc TEXT)`)
			command := "mirror --group test --until-end --scope * " + at + " " + copied.to
			r := milepost(t, "", command).expect(exitFailed, `"a.x"`, "add --adopt", "add --done ")
			copied.expectTables("a.x")

			milepost(t, "", command, regexp.MustCompile(`--adopt|--done \S+`).FindString(r.err[max(strings.Index(r.err, way), 0):])).expect(exitOK)
			copied.expectTables(map[string]string{"--adopt": "a.y", "--done": "a.x a.y"}[way])
		})
	}
}

func TestChangeAdviceKeepsWhatSurroundsIt(t *testing.T) {
	change := &mirror.ChangeError{Table: codec.Name{Database: "a", Table: "x"}, Problem: "it was emptied", Position: "t/0@3", NeedsSource: true}
	const want = `t/0: "a.x": it was emptied. To go on, add --source URL, so that the mirror loads the table again; or put the copy right by hand, and add --done t/0@3`
	if got := withChangeAdvice(fmt.Errorf("t/0: %w", change)); got.Error() != want || exitCode(got) != exitFailed {
		t.Error(got)
	}
}

func TestSignalStopsAMirrorCleanly(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	copied := newCopy(t)
	r := start(t, io.Discard, "mirror --group test "+at+" "+copied.to)
	awaitCommit(t, sub, 2)
	r.signal()
	r.wait().expect(exitOK)
	copied.expectIDs("a.x", "1")
}

func awaitCommit(t *testing.T, sub *consumertest.Subscription, offset int64) {
	t.Helper()
	eventually(t, "the group has committed", func() bool {
		committed, _ := sub.Committed(0)
		return committed >= offset
	})
}

func TestMirrorNamesItsVariables(t *testing.T) {
	sub, err := consumertest.Start(consumertest.Options{})
	check(t, err)
	t.Cleanup(sub.Close)
	check(t, sub.Send(0, insert("a.x", 1), insert("a.y", 2), checkpoint))
	copied := newCopy(t)
	t.Setenv("MILEPOST_TO", "sqlite://"+copied.path)
	t.Setenv("MILEPOST_ADOPT", "true")
	t.Setenv("MILEPOST_TABLE", "a.x")
	r := milepost(t, "", "mirror --group test --until-end --format dts-mongodb --topic changes --brokers", sub.Config().Brokers[0]).
		expect(exitOK, "sets --to, so", "sets --adopt=true", "committed without being copied")
	if copied.expectTables("a.x"); strings.Contains(r.err, copied.path) {
		t.Errorf("the URL is printed: %s", r.err)
	}
}

func TestMirrorProgressCountsThroughARebalance(t *testing.T) {
	now := time.Now()
	tally := changeTally{events: map[consumer.Partition]uint64{}, windowBegan: now}
	at := func(events uint64, position int64) consumer.Status {
		return consumer.Status{Member: true, Partitions: []consumer.PartitionStatus{{Events: events, Position: position, LogEnd: 150}}}
	}
	loading := at(50, 149)
	loading.Load = consumer.LoadStatus{Tables: 1, ID: 1, Table: codec.Name{Table: "x"}, Rows: 40, RowsLeft: 60, TimeLeft: 3100 * time.Millisecond}
	for _, step := range []struct {
		status consumer.Status
		want   string
	}{
		{consumer.Status{}, "connecting..."},
		{at(100, 100), "100 changes, 50 a second; lag 50"},
		{consumer.Status{Member: true}, "waiting to be given a partition..."},
		{at(50, 150), "150 changes, 25 a second; caught up"},
		{loading, "loading: 40 rows, about 60 to go, in 3s; lag 1; x"},
	} {
		now = now.Add(rateWindow)
		if tally.add(step.status, now); tally.line(step.status) != step.want {
			t.Errorf("%q, want %q", tally.line(step.status), step.want)
		}
	}
}
