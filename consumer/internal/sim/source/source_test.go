package source

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
)

type loggedRecord struct {
	codec.Record
	carries []int
}

type memoryLog struct {
	partitions [][]loggedRecord
	appended   int
	discard    bool // only count the records
}

func (l *memoryLog) Partitions() int { return len(l.partitions) }

func (l *memoryLog) Append(partition int, r codec.Record, carries []int) {
	if l.appended++; l.discard {
		return
	}
	r.Topic, r.Partition, r.Offset = "sim", int32(partition), int64(len(l.partitions[partition]))
	l.partitions[partition] = append(l.partitions[partition], loggedRecord{r, carries})
}

// play runs a random history of about 40 changes, which restarts in the given ways.
func play(t testing.TB, f Format, seed int, restarts []int) (*Database, *memoryLog) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	db, log := NewDatabase(f), &memoryLog{partitions: make([][]loggedRecord, 1+random.IntN(3))}
	_, log.discard = t.(*testing.B)
	p := f.New(db, log, seed)
	key := func() Key { return Key{random.IntN(Tables), random.IntN(4)} }
	send := func() {
		idle, before := p.Idle(), log.appended
		if p.Send(); idle && log.appended != before || !idle && log.appended != before+1 {
			t.Fatalf("seed %d: Idle was %t, and Send appended %d records", seed, idle, log.appended-before)
		}
	}
	for range 120 {
		switch n := random.IntN(100); {
		case n < 23:
			db.Put(key(), n < 6)
		case n < 30:
			db.Delete(key())
		case n < 42:
			db.Move(key(), key())
		case n < 44:
			db.Truncate(key().Table)
		case n < 46:
			db.Alter(key().Table)
		case n < 52:
			db.Begin()
		case n < 60:
			db.Commit()
		case n < 68:
			p.Checkpoint()
		case n < 69:
			p.Finish()
		case n < 73:
			if random.IntN(6) == 0 {
				log.partitions = append(log.partitions, nil)
			}
			p.Restart(restarts[random.IntN(len(restarts))])
		default:
			for range 1 + random.IntN(1+seed%11) {
				send()
			}
		}
	}
	db.Commit()
	for p.Finish(); !p.Idle(); {
		send()
	}
	return db, log
}

// copyPartition reads records in order, and returns the rows that they leave.
func copyPartition(f Format, db *Database, records []loggedRecord) (map[Key]int, error) {
	reader, err := codec.NewReader(f.Codec, codec.Options{})
	if err != nil {
		return nil, err
	}
	var out codec.Output
	for _, r := range records {
		if err := reader.Read(context.Background(), r.Record, &out); err != nil {
			return nil, fmt.Errorf("offset %d: %w", r.Offset, err)
		}
	}
	var watermark uint64
	for _, s := range out.Signals {
		if watermark = max(watermark, s.Watermark); s.Kind == codec.Loss || s.Kind == codec.Invalidate {
			return nil, fmt.Errorf("signal: %s", s.Text)
		}
	}
	if hold, ok := reader.Held(); ok {
		return nil, fmt.Errorf("the decoder still waits for %s", hold.Reason)
	}
	rows, seen := map[Key]int{}, map[Effect]bool{}
	for _, e := range out.Events {
		effect, err := f.Read(&e)
		switch {
		case err != nil:
			return nil, err
		case !slices.Contains(records[e.Pos.Offset].carries, effect.Seq) || !db.changes[effect.Seq-1].touches(effect.Key):
			return nil, fmt.Errorf("%v: %+v is no change that its record carries", e.Pos, effect)
		case f.Codec.BroadcastDDL && e.Source.Sequence >= watermark:
			return nil, fmt.Errorf("%v: no watermark passes %+v", e.Pos, effect)
		case e.Flags.Has(codec.Repeat) && !seen[effect]:
			return nil, fmt.Errorf("%v: %+v is new, and is flagged as a repeat", e.Pos, effect)
		}
		seen[effect] = true
		effect.Apply(rows)
	}
	return rows, nil
}

func checkHistory(t *testing.T, f Format, seed int, restarts []int) error {
	db, log := play(t, f, seed, restarts)
	got := map[Key]int{}
	for partition, records := range log.partitions {
		rows, err := copyPartition(f, db, records)
		if err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
		maps.Copy(got, rows)
	}
	if want := db.Rows(); !maps.Equal(got, want) {
		return fmt.Errorf("the copy holds %v, want %v", got, want)
	}
	return nil
}

func everyRestart(f Format) []int {
	variants := make([]int, f.Restarts)
	for i := range variants {
		variants[i] = i
	}
	return variants
}

func TestCopyEndsEqualToTheDatabase(t *testing.T) {
	for _, f := range Formats() {
		t.Run(f.Name, func(t *testing.T) {
			for seed := range 400 {
				if err := checkHistory(t, f, seed, everyRestart(f)); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

func TestSameHistoryGivesSameRecords(t *testing.T) {
	for _, f := range Formats() {
		for seed := range f.Variants {
			_, first := play(t, f, seed, everyRestart(f))
			if _, second := play(t, f, seed, everyRestart(f)); !reflect.DeepEqual(first, second) {
				t.Errorf("%s, seed %d: the logs differ", f.Name, seed)
			}
		}
	}
}

func BenchmarkHistory(b *testing.B) {
	for _, f := range Formats() {
		b.Run(f.Name, func(b *testing.B) {
			restarts, records := everyRestart(f), 0
			for seed := 0; b.Loop(); seed++ {
				_, log := play(b, f, seed, restarts)
				records += log.appended
			}
			b.ReportMetric(float64(records)/float64(b.N), "records/op")
		})
	}
}
