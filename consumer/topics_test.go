package consumer

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// addTopic makes a topic whose name begins with the rig's, and writes a script to it.
func (r *rig) addTopic(suffix, script string) string {
	topic := r.topic + suffix
	testkafka.CreateNamedTopic(r, r.broker, topic, 1, nil)
	for word := range strings.FieldsSeq(script) {
		testkafka.Produce(r, r.broker, testkafka.Records(topic, 0, mongoRecord(word))...)
	}
	return topic
}

// collect records events from any topic, which the rig's judge does not know.
func (r *rig) collect() Handler {
	return Each(func(_ context.Context, e codec.Event) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.handled = append(r.handled, e)
		return nil
	})
}

func (r *rig) awaitCommitIn(topic string, want int64) {
	r.Helper()
	r.eventually("a commit in "+topic, func() bool { return testkafka.Committed(r, r.broker, r.cfg.Group, topic, 0).Offset == want })
}

func (r *rig) usePattern() {
	r.cfg.Topics, r.cfg.TopicPattern, r.cfg.StallAfter = nil, regexp.QuoteMeta(r.topic)+`-table\d`, time.Second
}

func topicAppears(r *rig) {
	r.usePattern()
	r.cfg.Start = Latest()
	first := r.addTopic("-table1", "old !")
	r.addTopic("-table1-copy", "never !")
	m, other := r.start(r.collect()), r.start(r.collect())
	r.awaitCommitIn(first, 2)

	second := r.addTopic("-table2", "a ! b !")
	r.awaitCommitIn(second, 4)
	m.stop()
	other.stop()
	// A rebalance may have repeated them.
	if got := names(r.events()); !strings.HasSuffix(got, "b") || !strings.HasPrefix(got, "a") || strings.ContainsAny(got, "on") {
		r.Fatalf("handled %q", got)
	}
	r.handled = nil

	r.addTopic("-table3", "c !")
	r.ok(r.drain(r.collect()))
	r.expect("c")
	r.cfg.Start = ResumeOnly()
	r.addTopic("-table4", "d !")
	r.ok(r.drain(r.collect()))
	r.expect("d")
}

func TestAPatternWaitsForItsFirstTopic(t *testing.T) {
	r := fake(t, 1)
	r.usePattern()
	if err := r.drain(r.collect()); !errors.Is(err, ErrUnknownTopic) {
		t.Errorf("under UntilEnd: %v", err)
	}
	r.cfg.Start = Latest()
	m := r.start(r.collect())
	r.awaitNotice(Stalled, "no topic matches")
	if cause := m.Status().Stall.Cause; cause != NoTopics {
		t.Errorf("the stall is %q", cause)
	}
	r.addTopic("-table1", "a ! b !")
	r.await("a b")
	m.stop()

	r.cfg.Start = Earliest()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Tail(ctx, r.cfg, r.collect()) }()
	r.await("a b")
	r.addTopic("-table2", "c")
	r.await("c")
	cancel()
	r.ok(<-done)
}

func staticMembers(r *rig) {
	r.cfg.StallAfter, r.cfg.SessionTimeout = 4*time.Second, 30*time.Second
	var opened atomic.Int32 // sinks, by the member that stays
	r.cfg.InstanceID = "stays"
	stays := r.start(func(ctx context.Context, p Partition) (Sink, error) {
		opened.Add(1)
		return r.collect()(ctx, p)
	})
	stays.awaitOwning(3)
	r.cfg.InstanceID = "restarts"
	restarts := r.start(r.collect())
	restarts.awaitOwning(1)
	stays.awaitOwning(2)
	own, before := restarts.Status().Partitions[0].Partition.ID, opened.Load()

	restarts.stop()
	r.send(own, "a !")
	restarts = r.start(r.collect())
	r.await("a")
	r.awaitCommit(own, 2)
	if s := restarts.Status(); len(s.Partitions) != 1 || s.Partitions[0].Partition.ID != own || opened.Load() != before {
		r.Errorf("the restart moved partitions: %+v", s.Partitions)
	}

	// The broker does not rebalance for a topic that a returning member has gained.
	restarts.stop()
	r.cfg.Topics = append(r.cfg.Topics, r.addTopic("-more", "b !"))
	restarts = r.start(r.collect())
	r.await("b")

	twin := r.start(r.collect())
	if err := restarts.wait(); !errors.Is(err, ErrFenced) {
		r.Errorf("with a twin: %v", err)
	}
	twin.stop()
	group, err := DescribeGroup(r.Context(), r.cfg)
	if err != nil || len(group.Members) != 2 || len(group.Topics) != 2 {
		r.Errorf("the group is %+v, %v", group, err)
	}
}
