package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// targetTx is a transaction in the target.
type targetTx struct {
	copyReader
	session    session
	collisions *collisions
	own        ownTables
	claim      *target.Claim // nil for a repair
}

var _ target.SQLTx = (*targetTx)(nil)

// The states of a session, as the server reports them.
const (
	noTransaction     = 'I'
	failedTransaction = 'E'
)

// writerSettings make the commit durable, and free the locks of a client that has frozen. A stronger synchronous_commit stays.
const writerSettings = `SELECT set_config('idle_in_transaction_session_timeout', $1::bigint::text, true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

func (d *driver) Transact(ctx context.Context, lock target.Lock, fn func(context.Context, target.Tx, target.Locked) error) error {
	own, err := d.prepare(ctx)
	if err != nil {
		return err
	}
	var steps []statement
	var locked target.Locked
	var owned bool
	if lock.All {
		// This waits for every claim and every transaction of a partition, and keeps out new ones. Plain reads go on.
		steps = append(steps, statement{sql: "LOCK TABLE " + own.positions + " IN EXCLUSIVE MODE"})
	}
	if c := lock.Claim; c != nil {
		steps = append(steps, statement{sql: "SELECT position FROM " + own.positions + " WHERE partition = $1 AND owner = $2 FOR UPDATE",
			params: [][]byte{[]byte(c.Key), bigintParam(c.Owner)}, row: func(f [][]byte) error {
				owned, locked.Position = true, bytes.Clone(f[0])
				return nil
			}})
	}
	// This is a statement of its own, so that it sees what was committed during the wait for the lock.
	steps = append(steps, statement{sql: "SELECT version FROM " + own.catalog + " WHERE key = ''", row: func(f [][]byte) error {
		locked.Version = bigintField(f[0])
		return nil
	}})
	return d.transact(ctx, steps, func(tx *targetTx) error {
		if lock.Claim != nil && !owned {
			return fmt.Errorf("postgres: %s: %w", lock.Claim.Key, target.ErrFenced)
		}
		tx.own, tx.claim = own, lock.Claim
		return fn(ctx, tx, locked)
	})
}

// transact begins a transaction and runs its first steps in one round trip. It commits if fn then returns nil.
func (d *driver) transact(ctx context.Context, steps []statement, fn func(*targetTx) error) error {
	select {
	case d.turns <- struct{}{}:
		defer func() { <-d.turns }()
	case <-ctx.Done():
		return fmt.Errorf("postgres: %w", ctx.Err())
	}
	return d.withSession(ctx, func(s session) error {
		defer func() {
			if s.conn.TxStatus() != noTransaction {
				_ = s.run(ctx, statement{sql: "ROLLBACK"}) // if that fails, the pool closes the connection
			}
		}()
		begin := []statement{
			{sql: "BEGIN ISOLATION LEVEL READ COMMITTED"},
			targetSettings,
			{sql: writerSettings, params: [][]byte{bigintParam(d.frozenAfter.Milliseconds())}},
		}
		if err := s.run(ctx, append(begin, steps...)...); err != nil {
			return err
		}
		if err := fn(&targetTx{copyReader: copyReader{s.run, &d.prepared}, session: s, collisions: &d.collisions}); err != nil {
			return err
		}
		if s.conn.TxStatus() == failedTransaction { // COMMIT would roll it back, and report no error
			return errors.New("postgres: the transaction cannot commit after one of its statements has failed")
		}
		return s.run(ctx, statement{sql: "COMMIT"})
	})
}
