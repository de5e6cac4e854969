package load

import (
	"slices"

	"github.com/milepost-cdc/milepost/codec"
)

// maxRequestedBytes is the share of [maxExtraBytes] that requests may fill. The rest is left for DDLs, which cannot wait.
const maxRequestedBytes = maxExtraBytes / 2

// Request notes that a sink needs these tables loaded from their beginnings. Its partition need not have its turn.
func (l *Loader) Request(tables []codec.Name) {
	for _, table := range tables {
		names := slices.DeleteFunc(slices.Clone(l.state.listed), func(listed codec.Name) bool { return !Tables{listed}.Covers(table) })
		if len(names) == 0 {
			names = Tables{table}
		}
		for _, name := range names {
			if !slices.Contains(l.requested, name) {
				l.requested = append(l.requested, name)
			}
		}
	}
	if !l.paused {
		l.oweRequested()
	}
}

// oweRequested puts the requests in the state, as far as they fit. No chunk may be in hand.
func (l *Loader) oweRequested() {
	next, changed, full := l.state, false, false
	for _, table := range l.requested {
		switch scanning := next.Scan != nil && Name(next.Scan.Table) == table; {
		case next.owes(table) && !scanning:
		case scanning || slices.Contains(next.listed, table):
			next, changed = next.owing(func(t codec.Name) bool { return t == table }), true
		case !full:
			more := next.withExtra(Stored(table))
			if full = len(next.Extra) > 0 && more.extraBytes() > maxRequestedBytes; !full {
				next, changed = more, true
			}
		}
	}
	if changed {
		l.change(next)
	}
}

// takeRequest forgets the request for a table whose load begins, and reports whether there was one.
func (l *Loader) takeRequest(table codec.Name) bool {
	i := slices.Index(l.requested, table)
	if i >= 0 {
		l.requested = slices.Delete(l.requested, i, i+1)
	}
	return i >= 0
}
