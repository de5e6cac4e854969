// Package bench compares the consumer with what a team would write by hand, on a
// real Apache Kafka in another process. Run it with scripts/bench.sh; the method
// and the figures are in docs/performance.md.
package bench
