package consumer

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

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
	r := fake(t, partitions)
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

func TestIdlePartitionsDoNotShrinkABusyOnesFetches(t *testing.T) {
	const partitions, rows, size = 500, 400, 50_000
	r := fake(t, partitions)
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

func TestIdlePartitionLetsGoOfItsLastBatch(t *testing.T) {
	r := fake(t, 1)
	var mu sync.Mutex
	var seen []weak.Pointer[byte]
	testkafka.ProduceCompressed(r, r.broker, kgo.ZstdCompression(), testkafka.Records(r.topic, 0, slices.Repeat([]string{mongoInsert("a", 1000)}, 800)...)...)
	r.start(Each(func(_ context.Context, e codec.Event) error {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, weak.Make(&e.Raw[0]))
		return nil
	}))
	r.eventually("the batch to be freed", func() bool {
		mu.Lock()
		defer mu.Unlock()
		if len(seen) == 800 {
			runtime.GC()
		}
		return len(seen) == 800 && seen[0].Value() == nil
	})
}
