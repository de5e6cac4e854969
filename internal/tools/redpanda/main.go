// Redpanda runs a Redpanda container for internal/testkafka. It is a program of its
// own so that Docker's libraries stay out of the main module.
//
//	redpanda [-set name=value]... [-user name:password]...
//
// It prints one line: the broker's address, or "no-docker: " and the reason. It removes
// the container when its standard input ends, which happens however the tests end.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/redpanda"
)

const image = "redpandadata/redpanda:v25.2.4"

type user struct{ name, password string }

func main() {
	var (
		opts  []testcontainers.ContainerCustomizer
		users []user
	)
	flag.Func("set", "a cluster setting, as `name=value`", func(arg string) error {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return errors.New("want name=value")
		}
		opts = append(opts, redpanda.WithBootstrapConfig(name, value))
		return nil
	})
	flag.Func("user", "an account, as `name:password`; it turns SASL on, and the first is the superuser", func(arg string) error {
		name, password, ok := strings.Cut(arg, ":")
		if !ok {
			return errors.New("want name:password")
		}
		users = append(users, user{name, password})
		return nil
	})
	flag.Parse()
	if err := run(opts, users); err != nil {
		log.Fatal(err)
	}
}

func run(opts []testcontainers.ContainerCustomizer, users []user) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // includes pulling the image
	defer cancel()
	if err := pingDocker(ctx); err != nil {
		fmt.Println("no-docker:", err)
		return nil
	}

	opts = append(opts, testcontainers.WithHostConfigModifier(publishOnLoopback))
	if len(users) > 0 {
		opts = append(opts, redpanda.WithEnableSASL(), redpanda.WithEnableKafkaAuthorization(), redpanda.WithSuperusers(users[0].name))
	}
	c, err := redpanda.Run(ctx, image, opts...)
	// A start that fails may still have made a container.
	defer func() { err = errors.Join(err, testcontainers.TerminateContainer(c)) }()
	if err != nil {
		return err
	}
	for _, u := range users {
		if err := addUser(ctx, c, u); err != nil {
			return err
		}
	}
	addr, err := c.KafkaSeedBroker(ctx)
	if err != nil {
		return err
	}
	fmt.Println(addr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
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
func addUser(ctx context.Context, c *redpanda.Container, u user) error {
	api, err := c.AdminAPIAddress(ctx)
	if err != nil {
		return err
	}
	body := fmt.Sprintf(`{"username":%q,"password":%q,"algorithm":"SCRAM-SHA-512"}`, u.name, u.password)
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
		return fmt.Errorf("add user %s: %s", u.name, resp.Status)
	}
	return nil
}
