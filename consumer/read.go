package consumer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

// batchBytes caps the records behind one Write, since its events keep them alive.
const batchBytes = 4 << 20

// read decodes a record, and acts on what it holds in order.
func (w *worker) read(rec *codec.Record) error {
	if err := w.decode(rec); err != nil {
		return err
	}
	if w.cfg.DeadLetter != nil && len(w.out.Events) > 0 {
		w.records = append(w.records, *rec)
	}
	var found *codec.Signal
	at := 0
	for i := range w.out.Signals {
		s := &w.out.Signals[i]
		if err := w.events(rec, w.out.Events[at:s.At]); err != nil {
			return err
		}
		if err := w.signal(rec, s); err != nil {
			return err
		}
		if at = s.At; s.Kind == codec.Checkpoint {
			found = s
		}
	}
	if err := w.events(rec, w.out.Events[at:]); err != nil {
		return err
	}
	if err := w.trackHeld(rec); err != nil {
		return err
	}
	w.next = rec.Offset + 1
	if len(w.pending) > 0 {
		w.pendingBytes += len(rec.Key) + len(rec.Value)
	} else {
		w.records = w.records[:0]
	}

	switch {
	case found != nil:
		return w.checkpointMessage(found)
	case !w.checkpointed && w.r.grouped && w.store == nil && w.running.add(rec.Time) >= checkpointWithin:
		return cmp.Or(w.write(), w.cfg.noCheckpoint(w.id, w.view.unknown.describe()))
	case len(w.pending) >= w.cfg.BatchEvents || w.pendingBytes >= batchBytes:
		return w.write()
	}
	return nil
}

// decode fills w.out. It leaves that empty for a record that was dead-lettered.
func (w *worker) decode(rec *codec.Record) error {
	if w.txns != nil {
		rec.Value = bytes.Clone(rec.Value) // a held event must not keep its whole fetch alive
	}
	w.out.Reset()
	if err := w.reader.Read(w.stopping, *rec, &w.out); err != nil {
		return w.decodeFailed(rec, err)
	}
	return nil
}

// decodeFailed returns nil once the record is decoded after all, or the dead-letter hook has it.
func (w *worker) decodeFailed(rec *codec.Record, err error) error {
	if err := w.write(); err != nil {
		return err
	}
	if errors.Is(err, codec.ErrUnavailable) {
		err = w.decodeAgain(rec, err)
	}
	switch {
	case err == nil:
		return nil
	case w.stopping.Err() != nil && (errors.Is(err, codec.ErrUnavailable) || errors.Is(err, context.Canceled)):
		return errStopped
	case w.cfg.DeadLetter == nil:
		return &DecodeError{*rec, err}
	}
	var records []codec.Record
	if held, ok := errors.AsType[*codec.HeldError](err); ok {
		records = slices.Clone(held.Records)
	}
	for _, r := range append(records, *rec) {
		if err := w.call("", func() error { return w.deadLetter(w.ctx, Letter{Record: r, Err: err}) }); err != nil {
			return err
		}
	}
	return nil
}

// decodeAgain outlasts the outage of something that the decoder depends on.
func (w *worker) decodeAgain(rec *codec.Record, outage error) error {
	w.view.trouble = outage
	w.publish(reading)
	defer func() { w.view.trouble = nil }()
	return backoff.Retry(func() error {
		err := w.reader.Read(w.stopping, *rec, &w.out)
		if errors.Is(err, codec.ErrUnavailable) {
			return err
		}
		return backoff.Permanent(err)
	}, newBackoff(w.stopping, 5*time.Second, 0))
}

func (w *worker) events(rec *codec.Record, events []codec.Event) error {
	for i := range events {
		e := &events[i]
		point := checkpoint.Point{Offset: e.Pos.Offset, Events: e.Pos.Index + 1}
		if deliver, err := w.admit(rec, e, point); err != nil {
			return err
		} else if !deliver {
			continue
		}
		w.admitted++
		if e.Source.Time.After(w.view.sourceTime) {
			w.view.sourceTime, w.view.clockMoved = e.Source.Time, w.view.lastRecord
		}
		if w.txns != nil {
			taken, err := w.txns.take(e)
			if err != nil {
				return err
			}
			if taken {
				continue
			}
		}
		if err := w.deliver(events[i:i+1], point); err != nil {
			return err
		}
	}
	return nil
}

// admit applies the rules for what is in doubt, and reports whether e is to be delivered.
func (w *worker) admit(rec *codec.Record, e *codec.Event, point checkpoint.Point) (bool, error) {
	if w.cfg.Format.EndsOnDrop != nil {
		w.watchDrops(rec, e)
	}
	if e.Op == codec.Unknown || w.namesNoRow(e) {
		return w.admitUnknown(rec, e)
	}
	if w.inHole(rec.Offset) && point.After(w.covered) {
		return true, w.checkWhole(e)
	}
	return true, nil
}

func (w *worker) signal(rec *codec.Record, s *codec.Signal) error {
	switch s.Kind {
	case codec.Checkpoint, codec.Heartbeat:
		if !s.Time.IsZero() {
			w.view.clockSeen = w.view.lastRecord
		}
		if s.Time.After(w.view.sourceTime) {
			w.view.sourceTime, w.view.clockMoved = s.Time, w.view.lastRecord
		}
	case codec.Begin, codec.Commit, codec.Rollback:
		if w.txns != nil {
			return w.txns.signal(rec, s)
		}
		return w.checkRollback(rec.Offset, s)
	case codec.Notice:
		n := w.id.notice(s.Notice, rec.Offset, fmt.Sprintf("at offset %d %s", rec.Offset, s.Text))
		n.Table, n.Size = s.Table, s.Size
		w.r.notices.raise(n)
	case codec.Loss:
		return w.missing(rec.Offset, s.Text)
	case codec.Invalidate:
		return &InvalidatedError{w.id, rec.Offset, s.Text}
	}
	return nil
}

// trackHeld tells the tracker what is held back after rec, and enforces HeldBytes.
func (w *worker) trackHeld(rec *codec.Record) error {
	hold, held := w.reader.Held()
	if w.txns != nil {
		hold, held = w.txns.hold(hold, held)
	}
	v := &w.view
	if !held && v.heldSince.IsZero() {
		return nil
	}
	if !held {
		hold, v.heldSince = codec.Hold{}, time.Time{}
		w.tracker.Release()
	} else if v.heldSince.IsZero() || hold.Offset != v.hold.Offset {
		v.heldSince = time.Now()
		w.tracker.Hold(hold.Offset)
	}
	grown := hold.Bytes - w.heldBytes
	v.hold, w.heldBytes = hold, hold.Bytes
	if w.r.held.Add(int64(grown)) <= int64(w.cfg.HeldBytes) || grown <= 0 {
		return nil
	}
	what := hold.Reason
	if w.txns != nil {
		what = w.txns.largest(hold)
	}
	return cmp.Or[error](w.write(), &DecodeError{*rec, &codec.LimitError{
		What: "the size in bytes of what is held back, waiting for " + what + ",", Setting: "HeldBytes", Limit: w.cfg.HeldBytes,
	}})
}
