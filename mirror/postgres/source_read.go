package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// readOnly begins each call's transaction. Its settings are local to that, so they
// override those of the server, role and URL, and leave nothing behind in a pooler.
var readOnly = pgx.TxOptions{BeginQuery: `
	-- Each statement sees all that was committed before it. An older snapshot would find a rewritten table empty.
	BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
	-- A policy that would hide rows raises an error instead.
	SET LOCAL row_security = off;
	SET LOCAL search_path = pg_catalog;
	SET LOCAL lock_timeout = '5s';
	-- The converters read these spellings.
	SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = 'UTC';
	SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;
	-- To plan the catalog's query anew for each call takes longer than to run it.
	SET LOCAL plan_cache_mode = force_generic_plan;
	-- Whatever the statistics say, each chunk must come from the index, or a load takes quadratic time.
	SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`,
}

// read calls use in a transaction where the server shows all that the stream has shown, and where
// the table cannot be altered. It returns the server's time after that. Its errors are fit for users.
func (s *Source) read(ctx context.Context, request source.Read, use func(*reader) error) (time.Time, error) {
	now, err := s.connectAndRead(ctx, request, use)
	switch {
	case err == nil:
		return now.UTC(), nil
	case ctx.Err() != nil:
		err = ctx.Err()
	default:
		err = s.classify(err)
	}
	return time.Time{}, fmt.Errorf("postgres: %s: %w", request.Table, err)
}

func (s *Source) connectAndRead(ctx context.Context, request source.Read, use func(*reader) error) (time.Time, error) {
	if err := s.checkName(request.Table); err != nil {
		return time.Time{}, err
	}
	err := s.withConnection(ctx, func(conn *pgx.Conn) error {
		err := s.readOn(ctx, conn, request, use)
		if errors.Is(err, source.ErrNoTable) {
			return s.explainMissing(ctx, conn, request.Table)
		}
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	// The read may have dropped its connection; see [reader.query].
	var now time.Time
	err = s.withConnection(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_catalog.clock_timestamp()").Scan(&now)
	})
	return now, err
}

func (s *Source) readOn(ctx context.Context, conn *pgx.Conn, request source.Read, use func(*reader) error) error {
	tx, err := conn.BeginTx(ctx, readOnly)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // if that fails, the driver closes the connection

	// This comes first, since a transaction that the stream has shown may create or alter the table.
	if err := awaitVisible(ctx, tx, request.Seen, s.visibleWithin); err != nil {
		return err
	}
	name := request.Table
	name.Database = s.database
	if name.Schema == "" {
		if name.Schema, err = findSchema(ctx, tx, name.Table); err != nil {
			return err
		}
	}
	description, err := lockAndDescribe(ctx, tx, name)
	if err != nil {
		return err
	}
	l, err := s.layouts.get(name, description)
	if err != nil {
		return err
	}
	if l.queries.searchPath != "" {
		if _, err := tx.Exec(ctx, l.queries.searchPath); err != nil {
			return err
		}
	}
	return use(&reader{tx: tx, layout: l, maxBytes: request.Bytes})
}
