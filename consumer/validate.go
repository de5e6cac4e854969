package consumer

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
)

// role is what a Config is used for, which decides what it must hold.
type role int

const (
	asMember   role = iota // joins the group
	asTail                 // reads without a group
	asObserver             // looks at a group from outside
)

// prepare checks c, and returns a copy with its defaults filled in.
func (c Config) prepare(as role) (*Config, error) {
	c.Brokers, c.Topics, c.KafkaOptions = trimmed(c.Brokers), trimmed(c.Topics), slices.Clone(c.KafkaOptions)
	c.Mechanism = strings.ToUpper(c.Mechanism)
	for _, check := range []func(role) error{c.checkConnection, c.checkFormat, c.checkAmounts} {
		if err := check(as); err != nil {
			return nil, err
		}
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.RetryFor = cmp.Or(c.RetryFor, defaultRetryFor)
	c.StallAfter = cmp.Or(c.StallAfter, 50*time.Second)
	c.StopGrace = cmp.Or(c.StopGrace, 20*time.Second)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 45*time.Second)
	c.BufferBytes = cmp.Or(c.BufferBytes, 128<<20)
	c.HeldBytes = cmp.Or(c.HeldBytes, 256<<20)
	c.BatchEvents = cmp.Or(c.BatchEvents, 1000)

	opts := c.clientOptions()
	if as == asMember {
		opts = append(opts, c.groupOptions()...)
	}
	if err := kgo.ValidateOpts(opts...); err != nil {
		return nil, &ConfigError{"KafkaOptions", "conflict with the consumer's own: " + err.Error()}
	}
	return &c, nil
}

func trimmed(list []string) []string {
	var out []string
	for _, s := range list {
		if s = strings.TrimSpace(s); s != "" && !slices.Contains(out, s) {
			out = append(out, s)
		}
	}
	return out
}

func (c *Config) checkConnection(as role) error {
	for i, addr := range c.Brokers {
		// The address is not quoted, since a URL may hold a password.
		_, port, err := net.SplitHostPort(addr)
		if n, _ := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || strings.ContainsAny(addr, "/@, ") {
			return &ConfigError{"Brokers", fmt.Sprintf("entry %d is not one host:port, such as localhost:9092", i+1)}
		}
	}
	switch {
	case len(c.Brokers) == 0:
		return &ConfigError{"Brokers", "is empty; give at least one host:port"}
	case len(c.Topics) == 0:
		return &ConfigError{"Topics", "is empty; name at least one"}
	case c.Group == "" && as != asTail:
		return &ConfigError{"Group", "is empty; name the consumer group"}
	case c.User != "" && c.Password == "":
		return &ConfigError{"Password", "is empty, though a user is given"}
	case c.User == "" && (c.Password != "" || c.Mechanism != ""):
		return &ConfigError{"User", "is empty, though a password or a mechanism is given"}
	case c.User != "" && c.mechanism() == nil:
		return &ConfigError{"Mechanism", fmt.Sprintf("is %q; use SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN", c.Mechanism)}
	}
	return nil
}

func (c *Config) checkFormat(as role) error {
	f := &c.Format
	if f.NewDecoder == nil {
		if as == asObserver {
			return nil
		}
		return &ConfigError{"Format", "is not set; use one such as dts.MongoDB()"}
	}
	reader, err := codec.NewReader(*f, codec.Options{Limits: c.Limits})
	if err != nil {
		return &ConfigError{"Format", "cannot be used: " + err.Error()}
	}
	c.Limits = reader.Limits()
	switch {
	case as == asMember && !f.Checkpoints && c.CheckpointEvery == 0:
		return &ConfigError{"CheckpointEvery", fmt.Sprintf(
			"is not set, and format %s has no checkpoint messages; set it to commit by time, such as every 5s", f.Name)}
	case c.WholeTransactions && !f.Transactions:
		return &ConfigError{"WholeTransactions", fmt.Sprintf("needs a format that marks both ends of a transaction, and %s does not", f.Name)}
	case c.WholeTransactions && c.DeadLetter != nil:
		return &ConfigError{"WholeTransactions", "cannot go with DeadLetter, which would take rows out of a transaction"}
	case c.AlignDDL && !f.BroadcastDDL:
		return &ConfigError{"AlignDDL", fmt.Sprintf("needs a format that copies each DDL to every partition, and %s does not", f.Name)}
	}
	return nil
}

func (c *Config) checkAmounts(role) error {
	for _, f := range []struct {
		name  string
		value int
	}{{"BufferBytes", c.BufferBytes}, {"HeldBytes", c.HeldBytes}, {"BatchEvents", c.BatchEvents}} {
		if f.value < 0 {
			return &ConfigError{f.name, "is negative; use 0 for the default"}
		}
	}
	for _, f := range []struct {
		name         string
		value, least time.Duration
	}{
		{"CheckpointEvery", c.CheckpointEvery, time.Millisecond},
		{"StallAfter", c.StallAfter, time.Millisecond},
		{"StopGrace", c.StopGrace, time.Millisecond},
		{"SessionTimeout", c.SessionTimeout, 100 * time.Millisecond},
		{"RetryFor", max(c.RetryFor, 0), time.Millisecond},
		{"Retention.Tombstones", max(c.Retention.Tombstones, 0), time.Millisecond},
		{"Retention.Age", max(c.Retention.Age, 0), time.Millisecond},
	} {
		if f.value != 0 && f.value < f.least {
			return &ConfigError{f.name, fmt.Sprintf("is %v; use %v or more", f.value, f.least)}
		}
	}
	return nil
}
