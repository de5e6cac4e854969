//go:build integration

package testenv

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"testing"
)

var debeziumJDBC = Install{"debezium_jdbc", "debezium-jdbc-3.2.0.Final"}

// DebeziumJDBCSink starts a standalone Kafka Connect worker with Debezium's JDBC sink, which writes to the PostgreSQL
// at dsn, and stops when the test ends. It is there to be measured, so its JVM has the optimizing compiler.
func DebeziumJDBCSink(tb testing.TB, broker, dsn string, settings map[string]string) *Process {
	tb.Helper()
	database, err := url.Parse(dsn)
	check(tb, err)
	sink := map[string]string{
		"connector.class":     "io.debezium.connector.jdbc.JdbcSinkConnector",
		"connection.url":      "jdbc:postgresql://" + database.Host + database.RequestURI(),
		"connection.username": database.User.Username(),
		"connection.password": "unused",
	}
	maps.Copy(sink, settings)
	const json = "org.apache.kafka.connect.json.JsonConverter"
	worker := map[string]string{
		"bootstrap.servers": broker, "listeners": "http://" + freeAddr(tb).String(), "offset.storage.file.filename": "offsets",
		"key.converter": json, "value.converter": json, "plugin.discovery": "service_load",
	}
	dir := tb.TempDir()
	return startJava(tb, debeziumJDBC, dir, "-XX:TieredStopAtLevel=4", "org.apache.kafka.connect.cli.ConnectStandalone",
		writeProperties(tb, dir, "worker", worker), writeProperties(tb, dir, "sink", sink))
}

// PeakMiB returns the most resident memory that a running process has had. It needs Linux.
func (p *Process) PeakMiB(tb testing.TB) float64 {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.os.Pid))
	check(tb, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, err = fmt.Sscan(peak, &kilobytes)
	check(tb, err)
	return kilobytes / 1024
}
