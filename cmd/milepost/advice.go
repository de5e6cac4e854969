package main

import "strings"

// inFlags puts the library's advice in the command's terms.
var inFlags = strings.NewReplacer(adviceInFlags...)

// inMirrorFlags is inFlags for mirror and verify.
var inMirrorFlags = strings.NewReplacer(append([]string{
	"set a Source, Tables and ReloadOnLoss", "have mirror load the tables again, with --source, --table and --reload-on-loss",
	"set Source and Tables as they were", "give mirror --source and --table as they were",
	"give the mirror a Source", "give the mirror a --source",
	"make the handler faster, batch its writes, or use ByKey", "speed up the target, or add members if there are partitions for them",
}, adviceInFlags...)...)

// adviceInFlags has pairs of the library's words and the command's. Where two entries match
// at one place the first wins, so a name comes after the longer texts that begin with it.
var adviceInFlags = []string{
	// Sentences that would not read well with only the names replaced.
	"say so with dts.Scope", "say so with --scope: " + scopeForms,
	"dts.Scope wants a Database, without dots, and perhaps a collection as its Table", "--scope wants " + scopeForms,
	"choose a place with seek or Config.Start", "choose a place with 'milepost seek', or with --from",
	"import time/tzdata, or set ticdc.TimeZone", "set --time-zone",
	"set Config.TLS", "add --tls",
	"remove Config.TLS", "remove --tls and the flags that begin with it",
	"the dead-letter hook", "the --dead-letter file",
	"set TopicPattern", "give --topic-pattern",
	"set a Source, Tables and ReloadOnLoss", "have consume load the tables again, with --source, --table and --reload-on-loss",
	"set Source and Tables as they were", "give consume --source and --table as they were",
	"set Source alone", "give it --source alone",
	"the same Source, Tables and topics", "the same --source, --table and topics",
	"add it to Tables", "add it to --table",
	"that has a Source can", "that has a --source can",
	"needs a Source to", "needs a --source to",
	"needs Tables to", "needs a --table to",

	// Settings that have a flag.
	"Config.TLS.RootCAs", "--tls-ca",
	"Config.TLS.Certificates", "--tls-cert and --tls-key",
	"DeadLetter", "--dead-letter",
	"InstanceID", "--instance-id",
	"CallTimeout", "--exec-timeout",
	"Config.Format", "--format",
	"Config.Retention", "--retention",
	"Retention.Tombstones", "--tombstone-retention",
	"Config.Tables", "--table",
	"Config.BatchEvents", "--batch-events",
	"ReloadOnLoss", "--reload-on-loss",
	"WholeTransactions", "--whole-transactions",
	"AlignDDL", "--align-ddl",
	"CheckpointEvery", "--checkpoint-every",
	"Start: consumer.Earliest()", "--from earliest",
	"Config.Start", "--from",
	"AcceptUnknown", "--accept-unknown",
	"HeartbeatWhen", "--heartbeat-when",
	"AcceptDataLoss", "--accept-data-loss",
	"Limits.MessageBytes", "--max-message",
	"dts.CheckpointWhen", "--checkpoint-when member=value or header:name=value",
	"CheckpointWhen", "--checkpoint-when",
	"dts.Scope", "--scope",
	"ticdc.Compressed", "--compression",
	"ticdc.TimeZone", "--time-zone",
	"ticdc.SharedTopic", "--shared-topic",
	"ticdc.Binary", "--binary",
	"debezium.AcceptConnector", "--accept-connector",
	"debezium.FullReplicaIdentity", "--full-replica-identity",
	"debezium.Flat", "debezium-flat",
	"debezium.JSON", "debezium",
	"debezium.Avro", "debezium-avro",
	"option Placeholder", "--placeholder",

	// Settings that have none, so that the advice cannot be followed as it stands.
	"outlasted StopGrace", "outlasted the time allowed for a stop",
	"make the handler faster, batch its writes, or use ByKey", "speed up the --exec command, or whatever takes standard output",
	"raise HeldBytes to accept it", "no flag raises it, but a Go program can set HeldBytes",
	"raise Limits.Depth to accept it", "no flag raises it, but a Go program can set Limits.Depth",
	"name it with connectcdc.Members", "no flag names it, but a Go program can, with connectcdc.Members",
	"its vid is in Event.Raw", "its vid is in the record, which 'milepost capture' saves",
}

const scopeForms = "db, db.coll, or '*' for the whole instance"
