package consumer

import (
	"slices"
	"sort"
	"time"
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
	*f = append(list, firstRecord{from: from})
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
