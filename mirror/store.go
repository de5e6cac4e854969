package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// store is the sink of one assignment of one partition. Each Write and the Save that follows it are one transaction.
type store struct {
	writer
	mirror    *Mirror
	partition consumer.Partition
	state     state

	events  []*codec.Event // since the last Save
	loading int64          // the last load for which it has looked for a topic of DDL
	// doubted has the time at which each doubt was first seen, by its list.
	doubted map[keyList]time.Time
}

func (m *Mirror) open(ctx context.Context, p consumer.Partition) (consumer.Store, []byte, error) {
	cfg := &m.config
	s := &store{mirror: m, partition: p, doubted: map[keyList]time.Time{}, writer: writer{
		driver: m.driver, source: cfg.Source, options: m.options, latest: &m.catalog, logger: cfg.Logger, patience: cfg.RetryFor,
		group: cfg.Group, topics: append([]string{p.Topic}, cfg.Topics...), lane: p.String(), aligned: cfg.AlignDDL, hasDDL: hasDDL(cfg, p.Topic), hasDocuments: strings.HasSuffix(cfg.Format.Name, "mongodb"),
	}}
	var stored target.Progress
	if err := s.persist(ctx, func() error {
		claim, progress, err := m.driver.Claim(ctx, cfg.Group, p)
		s.claim, stored = &claim, progress
		return err
	}); err != nil {
		return nil, nil, fmt.Errorf("claiming the partition in the target: %w", err)
	}
	var err error
	if s.state, err = parseState(stored); err != nil {
		return nil, nil, err
	}
	s.state.HasSource = cfg.Source != nil
	// This reads the catalog too, and lets a repair know whether there is a source.
	if err := s.transact(ctx, func(x *txn) error { return s.save(x, stored.Position, 0) }); err != nil {
		return nil, nil, err
	}
	return s, stored.Position, s.finish(ctx)
}

// hasDDL reports whether the changes of a topic's columns are announced in any topic that is read.
func hasDDL(cfg *consumer.Config, topic string) bool {
	switch name := cfg.Format.Name; {
	case name == "ticdc-avro", strings.HasPrefix(name, "connect"), name == "tigergraph":
		return false
	case !strings.HasPrefix(name, "debezium"):
		return true
	}
	// Debezium sends them to the topic whose name its others begin with.
	pattern, _ := regexp.Compile("^(?:" + strings.TrimSpace(cfg.TopicPattern) + ")$") // the consumer has checked it
	for i, c := range topic {
		isRead := func(listed string) bool { return strings.TrimSpace(listed) == topic[:i] }
		if c == '.' && (slices.ContainsFunc(cfg.Topics, isRead) || pattern != nil && pattern.MatchString(topic[:i])) {
			return true
		}
	}
	return false
}

func (s *store) Write(_ context.Context, events []codec.Event) error {
	s.events = slices.Grow(s.events, len(events))
	for i := range events {
		e := &events[i]
		if e.Op == codec.Message || e.Op == codec.Unknown || s.hasDocuments && s.source == nil && s.state.isResent(e) {
			continue
		}
		s.state.see(e)
		copied, err := true, error(nil)
		if e.Op != codec.DDL { // that may name several tables
			copied, err = s.options.copies(e.Table)
		}
		if err != nil {
			return err
		}
		if copied {
			s.events = append(s.events, e)
		}
	}
	return nil
}

func (s *store) Save(ctx context.Context, position []byte) error {
	events := s.events
	defer func() { clear(events); s.events = events[:0] }()

	s.carriedOver, s.state.CarriedOver = s.state.CarriedOver, s.state.CarriedOver && len(events) == 0

	// A commit whose answer was lost may have been made, which the stored position then shows.
	var committing bool
	last := func(work func(*txn) (changes int, err error)) func(*txn) error {
		return func(x *txn) error {
			if committing && bytes.Equal(x.position, position) {
				return nil
			}
			changes, err := work(x)
			if err == nil {
				err = s.save(x, position, changes)
			}
			committing = committing || err == nil
			return err
		}
	}
	var err error
	switch {
	case len(events) == 0:
		s.noteSourceTime()
		err = s.transact(ctx, last(func(*txn) (int, error) { return 0, nil }))
	case events[0].Op == codec.DDL:
		err = s.changeSchema(ctx, events[0], last)
	case events[0].Op == codec.LoadEnd:
		err = s.endLoad(ctx, events[0], last)
	default:
		err = s.writeRows(ctx, events, last)
	}
	if err != nil {
		return err
	}
	return s.finish(ctx)
}

// lastStep makes of some work the transaction that also saves the position.
type lastStep func(work func(*txn) (changes int, err error)) func(*txn) error

func (s *store) save(x *txn, position []byte, changes int) error {
	return x.tx.Save(x.ctx, target.Progress{Position: position, State: s.state.bytes()}, changes)
}

func (s *store) writeRows(ctx context.Context, events []*codec.Event, last lastStep) error {
	if first := events[0]; first.Pos.Offset < 0 {
		if !s.hasDDL && first.Load != s.loading { // loaded rows come to one partition, which may be of another topic than their table's
			s.loading = first.Load
			s.hasDDL = slices.ContainsFunc(s.mirror.consumer.Status().Partitions, func(p consumer.PartitionStatus) bool {
				return hasDDL(&s.mirror.config, p.Partition.Topic)
			})
		}
		if err := s.beginLoad(ctx, first); err != nil {
			return err
		}
	}
	b := &batch{events: events}
	setAside := func(e *codec.Event, cause error) error { return s.deadLetter(ctx, e, cause) }
	for reshaped := false; ; reshaped = true {
		err := s.apply(ctx, b, setAside, last(func(x *txn) (int, error) { return len(b.events), b.write(x) }))
		if !errors.Is(err, target.ErrReshaped) || reshaped {
			return err
		}
		if err := s.alter(ctx, func(x *txn) error { return x.mendShapes(b.events) }); err != nil {
			return err
		}
	}
}

// deadLetter gives an event to [consumer.Config.DeadLetter], or else returns the cause with the event's place.
func (s *store) deadLetter(ctx context.Context, e *codec.Event, cause error) error {
	failing, err := consumer.Each(func(context.Context, codec.Event) error { return consumer.Permanent(cause) })(ctx, s.partition)
	if err != nil {
		return err
	}
	return failing.Write(ctx, []codec.Event{*e})
}

// noteSourceTime takes the times of heartbeats and checkpoints, which no sink is given.
func (s *store) noteSourceTime() {
	for _, p := range s.mirror.consumer.Status().Partitions {
		s.state.SourceTime = later(s.state.SourceTime, p.SourceTime)
	}
}

func (*store) Flush(context.Context) error { return nil }
