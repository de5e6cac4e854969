package txsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// SQLTx is a [Tx] of package database/sql, but for its Close.
type SQLTx struct {
	Conn   *sql.Conn
	Tx     *sql.Tx
	cancel context.CancelFunc
}

// BeginSQL starts a transaction on a connection of its own.
func BeginSQL(ctx context.Context, db *sql.DB) (*SQLTx, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// A transaction ends with its context, so it gets one that follows ctx only until it has begun.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	tx, err := conn.BeginTx(lasting, nil)
	if err != nil {
		cancel()
		_ = conn.Close() // it fails only if the connection is already discarded
		return nil, err
	}
	return &SQLTx{conn, tx, cancel}, nil
}

// ForUser implements [Tx].
func (t *SQLTx) ForUser() *sql.Tx { return t.Tx }

// Exec implements [Tx].
func (t *SQLTx) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := t.Tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// QueryRow implements [Tx].
func (t *SQLTx) QueryRow(ctx context.Context, query string, args ...any) Row {
	return t.Tx.QueryRowContext(ctx, query, args...)
}

// Commit implements [Tx].
func (t *SQLTx) Commit(context.Context) error { return t.Tx.Commit() }

// Rollback does nothing to a transaction that has ended.
func (t *SQLTx) Rollback() error {
	if err := t.Tx.Rollback(); !errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return nil
}

// Release returns the connection to its pool, or closes it if it is not fit for reuse.
func (t *SQLTx) Release(reuse bool) {
	t.cancel()
	if !reuse {
		_ = t.Conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = t.Conn.Close() // it fails only if the connection is already discarded
}
