package consumer

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestLeadersAndCoordinatorsMove(t *testing.T) {
	r := fake(t, 4, kfake.NumBrokers(3))
	m := r.start(r.buffered(nil))
	for round := range int64(8) {
		r.cluster.ShufflePartitionLeaders()
		if round%2 == 1 {
			r.cluster.RehashCoordinators()
		}
		for p := range int32(4) {
			r.send(p, "a b !")
		}
		for p := range int32(4) {
			r.awaitCommit(p, 3*(round+1))
		}
	}
	m.stop()
	r.validate()
}

func TestSeveralTopics(t *testing.T) {
	r := fake(t, 2)
	r.send(1, "a !")
	first := r.topic
	r.topic = testkafka.CreateTopic(t, r.broker, 2, nil)
	r.send(1, "a a !")
	r.cfg.Topics = []string{first, r.topic}
	r.ok(r.drain(r.each(nil)))
	r.expect("a a a")
	r.expectCommit(1, 3)
	r.topic = first
	r.expectCommit(1, 2)
}

// Even under Latest, a partition that is added during a run is read from its start.
func TestAddedPartitionIsReadWhole(t *testing.T) {
	r := fake(t, 1)
	r.cfg.Start, r.cfg.StallAfter = Latest(), 2*time.Second
	r.send(0, "old !")
	r.start(r.each(nil)).awaitOwning(1)
	r.addPartition()
	r.send(1, "a ! b")
	r.await("a b")
}

func TestTailReadsAnAddedPartition(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		ctx, stop := context.WithCancel(r.Context())
		done := make(chan error, 1)
		go func() { done <- Tail(ctx, r.cfg, r.each(nil)) }()
		r.send(0, "a")
		r.await("a")
		r.addPartition()
		r.send(1, "b")
		r.await("b")
		stop()
		r.ok(<-done)
	})
}

func TestBrokerThatNeverAnswers(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			client, silent := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, silent) }()
			return client, nil
		}))
		began := time.Now()
		r.mentions(fmt.Sprint(r.start(r.each(nil)).wait()), "no broker is reachable")
		if took := time.Since(began); took < connectTimeout || took > 30*time.Second {
			r.Errorf("it gave up after %v", took)
		}
	})
}
