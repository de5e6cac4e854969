package ticdc

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// fact is something that a DDL has shown. Its key is a hash of one of these:
//   - the DDL's identity: it has been seen;
//   - a certain name: every older row of that table or database has been sent;
//   - a possible name: the DDL may act on it, so an older row is not flagged, and then nor is the DDL.
//
// The keys are stored, so a new way to make them needs a new state version.
type fact struct{ ts, key uint64 }

func factKey(parts ...string) uint64 {
	text := make([]byte, 0, 128)
	for _, s := range parts {
		text = appendPart(text, s)
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

func identityKey(e *codec.Event) uint64 { return factKey(e.Table.Database, e.Table.Table, e.DDL.SQL) }

// certainKey ignores letter case, as TiDB does.
func certainKey(n codec.Name) uint64 {
	return factKey(strings.ToLower(n.Database), strings.ToLower(n.Table))
}

// possibleKey leaves out a table's database, and the characters that Avro's names replace.
func possibleKey(n codec.Name) uint64 {
	kind, name := "table ", n.Table
	if name == "" {
		kind, name = "database ", n.Database
	}
	return factKey(kind + strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name)))
}

// certainKeys and possibleKeys return the keys that speak of a table: its own and its database's.
func certainKeys(table codec.Name) [2]uint64 {
	return [2]uint64{certainKey(table), certainKey(codec.Name{Database: table.Database})}
}

func possibleKeys(table codec.Name) [2]uint64 {
	return [2]uint64{possibleKey(table), possibleKey(codec.Name{Database: table.Database})}
}

// tableKeys returns the keys for what the DDL e acts on, and whether that includes a whole database.
func tableKeys(e *codec.Event) (keys []uint64, wholeDatabase bool) {
	names := e.DDL.Names()
	if e.Table.Table != "" {
		if e.DDL.Kind == ddl.Unknown {
			names = nil // the producer knows better
		}
		names = append(names, e.Table)
	}
	guessed := guessedTables(e.DDL.SQL)
	for _, n := range names {
		certain := n == e.Table || !guessed[n.Table]
		if n.Table == "" {
			// TiCDC is not known to wait for a database's rows before a DDL that leaves them as they are.
			wholeDatabase, certain = true, e.DDL.Kind == ddl.DropDatabase
		}
		if certain {
			keys = append(keys, certainKey(n))
		}
		if !certain || !isAvroName(n.Database) || !isAvroName(n.Table) {
			keys = append(keys, possibleKey(n))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), wholeDatabase
}

// guessedTables returns the tables whose database is a guess. A message names the database
// of its own table, and not the session's. The two can differ if the statement names one.
func guessedTables(sql string) map[string]bool {
	bare, qualified := map[string]bool{}, false
	for _, n := range ddl.ParseSQL(sql, "").Names() {
		if n.Database == "" {
			bare[n.Table] = true
		} else {
			qualified = true
		}
	}
	if !qualified {
		return nil
	}
	return bare
}

// isAvroName reports whether Avro rows spell the name as a DDL does.
func isAvroName(name string) bool {
	for i, r := range strings.ToLower(name) {
		if r != '_' && (r < 'a' || r > 'z') && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return true
}
