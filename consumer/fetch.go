package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	// reopenAfter follows a broker's denial of an offset or a topic.
	reopenAfter = 250 * time.Millisecond
	// quietFor is how long a worker waits for records before it asks whether any are left to come.
	quietFor = 2 * time.Second
)

// openStream starts fetching at the pipeline's next offset, which trail precedes. With reread, it first compares that record.
func (w *worker) openStream(trail kafka.Trail, reread bool) error {
	asked := time.Now()
	log, err := w.verify(trail, reread)
	if err != nil {
		return err
	}
	w.ends.note(logEnd{log.Written, asked}, w.pipe.Next())
	purged, err := w.pipe.CheckLog(log.Start, log.End)
	if err != nil {
		return err
	}
	if purged {
		trail = kafka.Trail{}
	}
	w.closeStream()
	w.intact = 0
	w.stream = w.r.fetcher.Open(kafka.Partition(w.id), w.pipe.Next(), log, trail, w.pipe.StoredHistory().Anchor, w.stream)
	w.r.surveyor.note(w.id, log)
	if purged {
		return w.pipe.RecordPurge()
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
	h := kafka.History{TopicID: w.topicID, Reached: w.pipe.Next(), Trail: trail}
	if stored := w.pipe.StoredHistory(); stored.Reached > h.Reached {
		if h.Reached = stored.Reached; stored.Anchor.Next > 0 {
			h.Trail = kafka.Trail{Anchor: stored.Anchor, Epoch: stored.Epoch}
		}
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
	w.publish(monitor.Opening)
	defer func() { w.view.trouble = nil }()
	return retryWithoutTimeout(w.stopping, func(ctx context.Context) error {
		err := request(ctx)
		w.view.trouble = err
		w.show(time.Now())
		return err
	})
}

// streamFailed acts on what the stream gave in place of records. It returns nil if reading goes on.
func (w *worker) streamFailed(err error) error {
	if err := w.pipe.Deliver(); err != nil {
		return err
	}
	trail := w.stream.Trail()
	switch {
	case errors.Is(err, kafka.ErrRecheck):
		moved := errors.Is(err, kafka.ErrMoved)
		log, err := w.verify(trail, true)
		if next, _ := w.stream.Peek(); err != nil || !moved || next == w.pipe.Next() || w.pipe.Next() >= log.Start {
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
			w.pipe.RecordCut()
		}
		return &LogChangedError{w.id, changed.Reason}
	}
	if batch, ok := errors.AsType[*kafka.BatchError](err); ok {
		return &DecodeError{codec.Record{Topic: w.id.Topic, Partition: w.id.ID, Offset: max(batch.Offset, w.pipe.Next())}, batch.Err}
	}
	return w.r.brokerError(w.id, "fetching", err)
}

// short reports whether the log is known to go on past what was read.
func (w *worker) short() bool {
	end := w.end.Load()
	return w.pipe.Next() < w.stream.Stats().End || w.pipe.Next() < end && end < endUnknown
}

// passUnreadable moves over aborted records and emptied batches, which no stream shows.
func (w *worker) passUnreadable() error {
	unlisted := w.stream.Stats().Unlisted
	if unlisted == 0 {
		return w.passShortened()
	}
	for w.short() && !w.over(w.pipe.Next()) {
		readable := false
		span := kafka.Span{From: w.pipe.Next(), Bytes: scanBytes, Markers: true}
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
		if err := w.pipe.PassGap(min(sample.Next, w.end.Load())); err != nil {
			return err
		}
		w.stream.Skip(w.pipe.Next())
	}
	return nil
}

// passShortened moves over the records that compaction took from the end of the last batch.
// That leaves no sign, and looking shares the link, so it waits until nothing has come for a while.
func (w *worker) passShortened() error {
	p := kafka.Partition(w.id)
	if !w.short() || w.over(w.pipe.Next()) || min(time.Since(w.view.opened), time.Since(w.view.lastRecord)) < w.cfg.StallAfter/5 ||
		w.r.settings.compaction(p.Topic).Cleanup != kafka.Compacted || w.r.client.Throttled(p) {
		return nil
	}
	next := int64(noEnd)
	sample, err := w.r.client.Read(w.stopping, p, kafka.Span{From: w.pipe.Next(), Bytes: 1, Open: true, Markers: true}, func(rec *codec.Record) bool {
		next = rec.Offset
		return false
	})
	stats := w.stream.Stats()
	if next = min(next, sample.Next, stats.End, w.end.Load()); err != nil || next <= w.pipe.Next() || stats.Queued > 0 {
		return nil // it is tried again, and a lasting failure shows as a stall
	}
	if err := w.pipe.PassGap(next); err != nil {
		return err
	}
	w.stream.Skip(w.pipe.Next())
	return nil
}
