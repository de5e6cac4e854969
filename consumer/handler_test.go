package consumer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestHandlerIsRetried(t *testing.T) {
	r := fake(t, 1)
	r.cfg.RetryFor = time.Minute
	r.send(0, "a b !")
	tries := 0
	err := r.drain(r.each(func(_ context.Context, e codec.Event) error {
		if tries++; nameOf(e) == "b" {
			return Permanent(errSink)
		} else if tries < 3 {
			return errors.New("s3cret")
		}
		return nil
	}))
	if r.expect("a"); tries != 4 || !errors.Is(err, errSink) {
		t.Errorf("%d tries, then %v", tries, err)
	}
	r.awaitNotice(Retrying, "offset 0")
	r.cfg.RetryFor = 100 * time.Millisecond
	_ = failsWith[*HandlerError](r, r.drain(r.each(failOn("b"))))
	r.expectCommit(0, -1)
}

func TestBadRecordStopsTheRun(t *testing.T) {
	t.Parallel()
	for want, value := range map[string]string{
		"cut short":           mongoRecord("#"),
		"Limits.Depth":        `{"operationType":"insert","fullDocument":` + strings.Repeat("[", 400_000),
		"Limits.MessageBytes": mongoInsert("s3cret", 600_000),
	} {
		t.Run(want, func(t *testing.T) {
			r := fake(t, 1)
			r.cfg.Limits.MessageBytes = 500_000
			r.send(0, "a ! b")
			r.produce(0, codec.Record{Value: []byte(value)})
			r.send(0, "c !")
			if bad := failsWith[*DecodeError](r, r.drain(r.each(nil)), r.topic+"/0", "offset 3", want); string(bad.Record.Value) != value {
				t.Error("the error lacks the raw record")
			}
			r.expect("a b")
			r.expectCommit(0, 2)
		})
	}
}

func TestCompressionBombIsRefused(t *testing.T) {
	r := fake(t, 1)
	r.cfg.Limits.MessageBytes = 1000
	testkafka.ProduceCompressed(t, r.broker, kgo.ZstdCompression(), testkafka.Records(r.topic, 0, make([]byte, 20<<20))...)
	_ = failsWith[*codec.LimitError](r, r.drain(r.each(nil)), "a batch's size", "offset 0")
}

func TestDeadLetters(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a # b c !")
	var letters []string
	broken := true
	r.cfg.DeadLetter = func(_ context.Context, l Letter) error {
		if r.committed(0) != -1 {
			t.Error("the commit did not wait for the hook")
		}
		if broken {
			return errSink
		}
		letters = append(letters, fmt.Sprint(l.Record.Offset, l.Event != nil, " ", string(l.Record.Value)))
		return nil
	}
	handler := Batches(func(_ context.Context, events []codec.Event) error {
		if strings.Contains(names(events), "b") {
			return errSink
		}
		r.keep(events...)
		return nil
	})
	_ = failsWith[*HandlerError](r, r.drain(handler), "dead-letter hook failed on offset 1")
	r.expect("a")
	broken = false
	r.ok(r.drain(handler))
	r.expect("a c")
	r.expectCommit(0, 5)
	if want := []string{"1 false " + mongoRecord("#"), "2 true " + mongoRecord("b")}; !slices.Equal(letters, want) {
		t.Errorf("the letters are %q", letters)
	}
	r.awaitNotice(DeadLettered)
}

func TestWritesAreBoundedInBytes(t *testing.T) {
	r := fake(t, 1)
	r.produce(0, slices.Repeat([]codec.Record{{Value: []byte(mongoInsert("a", 800_000))}}, 30)...)
	r.ok(r.drain(Batches(func(_ context.Context, events []codec.Event) error {
		if r.keep(events...); len(events) > 6 {
			t.Errorf("one write has %d wide rows", len(events))
		}
		return nil
	})))
	r.expect(strings.TrimSpace(strings.Repeat("a ", 30)))
}

func TestConfigErrorsNameTheField(t *testing.T) {
	for field, spoil := range map[string]func(*Config){
		"Brokers":           func(c *Config) { c.Brokers = []string{"kafka://u:s3cret@host:9092"} },
		"Topics":            func(c *Config) { c.Topics = []string{" "} },
		"Group":             func(c *Config) { c.Group = "" },
		"Format":            func(c *Config) { c.Format = codec.Format{} },
		"Password":          func(c *Config) { c.User = "u" },
		"User":              func(c *Config) { c.Password = "s3cret" },
		"Mechanism":         func(c *Config) { c.User, c.Password, c.Mechanism = "u", "s3cret", "GSSAPI" },
		"BufferBytes":       func(c *Config) { c.BufferBytes = -1 },
		"CheckpointEvery":   func(c *Config) { c.CheckpointEvery = 5 },
		"WholeTransactions": func(c *Config) { c.WholeTransactions = true },
		"AlignDDL":          func(c *Config) { c.AlignDDL = true },
		"KafkaOptions":      func(c *Config) { c.KafkaOptions = []kgo.Opt{kgo.GreedyAutoCommit()} },
	} {
		cfg := Config{Brokers: []string{"127.0.0.1:1"}, Topics: []string{"t"}, Group: "g", Format: dts.MongoDB()}
		spoil(&cfg)
		r := &rig{T: t}
		if _, err := New(cfg); failsWith[*ConfigError](r, err).Field != field {
			t.Errorf("%s: %v", field, err)
		}
	}
	if text := fmt.Sprintf("%v %+[1]v %#[1]v", Config{Password: "s3cret"}); strings.Contains(text, "s3cret") {
		t.Error(text)
	}
}

func TestOptionsCannotBreakAPromise(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.KafkaOptions = append(r.cfg.KafkaOptions, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.AutoCommitInterval(100*time.Millisecond), kgo.ConsumeTopics(r.topic))
		r.send(0, "a b")
		m := r.start(r.each(nil))
		r.await("a b")
		elapse(10 * time.Second)
		m.stop()
		r.expectCommit(0, -1)
	})
}

func TestUnreachableBrokerMentionsTheNetwork(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cluster.Close()
		r.mentions(fmt.Sprint(r.start(r.each(nil)).wait()), "no broker is reachable", "private network", "region")
	})
}

func TestTLS(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.TLS(&tls.Config{Certificates: web.TLS.Certificates}))
	r := &rig{T: t}
	r.ok(err)
	defer cluster.Close()
	r.cfg = Config{Brokers: cluster.ListenAddrs(), Topics: []string{"t"}, Group: "g", Format: dts.MongoDB(), TLS: &tls.Config{}}
	r.mentions(fmt.Sprint(r.drain(r.each(nil))), "TLS", "certificate")
	r.cfg.TLS.RootCAs = x509.NewCertPool()
	r.cfg.TLS.RootCAs.AddCert(web.Certificate())
	r.ok(r.drain(r.each(nil)))
}

func TestNoticesAreCounted(t *testing.T) {
	var log strings.Builder
	var counts []int
	n := newNotifier(&Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), OnNotice: func(n Notice) { counts = append(counts, n.Count) }}, nil)
	for range 5 {
		n.raise(Notice{Kind: Retrying, Err: errors.New("s3cret")})
	}
	n.release(time.Now().Add(time.Second))
	if (&rig{T: t}).mentions(log.String(), "count=4"); !slices.Equal(counts, []int{1, 4}) {
		t.Error(counts)
	}
}
