//go:build integration

package consumer

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestIntegrationReplicas(t *testing.T) {
	c := testkafka.Cluster(t)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *testkafka.KafkaCluster)
	}{
		{"failovers lose nothing", failoversLoseNothing},
		{"unclean election", uncleanElection},
		{"reading from a follower", readingFromFollower},
		{"partition without a leader", partitionWithoutLeader},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			c.Start(t, c.Nodes()...) // a scenario that failed may have left some down
			c.AwaitFullISR(t)
			scenario.run(t, c)
		})
	}
}

func failoversLoseNothing(t *testing.T, c *testkafka.KafkaCluster) {
	const partitions = 6
	r := newRig(t, c, partitions, nil)
	members := []*member{r.start(r.buffered(nil)), r.start(r.buffered(nil))}
	for _, m := range members {
		m.awaitOwning(partitions / len(members))
	}
	producer := r.startProducer(partitions)

	// goesOn waits until every partition has committed something written after this call.
	goesOn := func(after string) {
		t.Helper()
		for p, end := range producer.ends() {
			r.eventually(fmt.Sprintf("partition %d to go on after %s", p, after), func() bool {
				r.ok(context.Cause(producer.ctx))
				for _, m := range members {
					m.expectRunning()
				}
				return r.committed(int32(p)) > end
			})
		}
	}
	outage := func(what string, end func(node int32), node int32) {
		t.Helper()
		end(node)
		c.Coordinator(t) // waits for a new one, if that was the node
		goesOn(what)
		c.Start(t, node)
		c.AwaitFullISR(t)
	}
	goesOn("the start")

	for range c.Nodes() {
		for p := range int32(partitions) {
			c.MoveLeader(t, r.topic, p, nodeAfter(c, c.Leader(t, r.topic, p)))
		}
		c.MoveLeader(t, testkafka.OffsetsTopic, 0, nodeAfter(c, c.Coordinator(t)))
		goesOn("the leaders moved")
	}
	for _, node := range c.Nodes() {
		outage(fmt.Sprint("node ", node, " stopped"), c.Stop, node)
	}
	leader := nodeAfter(c, c.Coordinator(t))
	c.MoveLeader(t, r.topic, 0, leader)
	outage("a leader was killed", c.Kill, leader)
	outage("the coordinator was killed", c.Kill, c.Coordinator(t))
	goesOn("the last restart")

	producer.stop()
	last := producer.ends()
	for p := range int32(partitions) {
		r.send(p, "!")
		r.awaitCommit(p, last[p]+1)
	}
	for _, m := range members {
		m.expectRunning()
		m.stop()
	}
	r.readCommits(last)
	r.validate()
	if lost := r.noticed(DataLoss); len(lost) > 0 {
		t.Errorf("data loss was reported: %+v", lost)
	}
	events, commits := r.judge.Counts()
	t.Logf("%d events, %d of them handled again, %d commits", events, len(r.events())-events, commits)
}

// steadyProducer keeps writing changes and checkpoints to every partition of a rig's
// topic. It has franz-go's defaults, so it is idempotent and waits for all in-sync replicas.
type steadyProducer struct {
	ctx     context.Context // ends, with the cause, if a write fails
	written []atomic.Int64  // by partition, how many records were acknowledged
	stop    func()          // waits for the writes in progress
}

func (r *rig) startProducer(partitions int32) *steadyProducer {
	ctx, fail := context.WithCancelCause(r.Context())
	s := &steadyProducer{ctx: ctx, written: make([]atomic.Int64, partitions)}
	stopped := make(chan struct{})
	var wg sync.WaitGroup
	for p := range partitions {
		wg.Go(func() {
			for pace := time.Tick(100 * time.Millisecond); ctx.Err() == nil; {
				select {
				case <-stopped:
					return
				case <-pace:
				}
				if err := s.write(r, p); err != nil {
					fail(fmt.Errorf("producing to partition %d: %w", p, err))
				}
			}
		})
	}
	s.stop = func() {
		close(stopped)
		wg.Wait()
		r.ok(context.Cause(ctx))
	}
	r.Cleanup(func() {
		fail(nil)
		wg.Wait()
	})
	return s
}

// write is like rig.send, which only the test's own goroutine may call.
func (s *steadyProducer) write(r *rig, p int32) error {
	var records []*kgo.Record
	for word := range strings.FieldsSeq("a b c a ! b c") {
		value := []byte(mongoRecord(word))
		if err := r.judge.Append(codec.Record{Partition: p, Value: value}); err != nil {
			return err
		}
		records = append(records, &kgo.Record{Topic: r.topic, Partition: p, Value: value})
	}
	if err := r.broker.Client().ProduceSync(s.ctx, records...).FirstErr(); err != nil {
		return err
	}
	s.written[p].Add(int64(len(records)))
	return nil
}

func (s *steadyProducer) ends() []int64 {
	ends := make([]int64, len(s.written))
	for p := range ends {
		ends[p] = s.written[p].Load()
	}
	return ends
}

// uncleanElection cuts several logs in one election. Each has two replicas, so that the
// third node can coordinate the groups throughout, and their commits survive.
func uncleanElection(t *testing.T, c *testkafka.KafkaCluster) {
	const kept, cutAt = "a !", 2 // what both replicas hold, and where it ends
	cases := []struct {
		name    string
		cut     string // reaches only the old leader, and is delivered
		commit  int64
		stopped bool   // the consumer is not running during the election
		written string // goes to the new leader

		*rig
		live *member
	}{
		{name: "commit beyond the cut", cut: "b c !", commit: 5, written: "v w x y z !"},
		{name: "commit before the cut", cut: "b c", commit: 2, written: "v w x y z !"},
		{name: "consumer stopped", cut: "b c !", commit: 5, stopped: true, written: "v w x y z !"},
		// The last record read is the same in both logs, so only its leader epoch tells them apart.
		{name: "same checkpoint in both logs", cut: "b c !", commit: 5, written: "v w ! x y !"},
		{name: "same checkpoint and consumer stopped", cut: "b c !", commit: 5, stopped: true, written: "v w ! x y !"},
		{name: "nothing cut", commit: 2, written: "v w x y z !"},
	}
	oldLeader := nodeAfter(c, c.Coordinator(t))
	newLeader := nodeAfter(c, oldLeader)
	stamp := time.Now()

	// A consumer that reached the new leader while its log was short would have it too easy.
	var hidden atomic.Bool
	dialer := kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		if hidden.Load() && addr == c.Addrs()[newLeader] {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	})

	for i := range cases {
		tc := &cases[i]
		tc.rig = newRig(t, c, 1, nil)
		tc.cfg.KafkaOptions = append(tc.cfg.KafkaOptions, dialer)
		c.Assign(t, tc.topic, 0, oldLeader, newLeader)
		c.AwaitFullISR(t)
		tc.sendAt(0, stamp, kept)
		tc.live = tc.start(tc.each(nil))
		tc.await(changesIn(kept))
		tc.awaitCommit(0, cutAt)
	}
	c.Stop(newLeader)
	hidden.Store(true)
	for _, tc := range cases {
		tc.sendAt(0, stamp, tc.cut)
		tc.await(changesIn(tc.cut))
		tc.awaitCommit(0, tc.commit)
		if tc.stopped {
			tc.live.stop()
		}
	}
	c.Kill(oldLeader)
	c.Start(t, newLeader)
	for _, tc := range cases {
		c.ElectUnclean(t, tc.topic, 0, newLeader)
		tc.awaitLogEnd(0, cutAt)
		tc.sendAt(0, stamp, tc.written)
		tc.awaitLogEnd(0, cutAt+int64(len(strings.Fields(tc.written))))
	}
	hidden.Store(false)

	for _, tc := range cases {
		r := tc.rig
		if tc.cut == "" {
			r.step(tc.name, func() {
				r.await(changesIn(tc.written))
				tc.live.stop()
			})
			continue
		}
		refuses := func(m *member) {
			r.Helper()
			defer func() { m.cancel(); _ = m.wait() }() // so that a failure leaves the group idle
			r.eventually("Run to return", func() bool { return m.returned() || len(r.events()) > 0 })
			r.expect("")
			if changed := failsWith[*LogChangedError](r, m.wait(), "seek"); changed.Partition != (Partition{r.topic, 0}) {
				r.Errorf("the error names %v", changed.Partition)
			}
			r.expectCommit(0, tc.commit)
		}
		r.step(tc.name, func() {
			if !tc.stopped {
				refuses(tc.live)
			}
			r.Log("restarting")
			refuses(r.start(r.each(nil)))

			r.ok(Seek(r.Context(), r.cfg, Earliest(), func([]Move) bool { return true }))
			r.ok(r.drain(r.each(nil)))
			r.expect(changesIn(kept + " " + tc.written))
			r.expectCommit(0, cutAt+int64(len(strings.Fields(tc.written))))
		})
	}
}

func readingFromFollower(t *testing.T, c *testkafka.KafkaCluster) {
	r := newRig(t, c, 1, nil)
	follower := nodeAfter(c, c.Leader(t, r.topic, 0))
	sources := &fetchSources{records: map[int32]int{}}
	r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.Rack(c.Rack(follower)), kgo.WithHooks(sources))
	r.send(0, "a b !")
	m := r.start(r.each(nil))
	r.await("a b")
	r.send(0, "c !")
	r.await("c")
	r.awaitCommit(0, 5)
	m.stop()
	r.validate()
	if got := sources.counts(); len(got) != 1 || got[follower] < 5 {
		t.Errorf("the records fetched from each node are %v, want all 5 from node %d", got, follower)
	}
}

// fetchSources is a franz-go hook that counts the records fetched from each node.
type fetchSources struct {
	mu      sync.Mutex
	records map[int32]int
}

var _ kgo.HookFetchBatchRead = (*fetchSources)(nil)

func (s *fetchSources) OnFetchBatchRead(from kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[from.NodeID] += batch.NumRecords
}

func (s *fetchSources) counts() map[int32]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.records)
}

// partitionWithoutLeader takes down the only replica of partition 0, under one
// consumer that is running and one that starts during the outage.
func partitionWithoutLeader(t *testing.T, c *testkafka.KafkaCluster) {
	node := nodeAfter(c, c.Coordinator(t))
	running, starting := newRig(t, c, 3, nil), newRig(t, c, 3, nil)
	for _, r := range []*rig{running, starting} {
		r.cfg.StallAfter = 2 * time.Second
		c.Assign(t, r.topic, 0, node)
		r.send(0, "a !")
	}
	members := map[*rig]*member{running: running.start(running.each(nil))}
	running.await("a")
	running.awaitCommit(0, 2)

	c.Kill(node)
	for _, r := range []*rig{running, starting} {
		if leader := c.Leader(t, r.topic, 0); leader != -1 {
			t.Fatalf("node %d leads the partition, and none should", leader)
		}
	}
	members[starting] = starting.start(starting.each(nil))

	cases := []struct {
		name string
		*rig
		unread string // what partition 0 has to deliver once it is back
	}{
		{"running", running, "z"},
		{"starting", starting, "a z"},
	}
	for _, tc := range cases {
		r, m := tc.rig, members[tc.rig]
		r.step(tc.name+"/the others go on", func() {
			for _, p := range []int32{1, 2} {
				r.send(p, "b !")
				r.eventually("an event", func() bool { m.expectRunning(); return len(r.events()) > 0 })
				r.expect("b")
				r.awaitCommit(p, 2)
			}
		})
		r.step(tc.name+"/a notice names it", func() {
			r.eventually("a notice that there is no leader", func() bool {
				m.expectRunning()
				return slices.ContainsFunc(r.noticed(Stalled), func(n Notice) bool {
					return n.Cause == NoLeader && n.Partition == Partition{r.topic, 0}
				})
			})
		})
	}

	c.Start(t, node)
	for _, tc := range cases {
		r, m := tc.rig, members[tc.rig]
		r.step(tc.name+"/it comes back", func() {
			m.expectRunning()
			r.send(0, "z !")
			r.await(tc.unread)
			r.awaitCommit(0, 4)
			m.stop()
			r.validate()
		})
	}
}

// nodeAfter returns the next node, in a circle.
func nodeAfter(c *testkafka.KafkaCluster, node int32) int32 {
	return (node + 1) % int32(len(c.Nodes()))
}

// changesIn returns a script without its checkpoints.
func changesIn(script string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(script, "!", "")), " ")
}

// step runs checks as a subtest, so that their failure spares the rigs that share a fault with r.
func (r *rig) step(name string, checks func()) {
	parent := r.T
	defer func() { r.T = parent }()
	parent.Run(name, func(t *testing.T) {
		r.T = t
		checks()
	})
}

func (r *rig) awaitLogEnd(p int32, want int64) {
	r.Helper()
	r.eventually(fmt.Sprint("the log to end at ", want), func() bool {
		ends, _ := kadm.NewClient(r.broker.Client()).ListEndOffsets(r.Context(), r.topic) // it fails while the leader changes
		end, ok := ends.Lookup(r.topic, p)
		return ok && end.Err == nil && end.Offset == want
	})
}

func (m *member) returned() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (m *member) expectRunning() {
	m.r.Helper()
	if m.returned() {
		m.r.Fatalf("Run returned: %v", m.err)
	}
}
