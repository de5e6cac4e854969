package consumer

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	// connectTimeout is how long a start waits for a broker that may be starting too.
	connectTimeout = 15 * time.Second
	// refusalGrace is how long it waits for a new topic or login to reach every broker.
	refusalGrace = 3 * time.Second
)

func (c *Config) clientOptions() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.ClientID("milepost"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(5 * time.Second),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.MetadataMaxAge(min(max(c.StallAfter/2, time.Second), time.Minute)), // a new partition goes unread for this long
		kgo.HeartbeatInterval(min(c.SessionTimeout/4, time.Second)),
		// Retries are ours, so that a failure is seen and named.
		kgo.RequestRetries(2),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*100*time.Millisecond, 2*time.Second) }),
	}
	if c.logsIn() {
		opts = append(opts, kgo.SASL(c.mechanism()))
	}
	if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	return append(append(opts, c.KafkaOptions...),
		kgo.SeedBrokers(c.Brokers...), kgo.ConsumerGroup(""), kgo.ConsumeTopics(), kgo.ConsumePartitions(nil))
}

// connect returns a client that has reached the cluster, and the bounds of each
// partition at that moment, or why its leader did not give them.
func (c *Config) connect(ctx context.Context, extra ...kgo.Opt) (*kafka.Client, map[kafka.Partition]kafka.Answer[kafka.Bounds], error) {
	// A batch holds a message, its framing, and perhaps its neighbours.
	maxBatch := min(cmp.Or(c.Limits.MessageBytes, 96<<20), 1<<30) + 16<<20
	client, err := kafka.New(maxBatch, append(c.clientOptions(), extra...)...)
	if err != nil {
		return nil, nil, &ConfigError{"KafkaOptions", "cannot be used: " + err.Error()}
	}
	if err := refuseOptions(client.Client); err != nil {
		client.Close()
		return nil, nil, err
	}

	matches, _ := c.topicMatcher() // prepare has checked it
	client.Subscribe(c.Topics, matches)

	var bounds map[kafka.Partition]kafka.Answer[kafka.Bounds]
	var cause error
	admitted := false // a broker has answered a question that needs a login
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = retry(limited, func(ctx context.Context) error {
		err := client.Refresh(ctx, c.Topics...)
		if err == nil {
			err = client.Discover(ctx)
		}
		if err == nil {
			admitted = true
			limited, cancel := context.WithTimeout(ctx, surveyTimeout)
			defer cancel()
			bounds = client.AllBounds(limited, client.Partitions(client.Topics()...)...)
			err = noLeaderReached(bounds)
		}
		if err != nil && (cause == nil || ctx.Err() == nil) {
			cause = err
		}
		if looksMisconfigured(err) && time.Since(began) > refusalGrace {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		defer client.Close()
		err = c.explainConnectError(ctx, client, cause, admitted)
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return client, bounds, nil
}

// noLeaderReached returns an error if the answers show the cluster to be unusable.
// Trouble with only some partitions is theirs alone.
func noLeaderReached(bounds map[kafka.Partition]kafka.Answer[kafka.Bounds]) error {
	var unreachable error
	reached := false
	for p, a := range bounds {
		switch {
		case kafka.Fatal(a.Err):
			return &kafka.TopicError{Topic: p.Topic, Err: a.Err}
		case a.Err == nil:
			reached = true
		case !kafka.FromBroker(a.Err):
			unreachable = a.Err
		}
	}
	if reached {
		return nil
	}
	return unreachable
}

// refuseOptions fails on the options that a later one cannot undo.
func refuseOptions(client *kgo.Client) error {
	set := func(v any) bool { return v != nil && v != false && v != "" }
	for name, isSet := range map[string]bool{
		"ConsumeRegex":         set(client.OptValue(kgo.ConsumeRegex)),
		"BlockRebalanceOnPoll": set(client.OptValue(kgo.BlockRebalanceOnPoll)),
		"ServerSideBalancer":   set(client.OptValue(kgo.ServerSideBalancer)),
		"ShareGroup":           set(client.OptValue(kgo.ShareGroup)),
	} {
		if isSet {
			return &ConfigError{"KafkaOptions", "hold kgo." + name + ", which the consumer cannot work with; remove it"}
		}
	}
	return nil
}
