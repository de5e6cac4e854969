//go:build integration

package realproducers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// shopWorkload changes one table at random. It knows which ids exist, so every statement changes a row.
type shopWorkload struct {
	db      shopDatabase
	table   string
	random  *rand.Rand
	exists  []bool // by id
	serial  int64  // the last value given to a row's n
	changes int    // as the stream counts them: a change of key is two
	marks   int64
	spared  []int64 // ids that it leaves alone
}

// newShopWorkload fills the table. Its rows get the even ids, so that new ones land on both sides of a scan.
func newShopWorkload(db shopDatabase, table string, rows int, seed uint64) *shopWorkload {
	w := &shopWorkload{db: db, table: table, random: rand.New(rand.NewPCG(seed, uint64(rows))), exists: make([]bool, 2*rows)}
	all := make([]shopRow, rows)
	for i := range all {
		all[i] = w.newRow(int64(2 * i))
	}
	for some := range slices.Chunk(all, 5000) {
		db.insert(table, some...)
	}
	return w
}

// newRow gives one row in fifty a note that PostgreSQL stores apart, and leaves out of its updates.
func (w *shopWorkload) newRow(id int64) shopRow {
	w.serial++
	w.exists[id] = true
	row := shopRow{ID: id, N: w.serial, Note: fmt.Sprint("note ", w.serial)}
	if id%100 == 0 {
		row.Note = strings.Repeat(row.Note, 500)
	}
	return row
}

// pick returns an id. Half are among a hundred busy ones, whose changes race with their reads.
func (w *shopWorkload) pick() int64 {
	if w.random.IntN(2) == 0 {
		return int64(w.random.IntN(100) * len(w.exists) / 100)
	}
	return int64(w.random.IntN(len(w.exists)))
}

func (w *shopWorkload) pickUnspared() int64 {
	for {
		if id := w.pick(); !slices.Contains(w.spared, id) {
			return id
		}
	}
}

func (w *shopWorkload) run(statements int) {
	for range statements {
		w.changes++
		switch id, other, choice := w.pickUnspared(), w.pickUnspared(), w.random.IntN(10); {
		case !w.exists[id]:
			w.db.insert(w.table, w.newRow(id))
		case choice < 2:
			w.db.remove(w.table, id)
			w.exists[id] = false
		case choice < 5 && !w.exists[other]:
			w.db.changeKey(w.table, id, other)
			w.exists[id], w.exists[other] = false, true
			w.changes++
		default:
			w.serial++
			w.db.update(w.table, id, w.serial)
		}
	}
}

// mark inserts enough new rows to reach every partition, and returns them. Whoever has seen them all has caught up.
func (w *shopWorkload) mark() []shopRow {
	rows := make([]shopRow, 40)
	note := fmt.Sprintf("mark %d.", w.marks)
	for i := range rows {
		w.marks++
		rows[i] = shopRow{ID: -w.marks, Note: note}
	}
	w.db.insert(w.table, rows...)
	w.changes += len(rows)
	return rows
}
