package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// settings is what the flags say. Each command adds the groups that it needs.
type settings struct {
	cfg    consumer.Config
	format formatSettings

	login loginSettings

	from, until when
	metricsAddr string
}

func (s *settings) connectionFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringSliceVar(&s.cfg.Brokers, "brokers", nil, "`host:port` of a broker, or several")
	f.StringSliceVar(&s.cfg.Topics, "topic", nil, "`name` of the topic, or several")
	f.StringVar(&s.cfg.TopicPattern, "topic-pattern", "", "also topics that match this `regexp`")
	f.StringVar(&s.cfg.User, "user", "", "`name` for SASL; see MILEPOST_PASSWORD")
	f.StringVar(&s.cfg.Mechanism, "mechanism", "", "SASL mechanism's `name` (SCRAM-SHA-512)")
	complete(cmd, "mechanism", "SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER")
	s.login.flags(cmd)
	s.format.flags(cmd)
}

func (s *settings) groupFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.cfg.Group, "group", "", "`name` of the consumer group")
}

func (s *settings) checkpointFlag(cmd *cobra.Command) {
	parsedFlag(cmd, &s.cfg.CheckpointEvery, "checkpoint-every", "duration", "commit by time too, such as every 5s", parseDuration)
}

// spanFlags are --from and --until, for a command with no group. It has no commit
// that could have expired, so it needs no consent to begin on a purged log.
func (s *settings) spanFlags(cmd *cobra.Command) {
	s.from.start = consumer.Earliest()
	parsedFlag(cmd, &s.from, "from", "when", "earliest (default), latest, -2h, a time,\nor partition@offset for that one alone", parseTailWhen)
	parsedFlag(cmd, &s.until, "until", "when", "stop before a time, or after\npartition@offset", parseTailWhen)
	complete(cmd, "from", "earliest", "latest")
}

// groupFromFlag is --from for a member of a group. Left out, it is the zero Start,
// which refuses a purged log.
func (s *settings) groupFromFlag(cmd *cobra.Command) {
	parsedFlag(cmd, &s.from, "from", "when", "with no commit: earliest, latest, -2h,\na time, or resume to fail", parseGroupWhen)
	complete(cmd, "from", "earliest", "latest", "resume")
}

func (s *settings) unknownFlags(cmd *cobra.Command, acceptUsage string) {
	cmd.Flags().BoolVar(&s.cfg.AcceptUnknown, "accept-unknown", false, acceptUsage)
	parsedFlag(cmd, &s.cfg.HeartbeatWhen, "heartbeat-when", "rule", "unknown records that are no change, as\nmember=value or header:name=value;\nrepeat it for several kinds",
		func(text string) (func(codec.Record) bool, error) {
			earlier := s.cfg.HeartbeatWhen
			rule, err := parseRecordRule(text)
			if err != nil || earlier == nil {
				return rule, err
			}
			return func(r codec.Record) bool { return earlier(r) || rule(r) }, nil
		})
}

func (s *settings) readingFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.cfg.UntilEnd, "until-end", false, "stop where the log ended at the start")
	s.lossFlag(cmd)
}

func (s *settings) lossFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.cfg.AcceptDataLoss, "accept-data-loss", false, "go on past lost data, with a notice")
}

func (s *settings) deliveryFlags(cmd *cobra.Command) {
	s.checkpointFlag(cmd)
	cmd.Flags().BoolVar(&s.cfg.AlignDDL, "align-ddl", false, "deliver a DDL once, after all partitions")
	cmd.Flags().BoolVar(&s.cfg.DropRepeats, "drop-repeats", false, "leave out events flagged as repeats")
}

// memberFlags are those of every command that joins a group.
func (s *settings) memberFlags(cmd *cobra.Command, acceptUnknownUsage string) {
	s.connectionFlags(cmd)
	s.groupFlag(cmd)
	s.groupFromFlag(cmd)
	s.readingFlags(cmd)
	s.unknownFlags(cmd, acceptUnknownUsage)
	s.deliveryFlags(cmd)
	s.retentionFlags(cmd)
	loadFlags(cmd, &s.cfg)
	f := cmd.Flags()
	f.StringVar(&s.cfg.InstanceID, "instance-id", "", "be a static member with this `name`")
	parsedFlag(cmd, &s.cfg.SessionTimeout, "session-timeout", "duration", "to evict a silent member (default 45s)", parseDuration)
	f.StringVar(&s.metricsAddr, "metrics-addr", "", "serve /metrics and /healthz at `host:port`")
}

func (s *settings) retentionFlags(cmd *cobra.Command) {
	r := &s.cfg.Retention
	parsedFlag(cmd, &r.Age, "retention", "duration", "how long the topic keeps records", parseDuration)
	parsedFlag(cmd, &r.Tombstones, "tombstone-retention", "duration", "how long compaction keeps deletes", parseDuration)
	parsedFlag(cmd, &r.PartitionBytes, "retention-bytes", "size", "how much each partition keeps", parseSize)
	parsedFlag(cmd, &r.TopicBytes, "topic-bytes", "size", "how much the whole topic keeps", parseSize)
}

// config leaves Format unset without --format, for the commands that can do without.
func (s *settings) config(cmd *cobra.Command, c *console) (cfg consumer.Config, err error) {
	cfg = s.cfg
	cfg.Logger, cfg.OnNotice, cfg.Limits = slog.New(slog.DiscardHandler), c.notice, s.format.limits()
	if s.format.name != "" {
		if cfg.Format, err = s.format.build(cmd); err != nil {
			return cfg, err
		}
	}
	if cfg.Start, err = s.from.resolve(c, "--from", &cfg); err != nil {
		return cfg, err
	}
	if cfg.Until, err = s.until.resolve(c, "--until", &cfg); err != nil {
		return cfg, err
	}
	if cfg.Until == consumer.Latest() {
		cfg.Until, cfg.UntilEnd = consumer.Start{}, true
	}
	err = s.login.apply(c, &cfg)
	return cfg, err
}

// formatted is config for a command that decodes.
func (s *settings) formatted(cmd *cobra.Command, c *console) (consumer.Config, error) {
	if s.format.name == "" {
		return consumer.Config{}, errNoFormat()
	}
	return s.config(cmd, c)
}
