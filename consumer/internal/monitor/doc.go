// Package monitor says why a consumer has stopped making progress, and how near its
// uncommitted records are to being purged.
//
// Snapshots go in, and stalls and forecasts come out. The package does no I/O, reads no
// clock and starts no goroutine: its caller gathers the facts, passes the time, and
// does the locking. It only reports. Nothing that decides a commit may read it.
//
// [Diagnose] names the stall of one partition, [DiagnoseMember] that of the consumer as a
// whole, and [DiagnoseFromOutside] what can be seen without running a consumer.
//
// A [Survey] remembers what the brokers have said of each log, and turns that into an
// [Outlook], which holds the partition's lag and its [Forecast]. [Warn] decides whether
// an outlook deserves a notice.
package monitor
