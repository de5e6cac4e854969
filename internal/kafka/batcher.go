package kafka

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// gatherDelay is how long a question waits for others to share its request.
const gatherDelay = 2 * time.Millisecond

type none = struct{}

// Answer is what a request gave for one partition.
type Answer[A any] struct {
	Value A
	Err   error
}

// errAskAgain is an answer that puts its question into the next request.
var errAskAgain = errors.New("the response had no room for this partition")

// batcher joins questions of type Q about partitions into requests. Each lane,
// such as a broker, has one request in flight, so a silent one delays no other.
type batcher[Lane, Q comparable, A any] struct {
	c *Client
	// send makes one request. A partition that its map lacks gets its error.
	send          func(Lane, map[Partition]Q) (map[Partition]Answer[A], error)
	maxPartitions int // in one request, or 0 for any number

	mu sync.Mutex
	// lanes has an entry for as long as that lane's goroutine runs.
	lanes map[Lane][]question[Q, A]
}

type question[Q comparable, A any] struct {
	ctx   context.Context
	p     Partition
	q     Q
	reply chan<- reply[A] // has room for it
}

type reply[A any] struct {
	p Partition
	Answer[A]
}

func (b *batcher[Lane, Q, A]) init(c *Client, send func(Lane, map[Partition]Q) (map[Partition]Answer[A], error)) {
	b.c, b.send, b.lanes = c, send, map[Lane][]question[Q, A]{}
}

// ask puts q to each partition's lane, and gives an answer for every one. When
// ctx ends, those that are still open get its error.
func (b *batcher[Lane, Q, A]) ask(ctx context.Context, laneOf func(Partition) Lane, q Q, partitions ...Partition) map[Partition]Answer[A] {
	replies := make(chan reply[A], len(partitions))
	for _, p := range partitions {
		b.enqueue(laneOf(p), question[Q, A]{ctx, p, q, replies})
	}
	answers := make(map[Partition]Answer[A], len(partitions))
	for range partitions {
		select {
		case r := <-replies:
			answers[r.p] = r.Answer
			continue
		case <-ctx.Done():
		case <-b.c.ctx.Done():
		}
		break
	}
	for _, p := range partitions {
		if _, ok := answers[p]; !ok {
			answers[p] = Answer[A]{Err: cmp.Or(ctx.Err(), kgo.ErrClientClosed)}
		}
	}
	return answers
}

func (b *batcher[Lane, Q, A]) enqueue(lane Lane, q question[Q, A]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting, running := b.lanes[lane]
	b.lanes[lane] = append(waiting, q)
	if !running {
		b.c.spawn(func() { b.serve(lane) })
	}
}

func (b *batcher[Lane, Q, A]) serve(lane Lane) {
	for b.c.ctx.Err() == nil {
		time.Sleep(gatherDelay)
		taken, request := b.take(lane)
		if len(taken) == 0 {
			return
		}
		answers, err := b.send(lane, request)
		for _, q := range taken {
			a, ok := answers[q.p]
			if !ok {
				a.Err = cmp.Or(err, errNoAnswer)
			}
			if errors.Is(a.Err, errAskAgain) {
				b.enqueue(lane, q)
			} else {
				q.reply <- reply[A]{q.p, a}
			}
		}
	}
}

// take removes the questions of the next request from a lane, or ends the lane.
// A request names a partition once, so equal questions share an answer and others wait.
func (b *batcher[Lane, Q, A]) take(lane Lane) (taken []question[Q, A], request map[Partition]Q) {
	b.mu.Lock()
	defer b.mu.Unlock()
	request = map[Partition]Q{}
	var left []question[Q, A]
	for _, q := range b.lanes[lane] {
		switch asked, named := request[q.p]; {
		case q.ctx.Err() != nil:
		case named && asked != q.q, !named && b.maxPartitions > 0 && len(request) == b.maxPartitions:
			left = append(left, q)
		default:
			taken, request[q.p] = append(taken, q), q.q
		}
	}
	if b.lanes[lane] = left; len(taken) == 0 {
		delete(b.lanes, lane)
	}
	return taken, request
}

// answer pairs a value with the error code that came with it.
func answer[A any](value A, code int16) Answer[A] { return Answer[A]{value, kerr.ErrorForCode(code)} }

// byTopic groups the partitions of a request as the protocol does.
func byTopic[Q any](request map[Partition]Q) map[string][]int32 {
	topics := map[string][]int32{}
	for p := range request {
		topics[p.Topic] = append(topics[p.Topic], p.ID)
	}
	return topics
}
