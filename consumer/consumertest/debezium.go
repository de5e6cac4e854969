package consumertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

// object is a JSON object that is to be written.
type object = map[string]any

// unavailable is what Debezium sends for a large value that did not change.
const unavailable = "__debezium_unavailable_value"

func debeziumEncoder(lsn *uint64) encoder {
	return func(m Message) ([]codec.Record, error) {
		*lsn += 100
		switch m.kind {
		case kindBegin, kindCommit, kindCheckpoint:
			return nil, nil
		case kindMongoDDL, kindInvalidate:
			return nil, errOtherSource
		case kindSQL:
			change := ddl.ParseSQL(m.text, m.table)
			if change.Kind != ddl.TruncateTable {
				return nil, errOtherSource
			}
			c := debeziumChange{table: &dtswire.Table{Database: change.Object.Database, Name: change.Object.Table}, lsn: *lsn, at: m.at}
			record := c.record("t", nil, nil)
			return []codec.Record{record}, c.err
		}
		table, err := sqlTable(m)
		if err != nil {
			return nil, err
		}
		c := debeziumChange{table: table, lsn: *lsn, at: m.at}
		records := c.records(m)
		return records, c.err
	}
}

// debeziumChange writes the records of one change, and keeps its first error.
type debeziumChange struct {
	table *dtswire.Table
	lsn   uint64
	at    time.Time
	err   error
}

func (c *debeziumChange) records(m Message) []codec.Record {
	after := c.image(m.after, false)
	if m.partial {
		for name, value := range m.after {
			if _, isText := plain(value).(string); isText && !m.isKey(name) && reflect.DeepEqual(m.before[name], value) {
				after[name] = unavailable
			}
		}
	}
	switch {
	case m.kind == kindInsert:
		return []codec.Record{c.record("c", m.after, after)}
	case m.kind == kindUpdate && m.keyText(m.before) == m.keyText(m.after):
		return []codec.Record{c.record("u", m.after, after)}
	}
	deleted := c.record("d", m.before, nil)
	if deleted.Key == nil {
		c.err = errors.New("PostgreSQL publishes no delete of a row that has no key")
	}
	if m.kind == kindDelete {
		return []codec.Record{deleted, {Key: deleted.Key}}
	}
	created := c.record("c", m.after, after)
	deleted.Headers = []codec.Header{{Key: "__debezium.newkey", Value: c.marshal(c.image(m.after, true))}}
	created.Headers = []codec.Header{{Key: "__debezium.oldkey", Value: c.marshal(c.image(m.before, true))}}
	return []codec.Record{deleted, {Key: deleted.Key, Headers: deleted.Headers}, created}
}

// record returns an envelope, under the key of the row keyed.
func (c *debeziumChange) record(op string, keyed Row, after object) (r codec.Record) {
	name := "test." + c.table.Database + "." + c.table.Name
	var fields, keyFields []object
	for _, column := range c.table.Columns {
		field := connectType(column.Type)
		field["field"], field["optional"] = column.Name, !column.Key
		if fields = append(fields, field); column.Key {
			keyFields = append(keyFields, field)
		}
	}
	if keyFields != nil {
		r.Key = c.marshal(object{"schema": object{"type": "struct", "name": name + ".Key", "fields": keyFields}, "payload": c.image(keyed, true)})
	}
	var before object
	if op == "d" {
		before = c.image(keyed, true)
	}
	image := func(field string) object {
		return object{"type": "struct", "name": name + ".Value", "field": field, "optional": true, "fields": fields}
	}
	r.Value = c.marshal(object{
		"schema": object{"type": "struct", "name": name + ".Envelope", "fields": []object{image("before"), image("after")}},
		"payload": object{"op": op, "before": before, "after": after, "source": object{
			"connector": "postgresql", "name": "test", "db": "postgres", "schema": c.table.Database, "table": c.table.Name,
			"ts_ms": c.at.UnixMilli(), "txId": c.lsn / 100, "lsn": c.lsn, "sequence": fmt.Sprintf(`["%d","%d"]`, c.lsn-50, c.lsn),
		}},
	})
	return r
}

func (c *debeziumChange) image(row Row, keyOnly bool) object {
	if row == nil {
		return nil
	}
	image := object{}
	for _, column := range c.table.Columns {
		if column.Key || !keyOnly {
			image[column.Name] = c.value(column.Type, plain(row[column.Name]))
		}
	}
	return image
}

func (c *debeziumChange) value(sqlType string, v any) any {
	switch v := v.(type) {
	case nil:
		return nil
	case time.Time:
		return v.UTC().Truncate(time.Microsecond)
	case json.RawMessage:
		return string(v)
	}
	if !isNumeric(sqlType) {
		return v
	}
	whole, fraction, _ := strings.Cut(fmt.Sprint(v), ".")
	n, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		c.err = errors.New("a decimal is not plain digits")
		return nil
	}
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 { // two's complement
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return object{"scale": len(fraction), "value": n.FillBytes(make([]byte, size))}
}

// isNumeric reports a type that PostgreSQL would hold as a NUMERIC.
func isNumeric(sqlType string) bool {
	return strings.HasPrefix(sqlType, "decimal") || sqlType == "bigint unsigned"
}

// connectType returns the schema for one of the types that [dtswire.TypeOf] gives.
func connectType(sqlType string) object {
	switch base, _, _ := strings.Cut(sqlType, "("); {
	case isNumeric(sqlType):
		return object{"type": "struct", "name": "io.debezium.data.VariableScaleDecimal",
			"fields": []object{{"type": "int32", "field": "scale"}, {"type": "bytes", "field": "value"}}}
	case base == "timestamp":
		return object{"type": "string", "name": "io.debezium.time.ZonedTimestamp"}
	case base == "json":
		return object{"type": "string", "name": "io.debezium.data.Json"}
	default:
		return object{"type": map[string]string{
			"tinyint": "boolean", "bigint": "int64", "float": "float", "double": "double", "longtext": "string", "longblob": "bytes",
		}[base]}
	}
}

func (c *debeziumChange) marshal(o object) []byte {
	text, err := json.Marshal(o)
	if err != nil {
		c.err = err
	}
	return text
}
