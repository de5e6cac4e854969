package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
)

const (
	readsPerRequest = 128
	readResponse    = 16 << 20
	// readWait gives tiered storage time to answer. A broker that has the records at hand does not wait.
	readWait = time.Second
	// readExpansion bounds what a Read decompresses, as a multiple of its size.
	readExpansion = 4
)

// ErrEmpty reports a fetch that returned nothing. Below the log's end, that does
// not mean that nothing is there: slow tiered storage answers so.
var ErrEmpty = errors.New("the broker returned no records")

// Unreadable reports whether err says that an offset is gone or its batch is broken.
func Unreadable(err error) bool {
	_, broken := errors.AsType[*BatchError](err)
	return broken || errors.Is(err, kerr.OffsetOutOfRange)
}

// Span is a part of a log to be read once, apart from any stream.
type Span struct {
	From  int64
	Bytes int32 // the first batch comes whole, however large
	// Open includes open and aborted transactions.
	Open bool
	// Markers includes the records that end transactions.
	Markers bool
}

// Sample is what a Read found.
type Sample struct {
	Next int64 // where the log goes on
	// Bytes and Records measure the batches that were opened, as the broker stores them.
	Bytes, Records int
}

type (
	readLane struct {
		broker    int32
		isolation int8
	}
	readQuestion struct {
		from  int64
		bytes int32
	}
	fetched = kmsg.FetchResponseTopicPartition
)

// Read fetches a span, and calls visit with each record until it returns false.
// It takes as long as the link needs, so give it no short deadline.
func (c *Client) Read(ctx context.Context, p Partition, span Span, visit func(*codec.Record) bool) (Sample, error) {
	records, sample, err := c.read(ctx, p, span)
	var converter converter
	for _, r := range records {
		if !visit(converter.convert(r)) {
			break
		}
	}
	return sample, err
}

func (c *Client) read(ctx context.Context, p Partition, span Span) ([]*kgo.Record, Sample, error) {
	opts := kgo.ProcessFetchPartitionOpts{Topic: p.Topic, Partition: p.ID, Offset: span.From, KeepControlRecords: span.Markers}
	isolation := readUncommitted
	if !span.Open {
		isolation, opts.IsolationLevel = readCommitted, kgo.ReadCommitted()
	}
	lane := func(p Partition) readLane { return readLane{c.Leader(p), isolation} }
	response, err := answerOrRefresh(ctx, c, p, c.reads.ask(ctx, lane, readQuestion{span.From, span.Bytes}, p))
	if err != nil {
		return nil, Sample{}, err
	}

	var sample Sample
	unpack := &boundedDecompressor{unpacker: c.fetcher.unpack.unpacker}
	unpack.allowance.Store(readExpansion * int64(span.Bytes))
	got, next := kgo.ProcessFetchPartition(opts, response, unpack, func(m kgo.FetchBatchMetrics) {
		if m.NumRecords > 0 {
			sample.Bytes, sample.Records = sample.Bytes+m.CompressedBytes+batchHeader, sample.Records+m.NumRecords
		}
	})
	switch sample.Next = next; {
	case next > span.From && (got.Err == nil || errors.Is(got.Err, errAllowanceSpent)):
	case got.Err != nil:
		return nil, sample, unpack.explain(next, got.Err)
	default:
		return nil, sample, ErrEmpty
	}
	return got.Records, sample, nil
}

// fetchByName is a fetch that needs no topic id, which some brokers with newer versions lack.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func (c *Client) sendReads(lane readLane, request map[Partition]readQuestion) (map[Partition]Answer[*fetched], error) {
	if lane.broker < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(readWait.Milliseconds()), 1, readResponse
	req.IsolationLevel, req.SessionEpoch = lane.isolation, -1
	for topic, ids := range byTopic(request) {
		t := kmsg.FetchRequestTopic{Topic: topic}
		for _, id := range ids {
			p, q := kmsg.NewFetchRequestTopicPartition(), request[Partition{topic, id}]
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id, q.from, max(q.bytes, c.readRoom.Load())
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	// Cancelling this would close the connection, and the streams' fetch with it.
	raw, err := c.records.Broker(int(lane.broker)).Request(c.ctx, fetchByName{req})
	if err != nil {
		return nil, err
	}
	resp := raw.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	answers := map[Partition]Answer[*fetched]{}
	largest := 0
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 || len(p.RecordBatches) > 0 {
				p.RecordBatches = slices.Clone(p.RecordBatches) // or a decoder could keep the whole response alive
				answers[Partition{t.Topic, p.Partition}], largest = answer(&p, p.ErrorCode), max(largest, len(p.RecordBatches))
			}
		}
	}
	switch {
	case len(answers) == len(request):
		c.readRoom.Store(0)
	case len(answers) > 0:
		// Only the first partition gets a batch that is over its limit, and the others' are probably as large.
		if largest > int(c.readRoom.Load()) {
			c.readRoom.Store(int32(min(largest+largest/4, readResponse)))
		}
	case resp.ThrottleMillis == 0:
		return nil, ErrEmpty
	}
	return answers, errAskAgain // franz-go waits out a throttle first
}
