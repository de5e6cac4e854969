package monitor

import "time"

// Retention is one party's word on how long a topic keeps records. Zero is not known,
// and negative is no limit.
type Retention struct {
	Age            time.Duration
	PartitionBytes int64
	TopicBytes     int64 // for all partitions together
}

// Topic is all that is known of a topic's retention.
type Topic struct {
	// What the user has set comes first. Otherwise both the broker's settings and the
	// documented limits of the service apply.
	User, Broker, Service Retention
	// Tombstones is how long compaction keeps a delete. It is negative unless the topic is known to be compacted.
	Tombstones time.Duration
	// Answered reports that the broker has given its settings, or refused to.
	Answered bool
}

// limits returns those of each partition, and the size limit of the whole topic.
func (t Topic) limits() (limits Limits, topicBytes int64) {
	limits = Limits{Age: t.User.Age, Bytes: t.User.PartitionBytes, Tombstones: t.Tombstones}
	if limits.Age == 0 {
		limits.Age = t.Broker.Age
		if service := t.Service.Age; service > 0 && (limits.Age <= 0 || service < limits.Age) {
			limits.Age = service
		}
	}
	topicBytes = t.User.TopicBytes
	userSize := t.User.PartitionBytes != 0 || t.User.TopicBytes != 0
	if !userSize {
		limits.Bytes, topicBytes = t.Broker.PartitionBytes, t.Service.TopicBytes
	} else if limits.Bytes == 0 {
		limits.Bytes = -1
	}
	limits.Confirmed = (t.User.Age != 0 || t.Broker.Age != 0) && (userSize || t.Broker.PartitionBytes != 0)
	return limits, topicBytes
}

// Short reports a retention so short that it could pass between two ordinary looks at the log.
func (l Limits) Short() bool {
	const shortAge, shortBytes = 5 * time.Minute, 1 << 30
	return l.Age > 0 && l.Age < shortAge || l.Tombstones > 0 && l.Tombstones < shortAge || l.Bytes > 0 && l.Bytes < shortBytes
}

// topicSize adds up a topic's partitions.
type topicSize struct {
	bytes   float64 // of those whose size is known
	offsets float64 // of the others
}

// limitsOf returns the limits of one partition. A limit on the whole topic is shared in proportion
// to size, and a partition of unknown size is taken to have bytesPerOffset, as this one has.
func (size topicSize) limitsOf(topic Topic, l *logState, bytesPerOffset float64) Limits {
	limits, topicBytes := topic.limits()
	own := l.bounds.length() * bytesPerOffset
	if l.diskPerOffset > 0 {
		own = l.bounds.length() * l.diskPerOffset
	}
	if total := max(size.bytes+size.offsets*bytesPerOffset, own); topicBytes > 0 && total > 0 {
		if share := int64(float64(topicBytes) * own / total); share > 0 && (limits.Bytes <= 0 || share < limits.Bytes) {
			limits.Bytes = share
		}
	}
	return limits
}
