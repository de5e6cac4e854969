//go:build integration

package realproducers_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/milepost-cdc/milepost/internal/testkit/mongotest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// This file compares copies with their sources, by queries that share no code with the mirror.

// mongoCopy is a MongoDB that holds another's documents.
type mongoCopy struct {
	source *mongoSource
	uri    string
	client *mongo.Client
}

func newMongoCopy(source *mongoSource) trialCopy {
	uri := testenv.Mongo(source.t)
	return &mongoCopy{source, uri, mongotest.Connect(source.t, uri)}
}

func (c *mongoCopy) url(client string) string { return c.uri + "&appName=" + client }

func (c *mongoCopy) inTransaction(client string) bool {
	t := c.source.t
	open, err := c.client.Database("admin").Aggregate(t.Context(), bson.A{
		bson.M{"$currentOp": bson.M{"allUsers": true, "idleSessions": true}},
		bson.M{"$match": bson.M{"appName": client, "transaction": bson.M{"$exists": true}}},
	})
	check(t, err)
	defer func() { _ = open.Close(t.Context()) }()
	return open.RemainingBatchLength() > 0
}

func (c *mongoCopy) describe() (got, want []string) {
	constraints := []string{"unique", "validator", "validationLevel", "validationAction"} // a copy must not have them
	return mongotest.Dump(c.source.t, c.client.Database("shop")), mongotest.Dump(c.source.t, c.source.db, constraints...)
}

// postgresCopy is a PostgreSQL that holds a copy in its schema shop.
type postgresCopy struct {
	t   *testing.T
	dsn string
	db  *sql.DB
}

func newPostgresCopy(t *testing.T) postgresCopy {
	dsn := testenv.Postgres(t)
	db, err := sql.Open("pgx", dsn)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return postgresCopy{t, dsn, db}
}

func (c postgresCopy) url(client string) string { return c.dsn + "&application_name=" + client }

// inTransaction counts only one that is changing a copied table.
func (c postgresCopy) inTransaction(client string) (open bool) {
	const query = `SELECT count(*) > 0 FROM pg_stat_activity JOIN pg_locks USING (pid) JOIN pg_class c ON c.oid = relation
		WHERE application_name = $1 AND relnamespace = to_regnamespace('shop') AND granted AND mode <> 'AccessShareLock'`
	check(c.t, c.db.QueryRowContext(c.t.Context(), query, client).Scan(&open))
	return open
}

// texts returns the rows of a query, with NULL spelled out.
func texts(t *testing.T, db *sql.DB, query string) (rows [][]string) {
	t.Helper()
	result, err := db.QueryContext(t.Context(), query)
	check(t, err)
	defer func() { _ = result.Close() }()
	names, err := result.Columns()
	check(t, err)
	cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		into[i] = &cells[i]
	}
	for result.Next() {
		check(t, result.Scan(into...))
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = "(NULL)"
			}
		}
		rows = append(rows, row)
	}
	check(t, result.Err())
	return rows
}

// shape returns a line for each column and index, and each table's columns with their types, by name.
func (c postgresCopy) shape() (lines []string, columns map[string][][]string) {
	columns = map[string][][]string{}
	for _, row := range texts(c.t, c.db, `SELECT relname, attname, format_type(atttypid, atttypmod) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
			WHERE relnamespace = to_regnamespace('shop') AND relkind = 'r' AND attnum > 0 AND NOT attisdropped ORDER BY attname`) {
		lines, columns[row[0]] = append(lines, fmt.Sprint(row[0], " column ", row[1], " ", row[2])), append(columns[row[0]], row[1:])
	}
	for _, row := range texts(c.t, c.db, `SELECT relname, CASE WHEN indisprimary THEN 'key' ELSE 'index' END,
			(SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ',' ORDER BY n) FROM generate_series(1, indnatts) n)
			FROM pg_class c JOIN pg_index ON indrelid = c.oid WHERE relnamespace = to_regnamespace('shop')`) {
		lines = append(lines, strings.Join(row, " "))
	}
	return lines, columns
}

// documentCopy is a PostgreSQL that holds documents.
type documentCopy struct {
	postgresCopy
	source *mongoSource
}

func newDocumentCopy(source *mongoSource) trialCopy {
	return documentCopy{newPostgresCopy(source.t), source}
}

func (c documentCopy) describe() (got, want []string) {
	got, tables := c.shape()
	for table := range tables {
		for _, row := range texts(c.t, c.db, "SELECT doc::text FROM "+pgx.Identifier{"shop", table}.Sanitize()) {
			var doc bson.Raw
			check(c.t, bson.UnmarshalExtJSON([]byte(row[0]), false, &doc))
			text, err := bson.MarshalExtJSON(doc, true, false)
			check(c.t, err)
			got = append(got, fmt.Sprintf("%s document %s", table, text))
		}
	}
	for _, line := range mongotest.Dump(c.t, c.source.db) {
		switch words := strings.SplitN(line, " ", 3); words[1] {
		case "document":
			want = append(want, line)
		case "options":
			want = append(want, words[0]+" column _id text", words[0]+" column doc json", words[0]+" key _id")
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	return got, want
}

// rowCopy is a PostgreSQL that holds a MySQL's rows.
type rowCopy struct {
	postgresCopy
	source *debeziumSource
}

func newRowCopy(source *debeziumSource) trialCopy { return rowCopy{newPostgresCopy(source.t), source} }

// copiedTypes has the type that a copy must give each of MySQL's.
var copiedTypes = map[string]string{
	"smallint": "smallint", "int": "integer", "int unsigned": "bigint", "bigint": "bigint", "bigint unsigned": "numeric(20,0)",
	"decimal(8,2)": "numeric(8,2)", "decimal(12,2)": "numeric(12,2)", "decimal(20,4)": "numeric(20,4)", "double": "double precision",
	"varchar(10)": "character varying(10)", "varchar(40)": "character varying(40)", "text": "text", "mediumtext": "text",
	"varbinary(8)": "bytea", "varbinary(30)": "bytea", "date": "date",
	"datetime": "timestamp without time zone", "datetime(3)": "timestamp without time zone", "datetime(6)": "timestamp without time zone",
}

// spellings has expressions that spell a value alike in both, by PostgreSQL's type. A plain cast does for the others.
var spellings = map[string]struct{ postgres, mysql string }{
	"bytea":                       {"encode(?, 'hex')", "lower(hex(?))"},
	"timestamp without time zone": {"to_char(?, 'YYYY-MM-DD HH24:MI:SS.US')", "date_format(?, '%Y-%m-%d %H:%i:%s.%f')"},
}

func (c rowCopy) describe() (got, want []string) {
	got, tables := c.shape()
	for table, columns := range tables {
		got = append(got, rowLines(c.t, c.db, table, columns, func(typ string) string { return cmp.Or(spellings[typ].postgres, "?::text") })...)
	}

	tables = map[string][][]string{}
	for _, row := range texts(c.t, c.source.db, `SELECT table_name, column_name, column_type FROM information_schema.columns
			WHERE table_schema = 'shop' ORDER BY CAST(column_name AS BINARY)`) {
		table, name, typ := row[0], row[1], copiedTypes[row[2]]
		want, tables[table] = append(want, fmt.Sprint(table, " column ", name, " ", typ)), append(tables[table], []string{name, typ})
	}
	for _, row := range texts(c.t, c.source.db, `SELECT table_name, 'key', group_concat(column_name ORDER BY seq_in_index)
			FROM information_schema.statistics WHERE table_schema = 'shop' AND index_name = 'PRIMARY' GROUP BY table_name`) {
		want = append(want, strings.Join(row, " "))
	}
	for table, columns := range tables {
		want = append(want, rowLines(c.t, c.source.db, table, columns, func(typ string) string { return cmp.Or(spellings[typ].mysql, "CAST(? AS CHAR)") })...)
	}
	slices.Sort(got)
	slices.Sort(want)
	return got, want
}

// rowLines returns a line for each row. Each column is a name, which needs no quotes, and a type.
func rowLines(t *testing.T, db *sql.DB, table string, columns [][]string, spelling func(typ string) string) (lines []string) {
	var list []string
	for _, column := range columns {
		list = append(list, strings.Replace(spelling(column[1]), "?", column[0], 1))
	}
	for _, row := range texts(t, db, "SELECT "+strings.Join(list, ", ")+" FROM shop."+table) {
		for i, column := range columns {
			row[i] = column[0] + "=" + row[i]
		}
		lines = append(lines, table+" row "+strings.Join(row, "|"))
	}
	return lines
}
