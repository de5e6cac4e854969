package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func tailCommand(c *console) *cobra.Command {
	var s settings
	var limit uint64
	p, bad := printer{console: c}, badRecords{console: c}
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print events without joining a group",
		Long:  "Print events. It joins no group and commits nothing, so it is safe beside\nproduction.",
		Example: `  export MILEPOST_BROKERS=localhost:9092 MILEPOST_TOPIC=orders
  milepost tail --format dts-mongodb --from latest
  milepost tail --format dts-protobuf --from -2h --table 'shop.*' --op delete
  milepost tail --format debezium --from '2026-05-01 08:00' --where id=1001
  milepost tail --format debezium --from 2@30 --until 2@40 --skip-bad`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.formatted(cmd, c)
			if err = cmp.Or(err, p.prepare(&cfg)); err != nil {
				return err
			}
			bad.takeFrom(&cfg)
			err = tail(cmd.Context(), c, cfg, limit, p.appendEvent)
			if p.finishFilters(err); badRecordOf(err) != "" && !bad.skip {
				return fmt.Errorf("%w. Add --skip-bad to look past it", err)
			}
			return bad.outcome(err)
		},
	}
	s.connectionFlags(cmd)
	s.spanFlags(cmd)
	s.readingFlags(cmd)
	s.unknownFlags(cmd, "not needed: unknown records are printed")
	s.deliveryFlags(cmd)
	p.flags(cmd)
	p.whereFlag(cmd)
	bad.flag(cmd)
	cmd.Flags().Uint64Var(&limit, "limit", 0, "stop after `n` events")
	return cmd
}

// tail prints lines without a group, for the tail and capture commands.
func tail(ctx context.Context, c *console, cfg consumer.Config, limit uint64, line lineFunc) error {
	cfg.AcceptUnknown = true // no commit can pass a record here, so none needs consent
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var upTo *lineLimit
	if limit > 0 {
		upTo = &lineLimit{lines: limit, stop: stop}
	}
	err := consumer.Tail(reading, cfg, lines(c, line, upTo))
	if upTo.reached() && errors.Is(err, context.Canceled) {
		return nil
	}
	return failIfStoppedShort(ctx, cfg, unlessPipeClosed(err))
}
