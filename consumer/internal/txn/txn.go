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
	// These hold shards by checksum: those that have shown a marker, and those
	// whose transaction was delivered before this assignment began inside it.
	known, skip map[uint32]bool
	// strays holds the shards that have had rows outside any transaction, since their last marker.
	strays map[string]bool
	// cutOff holds the transactions that a restart of the producer interrupted, until they come again.
	cutOff []cutOff
	// spans are the ended transactions that a pending checkpoint lies inside.
	spans  []span
	marked int64 // the newest checkpoint

	// splitFrom is where a message that the decoder is holding began, or -1. A BEGIN inside that message is as old.
	splitFrom int64
	markers   markerCheck
	// trustRepeats says that the application drops what is flagged, so the flags may be relied on here too.
	trustRepeats bool
}

type transaction struct {
	id       string
	from     int64 // the offset of its first record
	headless bool  // reading began after its BEGIN
	resent   bool  // its BEGIN is flagged as a repeat
	events   []codec.Event
	bytes    int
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
func New(at checkpoint.Mark, dropRepeats bool) *Assembler {
	a := &Assembler{
		open: map[string]*transaction{}, known: map[uint32]bool{}, skip: map[uint32]bool{}, strays: map[string]bool{}, splitFrom: -1,
		markers: markerCheck{firstRow: -1, fromZero: at.Offset == 0, found: len(at.Known) > 0}, trustRepeats: dropRepeats,
	}
	for _, shard := range at.Known {
		a.known[shard] = true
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
	t := a.open[shard]
	switch {
	case e.Op == codec.DDL, e.Op == codec.Unknown && t == nil: // MySQL's DDL is in no transaction
		return false, nil, nil
	case a.sawBefore(t, e.Flags.Has(codec.Repeat)), t == nil && a.skip[shardSum(shard)]:
		return true, nil, nil
	case t == nil && a.known[shardSum(shard)], t.follows(e.Source.Txn):
		a.strays[shard] = true
		return false, a.end(shard, &codec.Signal{Kind: codec.Begin}, e.Pos.Offset, at), nil
	case t == nil:
		t = &transaction{id: e.Source.Txn, from: a.from(e.Pos.Offset), headless: true}
		a.open[shard] = t
	}
	t.events = append(t.events, *e)
	t.bytes += e.Size + int(unsafe.Sizeof(*e)) + (len(e.Before.Columns())+len(e.After.Columns()))*int(unsafe.Sizeof(codec.Value{}))
	return true, nil, a.markers.row(t.from, e.Source.Txn == t.id)
}

// Marker takes a BEGIN, a COMMIT or a ROLLBACK from rec. It returns nil if there is nothing to do.
func (a *Assembler) Marker(s *codec.Signal, rec *codec.Record) *Outcome {
	t, sum, strays := a.open[s.Shard], shardSum(s.Shard), a.strays[s.Shard]
	if a.sawBefore(t, s.Repeat) {
		return nil
	}
	a.markers.seen()
	a.known[sum] = true
	delete(a.skip, sum)
	delete(a.strays, s.Shard)
	if strays && s.Kind == codec.Rollback && (!s.Repeat || !a.trustRepeats) {
		return &Outcome{Missing: RolledBack}
	}
	ending := s
	if t.follows(s.Txn) {
		ending = &codec.Signal{Kind: codec.Begin}
	}
	outcome := a.end(s.Shard, ending, rec.Offset, rec.Time)
	if s.Kind == codec.Begin {
		a.open[s.Shard] = &transaction{id: s.Txn, from: a.from(rec.Offset), resent: s.Repeat}
	}
	return outcome
}

// RolledBack describes the loss where the rows of a transaction were not held back until its end.
const RolledBack = "a transaction is rolled back whose rows may have been delivered, and no change undoes them"

// sawBefore reports a repeat that interrupts the open transaction t. Once the
// producer has caught up, t goes on as if it had never gone back.
func (a *Assembler) sawBefore(t *transaction, repeat bool) bool {
	return repeat && a.trustRepeats && t != nil && !t.resent && !t.headless
}

// end closes a shard's open transaction at offset. A BEGIN stands for any interruption.
func (a *Assembler) end(shard string, by *codec.Signal, offset int64, at time.Time) *Outcome {
	t := a.open[shard]
	if t == nil {
		return nil
	}
	delete(a.open, shard)
	if len(t.events) == 0 {
		return nil
	}
	if t.from < a.marked {
		a.spans = append(a.spans, span{shardSum(shard), t.from, offset})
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
		o.Notice = t.name() + " began before the place where reading did; only its end is delivered"
	case t.resent && !by.Repeat: // a transaction that never ended before was never delivered
		for i := range t.events {
			t.events[i].Flags &^= codec.Repeat
		}
	}
	o.Deliver, o.Bytes = t.events, t.bytes
	return o
}

// follows reports whether GTIDs, each "server:number", show that t came after the transaction id. The
// producer has then gone back into that one. After a failover, the server differs.
func (t *transaction) follows(id string) bool {
	if t == nil || t.headless || id == t.id {
		return false
	}
	server, number, _ := strings.Cut(id, ":")
	ownServer, ownNumber, _ := strings.Cut(t.id, ":")
	n, err := strconv.ParseUint(number, 10, 64)
	own, ownErr := strconv.ParseUint(ownNumber, 10, 64)
	return err == nil && ownErr == nil && (server != ownServer || n < own)
}

func (a *Assembler) from(offset int64) int64 {
	if a.splitFrom >= 0 {
		return a.splitFrom
	}
	return offset
}

func (t *transaction) name() string {
	if t.id == "" {
		return fmt.Sprintf("the transaction from offset %d", t.from)
	}
	return fmt.Sprintf("transaction %q from offset %d", t.id, t.from)
}
