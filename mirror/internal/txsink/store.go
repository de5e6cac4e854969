package txsink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// MaxGroupBytes bounds a group's name, so that it fits an index in every database.
const MaxGroupBytes = 1024

// Handler returns a handler that gives each batch to fn, in the transaction that stores its position.
func Handler[T any](db Database[T], group string, fn func(context.Context, T, []codec.Event) error) consumer.Handler {
	switch {
	case fn == nil:
		return Refuse("the sink's function is nil")
	case group == "":
		return Refuse("the sink's group is empty; give it the consumer's")
	case len(group) > MaxGroupBytes:
		return Refuse(fmt.Sprintf("the sink's group is longer than %d bytes", MaxGroupBytes))
	case !utf8.ValidString(group), strings.ContainsRune(group, 0):
		return Refuse("the sink's group is not text in UTF-8, or has a NUL")
	}
	// The table is looked for once, before fn can have changed a session of the pool.
	var table atomic.Pointer[string]
	return consumer.Stored(func(ctx context.Context, p consumer.Partition) (consumer.Store, []byte, error) {
		s := &store[T]{db: db, fn: fn, group: group, partition: p}
		var position []byte
		if err := consumer.Retry(ctx, func(ctx context.Context) (err error) {
			if table.Load() == nil {
				name, err := db.Prepare(ctx)
				if err != nil {
					return db.ownFailure(ctx, err)
				}
				table.CompareAndSwap(nil, &name)
			}
			s.table = *table.Load()
			if position, err = s.claim(ctx); err != nil {
				return db.ownFailure(ctx, err)
			}
			return nil
		}); err != nil {
			return nil, nil, fmt.Errorf("claiming the partition in %s: %w", Table, err)
		}
		return s, position, nil
	})
}

// Refuse returns a handler that fails with this message.
func Refuse(message string) consumer.Handler {
	return func(context.Context, consumer.Partition) (consumer.Sink, error) { return nil, errors.New(message) }
}

// store is one assignment of a partition. It has a connection only during a call.
type store[T any] struct {
	db           Database[T]
	fn           func(context.Context, T, []codec.Event) error
	table, group string
	partition    consumer.Partition
	owner, saved int64 // as in its row

	events   []codec.Event // written, and waiting for their position
	position []byte        // of a checkpoint that waits for the next Flush, or nil
}

// whereRow takes the group and the partition.
const whereRow = " WHERE consumer_group = ? AND topic_partition = ?"

// claim fences out the former owner, and returns the position that it left.
func (s *store[T]) claim(ctx context.Context) (position []byte, err error) {
	tx, err := s.db.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Close() }() // the statements report a broken connection
	if _, err := tx.Exec(ctx, "INSERT INTO "+s.table+" (consumer_group, topic_partition, owner, begun, saved) VALUES (?, ?, 1, 0, 0) "+
		s.db.OnConflict+" owner = "+Table+".owner + 1, begun = "+Table+".saved", s.group, s.partition.String()); err != nil {
		return nil, err
	}
	row := tx.QueryRow(ctx, "SELECT owner, saved, position FROM "+s.table+whereRow, s.group, s.partition.String())
	if err := row.Scan(&s.owner, &s.saved, &position); err != nil {
		return nil, err
	}
	return position, tx.Commit(ctx)
}

// Write only holds the events. A transaction that fails is tried again from its start, and that needs the position.
func (s *store[T]) Write(_ context.Context, events []codec.Event) error {
	s.events = append(s.events, events...)
	return nil
}

func (s *store[T]) Save(ctx context.Context, position []byte) error {
	events := s.events
	if len(events) == 0 {
		s.position = append(s.position[:0], position...)
		return nil
	}
	s.events, s.position = nil, nil
	b := &batch[T]{store: s, position: position, mayCommit: s.db.DDLCommits && len(events) == 1 && events[0].Op == codec.DDL}
	return b.write(ctx, events)
}

func (s *store[T]) Flush(ctx context.Context) error {
	if s.position == nil {
		return nil
	}
	b := &batch[T]{store: s, position: s.position}
	s.position = nil
	return b.write(ctx, nil)
}

func (*store[T]) Close() error { return nil }
