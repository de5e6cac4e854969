// Package txn gathers the rows of each source transaction, so that they can be delivered together.
//
// It only decides: an [Assembler] takes events and markers, and returns what to do.
package txn

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// Assembler holds each shard's open transaction until it ends. It serves one assignment of one partition.
type Assembler struct {
	open map[string]*transaction // by shard
	// skip holds, by checksum, the shards whose transaction was delivered before this assignment began inside it.
	skip map[uint32]bool
	// cutOff holds the transactions that a restart of the producer interrupted, until they come again.
	cutOff []cutOff
	// spans are the ended transactions that a pending checkpoint lies inside.
	spans  []span
	marked int64 // the newest checkpoint

	// splitFrom is where a message that the decoder is holding began, or -1. A BEGIN inside that message is as old.
	splitFrom int64
	markers   markerCheck
}

type transaction struct {
	id   string
	from int64 // the offset of its first record
	// headless reports that its BEGIN was not seen: reading began after it, or the producer went back to after it.
	headless bool
	// original reports that some of it was sent for the first time, so whatever is flagged after that was seen before.
	original bool
	events   []codec.Event
	bytes    int
	contents map[string]bool // of the first indexed events; made once a repeat comes
	indexed  int
}

type span struct {
	shard    uint32
	from, to int64
}

// Outcome is what to do after an event or a marker, in the order of the fields.
type Outcome struct {
	// Missing describes a transaction that is lost.
	Missing string
	// Notice is about the transaction that began at offset From.
	Notice string
	From   int64
	// Deliver is a transaction that has ended, and Bytes its size in memory.
	Deliver []codec.Event
	Bytes   int
}

func shardSum(shard string) uint32 { return crc32.ChecksumIEEE([]byte(shard)) }

// New returns an Assembler for reading that begins at a mark.
func New(at checkpoint.Mark) *Assembler {
	a := &Assembler{
		open: map[string]*transaction{}, skip: map[uint32]bool{}, splitFrom: -1,
		markers: markerCheck{firstRow: -1, fromZero: at.Offset == 0},
	}
	for _, shard := range at.Open {
		a.skip[shard] = true
	}
	return a
}

// Event reports whether e belongs to a transaction, and is not to be delivered now. The
// outcome, if there is one, comes before e. The record that completed e has the timestamp at.
func (a *Assembler) Event(e *codec.Event, at time.Time) (taken bool, outcome *Outcome, err error) {
	shard := e.Source.Shard
	t, repeat := a.open[shard], e.Flags.Has(codec.Repeat)
	switch {
	case e.Op == codec.DDL && t != nil && t.headless:
		return false, a.end(shard, &codec.Signal{Kind: codec.Begin}, e.Pos.Offset, at), nil
	case e.Op == codec.DDL, t == nil && (e.Op == codec.Unknown || e.Op == codec.Snapshot): // these are in no transaction
		return false, nil, nil
	case t == nil && a.skip[shardSum(shard)]:
		return true, nil, nil
	case t == nil:
		t = &transaction{id: e.Source.Txn, from: a.from(e.Pos.Offset), headless: true}
		a.open[shard] = t
	case t.headless:
	case repeat && t.original && t.has(e):
		return true, nil, nil
	case repeat && t.original, precedes(e.Source.Txn, t.id):
		outcome = a.end(shard, &codec.Signal{Kind: codec.Begin}, e.Pos.Offset, at)
		t = &transaction{id: e.Source.Txn, from: t.from, headless: true}
		a.open[shard] = t
	}
	t.events, t.original = append(t.events, *e), t.original || !repeat
	t.bytes += e.Size + int(unsafe.Sizeof(*e)) + (len(e.Before.Columns())+len(e.After.Columns()))*int(unsafe.Sizeof(codec.Value{}))
	return true, outcome, a.markers.row(t.from, e.Source.Txn == t.id)
}

// Marker takes a BEGIN, a COMMIT or a ROLLBACK from rec. It returns nil if there is nothing to do.
func (a *Assembler) Marker(s *codec.Signal, rec *codec.Record) *Outcome {
	a.markers.seen()
	delete(a.skip, shardSum(s.Shard))
	ending := s
	if t := a.open[s.Shard]; t != nil && !t.headless && s.Kind != codec.Begin && (s.Repeat && t.original || precedes(s.Txn, t.id)) {
		ending = &codec.Signal{Kind: codec.Begin} // it ends an earlier one, which the producer has gone back into
	}
	outcome := a.end(s.Shard, ending, rec.Offset, rec.Time)
	if s.Kind == codec.Begin {
		a.open[s.Shard] = &transaction{id: s.Txn, from: a.from(rec.Offset), original: !s.Repeat}
	}
	return outcome
}

// end closes a shard's open transaction at offset. A BEGIN stands for any interruption.
func (a *Assembler) end(shard string, by *codec.Signal, offset int64, at time.Time) *Outcome {
	t := a.open[shard]
	if t == nil {
		return nil
	}
	delete(a.open, shard)
	if t.from < a.marked {
		a.spans = append(a.spans, span{shardSum(shard), t.from, offset})
	}
	if len(t.events) == 0 {
		return nil
	}
	interrupted := by.Kind == codec.Begin && !t.headless
	o := &Outcome{From: t.from, Missing: a.followCutOff(shard, t, interrupted, at)}
	switch {
	case by.Kind == codec.Rollback:
		o.Notice = fmt.Sprintf("%s was rolled back; its %d events are not delivered", t.name(), len(t.events))
		return o
	case interrupted:
		o.Notice = fmt.Sprintf("%s was replaced by an earlier one or a new BEGIN at offset %d, as after a restart of the producer; "+
			"its %d events are delivered when it comes again", t.name(), offset, len(t.events))
		return o
	case t.headless:
		o.Notice = t.name() + " began before the place where reading did, or where the producer began again; only its end is delivered"
	case !by.Repeat: // a transaction that never ended before was never delivered
		for i := range t.events {
			t.events[i].Flags &^= codec.Repeat
		}
	}
	o.Deliver, o.Bytes = t.events, t.bytes
	return o
}

// precedes reports whether two GTIDs, each "server:number", show that the transaction id came before other.
func precedes(id, other string) bool {
	if id == other {
		return false
	}
	server, number, _ := strings.Cut(id, ":")
	otherServer, otherNumber, _ := strings.Cut(other, ":")
	n, err := strconv.ParseUint(number, 10, 64)
	m, otherErr := strconv.ParseUint(otherNumber, 10, 64)
	return err == nil && otherErr == nil && server == otherServer && n < m
}

func (a *Assembler) from(offset int64) int64 {
	if a.splitFrom >= 0 {
		return a.splitFrom
	}
	return offset
}

// has reports whether t holds a change like e.
func (t *transaction) has(e *codec.Event) bool {
	content := func(e *codec.Event) string { return fmt.Sprint(e.Op, e.Table, e.Before, e.After) }
	if t.contents == nil {
		t.contents = map[string]bool{}
	}
	for ; t.indexed < len(t.events); t.indexed++ {
		t.contents[content(&t.events[t.indexed])] = true
	}
	return t.contents[content(e)]
}

func (t *transaction) name() string {
	if t.id == "" {
		return fmt.Sprintf("the transaction from offset %d", t.from)
	}
	return fmt.Sprintf("transaction %q from offset %d", t.id, t.from)
}
