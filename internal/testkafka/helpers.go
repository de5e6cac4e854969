package testkafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience bounds each helper. It is long because CI machines are busy.
const patience = time.Minute

var names atomic.Int64

// Name returns a topic or group name that no other call in this process returns.
func Name(tb testing.TB) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(tb.Name()))
	return fmt.Sprintf("%.60s-%d", name, names.Add(1))
}

// CreateTopic creates a topic with a new name, which it returns once every
// partition is served. configs may be nil.
func CreateTopic(tb testing.TB, b Broker, partitions int, configs map[string]string) string {
	tb.Helper()
	topic := Name(tb)
	CreateNamedTopic(tb, b, topic, partitions, configs)
	return topic
}

// CreateNamedTopic is [CreateTopic] for a test that must choose the name.
func CreateNamedTopic(tb testing.TB, b Broker, topic string, partitions int, configs map[string]string) {
	tb.Helper()
	values := make(map[string]*string, len(configs))
	for k, v := range configs {
		values[k] = &v
	}
	replicas := int16(1)
	if b.Kind() == KindCluster {
		replicas = clusterSize
	}
	must(tb, "create topic "+topic, func(ctx context.Context) error {
		if _, err := kadm.NewClient(b.Client()).CreateTopic(ctx, int32(partitions), replicas, values, topic); err != nil {
			return err
		}
		// The controller answers before the broker has opened the logs.
		return retry(ctx, func() error { return served(ctx, b.Client(), topic, partitions) })
	})
}

func served(ctx context.Context, client *kgo.Client, topic string, partitions int) error {
	want := kmsg.NewListOffsetsRequestTopic()
	want.Topic = topic
	for i := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = int32(i), -1
		want.Partitions = append(want.Partitions, p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = append(req.Topics, want)
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

// Produce writes each record to the Topic and Partition that it names, in order,
// and sets its Offset. A record may hold up to 32 MiB.
func Produce(tb testing.TB, b Broker, records ...*kgo.Record) {
	tb.Helper()
	produce(tb, b.Client(), records)
}

// ProduceCompressed is [Produce] with compressed batches.
func ProduceCompressed(tb testing.TB, b Broker, codec kgo.CompressionCodec, records ...*kgo.Record) {
	tb.Helper()
	client, err := newClient(append(b.ClientOpts(), kgo.ProducerBatchCompression(codec))...)
	if err != nil {
		tb.Fatalf("compressing client: %v", err)
	}
	defer client.Close()
	produce(tb, client, records)
}

func produce(tb testing.TB, client *kgo.Client, records []*kgo.Record) {
	tb.Helper()
	must(tb, "produce", func(ctx context.Context) error {
		err := client.ProduceSync(ctx, records...).FirstErr()
		for _, r := range records {
			r.Context = nil // or a test that sends r again would meet this call's cancelled context
		}
		return err
	})
}

// Records returns one keyless record per value, for [Produce].
func Records[V string | []byte](topic string, partition int32, values ...V) []*kgo.Record {
	records := make([]*kgo.Record, len(values))
	for i, v := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(v)}
	}
	return records
}

// Commit is what a broker holds for one partition of a group.
type Commit struct {
	Offset   int64 // -1 if nothing is committed
	Metadata string
}

// Committed reads a group's commit back from the broker.
func Committed(tb testing.TB, b Broker, group, topic string, partition int32) Commit {
	tb.Helper()
	commit := Commit{Offset: -1}
	must(tb, "fetch offsets of group "+group, func(ctx context.Context) error {
		offsets, err := kadm.NewClient(b.Client()).FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if o, ok := offsets.Lookup(topic, partition); ok {
			commit = Commit{Offset: o.At, Metadata: o.Metadata}
			return o.Err
		}
		return err
	})
	return commit
}

// SetCommitted stores a commit for a group that has no live members.
func SetCommitted(tb testing.TB, b Broker, group, topic string, partition int32, c Commit) {
	tb.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: c.Offset, LeaderEpoch: -1, Metadata: c.Metadata})
	must(tb, "commit for group "+group, func(ctx context.Context) error {
		return kadm.NewClient(b.Client()).CommitAllOffsets(ctx, group, offsets)
	})
}

// DeleteRecords purges a partition so that its log starts at offset.
func DeleteRecords(tb testing.TB, b Broker, topic string, partition int32, offset int64) {
	tb.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	must(tb, "delete records of "+topic, func(ctx context.Context) error {
		deleted, err := kadm.NewClient(b.Client()).DeleteRecords(ctx, offsets)
		return errors.Join(err, deleted.Error())
	})
}

// must does not use the test's context, so that helpers work in cleanups too.
func must(tb testing.TB, what string, do func(context.Context) error) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := do(ctx); err != nil {
		tb.Fatalf("%s: %v", what, err)
	}
}

// retry calls try until it succeeds or ctx ends.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}
