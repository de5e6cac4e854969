package postgres

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/milepost-cdc/milepost/codec"
)

// maxNameBytes is where the server cuts a name, without an error.
const maxNameBytes = 63

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func (*driver) Place(name codec.Name) (string, error) { return tableSQL(name) }

func schemaOf(name codec.Name) string { return cmp.Or(name.Schema, name.Database, "public") }

// tableSQL returns the quoted name of a table of the copy.
func tableSQL(name codec.Name) (string, error) {
	schema := schemaOf(name)
	if err := cmp.Or(checkIdentifier("schema", schema), checkIdentifier("table", name.Table)); err != nil {
		return "", err
	}
	if strings.HasPrefix(schema, "pg_") || schema == "information_schema" {
		return "", refusedf("the schema name %q is reserved by PostgreSQL", schema)
	}
	if name.Table == positionsTable || name.Table == catalogTable { // in any schema, since it might hide ours on the search_path
		return "", refusedf("the table name %q is the mirror's own", name.Table)
	}
	return quote(schema, name.Table), nil
}

// columnSQL returns a column's quoted name.
func columnSQL(name string) (string, error) {
	if slices.Contains(systemColumns, name) {
		return "", refusedf("the column name %q is reserved by PostgreSQL", name)
	}
	return quote(name), checkIdentifier("column", name)
}

func checkIdentifier(kind, name string) error {
	switch {
	case len(name) > maxNameBytes:
		return refusedf("the %s name %q is longer than PostgreSQL's %d bytes", kind, name, maxNameBytes)
	case name == "" || strings.ContainsRune(name, 0) || !utf8.ValidString(name):
		return refusedf("the %s name %q is not valid in PostgreSQL", kind, name)
	}
	return nil
}

// unusedName returns a name that needs no quotes, and that no table or index has in any schema.
func unusedName() string { return "milepost_" + strings.ToLower(rand.Text()) }
