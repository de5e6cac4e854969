package consumer

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"
	"unsafe"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// beginWithin is how many checkpoints may follow a partition's first row before its first BEGIN.
const beginWithin = 3

// transactions holds each shard's open transaction until it ends.
type transactions struct {
	w    *worker
	open map[string]*transaction
	// skip holds the shards whose transaction was delivered before this assignment began inside it.
	skip  map[uint32]bool
	known map[string]bool // shards that have shown a marker
	// cutOff holds the transactions that a new BEGIN interrupted, until they come again.
	cutOff []cutOff
	// spans are the delivered transactions that a pending checkpoint lies inside.
	spans  []span
	marked int64 // the newest checkpoint

	// splitFrom is where a message that the decoder is holding began, or -1. A
	// BEGIN inside that message is as old.
	splitFrom int64
	fromZero  bool // reading began at the very start, so it cannot have missed a BEGIN
	begun     bool
	// firstRow is the offset of a row that came before any BEGIN, or -1.
	firstRow    int64
	checkpoints int // since firstRow
}

type transaction struct {
	id       string
	from     int64
	headless bool // reading began after its BEGIN
	events   []codec.Event
	bytes    int
}

// cutOff is a transaction that never ended. A producer that restarts sends it again
// before anything newer, so a newer one shows that it is lost.
type cutOff struct {
	shard, name string
	from        int64
	first       string    // as firstChange
	at          time.Time // when it was cut off; all that is resent happened before
}

type span struct {
	shard    uint32
	from, to int64
}

func shardSum(shard string) uint32 { return crc32.ChecksumIEEE([]byte(shard)) }

func newTransactions(w *worker, at checkpoint.Mark) *transactions {
	t := &transactions{
		w: w, open: map[string]*transaction{}, skip: map[uint32]bool{}, known: map[string]bool{},
		splitFrom: -1, firstRow: -1, fromZero: at.Offset == 0,
	}
	for _, shard := range at.Open {
		t.skip[shard] = true
	}
	return t
}

func (t *transactions) from(offset int64) int64 {
	if t.splitFrom >= 0 {
		return t.splitFrom
	}
	return offset
}

// take reports whether e belongs to a transaction, and is not to be delivered now.
func (t *transactions) take(e *codec.Event) (bool, error) {
	shard := e.Source.Shard
	txn := t.open[shard]
	switch {
	case e.Op == codec.DDL, e.Op == codec.Unknown && txn == nil: // MySQL's DDL is in no transaction
		return false, nil
	case txn != nil:
	case t.skip[shardSum(shard)]:
		return true, nil
	case t.begun && t.known[shard]:
		return false, nil
	default:
		if !t.begun && t.firstRow < 0 {
			t.firstRow = t.from(e.Pos.Offset)
		}
		if !t.begun && (t.fromZero || t.known[shard]) {
			return false, t.checkBegun()
		}
		txn = &transaction{id: e.Source.Txn, from: t.from(e.Pos.Offset), headless: true}
		t.open[shard] = txn
	}
	txn.events = append(txn.events, *e)
	txn.bytes += e.Size + int(unsafe.Sizeof(*e)) + (len(e.Before.Columns())+len(e.After.Columns()))*int(unsafe.Sizeof(codec.Value{}))
	return true, nil
}

func (t *transactions) signal(rec *codec.Record, s *codec.Signal) error {
	offset := rec.Offset
	txn := t.open[s.Shard]
	delete(t.open, s.Shard)
	delete(t.skip, shardSum(s.Shard))
	t.known[s.Shard] = true
	if s.Kind == codec.Begin {
		t.open[s.Shard], t.begun, t.firstRow = &transaction{id: s.Txn, from: t.from(offset)}, true, -1
	}
	if txn == nil {
		return nil
	}
	if txn.from < t.marked {
		t.spans = append(t.spans, span{shardSum(s.Shard), txn.from, offset})
	}
	if len(txn.events) == 0 {
		return nil
	}
	if err := t.checkCutOff(rec, s, txn); err != nil {
		return err
	}
	switch notify := func(text string) { t.w.notify(Transaction, txn.from, txn.name()+" "+text) }; {
	case s.Kind == codec.Rollback:
		notify(fmt.Sprintf("was rolled back; its %d events are not delivered", len(txn.events)))
		return nil
	case txn.headless:
		notify("began before the place where reading did; only its end is delivered")
	case s.Kind == codec.Begin:
		notify(fmt.Sprintf("was replaced by a new BEGIN at offset %d, as after a restart of the producer; its %d events are delivered when it comes again",
			offset, len(txn.events)))
		return nil
	}
	for i := 0; i < len(txn.events) && !s.Repeat; i++ {
		txn.events[i].Flags &^= codec.Repeat // a transaction that never ended before was never delivered
	}
	if len(t.w.pending) > 0 {
		t.w.pendingBytes += txn.bytes
	}
	return t.w.deliver(txn.events, checkpoint.Point{Offset: offset, Events: int32(s.At)})
}

// checkCutOff follows the transactions that a new BEGIN interrupts. The signal s in rec has ended txn.
func (t *transactions) checkCutOff(rec *codec.Record, s *codec.Signal, txn *transaction) error {
	interrupted := s.Kind == codec.Begin && !txn.headless
	if len(t.cutOff) == 0 && !interrupted {
		return nil
	}
	first, began, ended := txn.firstChange(), txn.events[0].Source.Time, txn.events[len(txn.events)-1].Source.Time
	switch again := slices.IndexFunc(t.cutOff, func(c cutOff) bool { return c.shard == s.Shard && c.first == first }); {
	case again >= 0 && !interrupted:
		t.cutOff = slices.Delete(t.cutOff, again, again+1)
	case again < 0 && interrupted:
		t.cutOff = append(t.cutOff, cutOff{s.Shard, txn.name(), txn.from, first, later(rec.Time, ended)})
	}
	passed := func(c cutOff) bool { return c.shard == s.Shard && began.After(c.at) }
	i := slices.IndexFunc(t.cutOff, passed)
	if i < 0 {
		return nil
	}
	name := t.cutOff[i].name
	t.cutOff = slices.DeleteFunc(t.cutOff, passed)
	return t.w.missing(rec.Offset, fmt.Sprintf("a newer transaction ends, though %s was cut off by a new BEGIN and has not come again", name))
}

// firstChange tells a transaction from others. Not every source gives it an id, or is known to resend the same one.
func (t *transaction) firstChange() string {
	e := &t.events[0]
	return fmt.Sprint(e.Source.Time, e.Op, e.Table, e.Key)
}

func (t *transaction) name() string {
	if t.id == "" {
		return fmt.Sprintf("the transaction from offset %d", t.from)
	}
	return fmt.Sprintf("transaction %q from offset %d", t.id, t.from)
}

// hold adds the open transactions to what the decoder holds.
func (t *transactions) hold(h codec.Hold, held bool) (codec.Hold, bool) {
	if t.splitFrom = -1; held {
		t.splitFrom = h.Offset
	}
	var oldest *transaction
	for _, txn := range t.open {
		if h.Bytes += txn.bytes; oldest == nil || txn.from < oldest.from {
			oldest = txn
		}
	}
	if oldest != nil && (!held || oldest.from < h.Offset) {
		h.Offset, h.Reason, held = oldest.from, "the end of a transaction", true
	}
	for _, cut := range t.cutOff {
		if !held || cut.from < h.Offset {
			h.Offset, h.Reason, held = cut.from, "a transaction that was cut off to come again", true
		}
	}
	if t.firstRow >= 0 && (!held || t.firstRow < h.Offset) {
		h.Offset, h.Reason, held = t.firstRow, "the first BEGIN", true
	}
	return h, held
}

// largest names what takes most of the held bytes.
func (t *transactions) largest(h codec.Hold) string {
	if len(t.open) == 0 {
		return h.Reason
	}
	txn := slices.MaxFunc(slices.Collect(maps.Values(t.open)), func(a, b *transaction) int { return cmp.Compare(a.bytes, b.bytes) })
	if txn.bytes == 0 {
		return h.Reason
	}
	return "the end of " + txn.name()
}

func (t *transactions) checkpoint() error {
	if t.firstRow >= 0 {
		if t.checkpoints++; t.checkpoints >= beginWithin {
			return t.checkBegun()
		}
	}
	return nil
}

// checkBegun fails if the partition has shown rows and no BEGIN.
func (t *transactions) checkBegun() error {
	if t.firstRow < 0 {
		return nil
	}
	return fmt.Errorf("%v: rows from offset %d on have no BEGIN, so their transactions cannot be told apart; "+
		"have the producer send transaction markers to every partition, or turn WholeTransactions off", t.w.id, t.firstRow)
}

// skipping notes a checkpoint, and returns the shards that are still skipped there.
func (t *transactions) skipping(mark int64) []uint32 {
	t.marked = mark
	return slices.Collect(maps.Keys(t.skip))
}

// openAt completes the shards that are inside a transaction at a mark that is
// due. Being due, it lies inside only transactions that have ended.
func (t *transactions) openAt(mark checkpoint.Mark) []uint32 {
	t.spans = slices.DeleteFunc(t.spans, func(s span) bool { return s.to < mark.Offset })
	open := slices.Clone(mark.Open)
	for _, s := range t.spans {
		if s.from < mark.Offset {
			open = append(open, s.shard)
		}
	}
	slices.Sort(open)
	return slices.Compact(open)
}
