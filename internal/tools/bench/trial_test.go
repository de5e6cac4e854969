//go:build integration

package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

const (
	// trialLimit fails a consumer that is stuck. It is several times the longest trial.
	trialLimit = 3 * time.Minute
	// stopLimit is how long a member may take to leave.
	stopLimit = time.Minute
)

// A trial is one run of one group. It starts members, and keeps count of what they deliver.
type trial struct {
	subscription
	tb   testing.TB
	ctx  context.Context // ends at trialLimit, or when a member fails
	fail context.CancelCauseFunc
	link *testkafka.Link // nil for direct connections
	sink func(delivery)  // if set, runs before a delivery counts

	members []*member

	mu sync.Mutex
	tally
	partitions map[consumer.Partition]*partitionTally
}

// tally sums up a trial's deliveries.
type tally struct {
	events     int           // not counting repeats
	repeats    int           // events at an offset that their partition had passed
	longestGap time.Duration // between two deliveries of one partition
	newEvent   moment        // when events last grew
	firstEvent moment        // when a partition last gave its first event
}

// A moment is a time, and the link's counters at that time.
type moment struct {
	time.Time
	requests, received int64
}

type partitionTally struct {
	next int64     // one past the highest offset delivered
	at   time.Time // of the latest delivery
	by   *member   // who made it
}

type member struct {
	stop    context.CancelFunc
	stopped chan struct{}
}

// newTrial prepares a new group. Its members start with join.
func newTrial(tb testing.TB, brokers []string, topics ...string) *trial {
	t := &trial{
		subscription: subscription{brokers: brokers, topics: topics, group: testkafka.Name(tb)},
		tb:           tb,
		partitions:   map[consumer.Partition]*partitionTally{},
	}
	ctx, cancel := context.WithTimeoutCause(tb.Context(), trialLimit, fmt.Errorf("the limit of %v has passed", trialLimit))
	tb.Cleanup(cancel)
	t.ctx, t.fail = context.WithCancelCause(ctx)
	runtime.GC()
	return t
}

// useLink sends the members' traffic through a new link.
func (t *trial) useLink() *testkafka.Link {
	t.link = testkafka.NewLink(t.tb)
	t.opts = append(t.opts, t.link.Opt())
	return t.link
}

func (t *trial) now() moment {
	if t.link == nil {
		return moment{Time: time.Now()}
	}
	return moment{time.Now(), t.link.Requests(), t.link.Received()}
}

// join starts a member.
func (t *trial) join(read reader) *member {
	ctx, stop := context.WithCancel(t.ctx)
	m := &member{stop: stop, stopped: make(chan struct{})}
	t.members = append(t.members, m)
	t.tb.Cleanup(func() { t.leave(m) })
	go func() {
		defer close(m.stopped)
		if err := read(ctx, t.subscription, func(d delivery) { t.count(m, d) }); err != nil {
			t.fail(err)
		}
	}()
	return m
}

// leave stops a member, and waits for it.
func (t *trial) leave(m *member) {
	m.stop()
	select {
	case <-m.stopped:
	case <-time.After(stopLimit):
		t.tb.Fatalf("a member of %s did not stop within %v", t.group, stopLimit)
	}
}

func (t *trial) count(by *member, d delivery) {
	if len(d.offsets) == 0 {
		return
	}
	if t.sink != nil {
		t.sink(d)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now, p := t.now(), t.partitions[d.partition]
	if p == nil {
		p = &partitionTally{at: now.Time}
		t.partitions[d.partition], t.firstEvent = p, now
	}
	t.longestGap = max(t.longestGap, now.Sub(p.at))
	p.at, p.by = now.Time, by
	before := t.events
	for _, offset := range d.offsets {
		if offset < p.next {
			t.repeats++
		} else {
			t.events, p.next = t.events+1, offset+1
		}
	}
	if t.events > before {
		t.newEvent = now
	}
}

// await returns the tally once done, which runs under t.mu, reports true.
func (t *trial) await(what string, done func() bool) tally {
	t.tb.Helper()
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		t.mu.Lock()
		ok, sum, partitions := done(), t.tally, len(t.partitions)
		t.mu.Unlock()
		if err := context.Cause(t.ctx); err != nil {
			t.tb.Fatalf("%s, waiting for %s after %d events from %d partitions: %v", t.group, what, sum.events, partitions, err)
		}
		if ok {
			return sum
		}
	}
}

// awaitPartitions waits until n partitions have each delivered an event.
func (t *trial) awaitPartitions(n int) tally {
	t.tb.Helper()
	return t.await(fmt.Sprintf("an event from each of %d partitions", n), func() bool { return len(t.partitions) >= n })
}

// runFor lets the members run.
func (t *trial) runFor(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done(): // the next await reports it
	}
}

// finish waits for the last event, stops the members, and checks the count.
// Events may be repeated only where partitions changed hands.
func (t *trial) finish(events int) tally {
	t.tb.Helper()
	t.await(fmt.Sprint(events, " events"), func() bool { return t.events >= events })
	for _, m := range t.members {
		t.leave(m)
	}
	sum := t.await("a clean stop", func() bool { return true })
	if sum.events != events || sum.repeats > 0 && len(t.members) == 1 {
		t.tb.Fatalf("%s: got %d events and %d repeats; want %d events", t.group, sum.events, sum.repeats, events)
	}
	return sum
}
