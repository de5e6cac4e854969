package mirror_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/mirror"
	"github.com/milepost-cdc/milepost/mirror/sqlite"
)

// copyDB is a target, and the test's own way into it.
type copyDB struct {
	*sql.DB
	target *mirror.Target
	tables string // a query for the names of the tables of "shop"
	quote  func(table string) string
}

func sqliteCopy(t *testing.T) copyDB {
	path := filepath.Join(t.TempDir(), "copy.db")
	to, err := sqlite.NewTarget(path)
	check(t, err)
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(db.Close(), to.Close())) })
	return copyDB{db, to, `SELECT substr(name, 6) FROM sqlite_schema WHERE type = 'table' AND name LIKE 'shop.%'`,
		func(table string) string { return `"shop.` + table + `"` }}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// query returns each row as its columns' names and values.
func (c copyDB) query(t *testing.T, query string) (rows []string) {
	t.Helper()
	result, err := c.Query(query)
	check(t, err)
	defer func() { check(t, errors.Join(result.Err(), result.Close())) }()
	names, err := result.Columns()
	check(t, err)
	for result.Next() {
		values, targets, cells := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		check(t, result.Scan(targets...))
		for i, v := range values {
			if cells[i] = names[i] + "=" + v.String; !v.Valid {
				cells[i] += "<nil>"
			}
		}
		rows = append(rows, spellRow(cells))
	}
	return rows
}

func (c copyDB) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := c.Exec(statement)
	check(t, err)
}

// dump is as [database.dump].
func (c copyDB) dump(t *testing.T) map[string][]string {
	t.Helper()
	tables := map[string][]string{}
	for _, cell := range c.query(t, c.tables) {
		_, name, _ := strings.Cut(cell, "=")
		tables[name] = c.query(t, "SELECT * FROM "+c.quote(name)+" ORDER BY id")
	}
	return tables
}

// rig runs a mirror on a real consumer. Each record names an event of the database's log, and the test says when it is sent.
type rig struct {
	*database
	t       *testing.T
	copy    copyDB
	sub     *consumertest.Subscription
	config  consumer.Config
	options mirror.Options

	// route returns an event's partition. By default each key has its own, and DDL goes to the last.
	route  func(e codec.Event) int
	routed int     // how much of the log is in the queues, or sent
	queues [][]int // by partition, the events that are held back
	ends   []int64
	loads  atomic.Int32 // how many have begun
	mirror *mirror.Mirror
	stopFn func() error
	ended  chan struct{}
}

func newRig(t *testing.T, partitions int) *rig { return newRigOn(t, sqliteCopy(t), partitions) }

func newRigOn(t *testing.T, to copyDB, partitions int) *rig {
	sub, err := consumertest.Start(consumertest.Options{Partitions: partitions})
	check(t, err)
	t.Cleanup(sub.Close)
	r := &rig{database: newDatabase(), t: t, copy: to, sub: sub, config: sub.Config(), queues: make([][]int, partitions), ends: make([]int64, partitions)}
	r.route = func(e codec.Event) int {
		if id, err := e.Key.Get("id").Int64(); err == nil {
			return int(id) % partitions
		}
		return partitions - 1
	}
	r.config.Format = codec.Format{Name: "log", Checkpoints: true, NewDecoder: func(codec.Options) (codec.Decoder, error) { return r, nil }}
	r.config.RetryFor, r.config.Logger = 0, slog.New(slog.NewTextHandler(t.Output(), nil))
	r.config.OnNotice = func(n consumer.Notice) {
		if n.Kind == consumer.Loading {
			r.loads.Add(int32(n.Count))
		}
	}
	t.Cleanup(func() { _ = r.stop() })
	return r
}

func (r *rig) Decode(_ context.Context, rec codec.Record, out *codec.Output) error {
	at, err := strconv.Atoi(string(rec.Value))
	if err != nil {
		out.Signal(codec.Signal{Kind: codec.Checkpoint})
		return nil //nolint:nilerr // whatever is no number is a checkpoint
	}
	r.mu.Lock()
	e := r.log[at]
	r.mu.Unlock()
	if e.Op == codec.Unknown {
		out.Signal(codec.Signal{Kind: codec.Heartbeat, Time: e.Source.Time})
		return nil
	}
	return out.Add(&e)
}

// useSource has the mirror load these tables.
func (r *rig) useSource(tables ...string) {
	r.config.Source, r.config.Tables, r.config.Start = r.database, tables, consumer.Earliest()
}

// hold puts the log's new events in the queues.
func (r *rig) hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; r.routed < len(r.log); r.routed++ {
		p := r.route(r.log[r.routed])
		r.queues[p] = append(r.queues[p], r.routed)
	}
}

// withhold keeps the changes that do makes out of the stream.
func (r *rig) withhold(do func()) {
	r.hold()
	do()
	r.routed = len(r.log)
}

// send sends up to n events of a partition's queue, and a checkpoint.
func (r *rig) send(p, n int) {
	r.hold()
	n = min(n, len(r.queues[p]))
	var messages []consumertest.Message
	for _, at := range r.queues[p][:n] {
		messages = append(messages, consumertest.Raw([]byte(strconv.Itoa(at))))
	}
	check(r.t, r.sub.Send(int32(p), append(messages, consumertest.Raw([]byte("checkpoint")))...))
	r.queues[p], r.ends[p] = r.queues[p][n:], r.ends[p]+int64(n)+1
}

func (r *rig) start() {
	if r.stopFn != nil {
		return
	}
	var err error
	r.mirror, err = mirror.New(r.config, r.copy.target, r.options)
	check(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	m, ended := r.mirror, make(chan struct{})
	go func() {
		defer close(ended)
		err = m.Run(ctx)
	}()
	r.ended, r.stopFn = ended, sync.OnceValue(func() error {
		cancel()
		<-ended
		return err
	})
}

func (r *rig) stop() error {
	if r.stopFn == nil {
		return nil
	}
	defer func() { r.stopFn = nil }()
	return r.stopFn()
}

// await runs the mirror until it has committed all that was sent, or fails.
func (r *rig) await() error {
	r.t.Helper()
	r.start()
	for deadline := time.After(time.Minute); ; {
		done := true
		for p, end := range r.ends {
			committed, err := r.sub.Committed(int32(p))
			check(r.t, err)
			done = done && max(committed, 0) >= end
		}
		if done {
			return nil
		}
		select {
		case <-r.ended:
			return r.stop()
		case <-deadline:
			r.t.Fatalf("the mirror has not caught up: %+v", r.mirror.Consumer().Status())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// deliver sends the queues of these partitions, each once the mirror has taken the one before.
func (r *rig) deliver(partitions ...int) error {
	r.t.Helper()
	for _, p := range partitions {
		r.send(p, len(r.log))
		if err := r.await(); err != nil {
			return err
		}
	}
	return nil
}

// finish sends everything, and runs the mirror to the end of the log and of its loads.
func (r *rig) finish() error {
	r.t.Helper()
	if err := r.stop(); err != nil {
		return err
	}
	for p := range r.queues {
		r.send(p, len(r.log))
	}
	cfg := r.config
	cfg.UntilEnd = true
	m, err := mirror.New(cfg, r.copy.target, r.options)
	check(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	return m.Run(ctx)
}

// expectEqual finishes, and compares the copy with the source.
func (r *rig) expectEqual() {
	r.t.Helper()
	check(r.t, r.finish())
	if problem := r.difference(); problem != "" {
		r.t.Fatal(problem)
	}
}

// expectEqualWithoutFirst is expectEqual while the first partition lags: its queue is kept back, to be sent later.
func (r *rig) expectEqualWithoutFirst() {
	r.t.Helper()
	r.hold()
	held := r.queues[0]
	r.queues[0] = nil
	r.expectEqual()
	r.queues[0] = held
}

func (r *rig) difference() string {
	got, want := r.copy.dump(r.t), r.dump()
	if maps.EqualFunc(got, want, slices.Equal) {
		return ""
	}
	return fmt.Sprintf("the copy has\n%q\nand the source\n%q", got, want)
}

func (r *rig) expectLoads(want int32) {
	r.t.Helper()
	if got := r.loads.Load(); got != want {
		r.t.Errorf("%d loads began, want %d", got, want)
	}
}

// expectChangeError returns the error's position.
func expectChangeError(t *testing.T, err error, words string) string {
	t.Helper()
	failure, ok := errors.AsType[*mirror.ChangeError](err)
	if !ok || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a ChangeError that says %q", err, words)
	}
	return failure.Position
}
