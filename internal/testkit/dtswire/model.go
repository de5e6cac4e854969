package dtswire

import (
	"fmt"
	"slices"
	"time"
)

// Table is a MySQL table.
type Table struct {
	Database, Name string
	Columns        []Column
}

// Column is a column of a Table.
type Column struct {
	Name string
	// Type is the type as MySQL declares it: int unsigned, decimal(10,2),
	// varchar(40), enum('a','b'), datetime(3).
	Type string
	// Key marks a part of the primary key.
	Key bool
	// Charset is the MySQL character set of a text column. Default utf8mb4.
	Charset string
}

// Row holds one value for each column of a table:
//
//   - nil for NULL, and [Absent] for a column that the source left out;
//   - a Go integer, float or bool for a number;
//   - a string for text, and for any other type as MySQL prints it, such as
//     "12.50", "-838:59:59" or "0000-00-00";
//   - a []byte for binary data, or for text that is already in its charset;
//   - a [time.Time] for a TIMESTAMP, and for a DATE, TIME or DATETIME, which
//     take its wall clock. The column's precision cuts the fraction, and Avro
//     and JSON carry a TIMESTAMP only to the millisecond.
//
// Named types of these kinds work too, and a pointer stands for what it points to.
type Row []any

// Absent stands in a Row for a column that the source left out. JSON has no way to say so.
var Absent absent

type absent struct{}

// Row returns the row with these values by column name. The other columns are NULL.
func (t *Table) Row(values map[string]any) (Row, error) {
	row, used := make(Row, len(t.Columns)), 0
	for i, c := range t.Columns {
		if v, ok := values[c.Name]; ok {
			row[i] = v
			used++
		}
	}
	if used < len(values) {
		for name := range values {
			if !slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == name }) {
				return nil, fmt.Errorf("table %q has no column %q", t.Name, name)
			}
		}
	}
	return row, nil
}

// Kind is the type of a Message.
type Kind uint8

// The kinds of message, in the order of the Avro schema's enum.
const (
	KindInsert Kind = iota
	KindUpdate
	KindDelete
	KindDDL
	KindBegin
	KindCommit
	KindHeartbeat
	KindCheckpoint
	KindRollback
)

var kindNames = [...]string{"INSERT", "UPDATE", "DELETE", "DDL", "BEGIN", "COMMIT", "HEARTBEAT", "CHECKPOINT", "ROLLBACK"}

// Message is one thing that the source did.
type Message struct {
	Kind Kind
	// Shard goes in the ShardId header, unless it is empty.
	Shard string
	// Time is the source's clock, sent in whole seconds. Zero sends none.
	Time time.Time
	// GTID overrides the one that the encoder makes up. That of a BEGIN holds
	// for its shard until the COMMIT or ROLLBACK.
	GTID string
	// SeqID and Position, unless 0, override the entry's number and its binlog position.
	SeqID, Position uint64

	// Table and Changes are set for an insert, update or delete.
	Table   *Table
	Changes []Change

	// Database, which was the session's current one, and SQL are set for DDL.
	Database, SQL string
}

// Change is one row's images. An insert has no Before, and a delete no After.
type Change struct{ Before, After Row }

// Insert returns the insert of the row with these values.
func (t *Table) Insert(values ...any) Message {
	return Message{Kind: KindInsert, Table: t, Changes: []Change{{After: values}}}
}

// Update returns the update of one row.
func (t *Table) Update(before, after Row) Message {
	return Message{Kind: KindUpdate, Table: t, Changes: []Change{{before, after}}}
}

// Delete returns the delete of the row with these values.
func (t *Table) Delete(values ...any) Message {
	return Message{Kind: KindDelete, Table: t, Changes: []Change{{Before: values}}}
}

// DDL returns a statement that ran with database as the current one.
func DDL(database, sql string) Message { return Message{Kind: KindDDL, Database: database, SQL: sql} }

// Begin returns the start of a transaction.
func Begin() Message { return Message{Kind: KindBegin} }

// Commit returns the end of a transaction.
func Commit() Message { return Message{Kind: KindCommit} }

// Rollback returns the end of an abandoned transaction.
func Rollback() Message { return Message{Kind: KindRollback} }

// Heartbeat returns a sign of life from the source.
func Heartbeat() Message { return Message{Kind: KindHeartbeat} }

// Checkpoint returns a place to commit.
func Checkpoint() Message { return Message{Kind: KindCheckpoint} }

// On returns m as sent by that shard.
func (m Message) On(shard string) Message {
	m.Shard = shard
	return m
}

// At returns m with that source time.
func (m Message) At(t time.Time) Message {
	m.Time = t
	return m
}
