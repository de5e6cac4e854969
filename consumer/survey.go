package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	// surveyTimeout bounds each request of a survey, so that a silent broker costs only its own answers.
	surveyTimeout = 3 * time.Second
	// allBoundsEvery is how often a survey also covers the partitions of other members.
	allBoundsEvery = time.Minute
	// probeBytes is enough records to give a mean size.
	probeBytes = 64 << 10
)

// surveyor asks the brokers for what forecasts need, in a few requests for all
// partitions, and passes the answers to a [monitor.Survey].
type surveyor struct {
	cfg      *Config
	client   *kafka.Client
	settings *topicSettings

	allBoundsAt time.Time // used only by the one goroutine that calls refreshBounds

	mu     sync.Mutex
	survey *monitor.Survey
}

func newSurveyor(cfg *Config, client *kafka.Client, settings *topicSettings) *surveyor {
	return &surveyor{cfg: cfg, client: client, settings: settings, survey: monitor.NewSurvey()}
}

// refreshBounds returns the partitions' bounds. Now and then it also renews those
// of the topics' other partitions, which share a limit with these.
func (s *surveyor) refreshBounds(ctx context.Context, partitions []kafka.Partition) map[kafka.Partition]kafka.Answer[kafka.Bounds] {
	if time.Since(s.allBoundsAt) > allBoundsEvery {
		partitions, s.allBoundsAt = s.client.Partitions(s.client.Topics()...), time.Now()
	}
	limited, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	bounds := s.client.AllBounds(limited, partitions...)
	s.noteAll(bounds)
	return bounds
}

// note takes bounds that came from elsewhere.
func (s *surveyor) note(p Partition, log kafka.Bounds) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.survey.NoteBounds(time.Now(), monitor.Partition(p), monitorBounds(log))
}

func (s *surveyor) noteAll(bounds map[kafka.Partition]kafka.Answer[kafka.Bounds]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, a := range bounds {
		if a.Err == nil {
			s.survey.NoteBounds(time.Now(), monitor.Partition(p), monitorBounds(a.Value))
		}
	}
	s.survey.AddUp()
}

func monitorBounds(log kafka.Bounds) monitor.Bounds {
	return monitor.Bounds{Start: log.Start, End: log.End, Written: log.Written}
}

// refreshSizes asks for the size of each log that has a size limit, and has changed since it was last measured.
func (s *surveyor) refreshSizes(ctx context.Context) {
	topics := map[string]monitor.Topic{}
	for _, name := range s.client.Topics() {
		topics[name] = s.topic(name)
	}
	s.mu.Lock()
	changed := s.survey.Unmeasured(topics)
	s.mu.Unlock()
	if len(changed) == 0 {
		return
	}

	var partitions []kafka.Partition
	for p := range changed {
		partitions = append(partitions, kafka.Partition(p))
	}
	limited, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	sizes := s.client.Sizes(limited, partitions...)

	s.mu.Lock()
	defer s.mu.Unlock()
	for p, log := range changed {
		s.survey.NoteSize(p, log, sizes[kafka.Partition(p)])
	}
	s.survey.AddUp()
}

// topic gathers what the user, the broker and the format say of a topic's retention.
func (s *surveyor) topic(name string) monitor.Topic {
	user, service := s.cfg.Retention, s.cfg.Format.Service
	broker, answered := s.settings.retention(name)
	topic := monitor.Topic{
		User:     monitor.Retention{Age: user.Age, PartitionBytes: user.PartitionBytes, TopicBytes: user.TopicBytes},
		Broker:   monitor.Retention{Age: broker.Age, PartitionBytes: broker.Bytes},
		Service:  monitor.Retention{Age: service.RetentionTime, TopicBytes: service.RetentionBytes},
		Answered: answered,
		// A hidden policy is taken for no compaction. If holes come, the run ends and says what it cannot know.
		Tombstones: -1,
	}
	if broker.Cleanup == kafka.Compacted {
		topic.Tombstones = broker.Tombstones
	}
	return topic
}

// assess forecasts p from its first needed record, and does no I/O.
func (s *surveyor) assess(p Partition, from monitor.Restart, first monitor.FirstRecord) monitor.Outlook {
	topic := s.topic(p.Topic)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.survey.Assess(time.Now(), monitor.Partition(p), topic, from, first)
}

// probe fetches the first record from offset on, for assess to use. Offsets that hold only
// transaction markers or aborted records are not lag, but those of an open transaction are.
func (s *surveyor) probe(ctx context.Context, p Partition, offset int64, log monitor.Bounds) error {
	s.mu.Lock()
	first := s.survey.Probed(monitor.Partition(p), offset)
	s.mu.Unlock()
	for !first.Found && first.Offset >= log.Start && first.Offset < log.Written {
		span := kafka.Span{From: first.Offset, Bytes: probeBytes, Open: first.Offset >= log.End}
		got, err := s.client.Read(ctx, kafka.Partition(p), span, func(rec *codec.Record) bool {
			first.Found, first.Offset, first.Time = true, rec.Offset, rec.Time
			return false
		})
		if err != nil {
			return err
		}
		if !first.Found {
			first.Offset = got.Next
		}
		s.mu.Lock()
		s.survey.NoteProbe(monitor.Partition(p), monitor.Probe{First: first, InTransaction: span.Open, Bytes: got.Bytes, Records: got.Records})
		s.mu.Unlock()
	}
	return nil
}
