package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// resultCode returns SQLite's primary result code, which is SQLITE_OK for an error that is not SQLite's.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}

// isBusy reports whether another connection holds a lock that was needed.
func isBusy(err error) bool {
	code := resultCode(err)
	return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_LOCKED || code == sqlite3.SQLITE_PROTOCOL
}

// isOutage reports whether the file is to blame for err, and may recover.
func isOutage(err error) bool {
	code := resultCode(err)
	return isBusy(err) || code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR || code == sqlite3.SQLITE_NOMEM
}

// explain turns an error of SQLite's into one that [target.Driver] promises. It returns any other as it is.
func (r reader) explain(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	text := e.Error()
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
		text = strconv.Quote(text) // it holds names from the stream
	}
	switch code := resultCode(err); {
	case isOutage(err):
		return fmt.Errorf("the SQLite file %q is %w: %s", r.path, codec.ErrUnavailable, text)
	case e.Code() == sqlite3.SQLITE_CONSTRAINT_TRIGGER: // its message may be made of the row
		return fmt.Errorf("%w: a trigger raised an error", target.ErrRefused)
	case code == sqlite3.SQLITE_ERROR && namesWhatIsMissing(e.Error()):
		return fmt.Errorf("%w: %s", target.ErrReshaped, text)
	case code == sqlite3.SQLITE_ERROR, code == sqlite3.SQLITE_CONSTRAINT, code == sqlite3.SQLITE_MISMATCH, code == sqlite3.SQLITE_TOOBIG:
		return fmt.Errorf("%w: %s", target.ErrRefused, text)
	case code == sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%q is not a SQLite database", r.path)
	case code == sqlite3.SQLITE_CANTOPEN:
		if info, err := os.Stat(r.path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the SQLite file %q: %w", r.path, fs.ErrNotExist)
		} else if err == nil && info.IsDir() {
			return fmt.Errorf("%q is a directory, not a SQLite file", r.path)
		}
	}
	return fmt.Errorf("the SQLite file %q: %s", r.path, text)
}

// namesWhatIsMissing reads a message, because SQLite has no code for a missing table or column.
func namesWhatIsMissing(message string) bool {
	_, cause, _ := strings.Cut(message, ": ")
	return strings.HasPrefix(cause, "no such table") || strings.HasPrefix(cause, "no such column") ||
		strings.HasPrefix(cause, "table ") && strings.Contains(cause, " has no column named ")
}
