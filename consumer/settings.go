package consumer

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// settingsLifetime is how long a topic's settings, or their refusal, are trusted.
const settingsLifetime = time.Minute

// topicSettings owns what the brokers say of each topic's retention and compaction. Partitions
// read it to judge holes, and the monitor to forecast. It is safe for concurrent use.
type topicSettings struct {
	cfg    *Config
	client *kafka.Client
	asked  chan struct{} // closed once keepFresh has made its first request

	mu         sync.Mutex
	retentions map[string]kafka.Retention // zero where the broker refused
	// answered is false until a request has ended in anything but a timeout.
	answered   bool
	completeAt time.Time // when an answer last covered every topic
	covered    []string  // the topics of that time
}

func newTopicSettings(cfg *Config, client *kafka.Client) *topicSettings {
	return &topicSettings{cfg: cfg, client: client, asked: make(chan struct{}), retentions: map[string]kafka.Retention{}}
}

// keepFresh refreshes the settings until ctx ends.
func (t *topicSettings) keepFresh(ctx context.Context) {
	t.refresh(ctx)
	close(t.asked)
	every(ctx, t.cfg.pollInterval(), func() { t.refresh(ctx) })
}

// refresh asks for all topics' settings, unless they are fresh.
func (t *topicSettings) refresh(ctx context.Context) {
	topics := t.client.Topics()
	t.mu.Lock()
	fresh := time.Since(t.completeAt) < settingsLifetime && slices.Equal(topics, t.covered)
	t.mu.Unlock()
	if fresh || len(topics) == 0 {
		return
	}
	retentions, err := t.client.Retentions(ctx, topics...)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || ctx.Err() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(t.retentions, retentions)
	t.answered = true
	if len(retentions) == len(topics) {
		t.completeAt, t.covered = time.Now(), topics
	}
}

// retention returns the broker's settings with the user's compaction in place of its own,
// and whether the brokers have answered. It does no I/O.
func (t *topicSettings) retention(topic string) (_ kafka.Retention, answered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cfg.compaction(t.retentions[topic]), t.answered
}

// compaction returns what is known of a topic's compaction. It does no I/O.
func (t *topicSettings) compaction(topic string) kafka.Retention {
	retention, _ := t.retention(topic)
	return retention
}

// askCompaction makes sure that settings which are not known are hidden, and not just late.
func (t *topicSettings) askCompaction(ctx context.Context, topic string) kafka.Retention {
	_ = t.cfg.retryForAWhile(ctx, func(ctx context.Context) error { // what cannot be had stays unknown
		retentions, err := t.client.Retentions(ctx, topic)
		t.mu.Lock()
		defer t.mu.Unlock()
		maps.Copy(t.retentions, retentions)
		return err
	})
	return t.compaction(topic)
}

// compaction returns the broker's settings with the user's in their place.
func (c *Config) compaction(broker kafka.Retention) kafka.Retention {
	if c.Retention.Tombstones != 0 {
		broker.Cleanup, broker.Tombstones = kafka.Compacted, c.Retention.Tombstones
	}
	return broker
}
