package testkafka

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	// MinSessionTimeout is the shortest group session that every broker accepts.
	MinSessionTimeout = 100 * time.Millisecond

	// ClientID marks the requests of this package's own clients.
	ClientID = "testkafka"

	// maxBatchBytes leaves room for a 32 MiB record and its framing.
	maxBatchBytes = 40 << 20

	// clusterSize is the number of brokers in a [KindCluster], and of its topics' replicas.
	clusterSize = 3
)

// Kind names a broker implementation. It is also the subtest's name in [Each].
type Kind string

// The kinds of broker.
const (
	KindFake     Kind = "kfake"
	KindKafka    Kind = "kafka"
	KindKafka26  Kind = "kafka26"
	KindRedpanda Kind = "redpanda"
	KindCluster  Kind = "cluster" // three Apache Kafka brokers; not among those of Each
)

// Options says what a test needs of a broker. The zero value asks for plaintext.
type Options struct {
	// SASL makes the broker's addresses demand SCRAM-SHA-512 and enforce ACLs.
	SASL bool

	// Fake is applied to the in-process broker, after this package's settings.
	Fake []kfake.Opt

	// InMemory makes [Fake] use no sockets, so that it can run under testing/synctest.
	// Its clients must dial with [FakeBroker.Dial], as those of [Broker.ClientOpts] do.
	InMemory bool

	// Properties overrides server.properties on a private Apache Kafka.
	// [Each] refuses it, since its brokers are shared.
	Properties map[string]string
}

// A Broker is a cluster on loopback, of one node unless it is a [KindCluster].
// It creates no topic by itself.
type Broker interface {
	Kind() Kind

	// Addrs returns the seed addresses.
	Addrs() []string

	// Admin may do anything. It is zero without [Options.SASL].
	Admin() User

	// Restricted may read and describe topics and groups, and nothing else:
	// DescribeConfigs and DescribeLogDirs are denied. It is zero without [Options.SASL].
	Restricted() User

	// ClientOpts returns the seeds and the admin's credentials, in a new slice.
	ClientOpts() []kgo.Opt

	// Client returns the admin's client, which closes when the test ends.
	// It produces uncompressed, to the partition that each record names.
	Client() *kgo.Client
}

// User is a SCRAM-SHA-512 account.
type User struct{ Name, Password string }

var (
	admin      = User{Name: "admin", Password: "admin-secret"}
	restricted = User{Name: "restricted", Password: "restricted-secret"}
)

// Opts returns the options that log in as u: none for the zero User.
func (u User) Opts() []kgo.Opt {
	if u == (User{}) {
		return nil
	}
	return []kgo.Opt{kgo.SASL(scram.Auth{User: u.Name, Pass: u.Password}.AsSha512Mechanism())}
}

// endpoint is one test's view of a broker.
type endpoint struct {
	kind              Kind
	addrs             []string
	admin, restricted User
	dial              DialFunc // nil for franz-go's own
	client            *kgo.Client
}

func connect(tb testing.TB, kind Kind, sasl bool, addrs ...string) *endpoint {
	tb.Helper()
	return (&endpoint{kind: kind, addrs: addrs}).open(tb, sasl)
}

// open gives e its users and its client.
func (e *endpoint) open(tb testing.TB, sasl bool) *endpoint {
	tb.Helper()
	if sasl {
		e.admin, e.restricted = admin, restricted
	}
	client, err := newClient(e.ClientOpts()...)
	if err != nil {
		tb.Fatalf("client for %s: %v", e.kind, err)
	}
	tb.Cleanup(client.Close)
	e.client = client
	return e
}

func (e *endpoint) Kind() Kind          { return e.kind }
func (e *endpoint) Addrs() []string     { return slices.Clone(e.addrs) }
func (e *endpoint) Admin() User         { return e.admin }
func (e *endpoint) Restricted() User    { return e.restricted }
func (e *endpoint) Client() *kgo.Client { return e.client }

func (e *endpoint) ClientOpts() []kgo.Opt {
	opts := append(e.admin.Opts(), kgo.SeedBrokers(e.Addrs()...))
	if e.dial != nil {
		opts = append(opts, kgo.Dialer(e.dial))
	}
	return opts
}

func newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.ClientID(ClientID),
		kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(maxBatchBytes),
		// Tests use a topic the moment it exists, and a broker the moment it is back.
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration {
			return min(time.Duration(tries)*20*time.Millisecond, time.Second)
		}),
	}, opts...)...)
}
