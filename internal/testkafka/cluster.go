//go:build integration

package testkafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// OffsetsTopic holds the commits of every group. It has one partition, whose
// leader is the coordinator of them all.
const OffsetsTopic = "__consumer_offsets"

// controllerID follows the brokers' ids, which are also their indexes.
const controllerID = clusterSize

// KafkaCluster is three private Apache Kafka brokers, the nodes 0, 1 and 2.
//
// Topics have a replica on each, and take writes while one is in sync. Leaders change
// only when a node goes down or a test moves them. The controller is a fourth process,
// so elections work however many brokers are down.
//
// Its own methods must be called from one goroutine at a time.
type KafkaCluster struct {
	Broker
	servers []*apache // by id, so the controller is last
	running [clusterSize]bool
}

// Cluster starts a plaintext [KafkaCluster], which stops when the test ends.
// It is slow to start, so share it among subtests.
func Cluster(tb testing.TB) *KafkaCluster {
	tb.Helper()
	c := &KafkaCluster{}
	tb.Cleanup(func() {
		for id, server := range c.servers {
			if tb.Failed() && server.broker != nil {
				tb.Logf("the output of node %d ends:\n%s", id, server.broker.Output())
			}
			server.close()
		}
	})
	if err := c.prepare(); err != nil {
		tb.Fatalf("start the Apache Kafka cluster: %v", err)
	}
	var addrs []string
	for _, node := range c.Nodes() {
		addrs = append(addrs, c.servers[node].plain.String())
	}
	c.Broker = connect(tb, KindCluster, false, addrs...)
	c.Start(tb, c.Nodes()...)
	eventually(tb, "create "+OffsetsTopic, func(ctx context.Context) error { return fetchOffsets(ctx, kadm.NewClient(c.Client())) })
	c.AwaitFullISR(tb)
	return c
}

// prepare formats every node, and starts the controller.
func (c *KafkaCluster) prepare() error {
	addrs, err := testenv.FreeAddrs(1 + 2*(clusterSize+1))
	if err != nil {
		return err
	}
	quorum, addrs := addrs[0], addrs[1:]
	for pair := range slices.Chunk(addrs, 2) {
		server, err := newApache(KindCluster, pair[0], pair[1], quorum)
		if err != nil {
			return err
		}
		server.jvm = []string{"-Xms64m", "-Xmx256m"}
		c.servers = append(c.servers, server)
	}
	return concurrently(append(c.Nodes(), controllerID), func(id int32) error {
		server := c.servers[id]
		if err := server.formatKRaft(c.properties(id)); err != nil || id != controllerID {
			return err
		}
		return server.launch(quorum)
	})
}

// properties returns the settings in which a node differs from a single broker.
func (c *KafkaCluster) properties(id int32) map[string]string {
	server := c.servers[id]
	settings := map[string]string{
		"node.id":                          fmt.Sprint(id),
		"process.roles":                    "broker",
		"listeners":                        server.listeners(),
		"controller.quorum.voters":         fmt.Sprintf("%d@%s", controllerID, server.quorum),
		"broker.rack":                      c.Rack(id),
		"replica.selector.class":           "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"offsets.topic.replication.factor": strconv.Itoa(clusterSize),
		"auto.leader.rebalance.enable":     "false",
		"replica.fetch.backoff.ms":         "100", // or writes wait a second for followers to find a new leader
	}
	if id == controllerID {
		listener := "CONTROLLER://" + server.quorum.String()
		maps.Copy(settings, map[string]string{"process.roles": "controller", "listeners": listener, "advertised.listeners": listener})
	}
	return settings
}

// Nodes returns the brokers' ids, which also index [Broker.Addrs].
func (*KafkaCluster) Nodes() []int32 { return []int32{0, 1, 2} }

// Rack returns a node's rack, which it shares with no other. A client that names
// the rack is sent to that node's replicas, while they are in sync.
func (*KafkaCluster) Rack(node int32) string { return fmt.Sprint("rack-", node) }

// Stop shuts a node down cleanly, so that it first hands over what it leads.
func (c *KafkaCluster) Stop(node int32) {
	c.servers[node].broker.Stop()
	c.running[node] = false
}

// Kill ends a node as a crash would. The controller takes four seconds to notice.
func (c *KafkaCluster) Kill(node int32) {
	c.servers[node].broker.Kill()
	c.running[node] = false
}

// Start starts those of the nodes that are down, with the same ports and data. It
// returns once they serve clients, which may be before their replicas are in sync.
func (c *KafkaCluster) Start(tb testing.TB, nodes ...int32) {
	tb.Helper()
	err := concurrently(nodes, func(node int32) error {
		if c.running[node] {
			return nil
		}
		server := c.servers[node]
		if err := server.launch(server.plain); err != nil {
			return err
		}
		c.running[node] = true
		return server.broker.Await(func(ctx context.Context) error {
			view, err := c.metadata(ctx, node)
			if err == nil && !slices.ContainsFunc(view.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
				return errors.New("the controller has not admitted it")
			}
			return err
		})
	})
	if err != nil {
		tb.Fatalf("start nodes %v: %v", nodes, err)
	}
}

// Leader returns the leader of a partition, or -1 if it has none. It waits until the
// running nodes agree, and no longer name a node that is down.
func (c *KafkaCluster) Leader(tb testing.TB, topic string, partition int32) int32 {
	tb.Helper()
	var leader int32
	eventually(tb, fmt.Sprintf("find the leader of %s/%d", topic, partition), func(ctx context.Context) error {
		state, err := c.partition(ctx, topic, partition)
		if leader = state.Leader; err == nil && leader >= 0 && !c.running[leader] {
			return fmt.Errorf("node %d is down, and still leads", leader)
		}
		return err
	})
	return leader
}

// Coordinator returns the node that coordinates every group. See [OffsetsTopic].
func (c *KafkaCluster) Coordinator(tb testing.TB) int32 {
	tb.Helper()
	return c.Leader(tb, OffsetsTopic, 0)
}

// MoveLeader makes a node the leader of a partition that has a replica on every node.
func (c *KafkaCluster) MoveLeader(tb testing.TB, topic string, partition, to int32) {
	tb.Helper()
	nodes := c.Nodes()
	c.Assign(tb, topic, partition, slices.Concat(nodes[to:], nodes[:to])...)
}

// Assign puts a partition on these nodes alone, and makes the first its leader.
func (c *KafkaCluster) Assign(tb testing.TB, topic string, partition int32, replicas ...int32) {
	tb.Helper()
	var req kadm.AlterPartitionAssignmentsReq
	req.Assign(topic, partition, replicas)
	eventually(tb, fmt.Sprintf("assign %s/%d to %v", topic, partition, replicas), func(ctx context.Context) error {
		state, err := c.partition(ctx, topic, partition)
		if err != nil || slices.Equal(state.Replicas, replicas) {
			return err
		}
		results, err := kadm.NewClient(c.Client()).AlterPartitionAssignments(ctx, req)
		return errors.Join(fmt.Errorf("its replicas are %v", state.Replicas), err, results.Error())
	})
	c.elect(tb, kadm.ElectPreferredReplica, topic, partition, replicas[0])
}

// ElectUnclean gives a partition whose in-sync replicas are all down to node, which
// must be its only running replica. The records that node lacks are lost.
func (c *KafkaCluster) ElectUnclean(tb testing.TB, topic string, partition, node int32) {
	tb.Helper()
	c.elect(tb, kadm.ElectLiveReplica, topic, partition, node)
}

// elect calls elections until winner leads the partition.
func (c *KafkaCluster) elect(tb testing.TB, how kadm.ElectLeadersHow, topic string, partition, winner int32) {
	tb.Helper()
	var set kadm.TopicsSet
	set.Add(topic, partition)
	eventually(tb, fmt.Sprintf("elect node %d for %s/%d", winner, topic, partition), func(ctx context.Context) error {
		state, err := c.partition(ctx, topic, partition)
		if err != nil || state.Leader == winner {
			return err
		}
		results, err := kadm.NewClient(c.Client()).ElectLeaders(ctx, how, set)
		return errors.Join(fmt.Errorf("node %d leads", state.Leader), err, results[topic][partition].Err)
	})
}

// AwaitFullISR waits until every partition has a leader, and all its replicas in sync.
func (c *KafkaCluster) AwaitFullISR(tb testing.TB) {
	tb.Helper()
	eventually(tb, "wait for all replicas to be in sync", func(ctx context.Context) error {
		return c.eachView(ctx, func(topic string, p partitionState) error {
			if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
				return fmt.Errorf("%s/%d has the leader %d, and %v of %v in sync", topic, p.Partition, p.Leader, p.ISR, p.Replicas)
			}
			return nil
		})
	})
}

type partitionState = kmsg.MetadataResponseTopicPartition

// partition returns a partition's state, or an error while the running nodes differ on it.
func (c *KafkaCluster) partition(ctx context.Context, topic string, partition int32) (partitionState, error) {
	var views []partitionState
	err := c.eachView(ctx, func(t string, p partitionState) error {
		if t != topic || p.Partition != partition {
			return nil
		}
		if views = append(views, p); p.Leader != views[0].Leader || !slices.Equal(p.Replicas, views[0].Replicas) {
			return errors.New("the nodes disagree")
		}
		return nil
	})
	if len(views) == 0 {
		return partitionState{}, errors.Join(err, kerr.UnknownTopicOrPartition)
	}
	return views[0], err
}

// eachView visits every partition as each running node sees it. Nodes learn of a
// change at different times, and a client may ask any of them.
func (c *KafkaCluster) eachView(ctx context.Context, visit func(topic string, p partitionState) error) error {
	for _, node := range c.Nodes() {
		if !c.running[node] {
			continue
		}
		view, err := c.metadata(ctx, node)
		if err != nil {
			return err
		}
		for _, t := range view.Topics {
			for _, p := range t.Partitions {
				if err := visit(*t.Topic, p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// metadata asks one node about all topics, past the client's cache.
func (c *KafkaCluster) metadata(ctx context.Context, node int32) (*kmsg.MetadataResponse, error) {
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.Client().SeedBrokers()[node])
}

// eventually fails the test unless try comes to succeed.
func eventually(tb testing.TB, what string, try func(context.Context) error) {
	tb.Helper()
	must(tb, what, func(ctx context.Context) error { return retry(ctx, func() error { return try(ctx) }) })
}

func concurrently(ids []int32, do func(id int32) error) error {
	errs := make([]error, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		wg.Go(func() { errs[i] = do(id) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
