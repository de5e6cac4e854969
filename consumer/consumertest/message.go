package consumertest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Row is a document or a SQL row. Its key is the member "_id", or in a SQL format
// "id", unless [Message.KeyedBy] says otherwise. For MongoDB a value is anything that the driver marshals. For SQL it is
// nil, a number, a bool, a string, a []byte, a time.Time for a TIMESTAMP, or a
// json.Number for a DECIMAL.
type Row map[string]any

// Message is one thing that the source, or its producer, did.
type Message struct {
	kind          kind
	table         string
	before, after Row
	partial       bool     // an update that comes without its result
	key           []string // nil for the usual one
	back          int      // of a resend
	text          string
	raw           []byte
	at            time.Time
}

type kind int

const (
	kindRaw kind = iota
	kindInsert
	kindUpdate
	kindDelete
	kindSQL
	kindMongoDDL
	kindBegin
	kindCommit
	kindCheckpoint
	kindInvalidate
	kindResend
)

// Insert returns the insert of a row into a table, which is named as "database.table".
func Insert(table string, row Row) Message {
	return Message{kind: kindInsert, table: table, after: maps.Clone(row)}
}

// Update returns an update. A MongoDB event has the result, and a patch of the
// top-level members that differ.
func Update(table string, before, after Row) Message {
	return Message{kind: kindUpdate, table: table, before: maps.Clone(before), after: maps.Clone(after)}
}

// Patch returns an update that comes without its result. In MongoDB the event has a patch and no
// After. In Debezium the text columns that did not change are absent, as large ones are. Other formats have none.
func Patch(table string, before, after Row) Message {
	m := Update(table, before, after)
	m.partial = true
	return m
}

// Resend returns a producer's restart: it sends the last n messages of the partition
// again, as new records. Checkpoints count among them, and earlier resends do not.
func Resend(n int) Message { return Message{kind: kindResend, back: n} }

// Delete returns the delete of a row.
func Delete(table string, row Row) Message {
	return Message{kind: kindDelete, table: table, before: maps.Clone(row)}
}

// SQL returns a DDL statement that ran in a database, for the SQL formats.
func SQL(database, statement string) Message {
	return Message{kind: kindSQL, table: database, text: statement}
}

// MongoDDL returns a MongoDB event such as "drop" or "createIndexes", with its
// operationDescription, which may be nil. Use a bson.D where order matters.
func MongoDDL(table, operationType string, description Row) Message {
	return Message{kind: kindMongoDDL, table: table, text: operationType, after: maps.Clone(description)}
}

// Begin opens a transaction. MongoDB has no such record, and only marks the changes.
func Begin() Message { return Message{kind: kindBegin} }

// Commit ends a transaction.
func Commit() Message { return Message{kind: kindCommit} }

// Checkpoint returns the message that lets the consumer commit.
func Checkpoint() Message { return Message{kind: kindCheckpoint} }

// Invalidate returns the event that ends a MongoDB subscription.
func Invalidate() Message { return Message{kind: kindInvalidate} }

// Raw returns a record with exactly this value.
func Raw(value []byte) Message { return Message{raw: slices.Clone(value)} }

// At returns m as it would be sent at t. The default is the time of sending.
func (m Message) At(t time.Time) Message {
	m.at = t
	return m
}

// KeyedBy returns m for a table whose key is these columns. For MongoDB
// they are the shard key, and _id follows them.
func (m Message) KeyedBy(columns ...string) Message {
	m.key = slices.Clone(columns)
	return m
}

var errOtherSource = errors.New("the subscription's format has no such message")

func (m Message) name() (database, table string, err error) {
	database, table, _ = strings.Cut(m.table, ".")
	if database == "" || table == "" && m.kind != kindMongoDDL {
		return "", "", fmt.Errorf("the table is %q; name it as database.table", m.table)
	}
	return database, table, m.checkKey()
}

// keyNames lists the key's columns in r, which are none for a row with no key.
func (m Message) keyNames(r Row) []string {
	_, isDocument := r["_id"]
	_, hasID := r["id"]
	switch {
	case isDocument && !slices.Contains(m.key, "_id"):
		return append(slices.Clip(m.key), "_id")
	case hasID && m.key == nil:
		return []string{"id"}
	}
	return m.key
}

func (m Message) isKey(column string) bool {
	return slices.Contains(m.keyNames(m.before), column) || slices.Contains(m.keyNames(m.after), column)
}

// keyText is equal for the rows of m's table that have one key.
func (m Message) keyText(r Row) string {
	var values []string
	for _, name := range m.keyNames(r) {
		values = append(values, fmt.Sprint(plain(r[name])))
	}
	return strings.Join(values, "\x00")
}

// rowID is equal for the changes of one row.
func (m Message) rowID() string {
	if m.after != nil {
		return m.table + " " + m.keyText(m.after)
	}
	return m.table + " " + m.keyText(m.before)
}

// checkKey fails if a row lacks a column of its key.
func (m Message) checkKey() error {
	for _, r := range [...]Row{m.before, m.after} {
		for _, name := range m.key {
			if _, ok := r[name]; !ok && r != nil {
				return fmt.Errorf("the row has no %q, which is in its key", name)
			}
		}
	}
	return nil
}

// names lists these members, and then r's others in order.
func (r Row) names(first ...string) []string {
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return slices.Contains(first, name) })
	return slices.Concat(first, rest)
}

// plain returns what v points to, if it is a pointer.
func plain(v any) any {
	for value := reflect.ValueOf(v); value.Kind() == reflect.Pointer; value = value.Elem() {
		if value.IsNil() {
			return nil
		}
		v = value.Elem().Interface()
	}
	return v
}
