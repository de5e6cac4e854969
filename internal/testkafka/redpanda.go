//go:build integration

package testkafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/redpanda"
)

const redpandaImage = "redpandadata/redpanda:v25.2.4"

var errNoDocker = errors.New("no Docker engine answers")

type redpandaServer struct {
	container *redpanda.Container
	addr      string
}

func startRedpanda(sasl bool) (*redpandaServer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // includes pulling the image
	defer cancel()
	if err := pingDocker(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoDocker, err)
	}

	opts := []testcontainers.ContainerCustomizer{
		testcontainers.WithHostConfigModifier(publishOnLoopback),
		redpanda.WithBootstrapConfig("auto_create_topics_enabled", false),
		redpanda.WithBootstrapConfig("kafka_batch_max_bytes", maxBatchBytes),
		redpanda.WithBootstrapConfig("group_initial_rebalance_delay", 0),
		redpanda.WithBootstrapConfig("group_min_session_timeout_ms", MinSessionTimeout.Milliseconds()),
		redpanda.WithBootstrapConfig("log_compaction_interval_ms", 500), // also paces retention
		// A bootstrap file displaces the development mode's settings. The default
		// refuses writes once the disk has under 5 GiB free; this is the least allowed.
		redpanda.WithBootstrapConfig("storage_min_free_bytes", 10<<20),
		// With one coordinator, waiting for one group is waiting for all.
		redpanda.WithBootstrapConfig("group_topic_partitions", 1),
	}
	if sasl {
		opts = append(opts, redpanda.WithEnableSASL(), redpanda.WithEnableKafkaAuthorization(), redpanda.WithSuperusers(admin.Name))
	}
	c, err := redpanda.Run(ctx, redpandaImage, opts...)
	r := &redpandaServer{container: c}
	if err == nil {
		r.addr, err = c.KafkaSeedBroker(ctx)
	}
	if err == nil && sasl {
		if err = errors.Join(r.addUser(ctx, admin), r.addUser(ctx, restricted)); err == nil {
			err = grantRestricted(r.addr)
		}
	}
	if err == nil && !sasl {
		// The coordinator is made on first use. grantRestricted waits for it too.
		err = retryAs(User{}, r.addr, fetchOffsets)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func pingDocker(ctx context.Context) (err error) {
	// testcontainers panics when it finds no engine.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	provider, err := testcontainers.ProviderDocker.GetProvider()
	if err != nil {
		return err
	}
	return provider.Health(ctx)
}

// publishOnLoopback covers the Kafka, admin, schema registry and proxy ports,
// which Docker would otherwise publish on every interface.
func publishOnLoopback(host *container.HostConfig) {
	host.PortBindings = nat.PortMap{}
	for _, port := range []nat.Port{"9092/tcp", "9644/tcp", "8081/tcp", "8082/tcp"} {
		host.PortBindings[port] = []nat.PortBinding{{HostIP: "127.0.0.1"}}
	}
}

// addUser calls the admin API itself, because the module makes only SCRAM-SHA-256 users.
func (r *redpandaServer) addUser(ctx context.Context, u User) error {
	api, err := r.container.AdminAPIAddress(ctx)
	if err != nil {
		return err
	}
	body := fmt.Sprintf(`{"username":%q,"password":%q,"algorithm":"SCRAM-SHA-512"}`, u.Name, u.Password)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, api+"/v1/security/users", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("add user %s: %s", u.Name, resp.Status)
	}
	return nil
}

func (r *redpandaServer) connect(tb testing.TB, sasl bool) Broker {
	tb.Helper()
	return connect(tb, KindRedpanda, sasl, r.addr)
}

func (r *redpandaServer) close() { _ = testcontainers.TerminateContainer(r.container) }
