package envelope

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

func truncate(e *codec.Event) {
	e.Op, e.DDL = codec.DDL, &ddl.Change{Kind: ddl.TruncateTable, Target: ddl.Target{Object: e.Table}}
}

// schemaChange prefers the statement where its dialect is MySQL's, since it
// says more than tableChanges does.
func (d *Decoder) schemaChange(e *codec.Event) error {
	statement := d.value.get("ddl")
	if typ := jsonscan.TypeOf(statement); typ != jsonscan.String && typ > jsonscan.Null {
		return errors.New("bad Debezium value: ddl is not a string")
	}
	sql := string(jsonscan.Text(statement))
	e.Table.Database = cmp.Or(string(jsonscan.Text(d.value.get("databaseName"))), e.Table.Database)
	e.Table.Schema = cmp.Or(string(jsonscan.Text(d.value.get("schemaName"))), e.Table.Schema)

	c := &ddl.Change{Kind: ddl.Unknown, SQL: sql}
	if d.source.isMySQL() && sql != "" {
		c = ddl.ParseSQL(sql, e.Table.Database)
	}
	if c.Kind == ddl.Unknown {
		c.Object = e.Table
		if err := describe(c, d.value.get("tableChanges"), e.Table); err != nil {
			return err
		}
	}
	if c.Kind == ddl.Unknown && sql == "" {
		c.Raw = e.Raw
	}
	e.Op, e.DDL, e.Table = codec.DDL, c, c.Object
	return nil
}

var tableChangeKinds = map[string]ddl.Kind{"CREATE": ddl.CreateTable, "ALTER": ddl.AlterTable, "DROP": ddl.DropTable}

// describe fills c in from tableChanges. current is the table that the source block names.
func describe(c *ddl.Change, tableChanges []byte, current ddl.Name) error {
	for entry := range jsonscan.Elements(tableChanges) {
		kind, ok := tableChangeKinds[string(jsonscan.Text(jsonscan.Member(entry, "type")))]
		if !ok {
			continue
		}
		name, rest := parseID(jsonscan.Text(jsonscan.Member(entry, "id")), current)
		target := ddl.Target{Object: name}
		if other, ok := bytes.CutPrefix(rest, []byte(",")); ok {
			kind = ddl.RenameTable
			// Producers disagree on which name comes first; the source block has the new one.
			if target.To, _ = parseID(other, current); target.Object == current {
				target.Object, target.To = target.To, target.Object
			}
		}
		switch {
		case c.Kind == ddl.Unknown:
			c.Kind, c.Target = kind, target
		case len(c.More) == maxColumns:
			return errors.New("bad Debezium value: a schema change names too many tables")
		default:
			c.More = append(c.More, target)
		}
	}
	return nil
}

// parseID reads a name such as "db"."schema"."table". What it leaves out comes from current.
func parseID(id []byte, current ddl.Name) (_ ddl.Name, rest []byte) {
	var parts []string
	for len(parts) < 3 && len(id) > 1 && id[0] == '"' {
		end := 1
		for end < len(id) && (id[end] != '"' || bytes.HasPrefix(id[end:], []byte(`""`))) {
			if id[end] == '"' {
				end++
			}
			end++
		}
		parts, id = append(parts, strings.ReplaceAll(string(id[1:end]), `""`, `"`)), id[min(end+1, len(id)):]
		id = bytes.TrimPrefix(id, []byte("."))
	}
	switch {
	case len(parts) == 3:
		current = ddl.Name{Database: parts[0], Schema: parts[1], Table: parts[2]}
	case len(parts) == 2 && current.Schema != "":
		current.Schema, current.Table = parts[0], parts[1]
	case len(parts) == 2:
		current.Database, current.Table = parts[0], parts[1]
	case len(parts) == 1:
		current.Table = parts[0]
	}
	return current, id
}
