package consumer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/codec/tigergraph"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// releasedFixtures holds what the first release left behind. Its README explains the files.
const releasedFixtures = "testdata/9992e38"

// afterUpgrade says, for each fixture, what the copy still needs.
var afterUpgrade = map[string]struct {
	events string
	loss   string // if set, the run then ends with a DataLossError that mentions it
}{
	// Whatever followed a commit comes again.
	"commit":               {events: "b c d"},
	"commit-with-topic-id": {events: "b c d"},

	// The rest of a delivered split row is no error. An unfinished one comes whole.
	"split-row-delivered": {events: "4 5"},
	"split-rows-overlap":  {events: "3 4"},

	// The decoder remembers what it had seen, and passes that on to the next commit.
	"numbering-then-resend": {events: "2* 2* 3"},
	"numbering-then-gap":    {events: "2", loss: "3-6"},
	"tigergraph":            {events: "u8* u7* u8* u9"},
	"ticdc-watermark":       {events: "a15* a15* @truncateTable* b26"},

	// No piece of a delivered transaction comes again. An open one comes whole.
	"transaction-open-at-commit":      {events: "[2 4] [5 6]"},
	"two-transactions-open-at-commit": {events: "[5 6] [7]"},

	// A store gets each event once.
	"stored-mid-record":                     {events: "3 4 5 6"},
	"stored-before-any-checkpoint":          {events: "b c d"},
	"stored-inside-open-transaction":        {events: "[1 3] [4]"},
	"stored-inside-ended-transaction":       {events: "[3 4] [5]"},
	"stored-after-ended-transaction":        {events: "[3] [4 5] [6]"},
	"stored-after-ddl":                      {events: "2 3 4"},
	"stored-after-ddl-between-transactions": {events: "[2 3] [4]"},
	// The release saved this same position after the DDL and after the transaction
	// that ends behind it. Row 1 may be missing, so it must be delivered.
	"stored-after-ddl-before-commit": {events: "[1] [2] [3]"},

	// Once any partition has recorded a TRUNCATE, to run it again would wipe the rows after
	// it, and to replay the rows before it would bring them back. A new one still runs.
	"aligned-second-behind":           {events: "a8 b6 b8 @truncateTable a13 b13"},
	"aligned-first-behind":            {events: "a6 a8 b8"},
	"aligned-several-behind":          {events: "a13 b11 b13"},
	"aligned-no-commit":               {events: "a8 b6 b8"},
	"aligned-several-no-commit":       {events: "a9 b7 b9"},
	"aligned-stored-after-ddl":        {events: "a6 a8 b6 b8"},
	"aligned-stored-after-checkpoint": {events: "a8 b6 b8 @truncateTable a13 b13"},
	"aligned-stored-idle-partition":   {events: "a8 b6 b8"},
	"aligned-stored-no-position":      {events: "a8 b6 b8"},
	// No commit records the second TRUNCATE, so it runs again, after the rows that it wipes.
	"aligned-between-truncates": {events: "a7 b7 @truncateTable a9 a11 b9"},
}

// Each fixture is resumed straight through, and then with one more crash as soon as each
// partition has replaced what the release stored. The copy must get the same events every time.
func TestReleasedCommitsAndPositionsResume(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(releasedFixtures, "*.txt"))
	if err != nil || len(files) != len(afterUpgrade) {
		t.Fatalf("found %d fixtures, want %d: %v", len(files), len(afterUpgrade), err)
	}
	for name, want := range afterUpgrade {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := readReleased(t, name)
			t.Run("straight through", func(t *testing.T) { f.load(t).finish(want.events, want.loss) })
			for p := range f.partitions {
				t.Run(fmt.Sprint("crash after a commit of partition ", p), func(t *testing.T) {
					u := f.load(t)
					u.runAndCrash(p, false)
					u.finish(want.events, want.loss)
				})
				if !f.options["Stored"] {
					continue
				}
				t.Run(fmt.Sprint("crash after a Save of partition ", p), func(t *testing.T) {
					u := f.load(t)
					u.runAndCrash(p, true)
					u.finish(want.events, want.loss)
				})
			}
		})
	}
}

// upgrade is a broker and a replica as the release left them.
type upgrade struct {
	*rig
	fixture *releasedFixture
	target  *replica
	handler Handler
	ends    map[int32]int64 // of each partition's log
}

func (f *releasedFixture) load(t *testing.T) *upgrade {
	var opts []kfake.Opt
	if !f.options["TopicIDs"] {
		opts = append(opts, kafka26())
	}
	r := fake(t, 1, opts...)
	r.topic, r.cfg.Topics = "orders", []string{"orders"} // a position names its topic
	testkafka.CreateNamedTopic(t, r.broker, r.topic, int(f.partitions), map[string]string{"retention.ms": "-1"})
	r.use(f.format)
	r.cfg.AlignDDL, r.cfg.WholeTransactions, r.cfg.BatchEvents = f.options["AlignDDL"], f.options["WholeTransactions"], 1
	if !f.format.Checkpoints {
		r.cfg.CheckpointEvery = time.Millisecond
	}

	u := &upgrade{rig: r, fixture: f, target: r.replica(), ends: map[int32]int64{}}
	if u.handler = u.target.plain(); f.options["Stored"] {
		u.handler = u.target.stored()
	}
	for p := range f.partitions {
		u.writeUpTo(p, beforeUpgrade)
	}
	for p, commit := range f.commits {
		testkafka.SetCommitted(t, r.broker, r.cfg.Group, r.topic, p, commit)
	}
	for p, position := range f.positions {
		u.target.positions[p] = []byte(position)
	}
	return u
}

// writeUpTo extends a partition's log to the end of a period.
func (u *upgrade) writeUpTo(p int32, period int) {
	for _, records := range u.fixture.records[:period+1] {
		for _, rec := range records {
			if rec.Partition == p && rec.Offset == u.ends[p] {
				u.produce(p, rec)
				u.ends[p]++
			}
		}
	}
}

// runAndCrash runs a consumer until partition p's first new commit, or its first Save.
// The other partitions' sinks are blocked, unless p has to wait for them at a DDL.
//
// Without a store, each fixture lets p reach only one new commit here. So the
// crash falls at a known place, and nothing that was flushed is due to come again.
func (u *upgrade) runAndCrash(p int32, atSave bool) {
	u.Helper()
	crashed, crash := context.WithCancel(u.Context())
	defer crash()
	unblocked := make(chan struct{})
	unblock := sync.OnceFunc(func() { close(unblocked) })
	u.target.before = func(_ context.Context, id int32, _ []codec.Event) error {
		if id != p {
			select {
			case <-unblocked:
			case <-crashed.Done():
			}
		}
		if crashed.Err() != nil {
			return errSink
		}
		return nil
	}
	u.target.afterSave = func(id int32) error {
		if !atSave || id != p {
			return nil
		}
		crash()
		return errSink
	}

	u.writeUpTo(p, beforeCrash)
	u.cfg.StallAfter = 300 * time.Millisecond
	old := u.committed(p)
	m := u.start(u.handler)
	u.eventually("the moment to crash", func() bool {
		if m.awaitsDDL(p) {
			unblock()
		}
		return m.ended() || crashed.Err() != nil || !atSave && u.committed(p) > old
	})
	crash()
	m.cancel()
	if err := m.wait(); !errors.Is(err, errSink) {
		u.ok(err)
	}
	u.cfg.StallAfter, u.target.before, u.target.afterSave = 0, nil, nil
}

// finish reads the whole log, and checks all that the replica got since the upgrade.
func (u *upgrade) finish(events, loss string) {
	u.Helper()
	for p := range u.fixture.partitions {
		u.writeUpTo(p, afterCrash)
	}
	err := u.drain(u.handler)
	if loss != "" {
		_ = failsWith[*DataLossError](u.rig, err, loss)
		u.target.expect(events)
		return
	}
	u.ok(err)
	u.target.expect(events)
	for p, end := range u.ends {
		u.expectCommit(p, end)
	}
}

// The periods in which a fixture's records are written.
const (
	beforeUpgrade = iota
	beforeCrash
	afterCrash
)

type releasedFixture struct {
	format     codec.Format
	partitions int32
	options    map[string]bool
	records    [afterCrash + 1][]codec.Record // by period
	commits    map[int32]testkafka.Commit
	positions  map[int32]string
}

func readReleased(t *testing.T, name string) *releasedFixture {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(releasedFixtures, name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	formats := map[string]codec.Format{"dts-mongodb": dts.MongoDB(), "dts-protobuf": dts.Protobuf(), "ticdc-open": ticdc.Open(), "tigergraph": tigergraph.JSON()}
	f := &releasedFixture{options: map[string]bool{}, commits: map[int32]testkafka.Commit{}, positions: map[int32]string{}}
	period := beforeUpgrade
	for line := range strings.Lines(string(text)) {
		var p int32
		switch kind, rest, _ := strings.Cut(strings.TrimSpace(line), " "); kind {
		case "", "#", "delivered":
		case "format":
			f.format = formats[rest]
		case "partitions":
			_, err = fmt.Sscan(rest, &f.partitions)
		case "option":
			f.options[rest] = true
		case "later":
			period++
		case "record":
			var rec codec.Record
			rec, err = parseReleasedRecord(rest)
			f.records[period] = append(f.records[period], rec)
		case "commit":
			var commit testkafka.Commit
			_, err = fmt.Sscan(rest, &p, &commit.Offset, &commit.Metadata)
			f.commits[p] = commit
		case "position":
			_, err = fmt.Sscan(rest, &p)
			_, f.positions[p], _ = strings.Cut(rest, " ")
		default:
			err = errors.New("unknown kind of line")
		}
		if err != nil {
			t.Fatalf("%s: %q: %v", name, line, err)
		}
	}
	return f
}

func parseReleasedRecord(line string) (rec codec.Record, err error) {
	var label string
	var millis int64
	reader := strings.NewReader(line)
	if _, err := fmt.Fscan(reader, &rec.Partition, &rec.Offset, &label, &millis); err != nil {
		return rec, err
	}
	rec.Time = time.UnixMilli(millis)
	for rest := line[len(line)-reader.Len():]; rest != ""; {
		name, after, _ := strings.Cut(strings.TrimSpace(rest), "=")
		quoted, err := strconv.QuotedPrefix(after)
		if err != nil {
			return rec, err
		}
		text, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		switch rest = after[len(quoted):]; name {
		case "key":
			rec.Key = []byte(text)
		case "value":
			rec.Value = []byte(text)
		default:
			rec.Headers = append(rec.Headers, codec.Header{Key: name, Value: []byte(text)})
		}
	}
	return rec, nil
}
