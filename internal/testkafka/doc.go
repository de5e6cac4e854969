// Package testkafka gives tests one interface over several Kafka brokers.
//
// [Fake] starts an in-process broker and needs only Go. [Each] runs a suite on
// that one and, under the integration build tag, also on Apache Kafka, on
// Apache Kafka 2.6 (the version that Tencent DTS runs) and on a Redpanda
// container. The tag also adds Kafka, which starts a private broker that a test
// may stop and restart, and Cluster, which starts three that replicate to each
// other. scripts/install-servers.sh installs the Apache brokers.
//
// Name a test that calls Each, Kafka or Cluster TestIntegration..., which is how
// CI selects it. A package that calls Each also needs:
//
//	func TestMain(m *testing.M) { os.Exit(testkafka.Main(m)) }
//
// Real brokers take seconds to start, so Each shares them among the tests of a
// binary. Take topics from [CreateTopic] and group names from [Name].
//
// The Apache brokers check retention twice a second (2.6 only from 30 s after its
// start), so a record stamped over seven days ago needs retention.ms=-1 on its topic.
package testkafka
