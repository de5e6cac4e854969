package main

import "strings"

// inFlags puts the library's advice in the command's terms. Where two entries match
// at one place the first wins, so a name comes after the longer texts that begin with it.
var inFlags = strings.NewReplacer(
	"Config.Format (--format)", "--format",
	"Config.Retention (--retention)", "--retention",
	"Retention.Tombstones (--tombstone-retention)", "--tombstone-retention",
	"AlignDDL (--align-ddl)", "--align-ddl",
	"CheckpointEvery (--checkpoint-every)", "--checkpoint-every",
	"Start: consumer.Earliest() (--from earliest)", "--from earliest",
	"Config.Start", "--from",
	"AcceptUnknown (--accept-unknown)", "--accept-unknown",
	"HeartbeatWhen (--heartbeat-when)", "--heartbeat-when",
	"AcceptDataLoss", "--accept-data-loss",
	"Limits.MessageBytes", "--max-message",
	"dts.CheckpointWhen (--checkpoint-when member=value or header:name=value)", "--checkpoint-when member=value or header:name=value",
	"dts.Scope(dts.WholeInstance())", "--scope '*'",
	"dts.Scope", "--scope",
	"dts.WholeInstance()", "--scope '*'",
	"ticdc.Compressed", "--compression",
	"ticdc.TimeZone", "--time-zone",
	"ticdc.SharedTopic", "--shared-topic",
)
