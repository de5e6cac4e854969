package kafka

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// How long each condition outlasts its last sign. franz-go shows nothing of a
// fetch that succeeds with no records, so an error that is not repeated is over.
const (
	partitionErrorLasts = 3 * time.Second
	brokerErrorLasts    = 20 * time.Second // a silent broker fails once for each timeout
	throttleLasts       = 5 * time.Second  // beyond the delay that the broker asked for
)

// condition is a state, such as failing, that holds for as long as it keeps being seen.
type condition struct{ since, until time.Time }

func (s *condition) extend(now time.Time, by time.Duration) {
	if now.After(s.until) {
		s.since = now
	}
	s.until = now.Add(by)
}

// start returns when the condition began, or zero if it does not hold now.
func (s condition) start(now time.Time) time.Time {
	if now.After(s.until) {
		return time.Time{}
	}
	return s.since
}

// health is what has gone wrong lately with the fetches of a broker or a partition.
type health struct {
	failing, throttled condition
	err                error // the latest failure
}

// Throttled reports whether a quota has lately slowed the fetches of p's leader.
func (c *Client) Throttled(p Partition) bool {
	leader := c.Leader(p)
	c.fetcher.mu.Lock()
	defer c.fetcher.mu.Unlock()
	return !c.fetcher.brokers[leader].throttled.start(time.Now()).IsZero()
}

// fetchHooks shows the Fetcher what franz-go's polls do not show.
type fetchHooks struct{ f *Fetcher }

func (o fetchHooks) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		o.fetchEnded(broker.NodeID, err)
	}
}

func (o fetchHooks) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key == int16(kmsg.Fetch) {
		o.fetchEnded(broker.NodeID, e2e.Err())
	}
}

func (o fetchHooks) fetchEnded(broker int32, err error) {
	f := o.f
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.brokers[broker]
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil:
		h.failing.extend(time.Now(), brokerErrorLasts)
		h.err = err
	case h.err != nil:
		h.failing, h.err = condition{}, nil
		for _, s := range f.streams {
			s.requireRecheck()
		}
	}
	f.brokers[broker] = h
}

func (o fetchHooks) OnBrokerThrottle(broker kgo.BrokerMetadata, delay time.Duration, _ bool) {
	o.f.mu.Lock()
	defer o.f.mu.Unlock()
	h := o.f.brokers[broker.NodeID]
	h.throttled.extend(time.Now(), delay+throttleLasts)
	o.f.brokers[broker.NodeID] = h
	o.f.sizer.window = minWindow // a quota refuses a response whole, so a small one passes sooner
}

func (o fetchHooks) OnFetchBatchRead(broker kgo.BrokerMetadata, topic string, partition int32, m kgo.FetchBatchMetrics) {
	if m.NumRecords == 0 && m.CompressedBytes > 0 {
		return // it was declined, or is broken
	}
	o.f.mu.Lock()
	defer o.f.mu.Unlock()
	o.f.sizer.arrived.add(m)
	if s := o.f.streams[Partition{topic, partition}]; s != nil {
		s.noteBatch(broker.NodeID, m)
	}
}
