package consumertest

import (
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

func ticdcEncoder(ts *uint64) encoder {
	return func(m Message) ([]codec.Record, error) {
		*ts = max(*ts+1, uint64(max(m.at.UnixMilli(), 0))<<18)
		message := object{"id": 0, "database": "", "table": "", "isDdl": false, "sql": "", "es": *ts >> 18, "ts": *ts >> 18, "_tidb": object{"commitTs": *ts}}
		switch {
		case m.kind == kindBegin, m.kind == kindCommit:
			return nil, nil
		case m.kind == kindMongoDDL, m.kind == kindInvalidate, m.partial:
			return nil, errOtherSource
		case m.kind == kindCheckpoint:
			message["type"], message["_tidb"] = "TIDB_WATERMARK", object{"watermarkTs": *ts}
		case m.kind == kindSQL:
			name := ddl.ParseSQL(m.text, m.table).Object
			message["type"], message["isDdl"], message["sql"], message["database"], message["table"] = "QUERY", true, m.text, name.Database, name.Table
		default:
			return ticdcRows(m, message)
		}
		value, err := json.Marshal(message)
		return []codec.Record{{Value: value}}, err
	}
}

// ticdcRows adds m's row to message. A change of key is a delete and an insert, as by TiCDC's default.
func ticdcRows(m Message, message object) (records []codec.Record, err error) {
	table, err := sqlTable(m)
	if err != nil {
		return nil, err
	}
	types, keys := object{}, []string{}
	for _, column := range table.Columns {
		if types[column.Name] = column.Type; column.Key {
			keys = append(keys, column.Name)
		}
	}
	message["database"], message["table"], message["pkNames"], message["mysqlType"] = table.Database, table.Name, keys, types
	add := func(op string, row, old Row) {
		message["type"], message["data"], message["old"] = op, canalImage(table, row), canalImage(table, old)
		value, _ := json.Marshal(message) // it holds only text and whole numbers
		records = append(records, codec.Record{Value: value})
	}
	if m.kind == kindUpdate && m.keyText(m.before) == m.keyText(m.after) {
		add("UPDATE", m.after, m.before)
		return records, nil
	}
	if m.kind != kindInsert {
		add("DELETE", m.before, nil)
	}
	if m.kind != kindDelete {
		add("INSERT", m.after, nil)
	}
	return records, nil
}

func canalImage(table *dtswire.Table, row Row) []map[string]*string {
	if row == nil {
		return nil
	}
	image := map[string]*string{}
	for _, column := range table.Columns {
		image[column.Name] = canalText(plain(row[column.Name]))
	}
	return []map[string]*string{image}
}

func canalText(v any) *string {
	switch v := v.(type) {
	case nil:
		return nil
	case bool:
		return new(map[bool]string{false: "0", true: "1"}[v])
	case time.Time:
		return new(v.UTC().Format("2006-01-02 15:04:05.000000"))
	case json.RawMessage:
		return new(string(v))
	case []byte:
		text, _ := charmap.ISO8859_1.NewDecoder().Bytes(v) // every byte has a character
		return new(string(text))
	}
	return new(fmt.Sprint(v))
}
