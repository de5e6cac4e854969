//go:build integration

package realproducers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/mongodb"
	"github.com/milepost-cdc/milepost/mirror/mysql"
	"github.com/milepost-cdc/milepost/mirror/postgres"
)

// memberSettings is the argument of a member's process.
type memberSettings struct {
	Database       string // mongodb, mysql or postgres
	URL, Broker    string
	Topics, Tables []string
	Handler        string // Batches, ByKey or Stored
	Journal        string // the file that is the copy
	Member         int
	LoadRate       int
}

// TestLoadMember is a consumer process that keeps a copy, as docs/loading.md tells a handler to.
func TestLoadMember(t *testing.T) {
	ctx, args := testenv.Child(t)
	var s memberSettings
	check(t, json.Unmarshal([]byte(args[0]), &s))
	cfg := consumer.Config{
		Brokers: []string{s.Broker}, Topics: s.Topics, Group: "copy", Tables: s.Tables, ReloadOnLoss: true,
		Format: debezium.JSON(), CheckpointEvery: 300 * time.Millisecond,
		SessionTimeout: 2 * time.Second, BatchEvents: 100, LoadRate: s.LoadRate, // so that a kill finds the load under way
	}
	var err error
	switch s.Database {
	case "mongodb":
		cfg.Format, cfg.CheckpointEvery = dts.MongoDB(), 0
		cfg.Source, err = mongodb.NewSource(s.URL)
	case "mysql":
		cfg.Source, err = mysql.NewSource(s.URL, cfg.Format)
	case "postgres":
		cfg.Source, err = postgres.NewSource(s.URL)
	}
	check(t, err)
	c, err := consumer.New(cfg)
	check(t, err)
	file, err := os.OpenFile(s.Journal, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	check(t, c.Run(ctx, s.handler(file)))
}

func (s memberSettings) handler(file *os.File) consumer.Handler {
	newSink := func(p consumer.Partition) *journalSink {
		return &journalSink{file: file, pending: journalEntry{Member: s.Member, Partition: p}}
	}
	switch s.Handler {
	case "ByKey":
		return consumer.ByKey(4, func(_ context.Context, p consumer.Partition) (consumer.Sink, error) {
			return struct{ consumer.Sink }{newSink(p)}, nil // without its Save, which would make it a Store
		})
	case "Stored":
		return consumer.Stored(func(_ context.Context, p consumer.Partition) (consumer.Store, []byte, error) {
			position, err := storedPosition(s.Journal, p)
			return newSink(p), position, err
		})
	}
	return consumer.Batches(func(ctx context.Context, events []codec.Event) error {
		sink := newSink(consumer.Partition{})
		return errors.Join(sink.Write(ctx, events), sink.Flush(ctx))
	})
}

// journalSink keeps its writes in memory until Flush, so a kill loses all that it may.
type journalSink struct {
	file    *os.File
	pending journalEntry
}

func (s *journalSink) Write(_ context.Context, events []codec.Event) error {
	for _, e := range events {
		w, err := journalWriteOf(e)
		if err != nil {
			return fmt.Errorf("%s at %s: %w", e.Op, e.Pos, err)
		}
		s.pending.Writes = append(s.pending.Writes, w)
	}
	return nil
}

func (s *journalSink) Save(_ context.Context, position []byte) error {
	s.pending.Position = string(position)
	return nil
}

func (s *journalSink) Flush(context.Context) error {
	if len(s.pending.Writes) == 0 && s.pending.Position == "" {
		return nil
	}
	err := s.pending.appendTo(s.file)
	s.pending.Writes, s.pending.Position = nil, ""
	return err
}

func (*journalSink) Close() error { return nil }

func journalWriteOf(e codec.Event) (w journalWrite, err error) {
	w = journalWrite{Op: e.Op.String(), Table: e.Table.Table, Load: e.Load, LookedUp: e.Flags&codec.LookedUp != 0}
	if e.Pos.Offset >= 0 {
		w.At = e.Pos.String()
	}
	if e.Op == codec.LoadEnd {
		return w, nil
	}
	if w.ID, err = e.Key.Get("_id").Int64(); err != nil || e.Op == codec.Delete {
		return w, err
	}
	if e.Op == codec.Update && !e.OldKey.IsZero() {
		old, err := e.OldKey.Get("_id").Int64()
		if err != nil {
			return w, err
		}
		w.OldID = &old
	}
	n, errN := e.After.Get("n").Int64()
	note, errNote := e.After.Get("note").Text()
	w.Row = describeRow(n, note)
	return w, errors.Join(errN, errNote)
}
