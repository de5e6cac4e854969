// Package kafka is the consumer's view of a cluster, over franz-go.
//
// A [Client] answers questions about topics, offsets and groups, and joins those
// that are asked at the same time into one request. Its [Fetcher] polls franz-go's
// consumer, and gives each partition a queue, a [Stream], within a shared budget.
package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// RequestTimeout bounds one try of a request that carries no records.
const RequestTimeout = 10 * time.Second

// Partition names a partition.
type Partition struct {
	Topic string
	ID    int32
}

// Client is safe for concurrent use.
type Client struct {
	// Client is the member of the group, and sends the requests that carry no records.
	*kgo.Client
	// records fetches. It is in no group, so that each partition can begin when its
	// sink is ready and where that sink says, without interrupting the others.
	records *kgo.Client
	fetcher *Fetcher

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	versions atomic.Pointer[versions]
	fences   atomic.Bool
	mu       sync.Mutex
	topics   map[string]Topic

	named      []string
	matches    func(topic string) bool
	subscribed []string // guarded by mu

	metadata  batcher[none, none, none]
	commits   batcher[string, none, Commit]
	bounds    batcher[int32, none, Bounds]
	times     batcher[int32, int64, Stamp]
	epochEnds batcher[int32, int32, int64]
	reads     batcher[readLane, readQuestion, *fetched]
	readRoom  atomic.Int32 // the least that a read asks of a partition, while batches are large
}

// New returns a client that refuses batches over maxBatch bytes once
// decompressed. It connects to nothing yet.
func New(maxBatch int, opts ...kgo.Opt) (*Client, error) {
	c := &Client{topics: map[string]Topic{}}
	// Closing waits long on a dead broker unless this context ends first.
	c.ctx, c.cancel = context.WithCancel(context.Background())
	var err error
	if c.Client, err = kgo.NewClient(append(slices.Clone(opts), kgo.WithContext(c.ctx))...); err != nil {
		c.cancel()
		return nil, err
	}
	unpack, err := newUnpacker(maxBatch)
	if err == nil {
		c.fetcher = newFetcher(c, unpack)
		c.records, err = kgo.NewClient(append(connectLike(c.Client), c.fetcher.options()...)...)
	}
	if err != nil {
		c.cancel()
		c.Client.Close()
		return nil, err
	}
	c.metadata.init(c, c.sendMetadata)
	c.commits.init(c, c.sendOffsetFetch)
	c.bounds.init(c, c.sendBounds)
	c.times.init(c, c.sendTimes)
	c.epochEnds.init(c, c.sendEpochEnds)
	c.reads.init(c, c.sendReads)
	c.reads.maxPartitions = readsPerRequest
	return c, nil
}

// Close abandons every request and closes the connections.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.wg.Wait()
	c.records.Close()
	c.Client.Close()
}

// spawn runs fn in a goroutine that Close waits for. It does nothing after Close.
func (c *Client) spawn(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.wg.Go(fn)
	}
}

// Fatal reports whether err is a refusal that asking again will not change.
func Fatal(err error) bool {
	for _, fatal := range []error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.InvalidTopicException, kerr.InvalidGroupID, kerr.InvalidSessionTimeout, kerr.InconsistentGroupProtocol,
		kerr.GroupMaxSizeReached, kerr.FencedInstanceID, kerr.OffsetMetadataTooLarge, kerr.UnsupportedVersion,
		kerr.UnsupportedCompressionType,
	} {
		if errors.Is(err, fatal) {
			return true
		}
	}
	return false
}

// FromBroker reports whether err is a broker's answer, and not a failure to get one.
func FromBroker(err error) bool {
	_, ok := errors.AsType[*kerr.Error](err)
	return ok
}

var errNoAnswer = errors.New("the broker's answer left out a partition")
