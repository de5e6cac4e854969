package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// open makes the sink, decides where to begin, and starts fetching.
func (w *worker) open() error {
	if err := w.openSink(); err != nil {
		return err
	}
	begin, err := w.findBeginning()
	if err != nil {
		return err
	}
	mark := begin.mark.Restart()
	mark.Origin, mark.Stored, mark.Drained = checkpoint.Origin{}, false, 0 // only a commit has these
	mark.Drop = w.cfg.standing(mark.Drop, 0)
	w.topicID, w.resume, w.seen, w.hole, w.excused = mark.TopicID, mark, mark.Seen, mark.Hole, mark.Excused
	w.view.changed, w.view.drop, w.view.dropSince = mark.Changed, mark.Drop, time.Now()
	if mark.Drop != nil { // a short run would end before the stall is named
		w.notify(codec.Dropped, mark.Drop.Offset, droppedStall(mark.Drop).Detail)
	}
	w.view.resume, w.view.stored = restartOf(mark), w.store != nil
	w.tracker = checkpoint.NewTracker(mark.Offset)
	w.view.position = mark.Offset
	w.show()
	if w.aligner != nil {
		w.publish(aligning)
		passed, err := w.aligner.enter(w.stopping, w.id.ID, mark.Barrier)
		if err != nil {
			return err
		}
		if begin.own && passed.After(w.covered) {
			w.covered = passed
		}
	}
	w.view.opened = time.Now()
	if err := w.startDecoding(mark); err != nil {
		return err
	}
	// A partition that is already at its end fetches nothing, so no fetch would compare its last record.
	end := w.end.Load()
	if err := w.openStream(kafka.Trail{Anchor: mark.Anchor, Epoch: mark.Epoch}, w.next >= end || end == endUnknown); err != nil {
		return err
	}
	if begin.commit {
		if err := w.commitBeginning(); err != nil {
			return err
		}
	}
	if w.r.grouped {
		select {
		case <-w.r.surveyed:
		case <-time.After(time.Until(w.r.began.Add(surveyTimeout))):
		}
		w.show()
		w.forecast()
	}
	return nil
}

// openSink calls the handler, and finds the store in what it returns.
func (w *worker) openSink() error {
	h := &w.host
	h.retryFor, h.whole, h.stopping, h.retrying, h.runStreak = w.cfg.RetryFor, w.cfg.WholeTransactions, w.stopping, w.retrying, &w.r.streak
	if w.cfg.DeadLetter != nil {
		h.deadLetter = w.deadLetterEvent
	}
	return w.call("opening the sink", func() (err error) {
		if w.sink, err = openSink(w.ctx, w.r.handler, w.id); err != nil {
			return err
		}
		h.opened.Store(true)
		stored, err := findStore(w.sink, h.stores.Load())
		if stored != nil {
			w.store, w.position = w.sink.(Store), stored.position
		}
		return err
	})
}

// beginning is where an assignment begins.
type beginning struct {
	mark checkpoint.Mark
	// own reports that all before it is this group's history, and not a place that someone chose.
	own bool
	// commit reports a checkpoint that the group, or the store, has yet to record.
	commit bool
}

// findBeginning goes by the stored position, or else the commit, or else the group's first start.
func (w *worker) findBeginning() (beginning, error) {
	r, kp := w.r, kafka.Partition(w.id)
	commit := kafka.Commit{Offset: -1}
	if r.grouped {
		if err := w.askBrokers(func(ctx context.Context) error {
			commits, err := r.client.Commits(ctx, w.cfg.Group, kp)
			commit = commits[kp]
			return err
		}); err != nil {
			return beginning{}, r.brokerError(w.id, "finding where to begin", err)
		}
	}
	committed := checkpoint.ParseCommit(commit.Offset, commit.Metadata)
	w.commits.begin(commit, committed.Origin, w.store != nil)
	w.checkpointed = commit.Offset >= 0

	switch {
	case committed.Cut:
		return beginning{}, &LogChangedError{w.id, fmt.Sprintf("an earlier run read records from offset %d on, and then saw some go from the log", commit.Offset)}
	case len(w.position) > 0:
		mark, err := w.restore(w.position)
		if w.checkpointed = w.checkpointed || !mark.Fresh; commit.Offset == mark.Offset {
			mark.Seen = max(mark.Seen, committed.Seen) // an idle partition renews only its commit
		}
		return beginning{mark: mark, own: true}, err
	case w.position != nil:
		return beginning{}, w.badPosition(fmt.Errorf("%w: it is empty, and only nil means that there is none", checkpoint.ErrDamaged))
	case commit.Offset >= 0:
		return beginning{mark: committed, own: !committed.Fresh, commit: w.store != nil}, w.checkEmptyStore(committed)
	}

	origin, err := w.groupOrigin()
	if err != nil {
		return beginning{}, err
	}
	w.commits.begin(commit, origin, w.store != nil)
	mark, isCheckpoint, err := w.firstMark(origin)
	return beginning{mark: mark, own: true, commit: isCheckpoint}, err
}

// checkEmptyStore judges a store with no position, in a partition that has a commit.
func (w *worker) checkEmptyStore(committed checkpoint.Mark) error {
	switch {
	case w.store == nil || committed.Offset == 0:
	case committed.Stored:
		return w.lost(&DataLossError{Partition: w.id, First: 0, Last: committed.Offset - 1, Detail: fmt.Sprintf(
			"the store has no position, though it had saved one at offset %d, so it has lost what came before that. To fill it again, seek to the start or use a new group",
			committed.Offset)})
	default:
		w.notify(LateStart, committed.Offset, fmt.Sprintf(
			"the sink has no stored position, so it begins at the group's commit, offset %d; to fill it from the start, use a new group", committed.Offset))
	}
	return nil
}

// commitBeginning gives the partition its first commit or stored position, by which a later purge will be seen.
func (w *worker) commitBeginning() error {
	w.checkpointed = true
	if err := w.makeDurable(); err != nil {
		return err
	}
	if w.commits.offer(w.resume); !w.commits.await(w.stopping) {
		return errStopped
	}
	return nil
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
