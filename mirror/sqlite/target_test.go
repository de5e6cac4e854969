package sqlite

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
	"github.com/milepost-cdc/milepost/mirror/internal/targettest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDriver(t testing.TB, path string) *driver {
	t.Helper()
	to, err := NewTarget(path)
	must(t, err)
	t.Cleanup(func() { must(t, to.Close()) })
	return target.DriverOf(to).(*driver)
}

// openFile opens a file as a user's own program would.
func openFile(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestConformance(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.db")
	must(t, os.WriteFile(path, nil, 0o600))
	targettest.Run(t, targettest.Subject{RefusesNothing: true, Open: func(t *testing.T) target.Driver { return openDriver(t, path) }})
}
