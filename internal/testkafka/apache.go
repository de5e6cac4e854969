//go:build integration

package testkafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

const serverProperties = "server.properties"

// apache is one Apache Kafka node, with a plaintext and a SASL listener.
type apache struct {
	kind    Kind
	install testenv.Install
	dir     string
	jvm     []string // further JVM flags for the broker

	plain, sasl *net.TCPAddr
	quorum      *net.TCPAddr // the KRaft controller, or ZooKeeper

	broker    *testenv.Process
	zooKeeper *testenv.Process // nil under KRaft
}

// newApache makes a node's folder. The caller must close the node.
func newApache(kind Kind, plain, sasl, quorum *net.TCPAddr) (*apache, error) {
	dir, err := os.MkdirTemp("", "milepost-kafka-")
	if err != nil {
		return nil, err
	}
	return &apache{kind: kind, install: testenv.Kafka, dir: dir, plain: plain, sasl: sasl, quorum: quorum}, nil
}

func startApache(kind Kind, overrides map[string]string) (*apache, error) {
	addrs, err := testenv.FreeAddrs(3)
	if err != nil {
		return nil, err
	}
	a, err := newApache(kind, addrs[0], addrs[1], addrs[2])
	if err != nil {
		return nil, err
	}
	boot := a.bootKRaft
	if kind == KindKafka26 {
		boot, a.install = a.bootZooKeeper, testenv.Kafka26
	}
	if err = boot(overrides); err == nil {
		err = grantRestricted(a.sasl.String())
	}
	if err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *apache) bootKRaft(overrides map[string]string) error {
	if err := a.formatKRaft(overrides); err != nil {
		return err
	}
	return a.start()
}

// formatKRaft writes the node's settings and prepares its storage. Without overrides
// the node is both a broker and the only controller.
func (a *apache) formatKRaft(overrides map[string]string) error {
	err := a.writeProperties(serverProperties, a.properties(), map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        "0",
		"listeners":                      a.listeners() + ",CONTROLLER://" + a.quorum.String(),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       "0@" + a.quorum.String(),
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"log.initial.task.delay.ms":      "100",
		// After a crash, the new broker cannot register until the old one's session ends.
		"broker.heartbeat.interval.ms": "250",
		"broker.session.timeout.ms":    "4000",
	}, overrides)
	if err != nil {
		return err
	}
	format := []string{"kafka.tools.StorageTool", "format", "--config", serverProperties, "--cluster-id", "bWlsZXBvc3QtdGVzdGluZw"}
	for _, u := range []User{admin, restricted} {
		format = append(format, "--add-scram", fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", u.Name, u.Password))
	}
	return a.run(format...)
}

// bootZooKeeper boots Kafka 2.6, whose first retention check comes 30 s after it
// starts: that version has no setting for the delay.
func (a *apache) bootZooKeeper(overrides map[string]string) error {
	err := errors.Join(
		a.writeProperties("zoo.cfg", map[string]string{
			"dataDir":            filepath.Join(a.dir, "zookeeper"),
			"clientPortAddress":  a.quorum.IP.String(),
			"clientPort":         strconv.Itoa(a.quorum.Port),
			"admin.enableServer": "false",
			"forceSync":          "no",
		}),
		a.writeProperties(serverProperties, a.properties(), map[string]string{
			"broker.id":             "0",
			"zookeeper.connect":     a.quorum.String(),
			"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
		}, overrides),
	)
	if err != nil {
		return err
	}
	if a.zooKeeper, err = a.spawn("org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"); err != nil {
		return err
	}
	if err := a.zooKeeper.Await(testenv.Listening(a.quorum)); err != nil {
		return err
	}
	// This version has no request for adding users.
	for _, u := range []User{admin, restricted} {
		err := a.run("kafka.admin.ConfigCommand", "--zookeeper", a.quorum.String(), "--alter",
			"--entity-type", "users", "--entity-name", u.Name, "--add-config", "SCRAM-SHA-512=[password="+u.Password+"]")
		if err != nil {
			return err
		}
	}
	return a.start()
}

func (a *apache) listeners() string {
	return fmt.Sprintf("PLAINTEXT://%s,SASL_PLAINTEXT://%s", a.plain, a.sasl)
}

// properties returns the settings that both versions take.
func (a *apache) properties() map[string]string {
	return map[string]string{
		"log.dirs":                  filepath.Join(a.dir, "data"),
		"listeners":                 a.listeners(),
		"advertised.listeners":      a.listeners(),
		"auto.create.topics.enable": "false",
		"message.max.bytes":         strconv.Itoa(maxBatchBytes),

		// The plaintext listener's clients are ANONYMOUS.
		"super.users":             "User:ANONYMOUS;User:" + admin.Name,
		"sasl.enabled.mechanisms": "SCRAM-SHA-512",
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",

		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             strconv.FormatInt(MinSessionTimeout.Milliseconds(), 10),
		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",

		"log.retention.check.interval.ms": "500",
		"log.segment.delete.delay.ms":     "100",     // the default for a topic's file.delete.delay.ms
		"log.cleaner.dedupe.buffer.size":  "4194304", // 128 MiB of heap otherwise
	}
}

// writeProperties merges the layers, later over earlier, into a file.
func (a *apache) writeProperties(name string, layers ...map[string]string) error {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var text []byte
	for k, v := range merged {
		text = fmt.Appendf(text, "%s=%s\n", k, v)
	}
	return os.WriteFile(filepath.Join(a.dir, name), text, 0o600)
}

// launch runs the node, and waits until it listens on addr.
func (a *apache) launch(addr *net.TCPAddr) error {
	broker, err := a.spawn(append(slices.Clone(a.jvm), "kafka.Kafka", serverProperties)...)
	if err != nil {
		return err
	}
	a.broker = broker
	return broker.Await(testenv.Listening(addr))
}

// start runs the broker, and waits until its group coordinator answers.
func (a *apache) start() error {
	if err := a.launch(a.plain); err != nil {
		return err
	}
	client, err := newClient(kgo.SeedBrokers(a.plain.String()))
	if err != nil {
		return err
	}
	defer client.Close()
	return a.broker.Await(func(ctx context.Context) error { return fetchOffsets(ctx, kadm.NewClient(client)) })
}

func (a *apache) run(args ...string) error {
	cmd, err := a.install.Java(a.dir, args...)
	if err != nil {
		return err
	}
	return cmd.Run()
}

func (a *apache) spawn(args ...string) (*testenv.Process, error) {
	cmd, err := a.install.Java(a.dir, args...)
	if err != nil {
		return nil, err
	}
	return cmd.Start()
}

func (a *apache) connect(tb testing.TB, sasl bool) Broker {
	tb.Helper()
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the broker's output ends:\n%s", a.broker.Output())
		}
	})
	addr := a.plain
	if sasl {
		addr = a.sasl
	}
	return connect(tb, a.kind, sasl, addr.String())
}

func (a *apache) close() {
	for _, p := range []*testenv.Process{a.broker, a.zooKeeper} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(a.dir)
}
