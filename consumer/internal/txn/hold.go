package txn

import (
	"maps"
	"slices"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// This file tells the commit rule what transactions hold back, and a restart which ones it lands inside.

// Hold adds the transactions to what the decoder holds. It must be called after each record.
func (a *Assembler) Hold(h codec.Hold, held bool) (codec.Hold, bool) {
	if a.splitFrom = -1; held {
		a.splitFrom = h.Offset
	}
	include := func(from int64, reason string) {
		if !held || from < h.Offset {
			h.Offset, h.Reason, held = from, reason, true
		}
	}
	for _, t := range a.open {
		h.Bytes += t.bytes
		include(t.from, "the end of a transaction")
	}
	for _, cut := range a.cutOff {
		include(cut.from, "a transaction that was cut off to come again")
	}
	return h, held
}

// Largest names what the open transaction with the most bytes waits for, or is empty.
func (a *Assembler) Largest() string {
	var largest transaction
	for _, t := range a.open {
		if t.bytes > largest.bytes {
			largest = *t
		}
	}
	if largest.bytes == 0 {
		return ""
	}
	return "the end of " + largest.name()
}

// Record notes a new mark, and writes into it the shards that are known, and those still skipped there.
func (a *Assembler) Record(mark *checkpoint.Mark) {
	a.marked, mark.Known, mark.Open = mark.Offset, slices.Sorted(maps.Keys(a.known)), slices.Sorted(maps.Keys(a.skip))
}

// Complete adds the shards that are inside a transaction at a mark that is
// due. Being due, it lies inside only transactions that have ended.
func (a *Assembler) Complete(mark *checkpoint.Mark) {
	a.spans = slices.DeleteFunc(a.spans, func(s span) bool { return s.to < mark.Offset })
	open := slices.Clone(mark.Open)
	for _, s := range a.spans {
		if s.from < mark.Offset {
			open = append(open, s.shard)
		}
	}
	slices.Sort(open)
	mark.Open = slices.Compact(open)
}
