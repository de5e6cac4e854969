package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	// reopenAfter follows a broker's denial of an offset or a topic.
	reopenAfter = 250 * time.Millisecond
	// quietFor is how long a worker waits for records before it asks whether any are left to come.
	quietFor = 2 * time.Second
)

// openStream starts fetching at w.next, which trail precedes. With reread, it first compares that record.
func (w *worker) openStream(trail kafka.Trail, reread bool) error {
	asked := time.Now()
	log, err := w.verify(trail, reread)
	if err != nil {
		return err
	}
	w.sawEnd(logEnd{log.Written, asked})
	purged := w.next < log.Start
	switch {
	case purged:
		if err := w.purged(log); err != nil {
			return err
		}
		trail = kafka.Trail{}
	case w.stream == nil && w.resume.Fresh && w.next == log.Start && w.seen == 0 && w.excused.Holes == 0:
		w.excuseHoles(log.End) // a first read
	}
	w.closeStream()
	w.intact = 0
	w.stream = w.r.fetcher.Open(kafka.Partition(w.id), w.next, log, trail, w.stored.Anchor, w.stream)
	w.view.stream = w.stream
	w.r.surveyor.note(w.id, log)
	if !purged {
		return nil
	}
	if err := w.recordExcused(); err != nil {
		return err
	}
	if w.cfg.CheckpointEvery > 0 {
		w.commits.offer(w.resume)
	}
	return nil
}

func (w *worker) closeStream() {
	if w.stream != nil {
		w.stream.Close()
	}
}

// history is all that is known of the log: as far as trail, or as far as a stored position says.
func (w *worker) history(trail kafka.Trail) kafka.History {
	if w.stored.Reached <= w.next {
		return kafka.History{TopicID: w.topicID, Reached: w.next, Trail: trail}
	}
	h := w.stored
	if h.TopicID = w.topicID; h.Anchor.Next == 0 {
		h.Trail = trail
	}
	return h
}

// verify waits until the brokers show whether the log is still the one that was read.
func (w *worker) verify(trail kafka.Trail, reread bool) (log kafka.Bounds, err error) {
	var doubted time.Time
	err = w.askBrokers(func(ctx context.Context) error {
		log, err = w.r.client.Verify(ctx, kafka.Partition(w.id), w.history(trail), reread)
		changed, ok := errors.AsType[*kafka.ChangedError](err)
		if !ok {
			doubted = time.Time{}
			return err
		}
		if doubted.IsZero() {
			doubted = time.Now()
		}
		if time.Since(doubted) >= changed.Grace {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		return log, w.fetchError(err)
	}
	w.topicID = w.r.client.Topic(w.id.Topic).HexID()
	return log, nil
}

// askBrokers retries a request, and shows the monitor why.
func (w *worker) askBrokers(request func(context.Context) error) error {
	w.publish(opening)
	defer func() { w.view.trouble = nil }()
	return retryWithoutTimeout(w.stopping, func(ctx context.Context) error {
		err := request(ctx)
		w.view.trouble = err
		w.show()
		return err
	})
}

// streamFailed acts on what the stream gave in place of records. It returns nil if reading goes on.
func (w *worker) streamFailed(err error) error {
	if err := w.write(); err != nil {
		return err
	}
	w.view.position = w.next
	trail := w.stream.Trail()
	switch {
	case errors.Is(err, kafka.ErrRecheck):
		moved := errors.Is(err, kafka.ErrMoved)
		log, err := w.verify(trail, true)
		if next, _ := w.stream.Peek(); err != nil || !moved || next == w.next || w.next >= log.Start {
			return err
		}
		return w.openStream(trail, false) // what the stream passed over is purged
	case errors.Is(err, kafka.ErrDenied):
		if w.view.denial == nil {
			w.view.deniedSince = time.Now()
		}
		w.view.denial = err
		select {
		case <-w.stopping.Done():
			return errStopped
		case <-time.After(reopenAfter):
		}
		return w.openStream(trail, true)
	}
	return w.fetchError(err)
}

// fetchError words a failure that ends the run, and leaves a trace of a cut log for the next.
func (w *worker) fetchError(err error) error {
	if changed, ok := errors.AsType[*kafka.ChangedError](err); ok {
		if !changed.Replaced && w.stream != nil {
			w.commits.markCut(w.next)
		}
		return &LogChangedError{w.id, changed.Reason}
	}
	if batch, ok := errors.AsType[*kafka.BatchError](err); ok {
		return &DecodeError{codec.Record{Topic: w.id.Topic, Partition: w.id.ID, Offset: max(batch.Offset, w.next)}, batch.Err}
	}
	return w.r.brokerError(w.id, "fetching", err)
}

// short reports whether the log is known to go on past w.next.
func (w *worker) short() bool {
	end := w.end.Load()
	return w.next < w.stream.Stats().End || w.next < end && end < endUnknown
}

// passUnreadable moves over aborted records and emptied batches, which no stream shows.
func (w *worker) passUnreadable() error {
	unlisted := w.stream.Stats().Unlisted
	if unlisted == 0 {
		return w.passShortened()
	}
	for w.short() && !w.over(w.next) {
		readable := false
		span := kafka.Span{From: w.next, Bytes: scanBytes, Markers: true}
		sample, err := w.r.client.Read(w.stopping, kafka.Partition(w.id), span, func(*codec.Record) bool {
			readable = true
			return false
		})
		if err != nil {
			return nil // it is tried again, and a lasting failure shows as a stall
		}
		if readable {
			w.stream.Dismiss(unlisted)
			return nil
		}
		if err := w.passGap(min(sample.Next, w.end.Load())); err != nil {
			return err
		}
		w.stream.Skip(w.next)
	}
	return nil
}

// passShortened moves over the records that compaction took from the end of the last batch.
// That leaves no sign, and looking shares the link, so it waits until nothing has come for a while.
func (w *worker) passShortened() error {
	p := kafka.Partition(w.id)
	if !w.short() || w.over(w.next) || time.Since(later(w.view.opened, w.view.lastRecord)) < w.cfg.StallAfter/5 ||
		w.r.settings.compaction(p.Topic).Cleanup != kafka.Compacted || w.r.client.Throttled(p) {
		return nil
	}
	next := int64(noEnd)
	sample, err := w.r.client.Read(w.stopping, p, kafka.Span{From: w.next, Bytes: 1, Open: true, Markers: true}, func(rec *codec.Record) bool {
		next = rec.Offset
		return false
	})
	stats := w.stream.Stats()
	if next = min(next, sample.Next, stats.End, w.end.Load()); err != nil || next <= w.next || stats.Queued > 0 {
		return nil // it is tried again, and a lasting failure shows as a stall
	}
	if err := w.passGap(next); err != nil {
		return err
	}
	w.stream.Skip(w.next)
	return nil
}
