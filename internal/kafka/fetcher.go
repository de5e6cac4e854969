package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// idleWait is how long a broker may hold a fetch when there is no data. A stream
// that is opened or resumed waits for that fetch.
const idleWait = 200 * time.Millisecond

// Fetcher polls franz-go's consumer, and fills the streams. Only its goroutine
// changes what franz-go consumes, so no poll can hand a stream a former one's records.
type Fetcher struct {
	c      *Client
	unpack *boundedDecompressor

	// Owned by the goroutine.
	consumed map[Partition]bool // what franz-go has a position for; paused once its stream is over
	polledAt time.Time

	// mu guards the rest, and the streams. franz-go's hooks take it, so it is never held in a call of franz-go.
	mu        sync.Mutex
	interrupt context.CancelFunc // makes the goroutine look again
	delaying  bool               // it is waiting for a reader to need data

	opened   []*Stream             // not yet given to franz-go
	streams  map[Partition]*Stream // given to it, and not over
	busy     map[*Stream]bool      // of those, all that are paused, have a queue, or have more to fetch
	toPause  map[string][]int32
	favoured *Stream // the one for which others are paused, or nil

	budget, queued int
	quickReaders   int // how many quick readers have more to fetch
	sizer          sizer
	brokers        map[int32]health
	serving        map[int32]bool // brokers that have sent records
}

func newFetcher(c *Client, u unpacker) *Fetcher {
	return &Fetcher{
		c: c, unpack: &boundedDecompressor{unpacker: u}, consumed: map[Partition]bool{}, interrupt: func() {},
		streams: map[Partition]*Stream{}, busy: map[*Stream]bool{}, toPause: map[string][]int32{},
		brokers: map[int32]health{}, serving: map[int32]bool{},
	}
}

func (f *Fetcher) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // the default skips a purge
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that a position can pass a transaction's end
		kgo.KeepRetryableFetchErrors(),
		kgo.FetchMaxWait(idleWait),
		kgo.WithDecompressor(f.unpack),
		kgo.BrokerMaxReadBytes(1 << 30), // a large record must arrive, so that the error can name its offset
		kgo.WithHooks(fetchHooks{f}),
		// A declined batch waits out the first of these.
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(5*time.Millisecond<<min(tries, 8), time.Second) }),
	}
}

// Fetch starts the client's fetcher, whose streams share budget bytes. Call it once.
func (c *Client) Fetch(budget int) *Fetcher {
	f := c.fetcher
	f.mu.Lock()
	f.budget = budget
	f.mu.Unlock()
	c.spawn(func() {
		for c.ctx.Err() == nil {
			f.step()
		}
	})
	return f
}

// step tells franz-go what has changed, and then waits or polls.
func (f *Fetcher) step() {
	ctx, cancel := context.WithCancel(f.c.ctx)
	defer cancel()
	f.mu.Lock()
	f.interrupt = cancel
	opened := f.opened
	f.opened = nil
	f.mu.Unlock()
	f.applyPauses() // before anything is resumed or opened again, or they would undo that
	if len(opened) > 0 {
		f.consume(opened)
	}

	f.mu.Lock()
	now := time.Now()
	resumed := f.resume(now)
	wait := f.polledAt.Add(f.delay(now)).Sub(now)
	if f.delaying = wait > 0; !f.delaying {
		f.pauseFull(now)
	}
	response, partition := f.resize()
	f.mu.Unlock()
	f.c.records.UpdateFetchMaxBytes(response, partition)
	if len(resumed) > 0 {
		f.c.records.ResumeFetchPartitions(resumed)
	}
	f.applyPauses()

	if wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		return
	}
	if fetches := f.c.records.PollFetches(ctx); !errors.Is(fetches.Err0(), context.Canceled) || len(fetches) > 1 {
		f.accept(fetches, time.Since(now))
	}
}

func (f *Fetcher) applyPauses() {
	f.mu.Lock()
	paused := f.toPause
	if len(paused) == 0 {
		f.mu.Unlock()
		return
	}
	f.toPause = map[string][]int32{}
	f.mu.Unlock()
	f.c.records.PauseFetchPartitions(paused)
}

// consume gives new streams to franz-go.
func (f *Fetcher) consume(opened []*Stream) {
	for _, s := range opened {
		if f.consumed[s.p] {
			f.removeFinished()
			break
		}
	}

	offsets, unpause := map[string]map[int32]kgo.Offset{}, map[string][]int32{}
	f.mu.Lock()
	for _, s := range opened {
		if s.finished {
			continue
		}
		if offsets[s.p.Topic] == nil {
			offsets[s.p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[s.p.Topic][s.p.ID], unpause[s.p.Topic] = s.first, append(unpause[s.p.Topic], s.p.ID)
		f.streams[s.p], f.busy[s], f.consumed[s.p] = s, true, true
	}
	response, partition := f.resize()
	f.mu.Unlock()
	f.c.records.UpdateFetchMaxBytes(response, partition)
	f.c.records.ResumeFetchPartitions(unpause)
	f.c.records.AddConsumePartitions(offsets)
}

// removeFinished makes franz-go forget the partitions whose streams are over. That
// cancels every fetch in flight, so it is put off until one of them is opened again.
func (f *Fetcher) removeFinished() {
	finished := map[string][]int32{}
	f.mu.Lock()
	for p := range f.consumed {
		if f.streams[p] == nil {
			finished[p.Topic] = append(finished[p.Topic], p.ID)
			delete(f.consumed, p)
		}
	}
	f.mu.Unlock()
	f.c.records.RemoveConsumePartitions(finished)
	// Their errors outlive that, and must not reach the new streams.
	f.accept(f.c.records.PollFetches(nil), 0) //nolint:staticcheck // franz-go's way to poll without waiting
}

// accept shares out what a poll returned after waiting for wait.
func (f *Fetcher) accept(fetches kgo.Fetches, wait time.Duration) {
	f.unpack.spent.Store(0)
	f.polledAt = time.Now()
	f.pauseAhead(fetches)

	var arrivals []arrival
	var failures []kgo.FetchTopicPartition
	for _, fetch := range fetches {
		shared := len(fetch.Topics) > 1 || len(fetch.Topics) == 1 && len(fetch.Topics[0].Partitions) > 1
		kgo.Fetches{fetch}.EachPartition(func(p kgo.FetchTopicPartition) {
			if len(p.Records) > 0 {
				arrivals = append(arrivals, newArrival(p, shared))
			}
			if p.Err != nil {
				failures = append(failures, p)
			}
		})
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	// franz-go reads on in a log that was cut, and reports the cut after those records.
	for _, p := range failures {
		if cut, ok := errors.AsType[*kgo.ErrDataLoss](p.Err); ok {
			if s := f.streams[Partition{p.Topic, p.Partition}]; s != nil {
				s.finish(&ChangedError{Reason: cutAt(cut.ResetTo, cut.ConsumedTo)})
			}
		}
	}
	backlog, starved, answered := false, false, map[int32]bool{}
	for _, a := range arrivals {
		if s := f.streams[a.p]; s != nil {
			if s.behind() {
				backlog, starved = true, starved || s.waiting
			}
			s.push(a)
			answered[s.servedBy] = true
		}
	}
	f.takeTurns(answered, len(arrivals))
	for _, p := range failures {
		f.fail(p)
	}
	if f.sizer.polled(); backlog {
		f.sizer.adapt(starved, wait)
	}
}

// pauseAhead pauses each busy reader's stream that these records will fill. The poll
// has just released the next fetch, and what that brings for a paused partition is
// fetched twice. So this comes before all else, and mostly gets there first.
func (f *Fetcher) pauseAhead(fetches kgo.Fetches) {
	f.mu.Lock()
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if s := f.streams[Partition{p.Topic, p.Partition}]; s != nil && len(p.Records) > 0 && !s.paused && !s.waiting {
			if s.overflows(memoryOf(p.Records...), f.polledAt) {
				f.busy[s] = true
				s.pause(f.polledAt)
			}
		}
	})
	f.mu.Unlock()
	f.applyPauses()
}

// fail passes an error to the streams that it concerns: one, a topic's, or all.
func (f *Fetcher) fail(p kgo.FetchTopicPartition) {
	if p.Partition >= 0 {
		if s := f.streams[Partition{p.Topic, p.Partition}]; s != nil {
			f.failStream(s, p)
		}
		return
	}
	for _, s := range f.streams {
		if p.Topic == "" || p.Topic == s.p.Topic {
			f.failStream(s, p)
		}
	}
}

func (f *Fetcher) failStream(s *Stream, p kgo.FetchTopicPartition) {
	switch err := p.Err; {
	case errors.Is(err, errAllowanceSpent):
	case Fatal(err):
		s.finish(err)
	case errors.Is(err, kerr.OffsetOutOfRange), errors.Is(err, kerr.UnknownTopicOrPartition),
		errors.Is(err, kerr.UnknownTopicID), errors.Is(err, kerr.InconsistentTopicID):
		s.finish(fmt.Errorf("%w: %w", ErrDenied, err))
	case !FromBroker(err) && p.HighWatermark > 0: // the broker answered, and franz-go cannot read it
		s.finish(f.unpack.explain(s.fetched, err))
	default:
		s.health.failing.extend(time.Now(), partitionErrorLasts)
		s.health.err = err
	}
}
