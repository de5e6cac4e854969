package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Subscribe says which topics are read: those named, and those that matches accepts,
// if it is not nil. Call it once, before any request.
func (c *Client) Subscribe(named []string, matches func(topic string) bool) {
	c.named, c.matches, c.subscribed = named, matches, named
}

// Topics lists the topics that are read, as of the last Discover. The caller must not change it.
func (c *Client) Topics() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.subscribed
}

// Reads reports whether a topic is one to be read, whether or not it has been discovered.
func (c *Client) Reads(topic string) bool {
	return slices.Contains(c.named, topic) || c.matches != nil && c.matches(topic)
}

// Discover lists the cluster's topics, to find those that match. It does nothing without a pattern.
func (c *Client) Discover(ctx context.Context) error {
	if c.matches == nil {
		return nil
	}
	all, err := c.describeTopics(ctx, nil)
	if err != nil {
		return err
	}
	var found []string
	for _, t := range all {
		if t.Topic == nil || t.IsInternal || !c.matches(*t.Topic) || slices.Contains(c.named, *t.Topic) {
			continue
		}
		if refusal := kerr.ErrorForCode(t.ErrorCode); refusal != nil { // as while it is being created
			err = &TopicError{*t.Topic, refusal}
			continue
		}
		c.noteTopic(&t)
		found = append(found, *t.Topic)
	}
	slices.Sort(found)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribed = slices.Concat(c.named, found)
	return err
}
