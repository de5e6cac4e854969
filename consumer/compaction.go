package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// Compaction removes a record once a later one has its key, and a tombstone once
// delete.retention.ms has passed. This file judges the holes that it leaves.

// firstReadWithin is how long a first read may always take. Past it and past
// delete.retention.ms, the delete of a row that it has delivered may be gone.
const firstReadWithin = 10 * time.Minute

// usualTombstones is Kafka's default delete.retention.ms. It bounds a first read where the broker hides the real one.
const usualTombstones = 24 * time.Hour

// compaction returns the broker's settings with the user's in their place.
func (c *Config) compaction(broker kafka.Retention) kafka.Retention {
	if c.Retention.Tombstones != 0 {
		broker.Cleanup, broker.Tombstones = kafka.Compacted, c.Retention.Tombstones
	}
	return broker
}

// passGap moves w.next to offset, over offsets that gave no record.
func (w *worker) passGap(offset int64) error {
	err := w.judgeGap(w.next, offset)
	if err == nil {
		w.next = offset
	}
	return err
}

func (w *worker) judgeGap(from, to int64) error {
	topic := w.r.settings.compaction(w.id.Topic)
	if kept := cmp.Or(topic.Tombstones, usualTombstones); kept < 0 || time.Since(timeOf(w.excused.Since)) < max(kept, firstReadWithin) {
		from = max(from, w.excused.Holes)
	}
	if from = max(from, w.intact); from >= to || w.isFence(to-from, topic) {
		return nil
	}
	// Once the log is known to have holes, only one that would end the run is worth a closer look.
	known := w.inHole(from) && w.deletesAreKept(w.seenAt(from), topic)
	if !known {
		var err error
		if from, err = w.firstMissing(from, to, topic); err != nil || from >= to {
			return err
		}
	}
	if !w.inHole(from) {
		w.hole.First = from
	}
	w.hole.Last, w.hole.Until = to-1, max(w.stream.Stats().End, to)
	if known {
		return nil
	}
	return w.judgeHole(from, topic)
}

// isFence reports a gap that Redpanda's transactions have made.
func (w *worker) isFence(length int64, topic kafka.Retention) bool {
	return w.r.client.Fences() && (topic.Cleanup == kafka.NotCompacted || length == 1 && w.stream.PeekTransactional())
}

// firstMissing returns to or more if aborted transactions fill the gap. It looks even where
// the topic is not compacted, since it may have been.
func (w *worker) firstMissing(from, to int64, topic kafka.Retention) (first int64, err error) {
	fetched := w.stream.Stats().Fetched // what is fetched later may have lost records since
	err = w.askLog(func(ctx context.Context) error {
		first, err = w.r.client.FirstMissing(ctx, kafka.Partition(w.id), from, to)
		return err
	})
	switch {
	case !errors.Is(err, kerr.OffsetOutOfRange):
		w.intact = min(first, fetched)
		return first, err
	case topic.Cleanup == kafka.NotCompacted: // it was purged after it was fetched
		return to, nil
	}
	return first, nil
}

// askLog retries a look at the log, in the middle of reading it.
func (w *worker) askLog(request func(context.Context) error) error {
	if err := w.write(); err != nil {
		return err
	}
	defer w.publish(reading)
	err := w.askBrokers(func(ctx context.Context) error {
		err := request(ctx)
		if kafka.Unreadable(err) {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		return w.fetchError(err)
	}
	return nil
}

// judgeHole ends the run if the hole at from may have held a row's last change.
func (w *worker) judgeHole(from int64, topic kafka.Retention) error {
	if w.cfg.Format.SharedKeys {
		return w.holeLost(fmt.Sprintf("in format %s a record's key does not name one row, so those changes are gone. Turn compaction off for this topic", w.cfg.Format.Name))
	}
	if topic.Tombstones == 0 {
		topic = w.r.settings.askCompaction(w.stopping, w.id.Topic)
	}
	seen := w.seenAt(from)
	if !w.deletesAreKept(seen, topic) && topic.Tombstones > 0 {
		var before kafka.Stamp // an older commit does not date its place
		if err := w.askLog(func(ctx context.Context) error {
			log, err := w.r.client.Bounds(ctx, kafka.Partition(w.id))
			if err == nil {
				before, err = w.r.client.LastBefore(ctx, kafka.Partition(w.id), log.Start, from)
			}
			return err
		}); err != nil {
			return err
		}
		w.seen = max(seen, pastMillis(before.Milli))
		seen = w.seen
	}
	switch {
	case w.stopping.Err() != nil:
		return errStopped
	case topic.Tombstones == 0:
		return w.holeLost("the broker hides the topic's delete.retention.ms, so it cannot be known whether deletes were among them. " +
			"If you know that setting, give it as Retention.Tombstones (--tombstone-retention)")
	case !w.deletesAreKept(seen, topic):
		return w.holeLost(fmt.Sprintf("they may be older than the topic's delete.retention.ms of %s, so deletes may be among them", roughly(topic.Tombstones)))
	}
	w.notify(Compacted, from, fmt.Sprintf(
		"compaction removed offsets from %d on before they were read; later records have the same rows, so only steps on the way are missed", from))
	return nil
}

func (w *worker) deletesAreKept(seen checkpoint.Millis, topic kafka.Retention) bool {
	return topic.Tombstones < 0 || seen > 0 && time.Since(timeOf(seen)) < topic.Tombstones
}

// inHole reports whether the record at offset may stand for changes that compaction removed.
func (w *worker) inHole(offset int64) bool {
	return offset < w.hole.Until && w.hole.Until > w.excused.Holes
}

// checkWhole ends the run at an event in a hole that does not settle its row by itself.
func (w *worker) checkWhole(e *codec.Event) error {
	if e.Op == codec.Delete || e.Flags.Has(codec.KeyOnly) || isWhole(e.After) {
		return nil
	}
	return w.holeLost(describe(e) + " does not carry a whole row, so it cannot stand for what was removed")
}

// isWhole reports a document, or a row with no absent column.
func isWhole(row codec.Row) bool {
	absent := len(row.Columns())
	if absent == 0 {
		return !row.IsZero()
	}
	for range row.All() {
		absent--
	}
	return absent == 0
}

// holeLost ends the run. If the application accepts the loss, that covers all that compaction has removed so far.
func (w *worker) holeLost(why string) error {
	if err := w.lost(&DataLossError{Partition: w.id, First: w.hole.First, Last: w.hole.Last, Detail: fmt.Sprintf(
		"compaction removed offsets in %d-%d before they were read; %s", w.hole.First, w.hole.Last, why)}); err != nil {
		return err
	}
	w.excuseHoles(max(w.hole.Until, w.stream.Stats().End))
	return w.recordExcused()
}
