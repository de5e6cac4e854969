package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/milepost-cdc/milepost/codec"
)

// loadedTables is --table where that also loads. It shows the very tables that the
// consumer loads, so each that is shown gets its load-end. All partitions share it.
//
// If the stream names a listed table otherwise than the source does, its load is shown, and none of
// its changes. So it also watches the stream's names, and tells of those that suggest this.
type loadedTables struct {
	names  []codec.Name
	note   func(text string)
	stream *tableFilter // knows which of names the stream has shown

	mu        sync.Mutex
	watched   map[codec.Name]bool         // the stream's names that need no further look; up to maxWatched
	namesakes map[codec.Name][]codec.Name // those that have been noted, by listed table; up to maxSeenTables each
}

const maxWatched = 10_000

// prepare takes each table's name as it was typed, for notes.
func (t *loadedTables) prepare(typed []string, note func(string)) {
	t.note, t.watched, t.namesakes = note, map[codec.Name]bool{}, map[codec.Name][]codec.Name{}
	t.stream = newTableFilter(typed, note)
	t.stream.matches = func(i int, n codec.Name) bool { return standsFor(n, t.names[i], isSame) }
	t.stream.describe = func(matchedNothing string) string {
		if !t.stream.sawTable() { // nothing was left out, as is usual in the run that loads
			return ""
		}
		return t.stream.unmatched(matchedNothing + " in the stream")
	}
}

// standsFor reports whether each part of n is like that of a listed table. n may lack its leading parts, as a tombstone's name does.
func standsFor(n, listed codec.Name, like func(part, listed string) bool) bool {
	return like(n.Table, listed.Table) && (n.Schema == "" || like(n.Schema, listed.Schema)) && (n.Database == "" || like(n.Database, listed.Database))
}

func isSame(a, b string) bool { return a == b }

// wants reports whether n is one of the tables.
func (t *loadedTables) wants(n codec.Name) bool {
	return slices.ContainsFunc(t.names, func(listed codec.Name) bool { return standsFor(n, listed, isSame) })
}

// watch sees the table of each of the stream's events that names one.
func (t *loadedTables) watch(n codec.Name) {
	if !t.isNewName(n) || t.stream.wants(n) {
		return
	}
	for _, listed := range t.names {
		if isNamesake(n, listed) && t.isNewNamesake(n, listed) {
			t.note(fmt.Sprintf("the changes of %s are left out, since --table names %s; "+
				"if that is the same table, check that --source is the database that the stream comes from, and that both spell its name alike",
				shortName(n), shortName(listed)))
		}
	}
}

// isNewName spares most events a comparison with each listed table, of which there may be hundreds.
func (t *loadedTables) isNewName(n codec.Name) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watched[n] {
		return false
	}
	if len(t.watched) == maxWatched {
		clear(t.watched)
	}
	t.watched[n] = true
	return true
}

// isNamesake reports whether a hidden table's name is close enough to a listed one that they may be the same table.
func isNamesake(hidden, listed codec.Name) bool {
	table := listed.Table
	if hidden.Database == "" && hidden.Schema == "" && !strings.Contains(hidden.Table, ".") {
		table = table[strings.LastIndexByte(table, '.')+1:] // a topic's name does not show which dots are the table's own
	}
	hiddenTable := strings.ToLower(hidden.Table)
	return maySpell(hiddenTable, strings.ToLower(listed.Table)) || table != listed.Table && maySpell(hiddenTable, strings.ToLower(table))
}

// isNewNamesake remembers a namesake. The limit is for a stream with the same tables in each of a thousand databases.
func (t *loadedTables) isNewNamesake(hidden, listed codec.Name) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	noted := t.namesakes[listed]
	if len(noted) == maxSeenTables || slices.Contains(noted, hidden) {
		return false
	}
	t.namesakes[listed] = append(noted, hidden)
	return true
}
