package consumer

import (
	"slices"
	"sort"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// maxFirsts bounds memory while commits fail or are held back.
const maxFirsts = 256

// firstRecord is the first readable record from a place where a restart could
// begin. Its age is that of the lag, and knowing it saves fetching it again.
type firstRecord struct {
	from   int64
	found  bool
	offset int64
	time   time.Time // if it is not found, that of an earlier record or zero
	// readBytes is the stream's count at from, and perOffset the mean size of what was fetched since, or 0.
	readBytes int64
	perOffset float64
}

// firstRecords has one entry for each such place that may yet be the commit, in order.
type firstRecords []firstRecord

// expect adds a place, and forgets those that the commit has passed.
func (f *firstRecords) expect(from, readBytes, commit int64) {
	list := slices.Delete(*f, 0, max(f.index(commit), 0))
	if len(list) == maxFirsts {
		list = everyOther(list) // a place that is dropped gets an earlier record, which errs on the safe side
	}
	list = append(list, firstRecord{from: from, readBytes: readBytes})
	*f = list
}

// everyOther halves a list in place, and keeps its first entry.
func everyOther[T any](list []T) []T {
	for i := range len(list) / 2 {
		list[i] = list[2*i]
	}
	return list[:len(list)/2]
}

// note gives a record to each place that still expects one.
func (f firstRecords) note(offset int64, stamp time.Time) {
	for i := len(f) - 1; i >= 0 && !f[i].found; i-- {
		f[i].found, f[i].offset, f[i].time = true, offset, stamp
	}
}

// at returns the first record from a place. If none has come, its offset is
// position, since there is none before that.
func (f firstRecords) at(from, position int64, stats kafka.Stats) firstRecord {
	i := f.index(from)
	if i < 0 {
		return firstRecord{from: from, offset: from}
	}
	first := f[i]
	// With nothing fetched since, the stretch before the place is the best guide.
	for ; i >= 0 && first.perOffset == 0; i-- {
		if offsets, bytes := stats.Fetched-f[i].from, stats.FetchedBytes-f[i].readBytes; offsets > 0 && bytes > 0 {
			first.perOffset = float64(bytes) / float64(offsets)
		}
	}
	if !first.found {
		first.offset = position
	}
	first.from, first.offset = from, max(from, first.offset)
	return first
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
	commit, readBytes := w.restart().offset, int64(0)
	if w.stream != nil {
		readBytes = w.stream.ReadBytes()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.firsts.expect(w.next, readBytes, commit)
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
		w.forecast()
	}
}
