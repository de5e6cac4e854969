package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Topic is what metadata says of a topic.
type Topic struct {
	ID      [16]byte // zero before Kafka 2.8
	Leaders []int32  // by partition; -1 while there is none
	// Replaced reports that the topic has had another id since this client first saw it.
	Replaced bool
}

// HexID returns the id as marks store it, which is empty where there is none.
func (t Topic) HexID() string {
	if t.ID == [16]byte{} {
		return ""
	}
	return fmt.Sprintf("%x", t.ID)
}

// TopicError is a broker's refusal to describe a topic.
type TopicError struct {
	Topic string
	Err   error
}

func (e *TopicError) Error() string { return fmt.Sprintf("topic %q: %v", e.Topic, e.Err) }
func (e *TopicError) Unwrap() error { return e.Err }

// versions says what the protocol that client and cluster share can show.
type versions struct {
	epochs    bool // a consumer can ask where a leader epoch ended, as from Kafka 2.4
	fetchByID bool // fetches name a topic by its id, as from Kafka 3.1
}

// Refresh asks for the topics' metadata. It never creates a topic. With none, it shows that a broker answers.
func (c *Client) Refresh(ctx context.Context, topics ...string) error {
	if len(topics) == 0 {
		_, err := c.describeTopics(ctx, []kmsg.MetadataRequestTopic{})
		return err
	}
	names := make([]Partition, len(topics))
	for i, t := range topics {
		names[i].Topic = t
	}
	answers := c.metadata.ask(ctx, func(Partition) none { return none{} }, none{}, names...)
	var refusals []error
	for _, name := range names {
		err := answers[name].Err
		if _, refused := errors.AsType[*TopicError](err); err != nil && !refused {
			return err
		}
		refusals = append(refusals, err)
	}
	return errors.Join(refusals...)
}

func (c *Client) sendMetadata(_ none, request map[Partition]none) (map[Partition]Answer[none], error) {
	var topics []kmsg.MetadataRequestTopic
	for p := range request {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &p.Topic})
	}
	described, err := c.describeTopics(c.ctx, topics)
	if err != nil {
		return nil, err
	}
	answers := map[Partition]Answer[none]{}
	for _, t := range described {
		if t.Topic == nil {
			continue
		}
		var a Answer[none]
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			a.Err = &TopicError{*t.Topic, err}
		} else {
			c.noteTopic(&t)
		}
		answers[Partition{Topic: *t.Topic}] = a
	}
	return answers, nil
}

// describeTopics takes nil for all topics, and an empty list for none.
func (c *Client) describeTopics(ctx context.Context, topics []kmsg.MetadataRequestTopic) ([]kmsg.MetadataResponseTopic, error) {
	resp, err := askAny(ctx, c, func(ctx context.Context) (*kmsg.MetadataResponse, error) {
		return (&kmsg.MetadataRequest{Topics: topics}).RequestWith(ctx, c)
	})
	if err == nil && c.versions.Load() == nil {
		err = c.loadVersions()
	}
	if err != nil {
		return nil, err
	}
	c.fences.Store(resp.ClusterID != nil && strings.HasPrefix(*resp.ClusterID, "redpanda."))
	return resp.Topics, nil
}

func (c *Client) noteTopic(t *kmsg.MetadataResponseTopic) {
	now := Topic{ID: t.TopicID, Leaders: slices.Repeat([]int32{-1}, len(t.Partitions))}
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(now.Leaders) {
			now.Leaders[p.Partition] = p.Leader
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.topics[*t.Topic]
	if now.ID == [16]byte{} {
		now.ID = was.ID // an old broker answered, in a cluster that is being upgraded
	}
	now.Replaced = was.Replaced || was.ID != now.ID && was.ID != [16]byte{}
	c.topics[*t.Topic] = now
}

func (c *Client) loadVersions() error {
	resp, err := askAny(c.ctx, c, func(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "milepost", "1"
		return req.RequestWith(ctx, c)
	})
	if err != nil {
		return err
	}
	broker, client := kversion.FromApiVersionsResponse(resp), optValue[*kversion.Versions](c.Client, "MaxVersions", 0)
	has := func(key kmsg.Key, version int16) bool {
		shared, _ := broker.LookupMaxKeyVersion(int16(key))
		if client != nil {
			own, _ := client.LookupMaxKeyVersion(int16(key))
			shared = min(shared, own)
		}
		return shared >= version
	}
	c.versions.Store(&versions{epochs: has(kmsg.OffsetForLeaderEpoch, 3) && has(kmsg.Metadata, 9), fetchByID: has(kmsg.Fetch, 13)})
	return nil
}

// fetchShowsChanges reports whether a fetch fails if the topic was created again or its log cut.
func (c *Client) fetchShowsChanges(topic string) bool {
	v := c.versions.Load()
	return v.epochs && v.fetchByID && c.Topic(topic).ID != [16]byte{}
}

// Topic returns a topic as of its last successful Refresh.
func (c *Client) Topic(name string) Topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[name]
}

// Partitions lists the topics' partitions as of their last Refresh.
func (c *Client) Partitions(topics ...string) []Partition {
	var all []Partition
	for _, t := range topics {
		for id := range c.Topic(t).Leaders {
			all = append(all, Partition{t, int32(id)})
		}
	}
	return all
}

// Leader returns the broker that led p at the last Refresh, or -1.
func (c *Client) Leader(p Partition) int32 {
	if leaders := c.Topic(p.Topic).Leaders; int(p.ID) < len(leaders) {
		return leaders[p.ID]
	}
	return -1
}
