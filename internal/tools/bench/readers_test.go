//go:build integration

package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
)

// A subscription says what a group member reads, and how it connects.
type subscription struct {
	brokers, topics []string
	group           string
	opts            []kgo.Opt
	// blocked is a topic whose sink takes one event, and then never returns.
	blocked string
}

// A delivery is some events of one partition.
type delivery struct {
	partition consumer.Partition
	offsets   []int64
	bytes     int
}

// A reader is a group member that runs until ctx ends. It may call deliver concurrently.
type reader func(ctx context.Context, s subscription, deliver func(delivery)) error

var (
	// undecoded is Milepost with a format that costs nothing, so that only fetching is measured.
	undecoded = withFormat(codec.Format{
		Name:        "undecoded",
		NewDecoder:  func(codec.Options) (codec.Decoder, error) { return insertPerRecord{}, nil },
		Checkpoints: true,
	}, func(*codec.Event) bool { return true })

	mongoKeys = withFormat(dts.MongoDB(), isOrderInsert)
)

func isCheckpoint(value []byte) bool { return len(value) <= len(mongoCheckpoint) }

type insertPerRecord struct{}

func (insertPerRecord) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	if isCheckpoint(r.Value) {
		out.Signal(codec.Signal{Kind: codec.Checkpoint})
		return nil
	}
	return out.Add(&codec.Event{Op: codec.Insert, Size: len(r.Value), Raw: r.Value})
}

// withFormat returns Milepost with default settings. It delivers the events that are valid.
func withFormat(format codec.Format, valid func(*codec.Event) bool) reader {
	return func(ctx context.Context, s subscription, deliver func(delivery)) error {
		c, err := consumer.New(consumer.Config{Brokers: s.brokers, Topics: s.topics, Group: s.group, Format: format, KafkaOptions: s.opts})
		if err != nil {
			return err
		}
		return c.Run(ctx, consumer.Batches(func(_ context.Context, events []codec.Event) error {
			first := events[0].Pos
			d := delivery{partition: consumer.Partition{Topic: first.Topic, ID: first.Partition}, offsets: make([]int64, 0, len(events))}
			if first.Topic == s.blocked {
				d.offsets = append(d.offsets, first.Offset)
				deliver(d)
				<-ctx.Done()
				return nil
			}
			for i := range events {
				if e := &events[i]; valid(e) {
					d.offsets, d.bytes = append(d.offsets, e.Pos.Offset), d.bytes+e.Size
				}
			}
			deliver(d)
			return nil
		}))
	}
}

// bareClient is franz-go's group consumer with default options. It has one
// goroutine for all partitions, so it pauses a blocked topic in place of waiting.
func bareClient(ctx context.Context, s subscription, deliver func(delivery)) error {
	client, err := kgo.NewClient(slices.Concat(s.opts, []kgo.Opt{
		kgo.SeedBrokers(s.brokers...), kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	})...)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			d := delivery{partition: consumer.Partition{Topic: p.Topic, ID: p.Partition}, offsets: make([]int64, 0, len(p.Records))}
			for _, r := range p.Records {
				if !isCheckpoint(r.Value) {
					d.offsets, d.bytes = append(d.offsets, r.Offset), d.bytes+len(r.Value)
				}
			}
			if p.Topic == s.blocked && len(d.offsets) > 0 {
				client.PauseFetchTopics(p.Topic)
				d.offsets = d.offsets[:1]
			}
			deliver(d)
		})
	}
}

// figures holds one run's results, by unit.
type figures map[string]float64

// sideBySide measures ours and bareClient in turns. For each unit it reports both
// medians, and their ratio, which is always ours over theirs.
func sideBySide(b *testing.B, turns int, ours reader, measure func(reader) figures) {
	compareFigures(b, turns, func() figures { return measure(ours) }, func() figures { return measure(bareClient) })
}

// compareFigures is sideBySide for two measurements that differ by more than their reader.
func compareFigures(b *testing.B, turns int, ours, theirs func() figures) {
	var xs, ys []figures
	for range turns {
		xs, ys = append(xs, ours()), append(ys, theirs())
	}
	for unit := range xs[0] {
		x, y := median(xs, unit), median(ys, unit)
		report(b, figures{"ours-" + unit: x, "theirs-" + unit: y, "ratio-" + unit: x / y})
	}
}

func median(all []figures, unit string) float64 {
	var values []float64
	for _, f := range all {
		values = append(values, f[unit])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
