package txsink_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// testSettings tests the sink with the consumer's settings that shape its batches.
func (d database) testSettings(t *testing.T) {
	t.Run("whole transactions", func(t *testing.T) {
		r := d.rig(t, 1)
		r.cfg.WholeTransactions, r.cfg.BatchEvents = true, 2
		for _, ids := range [][]int{span(1, 3), span(4, 6)} {
			must(r, r.sub.Send(0, slices.Concat([]consumertest.Message{consumertest.Begin()}, inserts(ids...), []consumertest.Message{consumertest.Commit()})...))
		}
		r.send()
		r.fails(r.then(failOn(6)), "a bad event")
		r.expect(span(1, 3))
		must(r, r.consume(r.apply))
		r.expect(span(1, 6))
	})
	t.Run("a load", func(t *testing.T) {
		r := d.rig(t, 1)
		r.cfg.Source, r.cfg.Tables, r.cfg.BatchEvents, r.cfg.Start = orders{}, []string{"shop.orders"}, 2, consumer.Earliest()
		r.send(consumertest.Checkpoint().At(time.Now()))
		// A LoadEnd has no row, so it is applied as 0.
		r.fails(r.then(failOn(5)), "a bad event")
		r.keepLetters()
		r.fails(r.then(failOn(0)), "a bad event")
		must(r, r.consume(r.apply))
		must(r, r.consume(r.apply))
		r.expect(span(0, orderCount))
	})
	d.run(t, "two groups", func(r *rig) {
		must(r, r.consume(r.apply))
		r.cfg.Group, r.group = "other", "other "+r.group
		must(r, r.consume(r.apply))
		must(r, r.consume(r.apply))
		r.expect(slices.Sorted(slices.Values(append(span(1, 6), span(1, 6)...))))
	})
	d.run(t, "the longest group", func(r *rig) {
		r.group = strings.Repeat(`?$1\'é"`, 128)
		must(r, r.consume(r.apply))
		must(r, r.consume(r.apply))
		r.expect(span(1, 6))
	})
}

// testFaults takes a wrapped sink through crashes, replays and rebalances. Each member has a pool of its own.
func (d database) testFaults(t *testing.T, newMember func(group string, fn function) consumer.Handler) {
	r := &rig{T: t, database: d}
	must(t, consumertest.FaultRun{
		Format: consumertest.Protobuf, Faults: 12, NoResends: true,
		Script:    [][]consumertest.Message{inserts(span(1, 100)...), inserts(span(101, 200)...), inserts(span(201, 300)...)},
		Handler:   func() consumer.Handler { return newMember(t.Name(), r.apply) },
		Configure: func(cfg *consumer.Config) { cfg.BatchEvents, cfg.RetryFor = 4, consumer.Forever },
		Check: func(map[string][]consumertest.Row) error {
			if got := r.applied(); !slices.Equal(got, span(1, 300)) {
				return fmt.Errorf("applied %v", got)
			}
			return nil
		},
	}.Run(t.Context()))
}

// failOn returns a function that fails for good on a batch that has this row.
func failOn(id int) function {
	return func(_ tx, events []codec.Event) error {
		if has(events, id) {
			return consumer.Permanent(errBad)
		}
		return nil
	}
}

const orderCount = 9

// orders is a source whose one table has the rows from 1 to orderCount. It gives four at a time.
type orders struct{}

func (orders) ParseName(string) (codec.Name, error) {
	return codec.Name{Database: "shop", Table: "orders"}, nil
}

func (orders) Estimate(context.Context, codec.Name) (int64, error) { return orderCount, nil }

func (orders) Get(context.Context, source.Lookup) (source.Found, error) {
	return source.Found{}, errors.New("every change has its whole row")
}

func (orders) Scan(_ context.Context, scan source.Scan) (source.Chunk, error) {
	after, _ := strconv.Atoi(string(scan.Cursor)) // 0 for none
	last := min(after+min(scan.Rows, 4), orderCount)
	events, err := consumertest.Events(consumertest.Protobuf, inserts(span(after+1, last)...)...)
	chunk := source.Chunk{Time: time.Now()}
	for _, e := range events {
		chunk.Rows = append(chunk.Rows, source.Row{Key: e.Key, Row: e.After, Size: 10})
	}
	if last < orderCount {
		chunk.Next = fmt.Append(nil, last)
	}
	return chunk, err
}
