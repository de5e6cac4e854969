package mirror

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// The copy has caught up with a moment of the source's in two steps. The producer must have sent all that came before it,
// which only a later time in the stream can show. Then the mirror must have committed all that the logs held by then.

// inFlight is how long a record may take to reach its partition after a later one has reached another.
const inFlight = time.Second

// streamWatch looks at a mirror's group from outside.
type streamWatch struct {
	group string
	copy  target.Reader
	next  func() ([]consumer.PartitionStatus, error, bool)
	stop  func()
}

func watchStream(ctx context.Context, cfg consumer.Config, copied target.Reader) (*streamWatch, error) {
	w := &streamWatch{group: cfg.Group, copy: copied}
	cfg.Source, cfg.Tables, cfg.ReloadOnLoss, cfg.LoadRate = nil, nil, false, 0
	w.next, w.stop = iter.Pull2(consumer.Watch(ctx, cfg, lookEvery/2))
	partitions, err, _ := w.next()
	if err == nil {
		var found bool
		if _, found, err = w.sourceTime(ctx, partitions, time.Time{}); err == nil && !found {
			err = fmt.Errorf("the copy has no position of the group %q in those topics; give the running mirror's group and topics", cfg.Group)
		}
	}
	if err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

// sourceTime returns the newest time that the mirror has seen in the stream. It passes over one that is
// far ahead of the source's own clock, as a session can set. It reports false if the mirror has never had these partitions.
func (w *streamWatch) sourceTime(ctx context.Context, partitions []consumer.PartitionStatus, now time.Time) (at time.Time, found bool, err error) {
	stored, err := w.copy.Progress(ctx)
	if err != nil {
		return at, false, fmt.Errorf("reading the copy: %w", err)
	}
	for _, p := range partitions {
		progress, ok := stored[target.PositionKey(w.group, p.Partition)]
		s, err := parseState(progress)
		if err != nil {
			return at, false, err
		}
		for _, shown := range []time.Time{s.SourceTime, s.Seen.Time} {
			if shown.Before(now.Add(clockSkew)) {
				at = later(at, shown)
			}
		}
		found = found || ok
	}
	return at, found, nil
}

// goal is a moment that the copy is to catch up with.
type goal struct {
	table codec.Name
	at    time.Time // by the source's clock
	// sent is when the stream was first seen to be past it, and ends where the logs ended a little later.
	sent time.Time
	ends map[consumer.Partition]int64
}

func newGoal(table codec.Name, at time.Time) *goal {
	if at.IsZero() {
		at = time.Now()
	} else if at.Nanosecond() == 0 { // it may have been cut to the second
		at = at.Add(time.Second - 1)
	}
	return &goal{table: table, at: at}
}

// behind says what the copy still lacks of a goal, or returns "". The source's clock last said now.
func (w *streamWatch) behind(ctx context.Context, g *goal, now time.Time) (string, error) {
	asked := time.Now()
	partitions, err, ok := w.next()
	switch {
	case !ok || ctx.Err() != nil:
		return "the brokers could not be asked how far the mirror has come", ctx.Err()
	case err != nil:
		return fmt.Sprintf("the brokers could not be asked how far the mirror has come: %v", err), nil
	case slices.ContainsFunc(partitions, func(p consumer.PartitionStatus) bool { return p.Load.Tables > 0 }):
		return "the mirror has yet to finish a load", nil
	case g.sent.IsZero():
		at, _, err := w.sourceTime(ctx, partitions, later(now, g.at))
		if !at.After(g.at) {
			return "the stream has shown nothing newer than the source's row; the mirror or the producer is behind, " +
				"or the source is idle and the producer sends no heartbeat with a time", err
		}
		g.sent = time.Now()
	case g.ends == nil && asked.Sub(g.sent) >= inFlight && !slices.ContainsFunc(partitions, func(p consumer.PartitionStatus) bool { return p.LogEnd < 0 }):
		g.ends = map[consumer.Partition]int64{}
		for _, p := range partitions {
			g.ends[p.Partition] = p.LogEnd
		}
	}
	if g.ends == nil || slices.ContainsFunc(partitions, func(p consumer.PartitionStatus) bool {
		isDrained := p.Lag == 0 && p.LogEnd >= 0 && p.Stall.Cause == "" // what follows its commit holds no record
		return max(p.Committed, 0) < g.ends[p.Partition] && !isDrained
	}) {
		return "the mirror has not committed all that the stream had", nil
	}
	// The commits do not yet show a load that the last of those changes has called for.
	stored, err := readCatalog(ctx, w.copy)
	if err == nil && slices.ContainsFunc(stored.unfinished, func(t *table) bool { return t.Name == g.table && (t.Reload != 0 || t.hasDoubt()) }) {
		return "the mirror has yet to finish a schema change", nil
	}
	return "", err
}
