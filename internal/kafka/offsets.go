package kafka

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bounds describes a log at one moment.
type Bounds struct {
	// The log can be read from Start up to, not including, End.
	Start, End int64
	// Written is one past its last record. An open transaction holds End below it.
	Written int64
	// Epoch is its leader's epoch, or -1 where the cluster cannot check one.
	Epoch int32
}

// The timestamps that ListOffsets gives a special meaning.
const (
	latest   = -1
	earliest = -2
)

const (
	readUncommitted int8 = iota
	readCommitted
)

// AllBounds answers for each partition by itself, so one with no leader fails alone.
func (c *Client) AllBounds(ctx context.Context, partitions ...Partition) map[Partition]Answer[Bounds] {
	return c.bounds.ask(ctx, c.Leader, none{}, partitions...)
}

// Bounds returns those of one log.
func (c *Client) Bounds(ctx context.Context, p Partition) (Bounds, error) {
	return answerOrRefresh(ctx, c, p, c.AllBounds(ctx, p))
}

func (c *Client) sendBounds(broker int32, request map[Partition]none) (map[Partition]Answer[Bounds], error) {
	var starts, ends, written map[Partition]Answer[listed]
	var errs [3]error
	var wg sync.WaitGroup
	topics := byTopic(request)
	all := func(at int64) func(Partition) int64 { return func(Partition) int64 { return at } }
	wg.Go(func() { starts, errs[0] = c.listOffsets(broker, topics, all(earliest), readUncommitted) })
	wg.Go(func() { ends, errs[1] = c.listOffsets(broker, topics, all(latest), readCommitted) })
	wg.Go(func() { written, errs[2] = c.listOffsets(broker, topics, all(latest), readUncommitted) })
	wg.Wait()

	answers := make(map[Partition]Answer[Bounds], len(request))
	for p, w := range written {
		start, hasStart := starts[p]
		end, hasEnd := ends[p]
		if !hasStart || !hasEnd {
			continue
		}
		// The three answers are from slightly different moments.
		b := Bounds{Start: start.Value.Offset, End: max(start.Value.Offset, end.Value.Offset), Epoch: -1}
		if b.Written = max(b.End, w.Value.Offset); c.versions.Load().epochs {
			b.Epoch = max(w.Value.LeaderEpoch, end.Value.LeaderEpoch)
		}
		answers[p] = Answer[Bounds]{b, cmp.Or(start.Err, end.Err, w.Err)}
	}
	return answers, cmp.Or(errs[:]...)
}

// Stamp is a record's offset and its timestamp in milliseconds.
type Stamp struct{ Offset, Milli int64 }

// FirstAt returns the first record that is stamped t or later. Its offset is -1 if there is none.
func (c *Client) FirstAt(ctx context.Context, p Partition, t time.Time) (Stamp, error) {
	return answerOrRefresh(ctx, c, p, c.times.ask(ctx, c.Leader, max(t.UnixMilli(), 0), p))
}

func (c *Client) sendTimes(broker int32, request map[Partition]int64) (map[Partition]Answer[Stamp], error) {
	found, err := c.listOffsets(broker, byTopic(request), func(p Partition) int64 { return request[p] }, readCommitted)
	answers := make(map[Partition]Answer[Stamp], len(found))
	for p, a := range found {
		answers[p] = Answer[Stamp]{Stamp{a.Value.Offset, a.Value.Timestamp}, a.Err}
	}
	return answers, err
}

type listed = *kmsg.ListOffsetsResponseTopicPartition

func (c *Client) listOffsets(broker int32, topics map[string][]int32, at func(Partition) int64, isolation int8) (map[Partition]Answer[listed], error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = isolation
	for topic, ids := range topics {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, id := range ids {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = id, at(Partition{topic, id})
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := askLeader(c, broker, req.RequestWith)
	if err != nil {
		return nil, err
	}
	answers := map[Partition]Answer[listed]{}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			answers[Partition{t.Topic, p.Partition}] = answer(p, p.ErrorCode)
		}
	}
	return answers, nil
}

// EpochEnd returns one past the last offset that the log keeps from a leader
// epoch and those before it, or -1 if the leader does not know.
func (c *Client) EpochEnd(ctx context.Context, p Partition, epoch int32) (int64, error) {
	return answerOrRefresh(ctx, c, p, c.epochEnds.ask(ctx, c.Leader, epoch, p))
}

func (c *Client) sendEpochEnds(broker int32, request map[Partition]int32) (map[Partition]Answer[int64], error) {
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	for topic, ids := range byTopic(request) {
		t := kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic}
		for _, id := range ids {
			p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
			p.Partition, p.LeaderEpoch = id, request[Partition{topic, id}]
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := askLeader(c, broker, req.RequestWith)
	if err != nil {
		return nil, err
	}
	answers := map[Partition]Answer[int64]{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answers[Partition{t.Topic, p.Partition}] = answer(p.EndOffset, p.ErrorCode)
		}
	}
	return answers, nil
}
