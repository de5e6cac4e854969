package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// NewTarget returns the SQLite file at path as the target of a mirror. It opens nothing yet.
//
// The path is a file's name, not a URL. A mirror creates the file if it is missing, for its owner
// alone to read, and puts it in WAL mode. Several processes on one machine may share it.
func NewTarget(path string) (*mirror.Target, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return nil, fmt.Errorf("sqlite: %q is not the name of a file", path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	// The writer has no busy timeout, because writeTurns does its waiting.
	writer, err := sqlite.NewConnector(fileURL(path, "_txlock=immediate&_pragma=synchronous(FULL)&_pragma=cache_size(-16384)"))
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	readers, err := sqlite.NewConnector(fileURL(path, "_pragma=busy_timeout(5000)&_pragma=query_only(1)"))
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	d := &driver{writer: sql.OpenDB(writer), readers: sql.OpenDB(readers), turns: newWriteTurns()}
	d.reader = reader{db: d.readers, path: path}
	return target.New(d), nil
}

// fileURL names a file that SQLite may open but not create.
func fileURL(path, options string) string {
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // a Windows path begins with its drive
	return (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&" + options}).String()
}

// driver is a [target.Driver]. SQLite has one writer at a time, so every transaction locks all partitions.
type driver struct {
	reader
	writer, readers *sql.DB
	turns           *writeTurns
}

const ownTables = `
CREATE TABLE IF NOT EXISTS milepost_positions (
	partition TEXT NOT NULL PRIMARY KEY, owner BIGINT NOT NULL DEFAULT 1, position BLOB, state TEXT, changes BIGINT NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS milepost_catalog (key TEXT NOT NULL PRIMARY KEY, version BIGINT NOT NULL, entry TEXT);
CREATE TABLE IF NOT EXISTS milepost_catalog_version (version BIGINT NOT NULL);
INSERT INTO milepost_catalog_version SELECT 0 WHERE NOT EXISTS (SELECT * FROM milepost_catalog_version)`

func (d *driver) Place(name codec.Name) (string, error) {
	if err := checkName(name.String()); err != nil {
		return "", err
	}
	place := foldCase(name.String())
	switch {
	case strings.HasPrefix(place, "sqlite_"):
		return "", fmt.Errorf("%w: SQLite keeps names that begin with sqlite_ for itself, such as %q", target.ErrRefused, name)
	case strings.HasPrefix(place, "milepost_") && !strings.Contains(place, "."):
		return "", fmt.Errorf("%w: the name %q is kept for the mirror's own tables", target.ErrRefused, name)
	}
	return place, nil
}

func (d *driver) Prepare(ctx context.Context) error {
	if err := createFile(d.path); err != nil {
		return err
	}
	var mode string
	release, err := d.turns.take(ctx, func() error {
		return d.writer.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode)
	})
	if err != nil {
		return d.explain(err)
	}
	release()
	if mode != "wal" {
		return fmt.Errorf("SQLite cannot put %q in WAL mode; keep the file on a local disk", d.path)
	}
	return d.write(ctx, func(tx *transaction) error { return tx.exec(ctx, ownTables) })
}

// creating keeps this process from locking a new file that it has yet to close. On
// Unix, closing any descriptor of a file gives up all of the process's locks on it.
var creating sync.Mutex

// createFile makes an empty database unless the file exists. SQLite would let everyone read it.
func createFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the SQLite file cannot be created, because there is no directory %q", filepath.Dir(path))
	case err != nil:
		return fmt.Errorf("creating the SQLite file: %w", err)
	}
	return f.Close()
}

func (d *driver) Claim(ctx context.Context, group string, p consumer.Partition) (target.Claim, target.Progress, error) {
	claim := target.Claim{Key: target.PositionKey(group, p)}
	var progress target.Progress
	err := d.write(ctx, func(tx *transaction) error {
		return d.explain(tx.db.QueryRowContext(ctx, `INSERT INTO milepost_positions (partition) VALUES (?)
			ON CONFLICT (partition) DO UPDATE SET owner = owner + 1 RETURNING owner, position, state`,
			claim.Key).Scan(&claim.Owner, &progress.Position, &progress.State))
	})
	return claim, progress, err
}

func (d *driver) Transact(ctx context.Context, lock target.Lock, fn func(context.Context, target.Tx, target.Locked) error) error {
	return d.write(ctx, func(tx *transaction) error {
		var locked target.Locked
		if err := tx.db.QueryRowContext(ctx, "SELECT version FROM milepost_catalog_version").Scan(&locked.Version); err != nil {
			return d.explain(err)
		}
		if tx.claim = lock.Claim; tx.claim != nil {
			err := tx.db.QueryRowContext(ctx, "SELECT position FROM milepost_positions WHERE partition = ? AND owner = ?",
				tx.claim.Key, tx.claim.Owner).Scan(&locked.Position)
			if errors.Is(err, sql.ErrNoRows) {
				return target.ErrFenced
			} else if err != nil {
				return d.explain(err)
			}
		}
		return fn(ctx, tx, locked)
	})
}

// write calls fn in a transaction that holds the file's write lock, and commits if that returns nil.
func (d *driver) write(ctx context.Context, fn func(*transaction) error) error {
	var tx *sql.Tx
	release, err := d.turns.take(ctx, func() (err error) {
		// Otherwise database/sql would roll back in the background, perhaps after the turn has passed on.
		tx, err = d.writer.BeginTx(context.WithoutCancel(ctx), nil)
		return err
	})
	if err != nil {
		return d.explain(err)
	}
	defer release()
	defer func() { _ = tx.Rollback() }() // it fails only if the transaction has already ended
	if err := fn(&transaction{reader: reader{db: tx, path: d.path}}); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.explain(tx.Commit())
}

func (d *driver) Close() error { return errors.Join(d.readers.Close(), d.writer.Close()) }
