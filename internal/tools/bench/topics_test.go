//go:build integration

package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// wideBroker starts a broker for thousands of partitions, on which the usual
// retention check, twice a second, would take much of a core.
func wideBroker(b *testing.B) testkafka.Broker {
	return testkafka.Kafka(b, testkafka.Options{Properties: map[string]string{"log.retention.check.interval.ms": "300000"}})
}

// shared returns a function that calls create on first use, so that a
// sub-benchmark that is run alone makes only the topics that it reads.
func shared[T any](create func(*testing.B) *T) func(*testing.B) *T {
	var made *T
	return func(b *testing.B) *T {
		if made == nil {
			made = create(b)
		}
		return made
	}
}

// A loadedTopic is a topic with a backlog.
type loadedTopic struct {
	name        string
	events      int
	raw, stored atomic.Int64 // the bytes of its batches, before and after compression
}

// OnProduceBatchWritten is a franz-go hook.
func (l *loadedTopic) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.ProduceBatchMetrics) {
	l.raw.Add(int64(m.UncompressedBytes))
	l.stored.Add(int64(m.CompressedBytes))
}

// load creates a topic whose partitions each hold perPartition rows from a cycle
// of samples. Rows go in batches of about 150 KB, or alone if they are larger.
// A checkpoint in a batch of its own follows every 3 MB.
func load(b *testing.B, broker testkafka.Broker, partitions, perPartition int, samples [][]byte, compression kgo.CompressionCodec) *loadedTopic {
	l := &loadedTopic{name: testkafka.CreateTopic(b, broker, partitions, nil), events: partitions * perPartition}
	producer := newProducer(b, broker, kgo.ProducerBatchCompression(compression), kgo.ProducerBatchMaxBytes(2*largeRowBytes), kgo.WithHooks(l))
	defer producer.Close()
	ctx, cancel := context.WithTimeout(b.Context(), trialLimit)
	defer cancel()
	for p := range int32(partitions) {
		var batch [][]byte
		var inBatch, sinceCheckpoint int
		for i := range perPartition {
			value := samples[i%len(samples)]
			batch, inBatch = append(batch, value), inBatch+len(value)
			if inBatch < 150_000 && i < perPartition-1 {
				continue
			}
			check(b, producer.ProduceSync(ctx, testkafka.Records(l.name, p, batch...)...).FirstErr())
			if sinceCheckpoint += inBatch; sinceCheckpoint >= largeRowBytes {
				check(b, producer.ProduceSync(ctx, testkafka.Records(l.name, p, mongoCheckpoint)...).FirstErr())
				sinceCheckpoint = 0
			}
			batch, inBatch = nil, 0
		}
	}
	return l
}

func newProducer(b *testing.B, broker testkafka.Broker, opts ...kgo.Opt) *kgo.Client {
	producer, err := kgo.NewClient(append(append(broker.ClientOpts(), kgo.RecordPartitioner(kgo.ManualPartitioner())), opts...)...)
	check(b, err)
	return producer
}

const largeRowBytes = 3_000_000

// largeRows returns a row that cannot be compressed.
func largeRows() [][]byte {
	value := make([]byte, largeRowBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // it never fails
	return [][]byte{value}
}

// mongoRows returns inserts of about 750 bytes that dts.MongoDB can decode.
func mongoRows() [][]byte {
	rows := make([][]byte, 1000)
	for i := range rows {
		rows[i], _ = mongoEvent(i, 2)
	}
	return rows
}

// variedRows returns mongoRows with random customers and notes. As they are, they
// differ only in a counter, and compress far better than real rows.
func variedRows() [][]byte {
	const note = "leave it at the front desk, and ring the bell twice, please"
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields(note)
	rows := mongoRows()
	for i, value := range rows {
		random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		rows[i] = []byte(strings.NewReplacer(
			note, fmt.Sprintf("%s %016x%016x", strings.Join(words[:6], " "), random.Uint64(), random.Uint64()),
			fmt.Sprint(1_000_000_000+i), fmt.Sprint(random.Int32()),
		).Replace(string(value)))
	}
	return rows
}

// A wideTopic has many partitions with little in them.
type wideTopic struct {
	broker     testkafka.Broker
	name       string
	partitions int
	rows       int          // in all partitions together
	writes     atomic.Int64 // how often feed has sent rows
}

// newWideTopic creates a topic with a row and a checkpoint in each partition.
func newWideTopic(b *testing.B, broker testkafka.Broker, partitions int) *wideTopic {
	w := &wideTopic{broker: broker, name: testkafka.CreateTopic(b, broker, partitions, nil), partitions: partitions}
	w.addRows(b)
	return w
}

// addRows appends a row and a checkpoint to each partition.
func (w *wideTopic) addRows(b *testing.B) {
	value, _ := mongoEvent(1, 2)
	var records []*kgo.Record
	for p := range int32(w.partitions) {
		records = append(records, testkafka.Records(w.name, p, value, mongoCheckpoint)...)
	}
	testkafka.Produce(b, w.broker, records...)
	w.rows += w.partitions
}

func (w *wideTopic) admin() *kadm.Client { return kadm.NewClient(w.broker.Client()) }

func (w *wideTopic) ends(b *testing.B) kadm.Offsets {
	ends, err := w.admin().ListEndOffsets(b.Context(), w.name)
	check(b, errors.Join(err, ends.Error()))
	return ends.Offsets()
}

// trialFromEnd returns a trial whose group skips what the topic holds now.
func (w *wideTopic) trialFromEnd(b *testing.B) *trial {
	t := newTrial(b, w.broker.Addrs(), w.name)
	check(b, w.admin().CommitAllOffsets(t.ctx, t.group, w.ends(b)))
	return t
}

// feed gives each partition a row every second and a checkpoint every 10 s, until
// stop is called, which returns the number of rows. Both are spread evenly over
// time, in up to 200 produce requests a second.
func (w *wideTopic) feed(b *testing.B) (stop func() (rows int)) {
	producer := newProducer(b, w.broker, kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20))
	b.Cleanup(producer.Close)
	value, _ := mongoEvent(1, 2)
	var rows int
	var stopping atomic.Bool
	done := make(chan error, 1)
	go func() {
		ctx, start := b.Context(), time.Now()
		var err error
		for tick := time.Tick(5 * time.Millisecond); err == nil && !stopping.Load(); <-tick {
			sent := kgo.AbortingFirstErrPromise(producer)
			for due := int(time.Since(start).Seconds() * float64(w.partitions)); rows < due; rows++ {
				second, p := rows/w.partitions, rows%w.partitions
				producer.Produce(ctx, &kgo.Record{Topic: w.name, Partition: int32(p), Value: value}, sent.Promise())
				if (second+p)%10 == 0 {
					producer.Produce(ctx, &kgo.Record{Topic: w.name, Partition: int32(p), Value: mongoCheckpoint}, sent.Promise())
				}
			}
			w.writes.Add(1)
			if err = producer.Flush(ctx); err == nil {
				err = sent.Err()
			}
		}
		done <- err
	}()
	return func() int {
		stopping.Store(true)
		select {
		case err := <-done:
			check(b, err)
		case <-time.After(stopLimit):
			b.Fatalf("the producer did not stop within %v", stopLimit)
		}
		w.rows += rows
		return rows
	}
}
