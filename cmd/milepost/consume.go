package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func consumeCommand(c *console) *cobra.Command {
	var s settings
	var metrics string
	p := printer{console: c}
	cmd := &cobra.Command{
		Use:   "consume --group G",
		Short: "Join a group, print events, and commit at checkpoints",
		Long: `Join a group and print its events: JSON Lines to a pipe or a file, and a short
line to a terminal. A checkpoint is committed once the events before it are
written. Events that --table or --op leave out are committed too.`,
		Example: `  export MILEPOST_BROKERS=localhost:9092 MILEPOST_TOPIC=orders
  milepost consume --group billing --format dts-mongodb >> orders.jsonl
  milepost consume --group audit --format debezium --checkpoint-every 5s`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.formatted(cmd, c)
			if err = cmp.Or(err, p.prepare(cfg.Topics)); err != nil {
				return err
			}
			member, err := consumer.New(cfg)
			if err != nil {
				return err
			}
			if metrics != "" {
				stop, err := serveMetrics(metrics, cfg.Group, member)
				if err != nil {
					return err
				}
				defer stop()
			}
			if cfg.UntilEnd && c.err.terminal {
				defer showProgress(c, member)()
			}
			return member.Run(cmd.Context(), durableLines(c, p.appendEvent))
		},
	}
	s.connectionFlags(cmd)
	s.groupFlag(cmd)
	s.readingFlags(cmd, "with no commit: earliest, latest, -2h, ...")
	s.deliveryFlags(cmd)
	s.retentionFlags(cmd)
	p.flags(cmd)
	parsedFlag(cmd, &s.cfg.SessionTimeout, "session-timeout", "duration", "to evict a silent member (default 45s)", parseDuration)
	cmd.Flags().StringVar(&metrics, "metrics-addr", "", "serve /metrics and /healthz at `host:port`")
	return cmd
}

const fromUsage = "earliest (default), latest, -2h, or RFC 3339"

func tailCommand(c *console) *cobra.Command {
	var s settings
	var limit uint64
	p := printer{console: c}
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print events without joining a group",
		Long:  "Print events. It joins no group and commits nothing, so it is safe beside\nproduction.",
		Example: `  export MILEPOST_BROKERS=localhost:9092 MILEPOST_TOPIC=orders
  milepost tail --format dts-mongodb --from latest
  milepost tail --format dts-protobuf --from -2h --table 'shop.*' --op delete`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.formatted(cmd, c)
			if err = cmp.Or(err, p.prepare(cfg.Topics)); err != nil {
				return err
			}
			return tail(cmd.Context(), c, cfg, limit, p.appendEvent)
		},
	}
	s.connectionFlags(cmd)
	s.readingFlags(cmd, fromUsage)
	s.deliveryFlags(cmd)
	p.flags(cmd)
	cmd.Flags().Uint64Var(&limit, "limit", 0, "stop after `n` events")
	return cmd
}

func tail(ctx context.Context, c *console, cfg consumer.Config, limit uint64, line lineFunc) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return unlessPipeClosed(consumer.Tail(ctx, cfg, lines(c, limited(limit, stop, line))))
}
