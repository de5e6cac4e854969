package consumertest

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// ledger is a database of balances, and a count of the events applied to it.
type ledger struct {
	mu        sync.Mutex
	balances  map[int64]int64
	applied   int
	versions  map[int64]codec.Version // nil unless the sink checks them
	positions map[consumer.Partition][]byte
}

// buffered applies its events at Flush, with its position.
type buffered struct {
	db        *ledger
	p         consumer.Partition
	events    []codec.Event
	position  []byte
	careless  bool // Flush keeps the last event in memory
	noPatches bool // it passes over an update that has no document
}

func (b *buffered) Write(_ context.Context, events []codec.Event) error {
	b.events = append(b.events, events...)
	return nil
}

func (b *buffered) Save(_ context.Context, position []byte) error {
	b.position = position
	return nil
}

func (b *buffered) Close() error { return nil }

func (b *buffered) Flush(context.Context) error {
	b.db.mu.Lock()
	defer b.db.mu.Unlock()
	for ; len(b.events) > 1 || len(b.events) == 1 && !b.careless; b.events = b.events[1:] {
		e := b.events[0]
		id, err := e.Key.Get("_id").Int64()
		if err != nil {
			return err
		}
		if b.db.versions != nil {
			if !e.Version().Supersedes(b.db.versions[id]) {
				continue
			}
			b.db.versions[id] = e.Version()
		}
		switch b.db.applied++; {
		case e.Op == codec.Delete:
			delete(b.db.balances, id)
		case !e.After.IsZero():
			b.db.balances[id], err = e.After.Get("balance").Int64()
		case !b.noPatches && e.Patch.Touches("balance"):
			b.db.balances[id], err = e.Patch.Edits()[0].Value.Int64()
		}
		if err != nil {
			return err
		}
	}
	if b.position != nil {
		b.db.positions[b.p] = b.position
	}
	return nil
}

func TestFaultRunJudgesSinks(t *testing.T) {
	const accounts = 60
	script := make([][]Message, 2)
	for id := range int64(accounts) {
		row := func(balance int64) Row { return Row{"_id": id, "balance": balance} }
		last := Update("bank.accounts", row(1), row(id))
		if id%7 == 0 {
			last = Delete("bank.accounts", row(1))
		}
		script[id%2] = append(script[id%2], Begin(), Insert("bank.accounts", row(0)), Update("bank.accounts", row(0), row(1)), last, Commit())
	}
	for name, c := range map[string]struct {
		format                                        Format
		stored, careless, exact                       bool
		noResends, noPatches, fullDocuments, versions bool
		want                                          string
	}{
		"idempotent sink, MongoDB":        {format: MongoDB},
		"idempotent sink, Avro":           {format: Avro},
		"counter with positions, JSON":    {format: JSON, stored: true, exact: true, noResends: true},
		"the same, under resends":         {format: JSON, stored: true, exact: true, want: "applied"},
		"the same, with repeats dropped":  {format: Protobuf, stored: true, exact: true},
		"counter with versions, MongoDB":  {format: MongoDB, versions: true, exact: true},
		"counter with versions, Debezium": {format: Debezium, versions: true, exact: true},
		"counter with versions, TiCDC":    {format: TiCDC, versions: true, exact: true},
		"sink that ignores patches":       {format: MongoDB, noPatches: true, want: "Seed 5: balances"},
		"the same, with documents":        {format: MongoDB, noPatches: true, fullDocuments: true},
		"counter without positions":       {format: Protobuf, exact: true, noResends: true, want: "Seed 5: applied"},
		"sink that does not really flush": {format: Protobuf, careless: true, want: "Seed 5: balances"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := &ledger{balances: map[int64]int64{}, positions: map[consumer.Partition][]byte{}}
			if c.versions {
				db.versions = map[int64]codec.Version{}
			}
			err := FaultRun{
				Format: c.format, Script: script, Seed: 5, Faults: 8, NoResends: c.noResends, FullDocuments: c.fullDocuments,
				Configure: func(cfg *consumer.Config) { cfg.DropRepeats = c.stored },
				Handler: func() consumer.Handler {
					if !c.stored {
						return func(_ context.Context, p consumer.Partition) (consumer.Sink, error) {
							return struct{ consumer.Sink }{&buffered{db: db, p: p, careless: c.careless, noPatches: c.noPatches}}, nil // without its Save
						}
					}
					return consumer.Stored(func(_ context.Context, p consumer.Partition) (consumer.Store, []byte, error) {
						db.mu.Lock()
						defer db.mu.Unlock()
						return &buffered{db: db, p: p}, db.positions[p], nil
					})
				},
				Check: func(want map[string][]Row) error {
					balances := map[int64]int64{}
					for _, row := range want["bank.accounts"] {
						balances[row["_id"].(int64)] = row["balance"].(int64)
					}
					if !maps.Equal(db.balances, balances) || len(balances) != 51 {
						return fmt.Errorf("balances are %v", db.balances)
					}
					if c.exact && db.applied != 3*accounts {
						return fmt.Errorf("applied %d events", db.applied)
					}
					return nil
				},
			}.Run(t.Context())
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestSendRefusesWhatTheFormatCannotSay(t *testing.T) {
	for want, c := range map[string]struct {
		format    Format
		partition int32
		message   Message
	}{
		"no partition 1":    {MongoDB, 1, Checkpoint()},
		"no _id":            {MongoDB, 0, Insert("a.b", Row{"id": 1})},
		"no such message":   {Avro, 0, Invalidate()},
		"as database.table": {JSON, 0, Insert("orders", Row{"id": 1})},
		"no SQL type holds": {Protobuf, 0, Insert("a.b", Row{"id": []int{1}})},
	} {
		sub, err := Start(Options{Format: c.format})
		if err != nil {
			t.Fatal(err)
		}
		if err := sub.Send(c.partition, c.message); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		sub.Close()
	}
}
