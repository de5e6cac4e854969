//go:build integration

package realproducers_test

import (
	"fmt"
	"testing"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// debeziumSource is a MySQL with Debezium, which sends each table of the database shop to a topic of 3 partitions.
type debeziumSource struct {
	*sqlShop
	broker   testkafka.Broker
	producer *testenv.Process
	markers  int64
}

// The topic of schema changes has the connector's name.
const (
	schemaTopic = "db"
	markerTopic = "db.probe.marker"
)

func newDebeziumSource(t *testing.T) *debeziumSource {
	addr, conn := startMySQL(t)
	s := &debeziumSource{sqlShop: &sqlShop{t: t, db: conn, server: addr}}
	s.exec("CREATE DATABASE probe; CREATE TABLE probe.marker (id int AUTO_INCREMENT PRIMARY KEY); CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop")
	return s
}

// startProducer returns once Debezium captures changes. The topics of later tables appear with their first rows.
func (s *debeziumSource) startProducer(broker testkafka.Broker, tables ...string) {
	testkafka.CreateNamedTopic(s.t, broker, schemaTopic, 1, nil)
	testkafka.CreateNamedTopic(s.t, broker, markerTopic, 1, nil)
	for _, table := range tables {
		testkafka.CreateNamedTopic(s.t, broker, s.topic(table), loadPartitions, nil)
	}
	settings := merged(safeSettings(s.t, mysqlHeading), map[string]string{
		"snapshot.mode": "no_data", "poll.interval.ms": "20", "topic.creation.default.partitions": fmt.Sprint(loadPartitions),
	})
	s.broker, s.producer = broker, testenv.DebeziumMySQL(s.t, broker.Addrs()[0], s.server, map[string]map[string]string{schemaTopic: settings})
	awaitRecords(s.t, broker, s.producer, schemaTopic, 1) // its snapshot has its place in the binlog
	s.awaitProducer()
}

func (s *debeziumSource) flags() []string {
	return []string{"--source", "mysql://root@" + s.server + "/shop", "--format", "debezium", "--topic-pattern", schemaTopic + `(\.shop\..*)?`}
}

func (*debeziumSource) mirrorFlags() []string { return []string{"--checkpoint-every", "300ms"} }

func (s *debeziumSource) awaitProducer() {
	s.exec("INSERT INTO probe.marker VALUES ()")
	s.markers++
	awaitRecords(s.t, s.broker, s.producer, markerTopic, s.markers)
}

func (s *debeziumSource) withhold(_ int, change func()) {
	s.exec("SET sql_log_bin = 0")
	change()
	s.exec("SET sql_log_bin = 1")
}
