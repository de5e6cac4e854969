package main

import (
	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func consumeCommand(c *console) *cobra.Command {
	var s settings
	d := delivery{printer: printer{console: c}}
	cmd := &cobra.Command{
		Use:   "consume --group G",
		Short: "Join a group, print events, and commit at checkpoints",
		Long: `Join a group and print its events: JSON Lines to a pipe or a file, and a short
line to a terminal. A checkpoint is committed once the events before it are
synced to the file, or read from the pipe (on Linux and macOS; elsewhere,
written to it). Events that --table or --op leave out are committed too.

A pipe's reader may die with lines that it has read and not yet stored. --exec
closes that gap: it runs a shell command for each batch, with JSON Lines on its
input, and only exit 0 makes them durable. Commands for different partitions may
run at once. A batch may come again, after a failure or a restart.

--from applies only to a partition with no commit. Without it, consume begins at
the log's start, but fails if that has been purged, since the group's commits
may have expired. --from earliest is the consent to begin there anyway, and
--from resume never begins without a commit. A time such as -2h is worked out
anew at each start, so give a service an RFC 3339 time.

A record that the format does not understand may be a change, so it ends the
run, unless --heartbeat-when matches it or --accept-unknown is given. With
--dead-letter, such a record is kept in that file for 'milepost replay', and the
run goes on. So is one that cannot be decoded, or that --exec keeps failing on.

--source is the database that the stream comes from. A change that lacks its
whole row, such as a patch, then gets the present one. Each --table must be
named in full, and is loaded once: its rows come as snapshot events, and then a
load-end. Store each event's "load" with its row, and at a load-end delete the
table's rows with a lower one. Give a URL with a password as MILEPOST_SOURCE.`,
		Example: `  export MILEPOST_BROKERS=localhost:9092 MILEPOST_TOPIC=orders
  milepost consume --group billing --format dts-mongodb >> orders.jsonl
  milepost consume --group search --format dts-mongodb --exec ./index.sh
  milepost consume --group audit --format debezium --checkpoint-every 5s
  milepost consume --group copy --format dts-mongodb --exec ./apply.sh \
    --source mongodb://localhost:27017 --table shop.orders --reload-on-loss`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.formatted(cmd, c)
			if err != nil {
				return err
			}
			asGiven := cfg // a load implies more than the flags say
			closeSource, err := d.useSource(&cfg)
			if err != nil {
				return err
			}
			defer closeSource()
			if err := prepareLoads(cmd, &cfg, &d.tableChoice); err != nil {
				return err
			}
			handler, err := d.handler(cmd, &cfg)
			if err == nil && cfg.Source != nil {
				err = d.checkLoadOps()
			}
			if err != nil {
				return err
			}
			member, err := consumer.New(cfg)
			if err != nil {
				return err
			}
			noteInherited(c, cmd.Flags(), asGiven, len(cfg.Tables) > 0, "printed")
			stopMetrics, err := serveMetrics(s.metricsAddr, cfg.Group, member)
			if err != nil {
				return err
			}
			defer stopMetrics()
			if cfg.UntilEnd && c.err.terminal && d.command == "" { // a child would write over the line
				defer showProgress(c, progressToEnd(member.Status))()
			} else if cfg.Source != nil {
				defer reportLoads(c, member.Status)()
			}
			err = member.Run(cmd.Context(), handler)
			d.finishFilters(err)
			if !cfg.UntilEnd && readerStoppedToo(cmd.Context(), err) {
				c.report("note", faint, errReaderGone.Error())
				return nil
			}
			return failIfStoppedShort(cmd.Context(), cfg, withRemedies(err))
		},
	}
	s.memberFlags(cmd, "print unknown records, and commit them")
	d.flags(cmd, &s.cfg)
	sourceFlag(cmd, &d.sourceURL, "`URL` of the database, to complete rows\nand to load each --table")
	return cmd
}
