package ticdc

import (
	"regexp"

	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// effect is what a Canal message does when it holds no rows.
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
	rowStatement      = regexp.MustCompile(sqlStart + `(?:INSERT|UPDATE|DELETE|REPLACE|LOAD|WITH|SELECT)\b`)
	// typedStatement matches the row statements that have a type of their own when the binlog has them in place of rows.
	typedStatement = regexp.MustCompile(sqlStart + `(?:INSERT|UPDATE|DELETE)\b`)
	setStatement   = regexp.MustCompile(sqlStart + `SET\b`)
	selectClause   = regexp.MustCompile(`(?i)\bSELECT\b`)
)

// statement classifies a message that is not of a row's type, or is flagged as DDL.
func (m *canalMessage) statement() effect {
	sql, kind := jsonscan.Text(m.sql), jsonscan.Text(m.kind)
	if isTrue(m.isDDL) {
		if string(kind) == "QUERY" && rowStatement.Match(sql) { // Canal flags whatever it has no type for
			return unknownEffect
		}
		return schemaChange
	}
	if !isNil(m.data) && string(m.data) != "[]" {
		return unknownEffect
	}
	switch string(kind) {
	case "XACOMMIT": // its rows were sent when it was prepared
		return noChange
	case "CREATE", "ALTER", "ERASE", "RENAME", "TRUNCATE", "CINDEX", "DINDEX":
		return schemaChange
	case "QUERY":
		return m.queryEffect(sql)
	}
	return unknownEffect
}

// queryEffect tells apart the uses of a QUERY that is not flagged as DDL.
//
// Under binlog_rows_query_log_events, Canal quotes each statement before its rows, and
// names no database. But older releases also send a QUERY for a statement in the binlog
// itself that they have no type for, such as REPLACE. That may be the only record of a
// change, and it may name no database either. Whether rows follow settles nothing, since
// they may be filtered out or go to another partition.
func (m *canalMessage) queryEffect(sql []byte) effect {
	database := string(jsonscan.Text(m.database))
	mayQuote := database == ""
	// Only a quote has a table and no database. The member gtid came with Canal 1.1.7,
	// which flags the binlog's own QUERY as DDL.
	quotes := mayQuote && (len(jsonscan.Text(m.table)) > 0 || m.gtid != nil)
	switch {
	case transactionMarker.Match(sql),
		quotes && rowStatement.Match(sql),
		mayQuote && (typedStatement.Match(sql) || setStatement.Match(sql)):
		return noChange
	}
	switch kind := ddl.ParseSQL(string(sql), database).Kind; {
	case kind == ddl.Unknown:
		return unknownEffect
	case kind == ddl.CreateTable && quotes: // before the rows of CREATE TABLE ... SELECT
		return noChange
	case kind == ddl.CreateTable && mayQuote && selectClause.Match(sql):
		return unknownEffect
	}
	return schemaChange
}
