// Package consumertest runs a simulated Tencent DTS subscription on an in-process
// broker, so that a handler can be tested through the real consumer with nothing
// installed.
//
// [Start] a [Subscription], [Subscription.Send] it messages such as [Insert] and
// [Checkpoint], and consume it with [Subscription.Config]. [FaultRun] does the
// same through crashes, replays and rebalances, and then checks your sink.
//
// The records follow Tencent's documentation. They are not captures of the service.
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

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/kafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// Format is a subscription's wire format.
type Format int

// The formats of DTS. All but the first are for a MySQL source.
const (
	MongoDB Format = iota
	Protobuf
	Avro
	JSON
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
	maxBatch     = 100 << 20
	splitAt      = 1 << 20 // Protobuf messages are split above this size
	brokerWithin = 30 * time.Second
)

// Subscription is a topic on a broker of its own. It is safe for concurrent use.
type Subscription struct {
	topic   string
	format  codec.Format
	cluster *kfake.Cluster
	client  *kafka.Client

	mu       sync.Mutex
	encoders []encoder // by partition
}

// An encoder writes the records of one partition.
type encoder func(Message) ([]codec.Record, error)

// Start starts a broker on the loopback interface. Close the subscription to stop it.
func Start(o Options) (*Subscription, error) {
	if o.Format < MongoDB || o.Format > JSON || o.Partitions < 0 {
		return nil, fmt.Errorf("consumertest: no subscription has format %d and %d partitions", o.Format, o.Partitions)
	}
	s := &Subscription{topic: cmp.Or(o.Topic, "changes"), format: [...]codec.Format{dts.MongoDB(), dts.Protobuf(), dts.Avro(), dts.JSON()}[o.Format]}
	for range max(o.Partitions, 1) {
		if o.Format == MongoDB {
			s.encoders = append(s.encoders, mongoEncoder())
		} else {
			s.encoders = append(s.encoders, sqlEncoder([...]dtswire.Format{Protobuf: dtswire.Protobuf, Avro: dtswire.Avro, JSON: dtswire.JSON}[o.Format]))
		}
	}
	var err error
	if s.cluster, err = kfake.NewCluster(
		kfake.Ports(o.Port),
		kfake.SeedTopics(int32(len(s.encoders)), s.topic),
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
	return consumer.Config{
		Brokers: s.cluster.ListenAddrs(), Topics: []string{s.topic}, Group: group, Format: s.format,
		RetryFor: 200 * time.Millisecond, SessionTimeout: 6 * time.Second,
		KafkaOptions: []kgo.Opt{kgo.HeartbeatInterval(50 * time.Millisecond)},
	}
}

// Send appends messages to a partition. It adds no checkpoints by itself.
func (s *Subscription) Send(partition int32, messages ...Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if partition < 0 || int(partition) >= len(s.encoders) {
		return fmt.Errorf("consumertest: the subscription has no partition %d", partition)
	}
	var records []*kgo.Record
	for i, m := range messages {
		if m.at.IsZero() {
			m.at = time.Now()
		}
		encoded := []codec.Record{{Value: m.raw}}
		if m.kind != kindRaw {
			var err error
			if encoded, err = s.encoders[partition](m); err != nil {
				return fmt.Errorf("consumertest: message %d: %w", i+1, err)
			}
		}
		for _, e := range encoded {
			r := &kgo.Record{Topic: s.topic, Partition: partition, Timestamp: m.at, Value: e.Value}
			for _, h := range e.Headers {
				r.Headers = append(r.Headers, kgo.RecordHeader(h))
			}
			records = append(records, r)
		}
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
