// Package consumertest tests a handler against scripted change streams, with nothing installed.
//
// A script is a list of messages such as [Insert], [Patch], [Resend] and [Checkpoint].
// [Events] turns one into events, with no broker. [Start] gives a [Subscription] on an
// in-process broker, to read with the real consumer. [FaultRun] does that through crashes,
// replays, resends and rebalances, and then checks your sink.
//
// The records follow each producer's documentation. They are not captures.
package consumertest

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// Options describe a subscription. The zero value is a MongoDB one with one partition.
type Options struct {
	Format     Format
	Partitions int
	Topic      string // default "changes"
	// Port is the broker's port on the loopback interface. Default: any free one.
	Port int
}

const (
	group        = "test"
	defaultTopic = "changes"
	maxBatch     = 100 << 20
	splitAt      = 1 << 20 // Protobuf messages are split above this size
	brokerWithin = 30 * time.Second
)

// Subscription is a topic on a broker of its own. It is safe for concurrent use.
type Subscription struct {
	topic   string
	format  Format
	cluster *kfake.Cluster
	client  *kafka.Client

	mu      sync.Mutex
	streams []stream // by partition
}

// Start starts a broker on the loopback interface. Close the subscription to stop it.
func Start(o Options) (*Subscription, error) {
	if err := o.Format.check(); err != nil {
		return nil, err
	}
	if o.Partitions < 0 {
		return nil, fmt.Errorf("consumertest: no subscription has %d partitions", o.Partitions)
	}
	s, clock := &Subscription{topic: cmp.Or(o.Topic, defaultTopic), format: o.Format}, new(uint64)
	for range max(o.Partitions, 1) {
		s.streams = append(s.streams, stream{encode: formats[o.Format].encoder(clock)})
	}
	var err error
	if s.cluster, err = kfake.NewCluster(
		kfake.Ports(o.Port),
		kfake.SeedTopics(int32(len(s.streams)), s.topic),
		kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": strconv.Itoa(maxBatch)}),
	); err != nil {
		return nil, fmt.Errorf("consumertest: starting the broker: %w", err)
	}
	if s.client, err = kafka.New(maxBatch,
		kgo.SeedBrokers(s.cluster.ListenAddrs()...),
		kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(maxBatch),
		kgo.ProducerLinger(0),
	); err != nil {
		s.cluster.Close()
		return nil, err
	}
	return s, nil
}

// Close stops the broker.
func (s *Subscription) Close() {
	s.client.Close()
	s.cluster.Close()
}

// Config returns the settings that consume the subscription, with timeouts short
// enough for a test. Set UntilEnd to make Run return once it has read everything.
func (s *Subscription) Config() consumer.Config {
	cfg := consumer.Config{
		Brokers: s.cluster.ListenAddrs(), Topics: []string{s.topic}, Group: group, Format: formats[s.format].decoder(),
		RetryFor: 200 * time.Millisecond, SessionTimeout: 6 * time.Second,
		KafkaOptions: []kgo.Opt{kgo.HeartbeatInterval(50 * time.Millisecond)},
	}
	if !cfg.Format.Checkpoints {
		cfg.CheckpointEvery = 20 * time.Millisecond
	}
	return cfg
}

// Send appends messages to a partition. It adds no checkpoints by itself.
func (s *Subscription) Send(partition int32, messages ...Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if partition < 0 || int(partition) >= len(s.streams) {
		return fmt.Errorf("consumertest: the subscription has no partition %d", partition)
	}
	encoded, err := s.streams[partition].records(messages)
	if err != nil {
		return err
	}
	var records []*kgo.Record
	for _, e := range encoded {
		r := &kgo.Record{Topic: s.topic, Partition: partition, Timestamp: e.Time, Key: e.Key, Value: e.Value}
		for _, h := range e.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(h))
		}
		records = append(records, r)
	}
	ctx, cancel := context.WithTimeout(context.Background(), brokerWithin)
	defer cancel()
	return s.client.ProduceSync(ctx, records...).FirstErr()
}

// Committed returns the commit of the group that Config names, or -1 if there is none.
func (s *Subscription) Committed(partition int32) (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), brokerWithin)
	defer cancel()
	p := kafka.Partition{Topic: s.topic, ID: partition}
	commits, err := s.client.Commits(ctx, group, p)
	return commits[p].Offset, err
}

// Purge deletes a partition's records below offset, as retention would.
func (s *Subscription) Purge(partition int32, offset int64) error {
	return s.cluster.DeleteRecords(s.topic, partition, offset)
}
