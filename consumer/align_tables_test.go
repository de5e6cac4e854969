package consumer

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/internal/testkit/ticdcwire"
)

// tables writes the Open protocol for several tables. A word is a kind, a timestamp and a table:
// w:9 is a watermark, r:9:a a row of a, and the capitals are the DDLs below.
func (r *rig) tables(p int32, script string) (records []codec.Record) {
	for word := range strings.FieldsSeq(script) {
		kind, rest, _ := strings.Cut(word, ":")
		number, name, _ := strings.Cut(rest, ":")
		ts, _ := strconv.ParseUint(number, 10, 64)
		table := ticdcwire.Table{Database: "shop", Name: name}
		entry := ticdcwire.OpenDDL(ts, table, map[string]string{
			"T": "TRUNCATE TABLE " + strings.ToUpper(name),
			"A": "ALTER TABLE " + name + " ADD COLUMN c" + number + " int",
			"R": "RENAME TABLE old TO shop." + name, // old is in the session's database, which is not sent
			"X": "DROP DATABASE shop",
			"D": "ALTER DATABASE shop CHARACTER SET utf8mb4",
		}[kind])
		switch kind {
		case "w":
			entry = ticdcwire.OpenWatermark(ts)
		case "r":
			entry = ticdcwire.OpenRow(ts, table, nil, ticdcwire.Row{ticdcwire.Key("id", int64(ts))})
		}
		key, value := ticdcwire.Open(entry)
		records = append(records, codec.Record{Key: key, Value: value})
	}
	r.produce(p, records...)
	return records
}

// changesOf spells the events of one table as a script does, without its name.
func (r *rig) changesOf(table string) string {
	var words []string
	for _, e := range r.events() {
		if kind := "r"; e.Table.Table == table {
			if e.Op == codec.DDL {
				kind = e.DDL.SQL[:1]
			}
			words = append(words, fmt.Sprint(kind, ":", e.Source.Sequence))
		}
	}
	return strings.Join(words, " ")
}

func truncates(from, n int) (script string) {
	for i := range n {
		script += fmt.Sprintf(" T:%d:t%d ", from+i, i)
	}
	return script
}

func TestAlignedDDLAmongSeveralTables(t *testing.T) {
	t.Parallel()
	nine, seventy := "T:15:a"+truncates(16, 8), "T:15:a"+truncates(16, 70)
	beforeDatabase := " r:12:a T:15:a" + truncates(16, 7) + "D:40 r:30:z"
	reset := "X:15" + truncates(16, 70) + "r:100:t0 A:110:t0"
	early := "T:50:a" + truncates(11, 8)
	// A step writes to a partition, adds one, or runs to the end, with AlignDDL or without it.
	for _, c := range []struct{ name, steps, table, want, loss string }{
		{name: "a resend after more DDLs than the decoder remembers", table: "a", want: "r:12 T:15",
			steps: "0 w:10 r:12:a " + seventy + " r:12:a " + seventy + " w:200; run"},
		{name: "a resend after a DDL on the database", table: "a", want: "r:12 T:15",
			steps: "0 w:10" + beforeDatabase + beforeDatabase + " w:100; run"},
		{name: "a resend to an added partition", table: "a", want: "r:12 T:15",
			steps: "0 w:9 r:12:a T:15:a w:10 T:15:a w:100; run; add; 1 r:12:a T:15:a w:100; run"},
		{name: "a resend to an added partition, over more DDLs than a mark names", table: "a", want: "r:12 T:15 r:12 T:15",
			steps: "0 w:9 r:12:a " + nine + " w:100; run; add; 1 r:12:a " + nine + " w:100; run"},
		{name: "a resend of a forgotten DROP DATABASE", table: "t0", want: "T:16 r:100 A:110 T:16 r:100 A:110",
			steps: "0 w:10 " + reset + " w:11; run; 0 " + reset + " w:200; run"},
		{name: "reading begins between two copies", table: "b", want: "r:17",
			steps: "add; 0 w:10 A:15:a w:11 w:12 w:20; 1 w:11 r:17:b w:12 w:20; run"},
		{name: "a lagging table has the name of one that was renamed", table: "old", want: "r:15",
			steps: "0 w:10 R:20:new r:15:old w:30; run"},
		{name: "that row proves to be a resend", table: "old", want: "r:15", loss: "cannot be applied",
			steps: "0 w:10 R:20:new r:15:old R:20:new w:30; run"},
		{name: "a partition with no commit begins at a DDL that has run", table: "b", want: "r:8 A:10",
			steps: "add; 0 A:20:a w:3; 1 A:20:a; run; 0 A:10:b w:30; 1 w:3 r:8:b A:10:b w:30; run"},
		{name: "a DDL that ran ahead of its time is no longer named", table: "a", want: "T:50 r:55",
			steps: "add; 0 w:1 " + early + " w:20; 1 w:1 " + early + "; run; 0 r:55:a w:60; 1 w:20 w:60; run"},
		{name: "a run in between did not align", table: "b", want: "r:8",
			steps: "add; 0 w:1 A:20:a w:2; 1 w:1 A:20:a w:2; run; 0 w:3; unaligned; 0 r:8:b w:30; 1 w:3 w:30; run"},
		{name: "two partitions show DDLs in different orders", table: "a", want: "A:5", loss: "cannot be applied",
			steps: "add; 0 w:1 A:6:b r:4:a A:5:a w:40; 1 w:1 A:5:a A:6:b w:40; run"},
		{name: "a partition has older rows and no copy", table: "a", want: "A:5", loss: "cannot be applied",
			steps: "add; 0 w:1 A:5:a w:9; 1 r:2:a w:9; run"},
		{name: "a partition has newer rows and no copy", table: "a", want: "r:7", loss: "have not shown",
			steps: "add; 0 w:1; 1 w:1 r:7:a w:9; run; 0 T:5:a w:9; run"},
	} {
		t.Run(c.name, func(t *testing.T) {
			steps, partitions := strings.Split(c.steps, "; "), 1
			if steps[0] == "add" {
				steps, partitions = steps[1:], 2
			}
			r := alignedOver(t, partitions)
			var err error
			for _, step := range steps {
				switch r.ok(err); step {
				case "add":
					r.addPartition()
				case "run", "unaligned":
					r.cfg.AlignDDL = step == "run"
					err = r.drain(r.each(nil))
				default:
					r.tables(int32(step[0]-'0'), step[1:])
				}
			}
			if c.loss == "" {
				r.ok(err)
			} else {
				_ = failsWith[*DataLossError](r, err, c.loss)
				_ = failsWith[*DataLossError](r, r.drain(Each(func(context.Context, codec.Event) error { return nil })), c.loss)
			}
			if got := r.changesOf(c.table); got != c.want {
				t.Errorf("table %s got %q, want %q", c.table, got, c.want)
			}
		})
	}
}

func TestRowsThatAreTooLateAreAcceptedOnce(t *testing.T) {
	r := alignedOver(t, 2)
	db := r.replica()
	r.tables(0, "w:1")
	r.tables(1, "w:1")
	r.ok(r.drain(db.stored()))
	backup := db.positions[1]
	r.tables(0, "T:5:a w:7")
	r.tables(1, "r:2:a r:3:a T:5:a")
	r.ok(r.drain(db.stored()))
	db.positions[1] = backup
	for _, r.cfg.AcceptDataLoss = range []bool{true, false} {
		r.ok(r.drain(db.stored()))
	}
	if notices := r.noticed(DataLoss); len(notices) != 1 {
		t.Errorf("the notices of loss are %v", notices)
	}
}

func TestLetterOfARowThatWaitedHasItsRecord(t *testing.T) {
	r := alignedOver(t, 2)
	var letters []string
	r.cfg.BatchEvents, r.cfg.DeadLetter = 1, func(_ context.Context, l Letter) error {
		letters = append(letters, string(l.Record.Key))
		return nil
	}
	r.tables(0, "w:9")
	sent := r.tables(1, "r:2:a r:3:a r:4:a w:9")
	r.ok(r.drain(r.each(func(context.Context, codec.Event) error { return Permanent(errSink) })))
	if got, want := fmt.Sprintf("%q", letters), fmt.Sprintf("%q", [][]byte{sent[0].Key, sent[1].Key, sent[2].Key}); got != want {
		t.Errorf("the letters have the keys %s, want %s", got, want)
	}
}

func TestAlignedStreamWithNoWatermarksGoesOn(t *testing.T) {
	onFakeClock(t, 2, func(r *rig) {
		r.use(ticdc.Debezium())
		r.cfg.AlignDDL, r.cfg.CheckpointEvery = true, time.Second
		r.produce(1, codec.Record{Key: []byte(`{"payload":{"id":1}}`), Value: []byte(
			`{"payload":{"source":{"connector":"TiCDC","db":"shop","table":"a","commit_ts":5,"ts_ms":1},"op":"c","before":null,"after":{"id":1}}}`)})
		r.start(r.each(nil))
		r.await("1")
		r.awaitCommit(1, 1)
	})
}

// The DDL at 10 runs while partition 1 holds its first row, which is older than the DDL at 15.
func TestAddedPartitionKeepsItsFirstRowsThroughACrash(t *testing.T) {
	r := alignedOver(t, 1)
	r.tables(0, "w:5 T:15:a w:6")
	r.ok(r.drain(r.each(nil)))
	r.tables(0, "A:10:c w:7 w:11")
	r.addPartition()
	r.tables(1, "r:12:b w:11")
	r.is(r.drain(Each(func(_ context.Context, e codec.Event) error {
		if e.Op == codec.DDL {
			return nil
		}
		r.eventually("partition 0 to commit past the DDL", func() bool { return r.committed(0) >= 5 })
		return Permanent(errSink)
	})), errSink)
	r.ok(r.drain(r.each(nil)))
	if got := r.changesOf("b"); got != "r:12" {
		t.Errorf("table b got %q", got)
	}
}

func TestNewPartitionWaitsForOneThatWasIdleAtTheStart(t *testing.T) {
	onFakeClock(t, 2, func(r *rig) {
		r.use(ticdc.Open())
		r.cfg.AlignDDL = true
		g := newGate("2")
		r.start(r.each(g.pass)).awaitOwning(2)
		elapse(time.Second)
		r.tables(0, "r:2:a T:5:a w:9")
		<-g.reached
		r.tables(1, "r:7:a w:9")
		elapse(time.Second)
		g.open()
		r.await("2 @truncateTable 7")
	})
}
