package consumer

import (
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// lost returns the loss, unless the application accepts it.
func (w *worker) lost(loss *DataLossError) error {
	if err := w.write(); err != nil {
		return err
	}
	if !w.cfg.AcceptDataLoss {
		return loss
	}
	w.r.notices.raise(Notice{Kind: DataLoss, Partition: w.id, Offset: loss.First, Err: loss, Message: loss.what() + "; going on, as AcceptDataLoss is set"})
	return nil
}

// purged ends the run, or moves to the log's start if the application accepts the loss.
// Once the stream is open there, that must be recorded.
func (w *worker) purged(log kafka.Bounds) error {
	loss := &DataLossError{Partition: w.id, First: w.next, Last: log.Start - 1}
	if !w.view.heldSince.IsZero() {
		loss.First = w.view.hold.Offset // what is held can never be completed
	}
	if err := w.lost(loss); err != nil {
		return err
	}
	w.excused.Purge = log.Start
	w.excuseHoles(log.End)
	w.resume = checkpoint.Mark{Offset: log.Start, TopicID: w.topicID, Fresh: true, Changed: w.view.changed, Drop: w.view.drop}
	// A checkpoint that waited for what was held must not be taken as a clean place to resume.
	w.tracker = checkpoint.NewTracker(log.Start)
	return w.startDecoding(w.resume)
}

// missing acts on a decoder's word, at offset, that changes never reached Kafka.
func (w *worker) missing(offset int64, text string) error {
	if offset < w.excused.Gaps {
		return nil
	}
	if err := w.lost(&DataLossError{Partition: w.id, First: -1, Last: -1, Detail: fmt.Sprintf("at offset %d %s", offset, text)}); err != nil {
		return err
	}
	w.excused.Gaps = offset + 1
	return w.recordExcused()
}

// checkRollback sees each end of a transaction whose rows are not held back. Nothing undoes those of one that is rolled back.
func (w *worker) checkRollback(offset int64, s *codec.Signal) error {
	before, known := w.admittedAt[s.Shard]
	if w.admittedAt == nil {
		w.admittedAt = map[string]uint64{}
	}
	w.admittedAt[s.Shard] = w.admitted
	if s.Kind != codec.Rollback || known && before == w.admitted {
		return nil
	}
	return w.missing(offset, "a transaction is rolled back whose rows may have been delivered, and no change undoes them")
}

// excuseHoles makes a first read of the log as it is now, which ends at end.
func (w *worker) excuseHoles(end int64) {
	w.excused.Holes, w.excused.Since = end, millis(time.Now())
}

// recordExcused adds an accepted loss to the stored position and the commit at once, so that
// the next run needs no consent for it. The commit's offset waits for its checkpoint.
func (w *worker) recordExcused() error {
	if err := w.makeDurable(); err != nil {
		return err
	}
	w.commits.amend(func(m *checkpoint.Mark) bool {
		m.Excused = w.excused.From(m.Offset)
		return true
	})
	return nil
}
