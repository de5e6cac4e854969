package ticdcwire

import (
	"fmt"
	"strings"
)

// SimpleRow returns a change: an insert if before is nil, a delete if after is.
func SimpleRow(ts uint64, t Table, before, after Row) []byte {
	text := func(c Column) string { return quote(c.text) }
	kind, images := "UPDATE", `"data":`+after.object(text)+`,"old":`+before.object(text)
	switch {
	case before == nil:
		kind, images = "INSERT", `"data":`+after.object(text)
	case after == nil:
		kind, images = "DELETE", `"old":`+before.object(text)
	}
	return simple(kind, ts, fmt.Sprintf(`,"database":%s,"table":%s,"schemaVersion":%d,%s`,
		quote(t.Database), quote(t.Name), t.Version, images))
}

// SimpleBootstrap returns the schema of a table whose rows have the columns of like.
func SimpleBootstrap(t Table, like Row) []byte { return simple("BOOTSTRAP", 0, t.schema(like)) }

// SimpleDDL returns a schema change, after which rows have the columns of like.
func SimpleDDL(ts uint64, t Table, sql string, like Row) []byte {
	return simple("QUERY", ts, `,"sql":`+quote(sql)+t.schema(like))
}

// SimpleWatermark returns a watermark.
func SimpleWatermark(ts uint64) []byte { return simple("WATERMARK", ts, "") }

func simple(kind string, ts uint64, more string) []byte {
	return fmt.Appendf(nil, `{"version":1,"type":%q,"commitTs":%d,"buildTs":%d%s}`, kind, ts, ts>>18, more)
}

func (t Table) schema(like Row) string {
	var columns, keys []string
	for _, c := range like {
		typ := "varchar"
		if c.number {
			typ = "bigint"
		}
		columns = append(columns, fmt.Sprintf(`{"name":%s,"dataType":{"mysqlType":%q},"nullable":%t}`, quote(c.name), typ, !c.key))
		if c.key {
			keys = append(keys, quote(c.name))
		}
	}
	index := ""
	if len(keys) > 0 {
		index = `{"name":"primary","unique":true,"primary":true,"nullable":false,"columns":[` + strings.Join(keys, ",") + `]}`
	}
	return fmt.Sprintf(`,"tableSchema":{"schema":%s,"table":%s,"version":%d,"columns":[%s],"indexes":[%s]}`,
		quote(t.Database), quote(t.Name), t.Version, strings.Join(columns, ","), index)
}
