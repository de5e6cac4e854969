package consumer

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// alone is fake for a test that keeps the processors busy, and would upset the timing of others.
func alone(t *testing.T, partitions int) *rig {
	return newRig(t, testkafka.Fake(t, testkafka.Options{}), partitions, nil)
}

// sendToAll writes a script to each of the first n partitions.
func (r *rig) sendToAll(n int32, script string) {
	var records []*kgo.Record
	for p := range n {
		for word := range strings.FieldsSeq(script) {
			records = append(records, testkafka.Records(r.topic, p, mongoRecord(word))...)
		}
	}
	testkafka.Produce(r, r.broker, records...)
}

func TestManyPartitionsShareTheirRequests(t *testing.T) {
	const partitions = 500
	r := alone(t, partitions)
	r.sendToAll(partitions, "old ! a")
	var requests, listed atomic.Int64
	for _, key := range []kmsg.Key{kmsg.ListOffsets, kmsg.OffsetFetch, kmsg.OffsetCommit, kmsg.Fetch, kmsg.DescribeConfigs, kmsg.DescribeLogDirs} {
		r.intercept(key, func(req kmsg.Request) kmsg.Response {
			if list, ok := req.(*kmsg.ListOffsetsRequest); ok {
				listed.Add(int64(len(list.Topics[0].Partitions)))
			}
			requests.Add(1)
			return nil
		})
	}
	r.cfg.Start = Latest() // which also looks for a checkpoint, and commits it
	r.ok(r.drain(r.each(nil)))
	if len(r.events()) != partitions || requests.Load() > partitions/2 || listed.Load() > 20*partitions {
		t.Errorf("%d events took %d requests, which listed %d offsets", len(r.events()), requests.Load(), listed.Load())
	}
	requests.Store(0)
	if report := r.report(); slices.ContainsFunc(report, func(s PartitionStatus) bool { return s.Lag != 1 || s.LagTime == 0 }) || requests.Load() > partitions/5 {
		t.Errorf("%d requests gave %+v", requests.Load(), report[0])
	}
}

func TestLargeBatchesShareAReportsRequests(t *testing.T) {
	const partitions = 100
	r := alone(t, partitions)
	for p := range int32(partitions) {
		testkafka.Produce(r, r.broker, testkafka.Records(r.topic, p, mongoInsert("a", 2*probeBytes))...)
	}
	var fetches atomic.Int64
	r.intercept(kmsg.Fetch, func(kmsg.Request) kmsg.Response { fetches.Add(1); return nil })
	if report := r.report(); slices.ContainsFunc(report, func(s PartitionStatus) bool { return s.LagTime == 0 }) || fetches.Load() > partitions/3 {
		t.Errorf("%d fetches gave %+v", fetches.Load(), report[0])
	}
}

func TestLargeRowsInOnePartitionDoNotFloodTheOthers(t *testing.T) {
	const partitions = 11
	r := alone(t, partitions)
	r.cfg.BufferBytes, r.cfg.StopGrace = 4<<20, often
	for range 20 {
		r.sendLarge(0, "large", 2<<20)
		for p := range int32(10 * (partitions - 1)) {
			r.sendLarge(1+p/10, "small", 10_000)
		}
	}
	late := r.cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, Topic: r.topic, Partitions: []int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, Err: kerr.ReplicaNotAvailable, Count: -1,
	})
	m := r.start(Each(func(ctx context.Context, _ codec.Event) error {
		<-ctx.Done()
		return nil
	}))
	r.eventually("a large row", func() bool { s := m.Status().Partitions; return len(s) > 0 && s[0].QueuedBytes > 0 })
	late.Remove()
	var queued int
	r.eventually("every queue to fill", func() bool {
		queued = 0
		return !slices.ContainsFunc(m.Status().Partitions, func(s PartitionStatus) bool {
			queued += s.QueuedBytes
			return s.QueuedBytes == 0
		})
	})
	if queued > 2*r.cfg.BufferBytes {
		t.Errorf("%d bytes are queued", queued)
	}
}

func TestIdlePartitionsDoNotShrinkABusyOnesFetches(t *testing.T) {
	const partitions, rows, size = 500, 400, 50_000
	r := alone(t, partitions)
	r.link().SetRoundTrip(often / 2)
	r.sendToAll(partitions, "!")
	for range rows {
		testkafka.Produce(r, r.broker, testkafka.Records(r.topic, 0, mongoInsert("a", size))...)
	}
	var fetches atomic.Int64
	r.intercept(kmsg.Fetch, func(req kmsg.Request) kmsg.Response {
		for _, t := range req.(*kmsg.FetchRequest).Topics {
			if slices.ContainsFunc(t.Partitions, func(p kmsg.FetchRequestTopicPartition) bool { return p.Partition == 0 }) {
				fetches.Add(1)
			}
		}
		return nil
	})
	r.ok(r.drain(r.each(nil)))
	if len(r.events()) != rows || fetches.Load() > 2*rows*size>>20 {
		t.Errorf("%d rows took %d fetches", len(r.events()), fetches.Load())
	}
}

// batchWatcher points at the first batch that is fetched, without keeping it alive.
type batchWatcher struct {
	batch atomic.Pointer[weak.Pointer[byte]]
}

func (w *batchWatcher) OnFetchRecordBuffered(r *kgo.Record) {
	w.batch.CompareAndSwap(nil, new(weak.Make(&r.Value[0])))
}

func TestIdlePartitionLetsGoOfItsLastBatch(t *testing.T) {
	all := append(systems(t), system{format: dts.MongoDB(), row: func(i int) codec.Record { return codec.Record{Value: []byte(mongoInsert("a", i))} }})
	for format, wire := range map[*codec.Format]dtswire.Format{new(dts.Protobuf()): dtswire.Protobuf, new(dts.Avro()): dtswire.Avro, new(dts.JSON()): dtswire.JSON} {
		encoder := dtswire.NewEncoder(wire)
		all = append(all, system{format: *format, row: func(i int) codec.Record {
			records, _ := encoder.Encode(accounts.Insert(i, "x"))
			return records[0]
		}})
	}
	for _, c := range all {
		t.Run(c.format.Name, func(t *testing.T) {
			r := fake(t, 1)
			var watcher batchWatcher
			r.cfg.Format, r.cfg.CheckpointEvery, r.cfg.KafkaOptions = c.format, time.Hour, append(r.cfg.KafkaOptions, kgo.WithHooks(&watcher))
			var records []*kgo.Record
			for i := range 300 {
				row := c.row(i)
				records = append(records, &kgo.Record{Topic: r.topic, Key: row.Key, Value: row.Value})
			}
			testkafka.ProduceCompressed(r, r.broker, kgo.ZstdCompression(), records...)
			m := r.start(Each(func(context.Context, codec.Event) error { return nil }))
			r.eventually("the last row", func() bool { s := m.Status().Partitions; return len(s) == 1 && s[0].Position == 300 })
			collections := time.Tick(often) // any more would starve the other tests
			r.eventually("the batch to be freed", func() bool {
				<-collections
				runtime.GC()
				return watcher.batch.Load().Value() == nil
			})
		})
	}
}
