package consumer

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file follows the topics that match Config.TopicPattern.

// topicMatcher returns nil if there is no pattern.
func (c *Config) topicMatcher() (func(string) bool, error) {
	if c.TopicPattern == "" {
		return nil, nil
	}
	pattern, err := regexp.Compile(c.TopicPattern)
	if err != nil {
		return nil, &ConfigError{"TopicPattern", fmt.Sprintf(`is no regular expression, such as shop\..*: %v`, err)}
	}
	pattern.Longest()
	return func(topic string) bool { return pattern.FindString(topic) == topic }, nil
}

func (c *Config) noTopicsText() string {
	return fmt.Sprintf("no topic matches the pattern %#q, which must match a whole name; check it, and that the user may describe the topics", c.TopicPattern)
}

// needTopics fails if there is nothing to read, for a caller that cannot wait for a topic.
func (c *Config) needTopics(client *kafka.Client) error {
	if len(client.Topics()) == 0 {
		return errorOfKind(ErrUnknownTopic, "%s", c.noTopicsText())
	}
	return nil
}

// subscribe asks the group for partitions of these topics too.
func (r *run) subscribe(topics []string) {
	r.client.PauseFetchTopics(topics...)
	r.client.AddConsumeTopics(topics...)
}

// discover looks for new topics until the run ends. A listing of every topic is large, so it is asked for seldom.
func (r *run) discover(known []string) {
	every(r.ctx, 2*r.cfg.pollInterval(), func() {
		ctx, cancel := context.WithTimeout(r.ctx, kafka.RequestTimeout)
		defer cancel()
		if err := r.client.Discover(ctx); kafka.Fatal(err) { // after any other failure, the next look tries again
			r.end(fmt.Errorf("looking for new topics: %w", withKind(err)))
		}
		topics := r.client.Topics()
		added := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return slices.Contains(known, topic) })
		if len(known) == 0 { // joining cannot have begun before now
			r.mu.Lock()
			r.reassigned = time.Now()
			r.mu.Unlock()
		}
		if known = topics; len(added) == 0 {
			return
		}
		r.settings.refresh(ctx)
		if r.grouped {
			r.subscribe(added)
		} else {
			r.assignAll()
		}
	})
}
