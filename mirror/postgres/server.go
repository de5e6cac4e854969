package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// server is the connections to one database, with what it takes to explain their failures.
type server struct {
	pool *pgxpool.Pool
	// connectWithin is how long a call waits for a connection.
	connectWithin time.Duration
	// escapedPassword reports a % in the URL's password, which may not have been meant as an escape.
	escapedPassword bool
	// privileges says what the role must be granted.
	privileges string
}

// newServer takes a URL and what [parseURL] made of it. It does not connect.
func newServer(url string, config *pgxpool.Config, privileges string) (server, error) {
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return server{}, fmt.Errorf("postgres: %w", err)
	}
	login, _, _ := cutLogin(url)
	return server{
		pool:            pool,
		connectWithin:   config.ConnConfig.ConnectTimeout,
		escapedPassword: strings.Contains(login, "%"),
		privileges:      privileges,
	}, nil
}

func (s *server) withConnection(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return use(conn.Conn())
}

// acquire bounds the wait for a connection. The driver's own timeout is for each address that it tries.
func (s *server) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.connectWithin)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no connection within %v: %w", s.connectWithin, err)
	}
	return conn, err
}
