package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// deliver queues events that one Write must not split: a transaction, or a
// single event. They end at point.
func (w *worker) deliver(events []codec.Event, point checkpoint.Point) error {
	first := &events[0]
	switch {
	case first.Op == codec.DDL:
		return w.deliverDDL(first, point)
	case !point.After(w.covered):
		return nil
	case len(w.pending)+len(events) > w.cfg.BatchEvents:
		if err := w.write(); err != nil {
			return err
		}
	}
	for i := range events {
		if e := &events[i]; !w.cfg.DropRepeats || !e.Flags.Has(codec.Repeat) {
			w.pending = append(w.pending, *e)
		}
	}
	w.last = point
	return nil
}

// deliverDDL makes a barrier of e: flush, deliver alone, flush.
func (w *worker) deliverDDL(e *codec.Event, point checkpoint.Point) error {
	if !point.After(w.covered) {
		if w.aligner != nil {
			w.aligner.skipped(e)
		}
		return nil
	}
	if e.Flags.Has(codec.Repeat) && (w.cfg.DropRepeats || w.aligner != nil) {
		if !w.cfg.DropRepeats {
			w.notify(codec.Resend, e.Pos.Offset, fmt.Sprintf("the DDL on %q at offset %d was sent before, and is not delivered again", e.Table, e.Pos.Offset))
		}
		return nil
	}
	if err := w.write(); err != nil {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	alone := func() error {
		w.pending, w.last = append(w.pending, *e), point
		if err := w.write(); err != nil {
			return err
		}
		return w.flush()
	}
	if w.aligner != nil {
		w.publish(aligning)
		defer w.publish(reading)
		return w.aligner.arrive(w.stopping, w.id.ID, e, point, alone)
	}
	if len(w.r.client.Topic(w.id.Topic).Leaders) > 1 {
		if _, noted := w.r.ddlNoted.LoadOrStore(w.id.Topic, true); !noted {
			text := fmt.Sprintf("the DDL on %q at offset %d is in order only with the rows of its own partition, and the topic has several", e.Table, e.Pos.Offset)
			if w.cfg.Format.BroadcastDDL {
				text += "; set AlignDDL (--align-ddl) to deliver it once, in order with them all"
			}
			w.notify(UnalignedDDL, e.Pos.Offset, text)
		}
	}
	return alone()
}

// write hands the pending events to the sink.
func (w *worker) write() error {
	if len(w.pending) == 0 {
		return nil
	}
	events := w.pending
	var oversized uint64
	for i := range events {
		if events[i].Flags.Has(codec.Oversized) {
			oversized++
		}
	}
	w.view.oversized += oversized
	w.unflushed = true
	if err := w.call("", func() error { return w.sink.Write(w.ctx, events) }); err != nil {
		return placed(err, events)
	}
	w.view.events += uint64(len(events))
	w.view.position, w.view.lastEvent = w.next, w.view.since
	w.pending, w.pendingBytes = emptied(events, w.sink), 0
	if w.pending == nil {
		w.pending = make([]codec.Event, 0, min(len(events), w.cfg.BatchEvents))
	}
	if n := len(w.records); n > 1 { // the last may have more events to come
		w.records = slices.Delete(w.records, 0, n-1)
	}
	return w.save()
}

// placed adds the offsets to a panic in a sink, which does not name them itself.
func placed(err error, events []codec.Event) error {
	if failure, ok := errors.AsType[*HandlerError](err); ok {
		if _, bare := failure.Err.(*PanicError); bare { //nolint:errorlint // one that is wrapped has its place
			failure.Err = fmt.Errorf("the sink failed on offsets %d-%d: %w", events[0].Pos.Offset, events[len(events)-1].Pos.Offset, failure.Err)
		}
	}
	return err
}

func (w *worker) flush() error {
	w.unflushed = false
	return w.call("flushing the sink", func() error { return w.sink.Flush(w.ctx) })
}

// save offers a store its position.
func (w *worker) save() error {
	if w.store == nil {
		return nil
	}
	newest := w.stream.Trail()
	if w.stored.Anchor.Next > newest.Anchor.Next {
		newest = w.stored.Trail
	}
	position := checkpoint.Position{
		Topic: w.id.Topic, Partition: w.id.ID, Resume: w.resume, Last: w.last, Newest: newest.Anchor, NewestEpoch: newest.Epoch, Whole: w.txns != nil,
	}
	w.unflushed = true
	return w.call("saving the position", func() error { return w.store.Save(w.ctx, position.Bytes()) })
}

func (w *worker) checkpointMessage(s *codec.Signal) error {
	w.view.lastCheckpoint, w.view.unknown = time.Now(), unknownRecords{}
	if w.txns != nil {
		if err := w.txns.checkpoint(); err != nil {
			return err
		}
	}
	if err := w.checkpoint(); err != nil {
		return err
	}
	if w.aligner != nil && w.view.heldSince.IsZero() && !w.unflushed {
		w.aligner.passed(w.id.ID, s.Watermark, checkpoint.Point{Offset: w.next})
	}
	return nil
}

func (w *worker) markIfDue() error {
	if w.cfg.CheckpointEvery == 0 || w.next <= w.marked || time.Now().Before(w.markAt) {
		return nil
	}
	return w.checkpoint()
}

// checkpoint makes w.next a place to resume. It must be called between two
// records, so that the decoder's state is as of that place.
func (w *worker) checkpoint() error {
	if err := w.write(); err != nil {
		return err
	}
	if w.firstUnknown != nil {
		return w.firstUnknown
	}
	if w.view.drop != nil {
		w.view.drop = w.cfg.standing(w.view.drop, w.r.lastChange(w.id.Topic))
	}
	trail := w.stream.Trail()
	w.seen = w.seenAt(w.next)
	mark := checkpoint.Mark{
		Offset: w.next, TopicID: w.topicID, Anchor: trail.Anchor, Epoch: trail.Epoch, Seen: w.seen, Changed: w.view.changed, Drop: w.view.drop,
	}
	if w.inHole(w.next) {
		mark.Hole = w.hole
	}
	if mark.Decoder = slices.Clone(w.reader.State()); mark.Decoder != nil {
		mark.Format = w.cfg.Format.Name
	}
	if w.txns != nil {
		mark.Open = w.txns.skipping(mark.Offset)
	}
	if w.aligner != nil {
		mark.Barrier = w.aligner.lastBarrier()
	}
	w.tracker.Checkpoint(mark)
	w.expectFirst()
	w.marked, w.checkpointed, w.view.position = w.next, true, w.next
	err := w.commitIfDue(w.store != nil)
	w.markAt = time.Now().Add(w.cfg.CheckpointEvery)
	return err
}

// commitIfDue flushes and commits if the tracker has a mark. With always, it
// flushes even if not. Nothing may be pending.
func (w *worker) commitIfDue(always bool) error {
	mark, due := w.tracker.Due()
	if !due && !always {
		return nil
	}
	if due {
		if w.txns != nil {
			mark.Open = w.txns.openAt(mark)
		}
		w.resume = mark
	}
	w.unflushed = true // a commit always follows a Flush
	if err := w.makeDurable(); err != nil {
		return err
	}
	if due {
		w.tracker.Flushed()
		w.commits.offer(w.resume)
	}
	return nil
}

// makeDurable flushes what was written, with w.resume as its position. Nothing may be pending.
func (w *worker) makeDurable() error {
	if w.resume.Excused = w.excused.From(w.resume.Offset); w.resume.Offset >= w.excused.Holes {
		w.resume.Seen = max(w.resume.Seen, w.excused.Since)
	}
	if err := w.save(); err != nil {
		return err
	}
	if w.unflushed {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.view.resume = restartOf(w.resume)
	return nil
}

// The rest is called by the adapters, during a Write and perhaps from several lanes.

func (w *worker) retrying(e *codec.Event, err error, upTo time.Duration) {
	limit := "for up to " + upTo.String()
	if upTo == Forever {
		limit = "until it succeeds"
	}
	n := w.id.notice(Retrying, e.Pos.Offset, fmt.Sprintf("the handler failed on %s, and is retried %s", describe(e), limit))
	n.Err = err
	w.r.notices.raise(n)
}

func (w *worker) deadLetterEvent(ctx context.Context, e *codec.Event, err error) error {
	event := *e
	letter := Letter{Event: &event, Err: err, Record: codec.Record{Topic: e.Pos.Topic, Partition: e.Pos.Partition, Offset: e.Pos.Offset, Value: e.Raw}}
	if i, ok := slices.BinarySearchFunc(w.records, e.Pos.Offset, func(r codec.Record, offset int64) int { return cmp.Compare(r.Offset, offset) }); ok {
		letter.Record = w.records[i]
	}
	return w.deadLetter(ctx, letter)
}

func (w *worker) deadLetter(ctx context.Context, l Letter) error {
	if err := guard(func() error { return w.cfg.DeadLetter(ctx, l) }); err != nil {
		return fmt.Errorf("the dead-letter hook failed on offset %d: %w", l.Record.Offset, err)
	}
	what := "could not be decoded"
	switch {
	case errors.Is(l.Err, ErrUnknownRecord):
		what = "is not understood"
	case l.Event != nil:
		what = "kept failing in the handler"
	}
	n := w.id.notice(DeadLettered, l.Record.Offset, fmt.Sprintf("offset %d %s, and went to the dead-letter hook", l.Record.Offset, what))
	n.Err = l.Err
	w.r.notices.raise(n)
	return nil
}
