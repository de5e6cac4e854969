package consumer

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file decides where a partition with no commit and no stored position begins.

// groupMarks are a group's commits in the topics of a run.
type groupMarks map[Partition]checkpoint.Mark

func marksOf(commits map[kafka.Partition]kafka.Commit) groupMarks {
	marks := groupMarks{}
	for p, commit := range commits {
		if commit.Offset >= 0 {
			marks[Partition(p)] = checkpoint.ParseCommit(commit.Offset, commit.Metadata)
		}
	}
	return marks
}

// groupReader lets many partitions share one request for all the group's commits.
type groupReader struct {
	turn  chan struct{} // holds a token while someone asks; guards the rest
	asked time.Time
	marks groupMarks
}

// groupMarks returns the commits as they were at some time after since. They must not be changed.
func (r *run) groupMarks(ctx context.Context, since time.Time) (groupMarks, error) {
	g := &r.group
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !g.asked.After(since) {
		asked := time.Now()
		commits, err := r.client.Commits(ctx, r.cfg.Group, r.client.Partitions(r.cfg.Topics...)...)
		if err != nil {
			return nil, err
		}
		g.asked, g.marks = asked, marksOf(commits)
	}
	return g.marks, nil
}

// layout counts the partitions of each topic.
type layout map[string]int32

func layoutOf(partitions []kafka.Partition) layout {
	l := layout{}
	for _, p := range partitions {
		l[p.Topic]++
	}
	return l
}

// sum is stored, so it must never change.
func (l layout) sum() uint32 {
	var text []byte
	for _, topic := range slices.Sorted(maps.Keys(l)) {
		text = fmt.Appendf(text, "%s/%d,", topic, l[topic])
	}
	return crc32.ChecksumIEEE(text)
}

// firstStart is what a run offers as its group's origin, should the group have no commit.
type firstStart struct {
	origin checkpoint.Origin // without Partitions
	layout layout
	// refusal is why the group may not begin so. It applies to every partition, so that
	// none commits an origin that the user is about to change.
	refusal error
}

func newFirstStart(cfg *Config, grouped bool, began time.Time, logs map[kafka.Partition]kafka.Answer[kafka.Bounds]) firstStart {
	all := slices.SortedFunc(maps.Keys(logs), func(a, b kafka.Partition) int { return Partition(a).compare(Partition(b)) })
	purged := slices.IndexFunc(all, func(p kafka.Partition) bool { return logs[p].Err == nil && logs[p].Value.Start > 0 })
	f := firstStart{layout: layoutOf(all)}
	f.origin = checkpoint.Origin{Began: millis(began), Purged: purged >= 0, Layout: f.layout.sum()}
	switch start := cfg.Start; {
	case start.mode == startLatest, start.mode == startAt && start.at.After(began):
		f.origin.Start = checkpoint.StartLatest
	case start.mode == startAt:
		f.origin.Start, f.origin.At = checkpoint.StartAt, millis(start.at)
	case purged < 0:
	case start.mode == startEarliest || cfg.AcceptDataLoss || !grouped:
		f.origin.Start = checkpoint.StartEarliest
	default:
		f.refusal = fmt.Errorf("%v: %w, and offsets 0-%d are already purged. If the group is new, add Start: consumer.Earliest() (--from earliest) "+
			"to begin at what is left. If it has run before, its commits have expired and changes may be lost: resync first",
			Partition(all[purged]), ErrNoCommit, logs[all[purged]].Value.Start-1)
	}
	return f
}

// of returns the run's own origin for a topic.
func (f *firstStart) of(topic string) checkpoint.Origin {
	origin := f.origin
	origin.Partitions = f.layout[topic]
	return origin
}

// origin returns the oldest that the commits hold for a topic, and whether that topic has a commit.
// The topics now have that layout.
func (marks groupMarks) origin(topic string, now layout) (origin checkpoint.Origin, committed bool) {
	var own, other checkpoint.Origin
	for p, mark := range marks {
		oldest := &other
		if p.Topic == topic {
			oldest, committed = &own, true
		}
		if mark.Origin.Began != 0 && (oldest.Began == 0 || mark.Origin.Began < oldest.Began) {
			*oldest = mark.Origin
		}
	}
	if committed || other.Began == 0 || other.Layout != now.sum() {
		return own, committed
	}
	other.Partitions = now[topic]
	return other, false
}

// groupOrigin returns the group's first start, which may be this run's.
func (w *worker) groupOrigin() (checkpoint.Origin, error) {
	r := w.r
	var marks groupMarks
	if r.grouped {
		if err := w.askBrokers(func(ctx context.Context) (err error) {
			marks, err = r.groupMarks(ctx, w.assigned)
			return err
		}); err != nil {
			return checkpoint.Origin{}, r.brokerError(w.id, "finding where to begin", err)
		}
	}
	origin, committed := marks.origin(w.id.Topic, r.first.layout)
	switch {
	case w.cfg.Start.mode == startNowhere && !committed:
		return origin, fmt.Errorf("%v: %w; if that is expected, choose a place with seek or Config.Start", w.id, ErrNoCommit)
	case len(marks) == 0:
		return r.first.of(w.id.Topic), r.first.refusal
	}
	return origin, nil
}

// firstMark returns where the partition begins by its group's origin, and whether that is a checkpoint.
// A mark below the log's start is a loss, which opening the stream reports.
func (w *worker) firstMark(origin checkpoint.Origin) (mark checkpoint.Mark, isCheckpoint bool, err error) {
	r := w.r
	log, err := w.bounds()
	if err != nil {
		return mark, false, err
	}
	mark = checkpoint.Mark{TopicID: r.client.Topic(w.id.Topic).HexID(), Epoch: log.KnownEpoch(), Fresh: true}
	if w.id.ID >= origin.Partitions || origin.Start == checkpoint.StartWhole {
		return mark, w.cfg.CheckpointEvery > 0, nil
	}

	from := timeOf(origin.Began)
	if origin.Start == checkpoint.StartAt {
		from = timeOf(origin.At)
	}
	// A log that was being purged when the group began may hold nothing older than the group.
	// That is no sign of loss while its first checkpoint may still be on its way.
	if origin.Start == checkpoint.StartAt || !origin.Purged || time.Since(from) > checkpointWithin {
		if err := w.checkKeptSince(from, log); err != nil {
			return mark, false, err
		}
	}
	start := At(from)
	switch then, known := r.atStart[kafka.Partition(w.id)]; {
	case origin.Start == checkpoint.StartEarliest:
		start = Earliest()
	case origin.Start != checkpoint.StartLatest || origin != r.first.of(w.id.Topic) || !known || then.Err != nil:
	case then.Value.End < log.Start:
		mark.Offset = then.Value.End
		return mark, w.cfg.CheckpointEvery > 0, nil
	default: // this run saw where the log ended, which is surer than a time
		start, log.End = Latest(), min(log.End, then.Value.End)
	}
	if mark, isCheckpoint, err = w.cfg.locate(w.stopping, r.client, w.id, start, log); err != nil {
		return mark, false, err
	}
	if start.mode == startAt && mark.Anchor.Next == 0 && r.surveyor.compaction(w.id.Topic).Cleanup != kafka.NotCompacted {
		// Compaction may have removed the first records after that time. Begin before any such hole, so that it is judged.
		err = w.askLog(func(ctx context.Context) error {
			before, err := r.client.LastBefore(ctx, kafka.Partition(w.id), log.Start, mark.Offset)
			if err == nil {
				mark.Offset = max(before.Offset+1, log.Start)
			}
			return err
		})
	}
	if start.mode != startEarliest {
		mark.Seen = millis(from)
	} else if log.Start > 0 && r.grouped {
		w.notify(LateStart, mark.Offset, fmt.Sprintf(
			"the group has no commit, and offsets 0-%d are already purged; reading begins at %d", mark.Offset-1, mark.Offset))
	}
	return mark, isCheckpoint, err
}

// checkKeptSince reports a loss unless the log still holds a record from before t, or all that it ever had.
func (w *worker) checkKeptSince(t time.Time, log kafka.Bounds) error {
	if log.Start == 0 {
		return nil
	}
	var oldest kafka.Stamp
	if err := w.askBrokers(func(ctx context.Context) (err error) {
		oldest, err = w.r.client.FirstAt(ctx, kafka.Partition(w.id), time.UnixMilli(0))
		return err
	}); err != nil {
		return w.r.brokerError(w.id, "finding where to begin", err)
	}
	if oldest.Offset >= 0 && oldest.Milli < t.UnixMilli() {
		return nil
	}
	return w.lost(&DataLossError{Partition: w.id, First: 0, Last: log.Start - 1, Detail: fmt.Sprintf(
		"reading is to begin at %s, but offsets 0-%d are purged and nothing older than that is left, so what followed it may be among them",
		t.UTC().Format(time.RFC3339), log.Start-1)})
}

// millis takes a time before 1970 for the earliest that it can spell.
func millis(t time.Time) checkpoint.Millis { return checkpoint.Millis(max(t.UnixMilli(), 1)) }

func timeOf(m checkpoint.Millis) time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}
