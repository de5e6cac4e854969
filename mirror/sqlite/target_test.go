package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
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

// prepared returns the driver of a new file.
func prepared(t testing.TB) *driver {
	d := openDriver(t, filepath.Join(t.TempDir(), "copy.db"))
	must(t, d.Prepare(t.Context()))
	return d
}

func (d *driver) change(ctx context.Context, fn func(target.SQLTx) error) error {
	return d.Transact(ctx, target.Lock{All: true}, func(_ context.Context, tx target.Tx, _ target.Locked) error { return fn(tx.(target.SQLTx)) })
}

func TestPathIsOnlyAName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor these permissions")
	}
	for _, name := range []string{"a b.db", "a?mode=ro", "a#b", "100%41", ":memory:", "file:a.db", "é"} {
		t.Chdir(t.TempDir())
		d := openDriver(t, name)
		if _, err := d.Progress(t.Context()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), name) {
			t.Errorf("reading the missing %q gives %v", name, err)
		}
		if files, _ := os.ReadDir("."); len(files) > 0 {
			t.Errorf("reading the missing %q made %v", name, files)
		}
		must(t, d.Prepare(t.Context()))
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if info, err := os.Stat(name + suffix); err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
				t.Errorf("%q is not a private file with something in it: %v, %v", name+suffix, info, err)
			}
		}
	}
}

func TestUnusablePaths(t *testing.T) {
	dir := t.TempDir()
	text := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(text, []byte(strings.Repeat("not a database\n", 100)), 0o600))
	for path, want := range map[string]string{
		dir: "is a directory", text: "is not a SQLite database", filepath.Join(dir, "missing", "copy.db"): "there is no directory",
	} {
		if err := openDriver(t, path).Prepare(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := NewTarget(""); err == nil {
		t.Error("an empty path is accepted")
	}
}

func TestCommitsAreSynced(t *testing.T) {
	var mode string
	var synchronous int
	must(t, prepared(t).writer.QueryRowContext(t.Context(), "SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&mode, &synchronous))
	if mode != "wal" || synchronous != 2 {
		t.Errorf("the journal is %s, and synchronous %d", mode, synchronous)
	}
}

func TestReservedNames(t *testing.T) {
	for _, name := range []codec.Name{{Table: "Milepost_Positions"}, {Table: spareTable}, {Database: "SQLite_x", Table: "t"}} {
		if _, err := new(driver).Place(name); !errors.Is(err, target.ErrRefused) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestBusyFileIsUnavailable(t *testing.T) {
	d := prepared(t)
	d.turns.patience = 10 * time.Millisecond
	must(t, openDriver(t, d.path).change(t.Context(), func(target.SQLTx) error {
		if err := d.change(t.Context(), func(target.SQLTx) error { return nil }); !errors.Is(err, codec.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
		return nil
	}))
}

// Two drivers share nothing but the file, as two processes do.
func TestBacklogStarvesNobody(t *testing.T) {
	busy := prepared(t)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var rounds atomic.Int64
	defer running.Wait()
	defer stop()
	began := make(chan struct{})
	for range 3 {
		running.Go(func() {
			for ctx.Err() == nil {
				_ = busy.change(ctx, func(target.SQLTx) error { // it fails once the test is over
					select {
					case began <- struct{}{}:
					default:
					}
					rounds.Add(1)
					<-time.After(40 * time.Millisecond) // the work of a batch
					return nil
				})
			}
		})
	}
	other := openDriver(t, busy.path)
	for range 4 {
		<-began
		must(t, other.change(ctx, func(target.SQLTx) error { return nil }))
	}
	if n := rounds.Load(); n > 100 { // about 20
		t.Errorf("four transactions waited for %d of the other process", n)
	}
}

func BenchmarkWrite(b *testing.B) {
	d := prepared(b)
	t := &target.Table{Name: codec.Name{Database: "shop", Table: "orders"}, Key: []int{0}}
	for i := range 12 {
		t.Columns = append(t.Columns, target.Column{Name: "c" + strconv.Itoa(i), Type: []target.Type{bigint, {Class: target.Text}}[i%2]})
	}
	must(b, d.change(b.Context(), func(tx target.SQLTx) error { return tx.Create(b.Context(), t, target.Model{}) }))
	rows, id := make([]target.Row, 1000), 0
	for b.Loop() {
		for i := range rows {
			id++
			cell := []byte(strconv.Itoa(id))
			for rows[i] = rows[i][:0]; len(rows[i]) < len(t.Columns); {
				rows[i] = append(rows[i], cell)
			}
		}
		must(b, d.change(b.Context(), func(tx target.SQLTx) error { return tx.Write(b.Context(), t, target.Changes{Inserts: rows}) }))
	}
	b.ReportMetric(float64(id)/b.Elapsed().Seconds(), "rows/s")
}
