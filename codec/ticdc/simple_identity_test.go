package ticdc

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkit/streamtest"
	"github.com/milepost-cdc/milepost/internal/testkit/ticdcwire"
)

// valuesIn reads a file with a message on each line.
func valuesIn(t *testing.T, name string) []codec.Record {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return values(strings.Split(strings.TrimSpace(string(data)), "\n")...)
}

func simpleTable(name string, id, version uint64) ticdcwire.Table {
	database, table, _ := strings.Cut(name, ".")
	return ticdcwire.Table{Database: database, Name: table, ID: id, Version: version}
}

// These two have the same columns, so only the type of id shows which schema read a row.
var (
	numbered = ticdcwire.Row{ticdcwire.Key("id", 1)}
	lettered = ticdcwire.Row{ticdcwire.Text("id", "1")}
)

func simpleInsert(table ticdcwire.Table) codec.Record {
	return codec.Record{Value: ticdcwire.SimpleRow(50, table, nil, numbered)}
}

func simpleBootstrap(table ticdcwire.Table, like ticdcwire.Row) codec.Record {
	return codec.Record{Value: ticdcwire.SimpleBootstrap(table, like)}
}

func simpleDDL(ts uint64, sql string, table ticdcwire.Table, like ticdcwire.Row) codec.Record {
	return codec.Record{Value: ticdcwire.SimpleDDL(ts, table, sql, like)}
}

func watermarkAt(at time.Duration) codec.Record {
	return codec.Record{Value: ticdcwire.SimpleWatermark(uint64(1+at.Milliseconds()) << 18)}
}

func TestSimpleMatchesRowsToSchemas(t *testing.T) {
	type log = []codec.Record
	table, insert, schema := simpleTable, simpleInsert, simpleBootstrap
	for name, c := range map[string]struct {
		log  log
		want string // the tables of the rows that are read, all by numbered
		held bool
	}{
		"renamed":          {log{insert(table("d.new", 7, 1)), schema(table("d.old", 7, 1), numbered), insert(table("d.new", 7, 1))}, "d.new d.new", false},
		"renamed back":     {log{schema(table("d.a", 7, 1), numbered), insert(table("d.b", 7, 1)), insert(table("d.a", 7, 1)), insert(table("e.a", 7, 1))}, "d.b d.a e.a", false},
		"renamed, waiting": {log{insert(table("d.old", 7, 1)), schema(table("d.new", 7, 1), numbered)}, "d.old", false},
		"truncated":        {log{insert(table("d.t", 7, 1)), simpleDDL(60, "TRUNCATE t", table("d.t", 9, 1), numbered), insert(table("d.t", 9, 1))}, "d.t d.t", false},
		"partitions":       {log{insert(table("d.t", 8, 1)), schema(table("d.t", 7, 1), numbered), insert(table("d.t", 9, 1))}, "d.t d.t", false},
		"a partition that was seen before its table moved": {
			log{schema(table("a.t", 7, 1), numbered), insert(table("a.t", 8, 1)), insert(table("b.t", 8, 1))}, "a.t b.t", false,
		},
		"a partition, and then a rename with no old schema": {
			log{insert(table("d.a", 8, 1)), simpleDDL(60, "RENAME TABLE d.a TO d.b", table("d.b", 7, 1), numbered)}, "d.a", false,
		},
		"a partition, and then its earlier rename again": {
			log{insert(table("d.b", 8, 1)), simpleDDL(40, "RENAME TABLE d.a TO d.b", table("d.b", 7, 1), numbered)}, "d.b", false,
		},
		"exchanged": {log{schema(table("d.t", 7, 1), numbered), schema(table("d.u", 9, 1), numbered), insert(table("d.t", 9, 1)), insert(table("d.u", 8, 1))}, "d.t d.u", false},
		"swapped with a table of the same version": {
			log{schema(table("d.b", 8, 1), numbered), schema(table("d.a", 7, 1), lettered), insert(table("d.a", 8, 1))}, "d.a", false,
		},
		"a BOOTSTRAP whose name a DDL has shown to be old": {log{
			simpleDDL(10, "RENAME TABLE d.a TO d.gone", table("d.gone", 7, 1), lettered), simpleDDL(20, "RENAME TABLE d.b TO d.a", table("d.a", 8, 1), numbered),
			schema(table("d.a", 7, 1), lettered), schema(table("d.a", 7, 1), lettered), insert(table("d.a", 9, 1)),
		}, "d.a", false},

		"another table of the same version":       {log{insert(table("b.t", 8, 1)), schema(table("a.t", 7, 1), lettered)}, "", true},
		"an older version":                        {log{insert(table("d.t", 7, 2)), schema(table("d.t", 7, 1), lettered)}, "", true},
		"a newer version of another partition":    {log{insert(table("d.t", 8, 1)), schema(table("d.t", 7, 2), lettered)}, "", true},
		"an id with no version":                   {log{insert(table("d.t", 7, 0)), schema(table("d.u", 7, 0), lettered)}, "", true},
		"a name that two tables claim":            {log{schema(table("d.a", 7, 1), numbered), schema(table("d.a", 8, 1), lettered), insert(table("d.a", 9, 1))}, "", true},
		"a name whose schema lacks a column":      {log{schema(table("d.a", 7, 1), ticdcwire.Row{ticdcwire.Key("n", 1)}), insert(table("d.a", 8, 1))}, "", true},
		"a name whose later schema lacks one":     {log{insert(table("d.a", 8, 1)), schema(table("d.a", 7, 1), ticdcwire.Row{ticdcwire.Key("n", 1)})}, "", true},
		"a name that another table took later on": {log{insert(table("d.a", 9, 1)), simpleDDL(60, "RENAME TABLE d.b TO d.a", table("d.a", 7, 1), lettered)}, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := streamtest.New(t, Simple())
			var got []string
			for _, e := range s.Events(c.log...) {
				if e.Op != codec.Insert {
					continue
				}
				if got = append(got, e.Table.String()); e.Key.String() != `{"id":1}` {
					t.Errorf("the wrong schema read %s", streamtest.Describe(e))
				}
			}
			if _, held := s.Held(); strings.Join(got, " ") != c.want || held != c.held {
				t.Errorf("got rows of %q, and held is %t", got, held)
			}
		})
	}
}

func TestSimpleTableMovedToAnotherDatabase(t *testing.T) {
	streamtest.New(t, Simple()).Expect(`insert b.t key{"id":2} after{"id":2}; checkpoint; checkpoint`, valuesIn(t, "simple-moved-to-other-database.jsonl")...)
}

// givenUp returns the held records that r makes the decoder give up.
func givenUp(s *streamtest.Stream, r codec.Record, want string) []codec.Record {
	s.Helper()
	err := s.Try(r)
	held, ok := errors.AsType[*codec.HeldError](err)
	if !ok || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "seek back") || !strings.Contains(err.Error(), "DeadLetter") {
		s.Fatalf("got the error %v, want a HeldError with %q and the ways on", err, want)
	}
	return held.Records
}

func TestSimpleGivesUpOnASupersededSchema(t *testing.T) {
	log := valuesIn(t, "simple-alter-without-pre-schema.jsonl")
	log[0].Time = time.UnixMilli(1640007049196)
	s := streamtest.New(t, Simple())
	s.Expect("", log[:3]...) // BOOTSTRAP has the old schema until the table's next row
	lost := givenUp(s, log[3], `"d.t" at offset 0 cannot be read without version 1 of the table's schema: the table has been altered`)
	if len(lost) != 1 || string(lost[0].Value) != string(log[0].Value) || !lost[0].Time.Equal(log[0].Time) {
		t.Errorf("it gave up %v", lost)
	}
	s.Expect(`checkpoint; ddl d.t alterTable; insert d.t key{"id":2} after{"c":5,"id":2}; checkpoint`, log[4:]...)
	if hold, held := s.Held(); held {
		t.Errorf("it holds %+v", hold)
	}

	// The other way on is to begin before the old schema.
	rows := streamtest.New(t, Simple()).Events(append([]codec.Record{simpleBootstrap(simpleTable("d.t", 7, 1), numbered)}, log...)...)
	if len(rows) != 3 {
		t.Errorf("after a seek there are %d events", len(rows))
	}
}

func TestSimpleGivesUpWhenNoSchemaComes(t *testing.T) {
	s := streamtest.New(t, Simple())
	s.Events(bootstrap(orders), simpleInsert(quietTable), simpleMessages[0], simpleInsert(lateTable), simpleInsert(quietTable), watermarkAt(0))
	const pause = 24 * time.Hour // counts as one minute
	for minute := range 29 {
		s.Expect("checkpoint", watermarkAt(pause+time.Duration(minute)*time.Minute))
	}
	recent := simpleTable("d.recent", 7, 1)
	s.Events(simpleInsert(recent))
	var offsets []int64
	for _, r := range givenUp(s, watermarkAt(pause+29*time.Minute), "send-bootstrap-to-all-partition") {
		offsets = append(offsets, r.Offset)
	}
	if !slices.Equal(offsets, []int64{1, 3, 4}) {
		t.Errorf("it gave up the offsets %v", offsets)
	}
	s.Expect("checkpoint; "+inserted, watermarkAt(pause+30*time.Minute))
	s.Expect("", bootstrap(quietTable)) // its rows are not delivered as well as given up
	s.Expect(`insert d.recent key{"id":1} after{"id":1} repeat`, simpleBootstrap(recent, numbered))
}

func TestSimpleGivesUpALongBacklogInSteps(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	old := simpleTable("d.u", 7, 1)
	wide := codec.Record{Value: ticdcwire.SimpleRow(50, old, nil, ticdcwire.Row{ticdcwire.Key("id", 1), ticdcwire.Text("s", strings.Repeat("x", 100_000))})}
	const pairs = 400
	s := streamtest.New(t, Simple())
	s.Events(bootstrap(orders))
	for i := range pairs {
		s.Events(wide, noisyRow(random, orders, i))
	}
	lost := givenUp(s, bootstrap(simpleTable("d.u", 7, 2)), "altered")
	if len(lost) == pairs {
		t.Fatal("one error took 40 MB")
	}
	// The schema comes after all, and every row must end up in exactly one place.
	var offsets []int64
	for _, r := range lost {
		offsets = append(offsets, r.Offset)
	}
	for _, e := range s.Events(bootstrap(old)) {
		offsets = append(offsets, e.Pos.Offset)
	}
	slices.Sort(offsets)
	if len(offsets) != 2*pairs || len(slices.Compact(offsets)) != 2*pairs {
		t.Errorf("%d offsets came of %d rows", len(offsets), 2*pairs)
	}
}

// FuzzSimpleIdentities checks that every row is delivered in order, given up or still held, exactly once.
func FuzzSimpleIdentities(f *testing.F) {
	f.Add([]byte{0, 8, 0, 40, 3, 40, 1, 9, 6, 0, 4, 8, 5, 9, 3, 8})
	f.Fuzz(func(t *testing.T, steps []byte) {
		s := streamtest.New(t, Simple())
		waiting, last, now := map[int64]bool{}, int64(-1), time.Duration(0)
		offset := int64(0)
		read := func(r codec.Record) {
			err := s.Try(r)
			offset++
			var settled []int64
			if held, ok := errors.AsType[*codec.HeldError](err); ok {
				for _, r := range held.Records {
					settled = append(settled, r.Offset)
				}
			} else if err != nil {
				t.Fatal(err)
			}
			for _, e := range s.Out.Events {
				if e.Pos.Offset <= last {
					t.Fatalf("offset %d follows %d", e.Pos.Offset, last)
				}
				last, settled = e.Pos.Offset, append(settled, e.Pos.Offset)
			}
			for _, o := range settled {
				if !waiting[o] {
					t.Fatalf("offset %d came twice", o)
				}
				delete(waiting, o)
			}
			hold, held := s.Held()
			for o := range waiting {
				if !held || hold.Offset > o {
					t.Fatalf("offset %d is lost", o)
				}
			}
		}
		wait := func(minutes int) {
			for range minutes {
				now += time.Minute
				read(watermarkAt(now))
			}
		}
		for step := range slices.Chunk(steps[:min(len(steps), 80)&^1], 2) {
			b := uint64(step[1])
			table, like := simpleTable([]string{"d.a", "d.b", "e.a", "e.b"}[b&3], b>>2&3, b>>4&3), []ticdcwire.Row{numbered, lettered}[b>>7]
			switch step[0] % 7 {
			case 0, 1, 2:
				waiting[offset] = true
				read(simpleInsert(table))
			case 3, 4:
				read(simpleBootstrap(table, like))
			case 5:
				waiting[offset] = true
				read(simpleDDL(60, "RENAME TABLE d.a TO "+table.Database+"."+table.Name, table, like))
			default:
				wait(16)
			}
		}
		if wait(33); len(waiting) > 0 {
			t.Fatalf("%d events wait for ever", len(waiting))
		}
	})
}
