package mirror_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror"
)

var (
	histories = flag.Int("histories", 18, "how many random histories TestHistories runs")
	firstSeed = flag.Int("seed", 0, "the seed of the first")
)

// history is a random workload, with partitions that lag at random.
type history struct {
	*rig
	random *rand.Rand
	names  int // counts those of columns
	// additive keeps to what must never cause a load or a stop.
	additive bool
}

// TestHistories holds the mirror to its promise under every mix of a source, partitions and
// schema changes: the copy ends equal, or else the mirror had no source and has said why it stopped.
func TestHistories(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			runHistory(t, sqliteCopy(t), seed)
		})
	}
}

func runHistory(t *testing.T, to copyDB, seed int) {
	hasSource, additive, spread := seed%2 == 0, seed/2%3 == 0, []string{"by key", "one partition", "by table"}[seed/6%3]
	t.Logf("source %t, additive %t, %s", hasSource, additive, spread)
	partitions := 3
	if spread == "one partition" {
		partitions = 1
	}
	h := &history{rig: newRigOn(t, to, partitions), random: rand.New(rand.NewPCG(uint64(seed), 1)), additive: additive}
	if spread == "by table" {
		h.route = func(e codec.Event) int { return int(e.Table.Table[0]) % partitions }
	}
	h.config.BatchEvents = 1 + h.random.IntN(12)
	begin := func() {
		h.create("a", "qty int", "note varchar(8)")
		h.create("b", "price decimal(6,2)")
		for range 30 {
			h.changeRow(false)
		}
	}
	if hasSource {
		h.withhold(begin)
		h.useSource("a", "b")
		for p := range partitions {
			h.send(p, 0)
		}
		check(t, h.await())
		for !additive && h.loads.Load() < 2 { // each listed table must exist until its first load
			check(t, h.deliver(0))
		}
	} else {
		begin()
	}
	err := h.play(spread != "by key" || hasSource && !additive)
	if err == nil {
		err = h.finish()
	}
	if _, stopped := errors.AsType[*mirror.ChangeError](err); stopped && !hasSource && !additive && partitions > 1 {
		return
	}
	if problem := h.difference(); err != nil || problem != "" {
		for i, e := range h.log {
			if e.DDL != nil {
				t.Log(i, e.DDL.SQL)
			}
		}
		t.Fatal(err, problem)
	}
	if additive && hasSource {
		h.expectLoads(2)
	}
}

func (h *history) play(movesKeys bool) error {
	for range 25 {
		for range h.random.IntN(12) {
			h.changeRow(movesKeys)
		}
		if h.random.IntN(2) == 0 {
			h.changeSchema()
		}
		for range h.random.IntN(3) {
			h.send(h.random.IntN(len(h.queues)), h.random.IntN(25))
		}
		if h.random.IntN(3) > 0 {
			if err := h.await(); err != nil {
				return err
			}
		}
		if h.random.IntN(12) == 0 {
			if err := h.stop(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *history) pickTable() (string, *sourceTable) {
	names := slices.Sorted(maps.Keys(h.tables))
	name := names[h.random.IntN(len(names))]
	return name, h.tables[name]
}

func (h *history) changeRow(movesKeys bool) {
	name, t := h.pickTable()
	id := h.random.IntN(15)
	next := row{"id": id}
	for _, c := range t.columns[1:] {
		switch n := h.random.IntN(100); {
		case n < 25:
			next[c.Name] = nil
		case c.Type == "bigint":
			next[c.Name] = n << 40
		case c.Kind == codec.KindInt:
			next[c.Name] = n
		case c.Type == "decimal(12,4)":
			next[c.Name] = fmt.Sprintf("%d.%04d", n*100000, n)
		case c.Type == "decimal(12,0)":
			next[c.Name] = fmt.Sprint(n)
		case c.Kind == codec.KindDecimal:
			next[c.Name] = fmt.Sprintf("%d.5", n)
		default:
			next[c.Name] = fmt.Sprint("it's", n)
		}
	}
	switch other := h.random.IntN(15); {
	case t.rows[id] == nil:
	case h.random.IntN(3) == 0:
		next = nil
	case movesKeys && t.rows[other] == nil && h.random.IntN(3) == 0:
		next["id"] = other
	}
	h.change(name, id, next)
}

func (h *history) changeSchema() {
	name, t := h.pickTable()
	column := t.columns[1+h.random.IntN(len(t.columns)-1)]
	h.names++
	fresh, free := fmt.Sprint("c", h.names), string(rune('a'+h.random.IntN(4)))
	if reused := "c1"; !h.additive && !slices.ContainsFunc(t.columns, func(c codec.Column) bool { return c.Name == reused }) {
		fresh = reused
	}
	choices := 13
	if h.additive {
		choices = 5
	}
	switch n := h.random.IntN(choices); {
	case n == 0:
		h.add(name, fresh+" int", nil)
	case n == 1:
		h.add(name, fresh+" int DEFAULT 7", 7)
	case n == 2:
		h.add(name, fresh+" varchar(8) DEFAULT 'o''k'", "o'k")
	case n <= 4:
		if wider := map[string]string{"int": "bigint", "varchar(8)": "varchar(20)", "varchar(20)": "text", "decimal(6,2)": "decimal(8,3)", "decimal(8,3)": "decimal(12,4)"}[column.Type]; wider != "" {
			h.redefine(name, column.Name, column.Name+" "+wider, nil)
		}
	case n == 5:
		h.redefine(name, column.Name, fresh+" "+column.Type, nil)
	case n == 6 && len(t.columns) > 2:
		h.dropColumn(name, column.Name)
	case n == 7:
		h.truncate(name)
	case n == 8 && len(h.tables) > 1:
		h.drop(name)
	case n <= 10 && h.tables[free] == nil && n%2 == 0:
		h.rename(name, free)
	case n <= 10 && h.tables[free] == nil:
		h.create(free, "qty int", "price decimal(6,2)")
	case h.config.Source == nil: // nothing else can be done without one
	case n == 11 && column.Kind == codec.KindInt:
		h.redefine(name, column.Name, column.Name+" varchar(30)", func(v any) any { return fmt.Sprint(v) })
	case n == 11 && column.Kind == codec.KindDecimal:
		h.redefine(name, column.Name, column.Name+" decimal(12,0)", func(v any) any { return strings.Split(v.(string), ".")[0] })
	case n == 12:
		h.add(name, fresh+" int DEFAULT (id + 1)", 99)
	}
}
