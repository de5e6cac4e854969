package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/internal/sqlname"
)

// Source reads the tables of one database, on a primary or a physical standby. It gives each row as
// Debezium's stream has it under the settings in docs/producers.md. Set it as consumer.Config.Source.
//
// Its role needs USAGE on a table's schema and SELECT on the table. Where row-level
// security would hide rows from the role, a read fails.
type Source struct {
	server
	database string
	// visibleWithin is how long a read waits for the server to show what the stream has shown.
	visibleWithin time.Duration
	layouts       layoutCache
}

var _ source.Source = (*Source)(nil)

// NewSource returns a Source for a URL such as postgres://user:password@host:5432/database. The URL may
// have any option that pgx and pgxpool know, and the PG environment variables fill in what it leaves out.
// It connects at the first read, so it does not fail while the server is down.
func NewSource(url string) (*Source, error) {
	config, err := parseURL(url, "source")
	if err != nil {
		return nil, err
	}
	s, err := newServer(url, config, "CONNECT on the database, USAGE on the schema, SELECT on the table, and BYPASSRLS if that has row-level security")
	if err != nil {
		return nil, err
	}
	return &Source{
		server:        s,
		database:      cmp.Or(config.ConnConfig.Database, config.ConnConfig.User), // as the server chooses
		visibleWithin: 5 * time.Second,
	}, nil
}

// Close waits for the reads in progress, and closes the connections.
func (s *Source) Close() error {
	s.pool.Close()
	return nil
}

// ParseName reads "schema.table", "database.schema.table", or the name of a table in the schema
// public. Letter case counts, with quotes or without. A part that holds a dot needs double quotes.
func (s *Source) ParseName(text string) (codec.Name, error) {
	parts, err := sqlname.Split(text)
	if err != nil {
		return codec.Name{}, fmt.Errorf("postgres: %w", err)
	}
	switch len(parts) {
	case 1:
		return codec.Name{Database: s.database, Schema: "public", Table: parts[0]}, nil
	case 2:
		return codec.Name{Database: s.database, Schema: parts[0], Table: parts[1]}, nil
	case 3:
		name := codec.Name{Database: parts[0], Schema: parts[1], Table: parts[2]}
		if err := s.checkName(name); err != nil {
			return codec.Name{}, fmt.Errorf("postgres: %s: %w", name, err)
		}
		return name, nil
	}
	return codec.Name{}, fmt.Errorf("postgres: the table name %q has too many parts; write schema.table, and quote a part that holds a dot", text)
}

// estimateRows adds up the statistics of a table or of its partitions. A table that
// was never analyzed has only its count of live rows, where 0 may mean unknown.
const estimateRows = `
SELECT coalesce(sum(CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE
	nullif(pg_stat_get_live_tuples(oid), 0) END), max(reltuples)::int8, -1)::int8
FROM pg_class WHERE relkind = 'r' AND (oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1)))`

// Estimate returns about how many rows a table has, by the server's statistics, or -1.
func (s *Source) Estimate(ctx context.Context, table codec.Name) (int64, error) {
	var rows int64
	_, err := s.read(ctx, source.Read{Table: table}, func(r *reader) error {
		if err := checkLoadable(ctx, r.tx, r.layout.table); err != nil {
			return err
		}
		if _, err := r.tx.Exec(ctx, r.layout.queries.first, 0); err != nil { // it may lack a column's privilege
			return err
		}
		return r.tx.QueryRow(ctx, estimateRows, r.layout.table.OID).Scan(&rows)
	})
	return rows, err
}
