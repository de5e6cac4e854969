package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// open makes the sink, decides where to begin, and starts fetching.
func (w *worker) open() error {
	h := &w.host
	h.retryFor, h.whole, h.stopping, h.retrying = w.cfg.RetryFor, w.cfg.WholeTransactions, w.stopping, w.retrying
	if w.cfg.DeadLetter != nil {
		h.deadLetter = w.deadLetterEvent
	}
	if err := w.call("opening the sink", func() error {
		sink, err := w.r.handler(context.WithValue(w.ctx, hostKey{}, h), w.id)
		if err == nil {
			if w.sink = sink; sink == nil {
				return errors.New("the handler returned no sink and no error")
			}
		}
		return err
	}); err != nil {
		return err
	}

	mark, own, err := w.origin()
	if err != nil {
		return err
	}
	w.topicID, w.resume, w.view.resume, w.view.stored = mark.TopicID, mark, mark.Offset, h.store != nil
	w.tracker = checkpoint.NewTracker(mark.Offset)
	w.view.position = mark.Offset
	w.show()
	if w.aligner != nil {
		w.publish(aligning)
		passed, err := w.aligner.enter(w.stopping, w.id.ID, mark.Barrier)
		if err != nil {
			return err
		}
		if own && passed.After(w.covered) {
			w.covered = passed
		}
	}
	w.view.opened = time.Now()
	if err := w.startDecoding(mark); err != nil {
		return err
	}
	if err := w.openStream(kafka.Trail{Anchor: mark.Anchor, Epoch: mark.Epoch}, false); err != nil {
		return err
	}
	if w.r.grouped {
		select {
		case <-w.r.surveyed:
		case <-time.After(time.Until(w.r.began.Add(surveyStep))):
		}
		w.show()
		w.forecast()
	}
	return nil
}

// origin returns where to begin, and whether everything before that is this
// group's own history and not a place that someone chose.
func (w *worker) origin() (mark checkpoint.Mark, own bool, err error) {
	r, kp := w.r, kafka.Partition(w.id)
	commit := kafka.Commit{Offset: -1}
	if r.grouped {
		if err := w.askBrokers(func(ctx context.Context) error {
			commits, err := r.client.Commits(ctx, w.cfg.Group, kp)
			commit = commits[kp]
			return err
		}); err != nil {
			return mark, false, r.brokerError(w.id, "finding where to begin", err)
		}
	}
	w.commits.begin(commit)
	committed := checkpoint.ParseCommit(commit.Offset, commit.Metadata)
	w.anchored = commit.Offset >= 0 || w.host.store != nil || !r.grouped

	switch {
	case committed.Cut:
		return mark, false, &LogChangedError{w.id, fmt.Sprintf("an earlier run read records from offset %d on, and then saw some go from the log", commit.Offset)}
	case len(w.host.position) > 0:
		mark, err = w.restore(w.host.position)
		return mark, true, err
	case w.host.position != nil:
		return mark, false, w.badPosition(fmt.Errorf("%w: it is empty, and only nil means that there is none", checkpoint.ErrDamaged))
	case commit.Offset >= 0:
		if w.host.store != nil {
			w.notify(LateStart, commit.Offset, fmt.Sprintf(
				"the sink has no stored position, so it begins at the group's commit, offset %d; to fill it from the start, use a new group", commit.Offset))
		}
		return committed, !committed.Fresh, nil
	}

	log, err := w.bounds()
	if err != nil {
		return mark, false, err
	}
	start := w.cfg.Start
	if start.mode == startLatest || start.mode == startAt {
		// What was written since Run began is not skipped, nor is a partition added since.
		if then := r.atStart[kp]; then.Err == nil {
			log.End = max(log.Start, min(log.End, then.Value.End))
		} else if start.mode == startLatest || start.at.After(r.began) {
			start = At(r.began)
		}
	}
	mark, isCheckpoint, err := w.cfg.locate(w.stopping, r.client, w.id, start, log)
	switch {
	case err != nil:
	case isCheckpoint:
		w.anchored = true
		w.commits.offer(mark)
		if !w.commits.await(w.stopping) {
			err = errStopped
		}
	case mark.Offset > 0 && r.grouped:
		w.notify(LateStart, mark.Offset, fmt.Sprintf(
			"the group has no commit, and offsets 0-%d are already purged; reading begins at %d", mark.Offset-1, mark.Offset))
	}
	return mark, true, err
}

// bounds waits for the partition's leader to give them.
func (w *worker) bounds() (log kafka.Bounds, err error) {
	if err := w.askBrokers(func(ctx context.Context) error {
		log, err = w.r.client.Bounds(ctx, kafka.Partition(w.id))
		return err
	}); err != nil {
		return log, w.r.brokerError(w.id, "asking for its offsets", err)
	}
	return log, nil
}

// restore reads a sink's stored position.
func (w *worker) restore(data []byte) (checkpoint.Mark, error) {
	pos, err := checkpoint.ParsePosition(data)
	switch from := (Partition{pos.Topic, pos.Partition}); {
	case err != nil:
	case from != w.id:
		err = fmt.Errorf("the stored position belongs to %q", from)
	case pos.Whole != w.cfg.WholeTransactions:
		err = fmt.Errorf("the stored position was saved with WholeTransactions %t, and would deliver rows twice or not at all otherwise", pos.Whole)
	default:
		w.covered, w.last = pos.Last, pos.Last
		w.stored = kafka.History{Reached: pos.Newest.Next, Trail: kafka.Trail{Anchor: pos.Newest, Epoch: pos.NewestEpoch}}
		if pos.Last.Events > 0 {
			w.stored.Reached = max(w.stored.Reached, pos.Last.Offset+1)
		}
		return pos.Resume, nil
	}
	return checkpoint.Mark{}, w.badPosition(err)
}

func (w *worker) badPosition(err error) error {
	return fmt.Errorf("%v: %w; restore it, or rebuild the sink's data and remove it", w.id, err)
}

// startDecoding starts a fresh decoder at mark.
func (w *worker) startDecoding(mark checkpoint.Mark) error {
	options := codec.Options{Limits: w.cfg.Limits, Resumed: !mark.Fresh}
	if mark.Format == w.cfg.Format.Name {
		options.State = mark.Decoder
	}
	var err error
	if w.reader, err = codec.NewReader(w.cfg.Format, options); err != nil {
		return err
	}
	if w.cfg.WholeTransactions {
		w.txns = newTransactions(w, mark)
	}
	w.next, w.marked, w.markAt = mark.Offset, mark.Offset, time.Now().Add(w.cfg.CheckpointEvery)
	w.expectFirst()
	return w.trackHeld(nil)
}
