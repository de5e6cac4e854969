package consumer

import (
	"slices"
	"sort"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// maxFirsts bounds memory while commits fail or are held back.
const maxFirsts = 256

// firstRecord is the first readable record from a place where a restart could
// begin. Its age is that of the lag, and knowing it saves fetching it again.
type firstRecord struct {
	from   int64
	found  bool
	offset int64
	time   time.Time
}

// firstRecords has one entry for each such place that may yet be the commit, in order.
type firstRecords []firstRecord

// expect adds a place, and forgets those that the commit has passed.
func (f *firstRecords) expect(from, commit int64) {
	list := slices.Delete(*f, 0, max(f.index(commit), 0))
	if len(list) == maxFirsts {
		for i := range maxFirsts / 2 {
			list[i] = list[2*i] // a place that is dropped gets an earlier record, which errs on the safe side
		}
		list = list[:maxFirsts/2]
	}
	list = append(list, firstRecord{from: from})
	*f = list
}

// note gives a record to each place that still expects one.
func (f firstRecords) note(offset int64, stamp time.Time) {
	for i := len(f) - 1; i >= 0 && !f[i].found; i-- {
		f[i] = firstRecord{f[i].from, true, offset, stamp}
	}
}

// at returns the first record from a place. If none has come, its offset is
// position, since there is none before that.
func (f firstRecords) at(from, position int64) firstRecord {
	switch i := f.index(from); {
	case i < 0:
		return firstRecord{from: from, offset: from}
	case !f[i].found:
		return firstRecord{from: from, offset: max(from, position)}
	default:
		return firstRecord{from, true, max(from, f[i].offset), f[i].time}
	}
}

// index returns that of the last place at or before offset, or -1.
func (f firstRecords) index(offset int64) int {
	return sort.Search(len(f), func(i int) bool { return f[i].from > offset }) - 1
}

// expectFirst makes w.next a place whose first record the monitor may ask for.
func (w *worker) expectFirst() {
	if !w.r.grouped {
		return
	}
	commit := w.restartOffset()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.firsts.expect(w.next, commit)
	w.expecting = true
}

// noteFirst gives the monitor the record that was expected.
func (w *worker) noteFirst(rec *codec.Record) {
	w.mu.Lock()
	w.firsts.note(rec.Offset, rec.Time)
	w.mu.Unlock()
	if w.expecting = false; !w.forecasted {
		// A quick consumer would be past the danger before the monitor's next look.
		w.forecasted = true
		if rec.Offset < w.log.Written && time.Since(w.view.opened) < checkEvery {
			w.forecast(w.log)
		}
	}
}
