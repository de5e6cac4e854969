package ticdc

import (
	"regexp"

	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// effect is what a Canal message does when it is neither a row nor flagged as DDL.
type effect int

const (
	unknownEffect effect = iota // it may be a change
	noChange
	schemaChange
)

// sqlStart matches the space and comments before a statement's first word.
const sqlStart = `(?is)^(?:\s|/\*.*?\*/|(?:#|--\s)[^\n]*\n)*`

var (
	transactionMarker = regexp.MustCompile(sqlStart + `(?:BEGIN\s*$|COMMIT\s*$|SAVEPOINT\b|RELEASE\s+SAVEPOINT\b|XA\s+(?:START|END|PREPARE|COMMIT)\b)`)
	rowStatement      = regexp.MustCompile(sqlStart + `(?:INSERT|UPDATE|DELETE|REPLACE|LOAD|WITH|SELECT|SET)\b`)
)

// statement classifies a message that is neither a row nor flagged as DDL.
func (m *canalMessage) statement() effect {
	if !isNil(m.data) && string(m.data) != "[]" {
		return unknownEffect
	}
	sql := jsonscan.Text(m.sql)
	switch string(jsonscan.Text(m.kind)) {
	case "XACOMMIT": // its rows were sent when it was prepared
		return noChange
	case "CREATE", "ALTER", "ERASE", "RENAME", "TRUNCATE", "CINDEX", "DINDEX":
		return schemaChange
	case "QUERY":
		return queryEffect(sql, string(jsonscan.Text(m.database)))
	}
	return unknownEffect
}

// queryEffect tells the uses of QUERY apart. Under binlog_rows_query_log_events, Canal
// quotes each statement before its rows, and names no database. A QUERY that names one
// comes from a statement in the binlog itself, which may be the only record of a change.
func queryEffect(sql []byte, database string) effect {
	if transactionMarker.Match(sql) || database == "" && rowStatement.Match(sql) {
		return noChange
	}
	switch kind := ddl.ParseSQL(string(sql), database).Kind; {
	case kind == ddl.Unknown:
		return unknownEffect
	case kind == ddl.CreateTable && database == "": // the quote before the rows of CREATE TABLE ... SELECT
		return noChange
	}
	return schemaChange
}
