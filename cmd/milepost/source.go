package main

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/mongodb"
	"github.com/milepost-cdc/milepost/mirror/mysql"
	"github.com/milepost-cdc/milepost/mirror/postgres"
)

// database is an open source. Nothing is connected until it is read.
type database interface {
	source.Source
	io.Closer
}

// A sourceKind is a kind of database that --source can name.
type sourceKind struct {
	name    string
	schemes []string
	formats []string // those that can carry its changes
	// needsFormat reports that each format spells its rows in another way.
	needsFormat bool
	open        func(url string, format codec.Format) (database, error)
}

var sourceKinds = []sourceKind{
	{
		"MongoDB", []string{"mongodb", "mongodb+srv"},
		[]string{"dts-mongodb", "mongodb", "debezium", "debezium-avro"}, false,
		func(url string, _ codec.Format) (database, error) { return mongodb.NewSource(url) },
	},
	{
		"MySQL", []string{"mysql"},
		[]string{
			"dts-protobuf", "dts-avro", "dts-json", "canal", "debezium", "debezium-flat", "debezium-avro",
			"ticdc-canal", "ticdc-open", "ticdc-simple", "ticdc-avro", "ticdc-debezium",
		}, true,
		func(url string, format codec.Format) (database, error) { return mysql.NewSource(url, format) },
	},
	{
		"PostgreSQL", []string{"postgres", "postgresql"},
		[]string{"debezium", "debezium-flat", "debezium-avro"}, false,
		func(url string, _ codec.Format) (database, error) { return postgres.NewSource(url) },
	},
}

// sourceFlag is a plain string flag, since the error of a flag that is parsed quotes its value.
func sourceFlag(cmd *cobra.Command, url *string, usage string) {
	cmd.Flags().StringVar(url, "source", "", usage)
}

// cutScheme returns a URL's scheme in lower case, and what follows its ://. Both are empty if it has none.
func cutScheme(url string) (scheme, rest string) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(url), "://")
	if !ok {
		return "", ""
	}
	return strings.ToLower(scheme), rest
}

// openSource returns the database at url. Its errors quote no part of that, as any may be the password.
// The format is zero where there is no stream.
func openSource(url string, format codec.Format) (database, error) {
	scheme, rest := cutScheme(url)
	at := slices.IndexFunc(sourceKinds, func(k sourceKind) bool { return slices.Contains(k.schemes, scheme) })
	if at < 0 {
		return nil, usagef("--source (or MILEPOST_SOURCE) wants a URL that begins with mongodb://, mongodb+srv://, mysql://, postgres:// or postgresql://")
	}
	kind := sourceKinds[at]
	switch {
	case format.Name == "" && kind.needsFormat:
		return nil, usagef("a %s source needs the mirror's --format, to spell rows as the stream does; use one of %s", kind.name, strings.Join(kind.formats, ", "))
	case format.Name != "" && !slices.Contains(kind.formats, format.Name):
		return nil, usagef("--source (or MILEPOST_SOURCE) is a %s URL, and --format %s does not carry %[1]s's changes; those that do are %[3]s",
			kind.name, format.Name, strings.Join(kind.formats, ", "))
	}
	db, err := kind.open(scheme+"://"+rest, format)
	if err != nil {
		return nil, usagef("--source (or MILEPOST_SOURCE): %w", err)
	}
	return db, nil
}

func parseLoadRate(text string) (int, error) {
	rate, err := strconv.Atoi(text)
	if err != nil || rate < 0 {
		return 0, errors.New("want a whole number of rows a second, such as 5000, or 0 for no limit")
	}
	return rate, nil
}
