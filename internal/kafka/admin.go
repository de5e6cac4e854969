package kafka

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Retention is a topic's retention on the broker. Zero is not known, and negative is no limit.
type Retention struct {
	Age   time.Duration
	Bytes int64 // for each partition
	// Tombstones is how long compaction keeps a delete. It is set whatever the Cleanup, which can change.
	Tombstones time.Duration
	Cleanup    Cleanup
}

// Cleanup says whether a topic is compacted.
type Cleanup int

// The answers.
const (
	CleanupUnknown Cleanup = iota
	NotCompacted
	Compacted
)

// Retentions asks for the topics' settings. A topic that the broker refuses to
// describe has the zero Retention, and one that it does not know yet is left out.
func (c *Client) Retentions(ctx context.Context, topics ...string) (map[string]Retention, error) {
	var resources []kmsg.DescribeConfigsRequestResource
	for _, topic := range topics {
		resources = append(resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: topic,
			ConfigNames:  []string{"retention.ms", "retention.bytes", "cleanup.policy", "delete.retention.ms"},
		})
	}
	resp, err := askAny(ctx, c, func(ctx context.Context) (*kmsg.DescribeConfigsResponse, error) {
		return (&kmsg.DescribeConfigsRequest{Resources: resources}).RequestWith(ctx, c)
	})
	if err != nil {
		return nil, err
	}
	retentions := map[string]Retention{}
	for _, r := range resp.Resources {
		if err := kerr.ErrorForCode(r.ErrorCode); !kerr.IsRetriable(err) {
			retentions[r.ResourceName] = retentionOf(r.Configs)
		}
	}
	return retentions, nil
}

// retentionOf reads each limit by itself, since some services show only one.
func retentionOf(configs []kmsg.DescribeConfigsResponseResourceConfig) Retention {
	var r Retention
	purges := true
	for _, config := range configs {
		if config.Value == nil {
			continue
		}
		n, err := strconv.ParseInt(*config.Value, 10, 64)
		n = cmp.Or(n, 1) // a limit of 0 keeps nothing
		switch {
		case config.Name == "cleanup.policy":
			if purges, r.Cleanup = strings.Contains(*config.Value, "delete"), NotCompacted; strings.Contains(*config.Value, "compact") {
				r.Cleanup = Compacted
			}
		case err != nil:
		case config.Name == "retention.bytes":
			r.Bytes = n
		case config.Name == "retention.ms":
			r.Age = duration(n)
		case config.Name == "delete.retention.ms":
			r.Tombstones = duration(n)
		}
	}
	if !purges {
		r.Age, r.Bytes = -1, -1
	}
	return r
}

func duration(millis int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	if millis > century.Milliseconds() { // "for ever", which would overflow
		return -1
	}
	return time.Duration(millis) * time.Millisecond
}

// Sizes asks for the partitions' sizes on disk. What a broker denies is 0.
func (c *Client) Sizes(ctx context.Context, partitions ...Partition) map[Partition]int64 {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	sizes := make(map[Partition]int64, len(partitions))
	for _, p := range partitions {
		sizes[p] = 0
	}
	for topic, ids := range byTopic(sizes) {
		req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: topic, Partitions: ids})
	}
	for _, shard := range c.RequestSharded(ctx, req) {
		resp, ok := shard.Resp.(*kmsg.DescribeLogDirsResponse)
		if !ok || shard.Err != nil {
			continue
		}
		for _, dir := range resp.Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					key := Partition{t.Topic, p.Partition}
					sizes[key] = max(sizes[key], p.Size)
				}
			}
		}
	}
	return sizes
}
