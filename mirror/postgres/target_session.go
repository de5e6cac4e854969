package postgres

import (
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// targetSettings last until the transaction ends, and override those of the server, role and URL.
var targetSettings = statement{sql: `SELECT
	-- Cells are read from these spellings.
	set_config('DateStyle', 'ISO, MDY', true), set_config('IntervalStyle', 'postgres', true),
	set_config('TimeZone', 'UTC', true), set_config('extra_float_digits', '3', true),
	-- A policy that would hide rows raises an error instead.
	set_config('row_security', 'off', true),
	-- A table that is being filled has no statistics worth the name, and its rows must still be found by the index.
	set_config('enable_seqscan', 'off', true), set_config('enable_sort', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
	set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`}

// statement is SQL with its parameters. Those are in the binary format, in which text and bytea are just their bytes.
type statement struct {
	sql    string
	params [][]byte
	// formats are those of the result's columns. Without them all are binary.
	formats []int16
	// row is called for each row of the result. Its fields last only for that call.
	row func(fields [][]byte) error
}

var allBinary = []int16{pgx.BinaryFormatCode}

func bigintParam(n int64) []byte     { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
func bigintField(field []byte) int64 { return int64(binary.BigEndian.Uint64(field)) }
func boolField(field []byte) bool    { return field[0] != 0 }

// session is one connection to the target.
type session struct {
	conn   *pgconn.PgConn
	server *server
}

// run sends the statements in one round trip, and stops at the first that fails.
// An error of a statement's row function is returned as it is, and any other is fit for users.
func (s session) run(ctx context.Context, statements ...statement) error {
	var batch pgconn.Batch
	for _, st := range statements {
		if st.formats == nil {
			st.formats = allBinary
		}
		batch.ExecParams(st.sql, st.params, nil, allBinary, st.formats)
	}
	results := s.conn.ExecBatch(ctx, &batch)
	var rowErr error
	for i := 0; rowErr == nil && results.NextResult(); i++ {
		rows, take := results.ResultReader(), statements[i].row
		for take != nil && rowErr == nil && rows.NextRow() {
			rowErr = take(rows.Values())
		}
		_, _ = rows.Close() // results.Close has its error
	}
	if err := results.Close(); err != nil && rowErr == nil {
		return s.server.classifyForTarget(ctx, err)
	}
	return rowErr
}
