package consumer

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// link puts a simulated network between the consumer and its brokers.
func (r *rig) link() *testkafka.Link {
	link := testkafka.NewLink(r)
	link.Dial = r.dial
	r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, link.Opt())
	return link
}

func (r *rig) sendLarge(p int32, key string, size int) {
	r.produce(p, codec.Record{Value: []byte(mongoInsert(key, size))})
}

// Each row takes longer than franz-go's deadline for a whole response.
func TestLargeRowsCrossAThinLinkOnce(t *testing.T) {
	const size, rows = 3 << 20, 4
	onFakeClock(t, 2, func(r *rig) {
		link := r.link()
		link.SetRate(2_000_000)
		r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.RequestTimeoutOverhead(time.Second))
		for i := range int32(rows) {
			r.sendLarge(i%2, "a", size)
			r.send(i%2, "!")
		}
		r.ok(r.drain(r.each(nil)))
		r.expect("a a a a")
		r.validate()
		if got := link.Received(); got > rows*size*11/10 {
			r.Errorf("%d bytes of rows took %d on the link", rows*size, got)
		}
	}, kafka26())
}

func TestBacklogCrossesAThinLink(t *testing.T) {
	onFakeClock(t, 8, func(r *rig) {
		r.link().SetRate(1_200_000)
		for p := range int32(8) {
			for range 40 {
				r.sendLarge(p, "a", 15_000)
			}
		}
		r.ok(r.drain(r.each(nil)))
		r.expect(strings.TrimSpace(strings.Repeat("a ", 8*40)))
	})
}

func TestLargeBatchIsNotStarvedByABusyNeighbour(t *testing.T) {
	onFakeClock(t, 2, func(r *rig) {
		r.link().SetRoundTrip(2 * often) // so that every fetch finds data in partition 0
		r.cfg.StallAfter = 4 * time.Second
		r.start(r.each(nil))
		r.repeat(func() { r.send(0, "!") })
		r.send(1, "a")
		r.await("a")
		r.eventually("the neighbour", func() bool { return r.committed(0) > 5 })
		r.sendLarge(1, "large", 3<<20)
		r.await("large")
	})
}

// throttle answers fetches as Kafka does over a quota, while active says so.
func (r *rig) throttle(active func() bool) {
	r.intercept(kmsg.Fetch, func(req kmsg.Request) kmsg.Response {
		if !active() {
			return nil
		}
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.ThrottleMillis = 200
		return resp
	})
}

func TestQuotaIsNamed(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = 3 * time.Second
		var lifted atomic.Bool
		r.throttle(func() bool { return !lifted.Load() })
		r.send(0, "a !")
		m := r.start(r.each(nil))
		r.awaitStall(m, Throttled, "quota", "2 offsets")
		if s := m.Status().Partitions[0]; s.Lag != 2 || s.Idle || s.Forecast.Risk != RiskUnknown || len(r.noticed(Stalled)) != 1 {
			r.Errorf("the status is %+v, with the notices %+v", s, r.noticed(""))
		}
		lifted.Store(true)
		r.await("a")
		r.awaitNotice(Recovered)
	})
}

func TestPartitionWithNoLeaderHoldsUpOnlyItself(t *testing.T) {
	onFakeClock(t, 2, func(r *rig) {
		r.cfg.StallAfter, r.cfg.UntilEnd, r.cfg.Start = time.Second, true, Latest()
		r.sendAt(0, time.Now().Add(-time.Minute), "! a")
		r.sendAt(1, time.Now().Add(-time.Minute), "old ! b")
		fault := r.cluster.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Topic: r.topic, Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1,
		})
		m := r.start(r.each(nil))
		r.await("a")
		r.awaitStall(m, NoLeader, r.topic+"/1")
		if report := r.report(); report[0].Lag != 1 || report[0].Stall.Cause != "" || report[1].Stall.Cause != NoLeader || report[1].Forecast.Risk != RiskUnknown {
			r.Errorf("the report is %+v", report)
		}
		r.send(1, "! c !") // written since Run began, so Latest must not skip it
		fault.Remove()
		r.ok(m.wait())
		r.expect("b c")
	})
}

// countingHook is what kotel and kprom are to franz-go.
type countingHook struct{ clients, records atomic.Int32 }

func (h *countingHook) OnNewClient(*kgo.Client)           { h.clients.Add(1) }
func (h *countingHook) OnFetchRecordBuffered(*kgo.Record) { h.records.Add(1) }

func TestHooksSeeOneClientAndItsRecords(t *testing.T) {
	r := fake(t, 1)
	var hook countingHook
	var rack atomic.Value
	r.intercept(kmsg.Fetch, func(req kmsg.Request) kmsg.Response { rack.Store(req.(*kmsg.FetchRequest).Rack); return nil })
	r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.WithHooks(&hook), kgo.Rack("east"))
	r.send(0, "a !")
	r.ok(r.drain(r.each(nil)))
	if hook.clients.Load() != 1 || hook.records.Load() != 2 || rack.Load() != "east" {
		t.Errorf("%d clients and %d records, from rack %q", hook.clients.Load(), hook.records.Load(), rack.Load())
	}
}

func TestOptionsCannotMakeAFetchSkip(t *testing.T) {
	r := fake(t, 1)
	r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	purgeWhileRunning(r)
}

// Kafka behaves so while its inter-broker protocol is older than 2.8.
func TestNewFetchVersionWithoutTopicIDs(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a ! b")
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r.broker.Client())
	r.ok(err)
	r.intercept(kmsg.Metadata, func(req kmsg.Request) kmsg.Response {
		resp := *metadata
		resp.Version, resp.Topics = req.GetVersion(), []kmsg.MetadataResponseTopic{metadata.Topics[0]}
		resp.Topics[0].TopicID = [16]byte{}
		return &resp
	})
	r.cfg.Start = Latest() // which reads the log apart from the stream
	r.ok(r.drain(r.each(nil)))
	r.expect("b")
	if s := r.report()[0]; s.Committed != 2 || s.Lag != 1 || s.Stall.Cause != "" {
		t.Errorf("the status is %+v", s)
	}
}

// It arrives while its partition is paused, if the pause comes after the fetch began.
func TestBatchThatExpandsPastTheLimit(t *testing.T) {
	r := fake(t, 1)
	r.cfg.Limits.MessageBytes, r.cfg.BufferBytes = 1<<20, 1
	r.send(0, "a !")
	r.sendLarge(0, "b", 500_000)
	r.sendLarge(0, "c", 500_000)
	testkafka.ProduceCompressed(r, r.broker, kgo.ZstdCompression(), testkafka.Records(r.topic, 0, mongoInsert("d", 20<<20))...)
	slow := r.each(slowBy(300 * time.Millisecond))
	_ = failsWith[*DecodeError](r, r.drain(slow), "offset 4", "Limits.MessageBytes")
	r.expect("a b c")
	r.expectCommit(0, 2)
}

// decompressed counts what franz-go has decompressed and the handler has not seen.
type decompressed struct{ bytes atomic.Int64 }

func (d *decompressed) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	if m.NumRecords > 0 {
		d.bytes.Add(int64(m.UncompressedBytes))
	}
}

func TestCompressedBacklogIsNotAllOpenedAtOnce(t *testing.T) {
	const batches, size = 100, 500_000
	r := alone(t, 4)
	var opened decompressed
	r.cfg.BufferBytes, r.cfg.KafkaOptions = 4<<20, append(r.cfg.KafkaOptions, kgo.WithHooks(&opened))
	for i := range int32(batches) {
		testkafka.ProduceCompressed(r, r.broker, kgo.ZstdCompression(), testkafka.Records(r.topic, i%4, mongoInsert("a", size))...)
	}
	var first, handled atomic.Int64
	r.ok(r.drain(Each(func(context.Context, codec.Event) error {
		first.CompareAndSwap(0, opened.bytes.Load())
		handled.Add(1)
		return nil
	})))
	if handled.Load() != batches || first.Load() > int64(2*r.cfg.BufferBytes) {
		t.Errorf("%d events, the first after %d bytes were decompressed", handled.Load(), first.Load())
	}
}

func TestBrokenBatchEndsTheRun(t *testing.T) {
	r := fake(t, 1)
	id := r.cluster.TopicInfo(r.topic).TopicID
	r.send(0, "a !")
	m := r.start(r.each(nil))
	r.awaitCommit(0, 2)
	r.intercept(kmsg.Fetch, func(req kmsg.Request) kmsg.Response {
		batch := kmsg.RecordBatch{FirstOffset: 2, Length: 49, Magic: 2, CRC: 1}
		p := kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.RecordBatches = 3, batch.AppendTo(nil)
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{{TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return resp
	})
	_ = failsWith[*DecodeError](r, m.wait(), "offset 2", "crc")
}
