package consumer

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/internal/forecast"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// settingsFor is how long retention settings, or their refusal, are trusted.
const settingsFor = time.Minute

// topicSurvey is what is known of a topic's retention and size.
type topicSurvey struct {
	// answered is false until a request for the settings has ended in anything but a timeout.
	answered  bool
	retention kafka.Retention // zero where the broker refused
	// bytes is the size of the partitions whose size is known, and offsets the length of the others.
	bytes, offsets float64
}

// refreshSettings asks for all topics' settings, unless they are fresh.
func (s *surveyor) refreshSettings(ctx context.Context) {
	if time.Since(s.settingsAt) < settingsFor {
		return
	}
	retentions, err := s.client.Retentions(ctx, s.cfg.Topics...)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || ctx.Err() != nil {
		return
	}
	if len(retentions) == len(s.cfg.Topics) {
		s.settingsAt = time.Now()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, topic := range s.topics {
		if retention, ok := retentions[name]; ok {
			topic.retention = retention
		}
		topic.answered = true
	}
}

// compaction returns what is known of a topic's compaction, and does no I/O.
func (s *surveyor) compaction(topic string) kafka.Retention {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cfg.compaction(s.topics[topic].retention)
}

// askCompaction makes sure that settings which are not known are hidden, and not just late.
func (s *surveyor) askCompaction(ctx context.Context, topic string) kafka.Retention {
	_ = s.cfg.ask(ctx, func(ctx context.Context) error { // what cannot be had stays unknown
		retentions, err := s.client.Retentions(ctx, topic)
		if retention, ok := retentions[topic]; ok {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.topics[topic].retention = retention
		}
		return err
	})
	return s.compaction(topic)
}

// refreshSizes asks for the size of each log that has a size limit, and has changed since it was last measured.
func (s *surveyor) refreshSizes(ctx context.Context) {
	changed := map[kafka.Partition]kafka.Bounds{}
	s.mu.Lock()
	for p, l := range s.logs {
		limits, topicBytes := s.cfg.retentionLimits(s.topics[p.Topic].retention)
		if (limits.Bytes > 0 || topicBytes > 0) && l.bounds != l.measured && l.bounds.Written > l.bounds.Start {
			changed[kafka.Partition(p)] = l.bounds
		}
	}
	s.mu.Unlock()
	if len(changed) == 0 {
		return
	}

	limited, cancel := context.WithTimeout(ctx, surveyStep)
	defer cancel()
	sizes := s.client.Sizes(limited, slices.Collect(maps.Keys(changed))...)
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, log := range changed {
		l := s.log(Partition(p))
		if l.measured = log; sizes[p] > 0 {
			l.diskPerOffset = float64(sizes[p]) / float64(log.Written-log.Start)
		}
	}
	s.addUp()
}

// addUp renews the topics' totals. It needs s.mu.
func (s *surveyor) addUp() {
	for _, topic := range s.topics {
		topic.bytes, topic.offsets = 0, 0
	}
	for p, l := range s.logs {
		topic, length := s.topics[p.Topic], float64(l.bounds.Written-l.bounds.Start)
		if topic.bytes += length * l.diskPerOffset; l.diskPerOffset == 0 {
			topic.offsets += length
		}
	}
}

// limits returns those of one partition. A limit on the whole topic is shared in
// proportion to size, and a partition of unknown size is taken to have records like this one's.
func (t *topicSurvey) limits(cfg *Config, l *logSurvey, perOffset float64) forecast.Limits {
	limits, topicBytes := cfg.retentionLimits(t.retention)
	own := float64(l.bounds.Written-l.bounds.Start) * perOffset
	if l.diskPerOffset > 0 {
		own = float64(l.bounds.Written-l.bounds.Start) * l.diskPerOffset
	}
	if total := max(t.bytes+t.offsets*perOffset, own); topicBytes > 0 && total > 0 {
		if share := int64(float64(topicBytes) * own / total); share > 0 && (limits.Bytes <= 0 || share < limits.Bytes) {
			limits.Bytes = share
		}
	}
	return limits
}

// retentionLimits returns the limits of each partition, and that of the whole topic.
func (c *Config) retentionLimits(broker kafka.Retention) (forecast.Limits, int64) {
	user, service := c.Retention, c.Format.Service
	limits := forecast.Limits{Age: user.Age, Bytes: user.PartitionBytes}
	if limits.Age == 0 {
		if limits.Age = broker.Age; service.RetentionTime > 0 && (broker.Age <= 0 || service.RetentionTime < broker.Age) {
			limits.Age = service.RetentionTime
		}
	}
	topicBytes, userSize := user.TopicBytes, user.PartitionBytes != 0 || user.TopicBytes != 0
	if !userSize {
		limits.Bytes, topicBytes = broker.Bytes, service.RetentionBytes
	} else if limits.Bytes == 0 {
		limits.Bytes = -1
	}
	// A hidden policy is taken for no compaction. If holes come, the run ends and says what it cannot know.
	limits.Tombstones = -1
	if topic := c.compaction(broker); topic.Cleanup == kafka.Compacted {
		limits.Tombstones = topic.Tombstones
	}
	limits.Confirmed = (user.Age != 0 || broker.Age != 0) && (userSize || broker.Bytes != 0)
	return limits, topicBytes
}
