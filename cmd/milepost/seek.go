package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func seekCommand(c *console) *cobra.Command {
	var s settings
	var to *when
	var skip *place
	var yes bool
	cmd := &cobra.Command{
		Use:   "seek --group G (--to WHEN | --skip P@OFFSET)",
		Short: "Move an idle group to a checkpoint, or let it skip a record",
		Long: `Move a group's commits to the newest checkpoint before WHEN. It shows the plan,
and changes nothing without --yes. It refuses a group that has live members.

--skip leaves the commit where it is, and lets the group pass over one record,
whose changes are then never delivered. To keep a copy of the record, run
consume with --dead-letter instead.`,
		Example: `  export MILEPOST_BROKERS=localhost:9092 MILEPOST_TOPIC=orders
  milepost seek --group billing --format dts-mongodb --to -2h
  milepost seek --group billing --format dts-mongodb --to earliest --yes
  milepost seek --group billing --skip 2@37 --yes`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.config(cmd, c)
			if err != nil {
				return err
			}
			var shown error
			confirm := func(plan string) bool {
				_, shown = io.WriteString(c, plan)
				return yes && shown == nil
			}
			done := "The group was moved."
			switch {
			case to != nil && skip != nil:
				return usagef("give --to or --skip, not both")
			case to != nil:
				err = seekTo(cmd.Context(), c, cfg, *to, confirm)
			case skip != nil:
				done, err = "The group will skip that record.", seekSkip(cmd.Context(), cfg, skip, confirm)
			default:
				return usagef("--to or --skip is required; for --to, %w", errNoWhen)
			}
			if err != nil || shown != nil {
				return cmp.Or(err, shown)
			}
			if !yes {
				done = "Nothing was changed. Add --yes to carry this out."
			}
			c.say(done)
			return nil
		},
	}
	s.connectionFlags(cmd)
	s.groupFlag(cmd)
	s.checkpointFlag(cmd)
	parsedFlag(cmd, &to, "to", "when", "earliest, latest, -2h, or a time", func(text string) (*when, error) {
		w, err := parseWhen(text)
		return &w, err
	})
	parsedFlag(cmd, &skip, "skip", "place", "pass over the record at partition@offset", parsePlace)
	complete(cmd, "to", "earliest", "latest")
	cmd.Flags().BoolVar(&yes, "yes", false, "carry out the plan")
	return cmd
}

func seekTo(ctx context.Context, c *console, cfg consumer.Config, to when, confirm func(plan string) bool) error {
	start, err := to.resolve(c, "--to", &cfg)
	if err != nil {
		return err
	}
	return consumer.Seek(ctx, cfg, start, func(plan []consumer.Move) bool { return confirm(planTable(plan)) })
}

func seekSkip(ctx context.Context, cfg consumer.Config, skip *place, confirm func(plan string) bool) error {
	partition, err := skip.partitionIn("--skip", &cfg)
	if err != nil {
		return err
	}
	return consumer.Skip(ctx, cfg, partition, skip.offset, func(m consumer.Move) bool {
		commit := fmt.Sprintf("Its commit stays at %d.", m.To)
		if m.From < 0 {
			commit = "It has no commit, and gets one at the log's start."
		}
		return confirm(fmt.Sprintf("%v will pass over the record at offset %d, for good.\n%s\n", partition, skip.offset, commit))
	})
}

func planTable(plan []consumer.Move) string {
	rows := [][]string{{"PARTITION", "FROM", "TO", "SKIPS", "REPLAYS"}}
	var skipped, replayed int64
	for _, m := range plan {
		rows = append(rows, []string{printable(m.Partition.String()), offsetText(m.From), offsetText(m.To), fmt.Sprint(m.Skipped), fmt.Sprint(m.Replayed)})
		skipped, replayed = skipped+m.Skipped, replayed+m.Replayed
	}
	return fmt.Sprintf("%s\n\nThis skips %d offsets for good, and replays %d.\n", strings.Join(table(rows, len(rows[0])), "\n"), skipped, replayed)
}
