//go:build integration

package testenv

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// DebeziumPostgres starts a standalone Kafka Connect worker, which stops when the test
// ends. It runs one Debezium connector on the database at dsn for each entry of
// connectors. An entry's name is its topic prefix, and its settings override the defaults.
// Topics have one partition, and appear with their first record.
func DebeziumPostgres(tb testing.TB, broker, dsn string, connectors map[string]map[string]string) *Process {
	tb.Helper()
	database, err := url.Parse(dsn)
	check(tb, err)
	dir := tb.TempDir()
	const json = "org.apache.kafka.connect.json.JsonConverter"
	args := []string{"org.apache.kafka.connect.cli.ConnectStandalone", writeProperties(tb, dir, "worker", map[string]string{
		"bootstrap.servers":            broker,
		"listeners":                    "http://" + freeAddr(tb).String(),
		"offset.storage.file.filename": "offsets",
		"key.converter":                json,
		"value.converter":              json,
		"plugin.discovery":             "service_load", // scanning every class takes far longer
	})}
	for name, overrides := range connectors {
		settings := map[string]string{
			"name":              name,
			"topic.prefix":      name,
			"slot.name":         name,
			"publication.name":  name,
			"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
			"plugin.name":       "pgoutput",
			"database.hostname": database.Hostname(),
			"database.port":     database.Port(),
			"database.user":     database.User.Username(),
			"database.dbname":   strings.TrimPrefix(database.Path, "/"),

			"topic.creation.default.partitions":         "1",
			"topic.creation.default.replication.factor": "1",
		}
		maps.Copy(settings, overrides)
		args = append(args, writeProperties(tb, dir, name, settings))
	}
	command, err := Debezium.Java(dir, args...)
	check(tb, err)
	p, err := command.Start()
	check(tb, err)
	tb.Cleanup(p.Kill)
	return p
}

func writeProperties(tb testing.TB, dir, name string, settings map[string]string) (path string) {
	tb.Helper()
	var text []byte
	for key, value := range settings {
		text = fmt.Appendf(text, "%s=%s\n", key, value)
	}
	path = filepath.Join(dir, name+".properties")
	check(tb, os.WriteFile(path, text, 0o600))
	return path
}
