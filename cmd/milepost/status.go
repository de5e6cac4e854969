package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func statusCommand(c *console) *cobra.Command {
	var s settings
	var asJSON, watch bool
	interval := 2 * time.Second
	cmd := &cobra.Command{
		Use:   "status --group G",
		Short: "Show each partition's lag, and the time left before loss",
		Long: `Show each partition's commit, its lag, and the time left before retention
purges what is not committed. It works while the consumer is down. With --format
it knows the service's limits, and with --watch it measures rates. While the
group loads tables, it shows how far that has come, and the time left.

Without --topic, it finds the group's topics, and also lists its members.

It exits with 5 if retention threatens unread data, 3 if some is purged, and
otherwise 1 if the subscription may be dead or a partition could not be checked.`,
		Example: `  export MILEPOST_BROKERS=localhost:9092
  milepost status --group billing
  milepost status --group billing --format dts-mongodb --watch
  milepost status --group billing --retention 24h --json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.config(cmd, c)
			if err != nil {
				return err
			}
			var group consumer.Group
			wholeGroup := len(cfg.Topics) == 0 && cfg.TopicPattern == ""
			if wholeGroup {
				if group, err = groupWithTopics(cmd.Context(), cfg); err != nil {
					return err
				}
				cfg.Topics = group.Topics
			}
			first := true
			for report, err := range consumer.Watch(cmd.Context(), cfg, interval) {
				if err == nil && wholeGroup && !first {
					group, err = consumer.DescribeGroup(cmd.Context(), cfg)
				}
				if err != nil && first {
					return err
				} else if err != nil {
					c.fail(err)
					continue
				}
				text := statusTable(c.out, report)
				if wholeGroup {
					text += memberTable(c.out, group.Members)
				} else if first && !slices.ContainsFunc(report, func(p consumer.PartitionStatus) bool { return p.Committed >= 0 }) {
					c.report("note", yellow, fmt.Sprintf("group %q has no commit in these topics; if it has run, check its name", cfg.Group))
				}
				switch {
				case asJSON:
					text = statusJSON(report, group.Members)
				case watch && c.out.terminal:
					text = "\x1b[H\x1b[2J" + text + c.out.paint(faint, "\nas of "+time.Now().Format(time.TimeOnly)) + "\n"
				case !first:
					text = "\n" + text
				}
				if _, err := c.writeLines(cmd.Context(), []byte(text)); err != nil {
					return unlessPipeClosed(err)
				}
				if first = false; !watch {
					return verdict(report)
				}
			}
			return nil
		},
	}
	s.connectionFlags(cmd)
	s.groupFlag(cmd)
	s.retentionFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each partition")
	cmd.Flags().BoolVar(&watch, "watch", false, "keep the report up to date")
	parsedFlag(cmd, &interval, "interval", "duration", "between reports of --watch (default 2s)", parseDuration)
	return cmd
}

func verdict(report []consumer.PartitionStatus) error {
	worst := consumer.RiskUnknown
	for _, p := range report {
		if worst = max(worst, p.Forecast.Risk); beyondEnd(p) {
			return exitError{exitDataLost, errors.New("a commit lies beyond its log's end")}
		}
	}
	switch {
	case worst == consumer.RiskLost:
		return exitError{exitDataLost, errors.New("uncommitted data has been purged; resync, then run consume with --accept-data-loss; " +
			"or have it load the tables again, with --source, --table and --reload-on-loss")}
	case worst >= consumer.RiskWarning:
		return exitError{exitAtRisk, errors.New("retention threatens unread data")}
	case slices.ContainsFunc(report, sourceDropped):
		return errors.New("the subscription may be dead: no change has followed a drop or a rename")
	case slices.ContainsFunc(report, unchecked):
		return errors.New("some partitions could not be checked")
	}
	return nil
}

func beyondEnd(p consumer.PartitionStatus) bool { return p.LogEnd >= 0 && p.Committed > p.LogEnd }

func sourceDropped(p consumer.PartitionStatus) bool { return p.Stall.Cause == consumer.SourceDropped }

// unchecked reports whether the brokers did not give what p's forecast needs.
func unchecked(p consumer.PartitionStatus) bool {
	return p.Stall.Cause != "" && p.Stall.Cause != consumer.OpenTransaction && !sourceDropped(p)
}

// statusLine leaves out a duration that is unknown, or that is never.
type statusLine struct {
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	LogStart   int64     `json:"logStart"`
	Committed  int64     `json:"committed"`
	LogEnd     int64     `json:"logEnd"`
	Lag        int64     `json:"lag"`
	LagSeconds float64   `json:"lagSeconds"`
	Risk       string    `json:"risk"`
	Headroom   *float64  `json:"headroom,omitempty"`
	TimeLeft   *float64  `json:"secondsToLoss,omitempty"`
	Limit      string    `json:"limit,omitempty"`
	CatchUp    *float64  `json:"secondsToCatchUp,omitempty"`
	Forecast   string    `json:"forecast"`
	Stall      string    `json:"stall,omitempty"`
	Detail     string    `json:"stallDetail,omitempty"`
	Member     string    `json:"member,omitempty"`
	InstanceID string    `json:"instanceId,omitempty"`
	Host       string    `json:"host,omitempty"`
	Load       *loadJSON `json:"load,omitempty"`
}

// finiteSeconds returns nil for a duration that is unknown, or that is never.
func finiteSeconds(d time.Duration) *float64 {
	if d == consumer.Never || d == consumer.Unknown {
		return nil
	}
	return new(d.Round(time.Millisecond).Seconds())
}

func statusJSON(report []consumer.PartitionStatus, members []consumer.Member) string {
	owners := owners(members)
	var b strings.Builder
	for _, p := range report {
		f, owner := p.Forecast, owners[p.Partition]
		line := statusLine{
			Topic: p.Partition.Topic, Partition: p.Partition.ID, LogStart: p.LogStart, Committed: p.Committed, LogEnd: p.LogEnd,
			Lag: p.Lag, LagSeconds: *finiteSeconds(p.LagTime), Risk: f.Risk.String(),
			TimeLeft: finiteSeconds(f.TimeLeft), CatchUp: finiteSeconds(f.CatchUp), Forecast: f.String(),
			Stall: string(p.Stall.Cause), Detail: inFlags.Replace(p.Stall.Detail),
			Member: owner.ID, InstanceID: owner.InstanceID, Host: owner.Host, Load: newLoadJSON(p.Load),
		}
		if f.Risk != consumer.RiskUnknown {
			line.Headroom = &f.Headroom
		}
		if line.TimeLeft != nil && f.Risk != consumer.RiskLost {
			line.Limit = limitOf(f)
		}
		_ = json.NewEncoder(&b).Encode(line) // these types cannot fail
	}
	return b.String()
}

func limitOf(f consumer.Forecast) string {
	switch {
	case f.ByCompaction:
		return "compaction"
	case f.BySize:
		return "size"
	}
	return "age"
}

// groupWithTopics describes a group, and fails if that does not show its topics.
func groupWithTopics(ctx context.Context, cfg consumer.Config) (consumer.Group, error) {
	group, err := consumer.DescribeGroup(ctx, cfg)
	if err == nil && len(group.Topics) == 0 {
		err = fmt.Errorf("group %q has members, but no commits, and does not show its topics; give --topic", cfg.Group)
	}
	return group, err
}
