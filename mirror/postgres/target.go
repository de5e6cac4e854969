package postgres

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/milepost-cdc/milepost/mirror"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

const (
	defaultTargetConnections = 10
	// frozenAfter is how long a transaction may wait for its client. It allows for look-ups in the source.
	frozenAfter = time.Minute

	targetPrivileges = "CONNECT and CREATE on the database, CREATE on the first schema of its search_path, and to own the mirror's tables"
)

// NewTarget returns the PostgreSQL database at a URL, as a place for a mirror's copy. The URL is as for
// [NewSource]. It connects at the first use, and opens up to 10 connections unless the URL sets pool_max_conns.
//
// A table goes into the schema that is named like its own, or else like its database. Positions and the mirror's
// catalog are in the tables milepost_positions and milepost_catalog, wherever the role's search_path finds or
// creates them. The role needs CREATE on that schema and on the database. Verify without repair only reads.
func NewTarget(url string) (*mirror.Target, error) {
	d, err := newDriver(url)
	if err != nil {
		return nil, err
	}
	return target.New(d), nil
}

// driver holds a mirror's copy. It prepares no statement and changes no session's settings, so
// nothing goes stale when a table is altered, and nothing is left behind in a pooler's connection.
type driver struct {
	server
	copyReader
	// turns has a place for each transaction that may be open. It has one fewer than
	// the pool, so that a read can go on while every transaction waits for a lock or for that read.
	turns       chan struct{}
	frozenAfter time.Duration
	prepared    atomic.Pointer[ownTables] // nil until they are known to exist
	collisions  collisions
}

var _ target.Driver = (*driver)(nil)

func newDriver(url string) (*driver, error) {
	config, err := parseURL(url, "target")
	if err != nil {
		return nil, err
	}
	if _, address, _ := cutLogin(url); !strings.Contains(address, "pool_max_conns=") {
		config.MaxConns = defaultTargetConnections
	}
	config.MaxConns = max(config.MaxConns, 2)
	s, err := newServer(url, config, targetPrivileges)
	if err != nil {
		return nil, err
	}
	d := &driver{server: s, turns: make(chan struct{}, config.MaxConns-1), frozenAfter: frozenAfter}
	d.copyReader = copyReader{run: d.runAlone, prepared: &d.prepared}
	return d, nil
}

func (d *driver) Close() error {
	d.pool.Close()
	return nil
}

// runAlone runs the statements as a transaction of their own.
func (d *driver) runAlone(ctx context.Context, statements ...statement) error {
	return d.withSession(ctx, func(s session) error {
		return s.run(ctx, append([]statement{targetSettings}, statements...)...)
	})
}

// withSession returns use's error as it is.
func (d *driver) withSession(ctx context.Context, use func(session) error) error {
	conn, err := d.acquire(ctx)
	if err != nil {
		return d.classifyForTarget(ctx, err)
	}
	defer conn.Release()
	return use(session{conn.Conn().PgConn(), &d.server})
}
