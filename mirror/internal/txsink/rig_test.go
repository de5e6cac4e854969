package txsink_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// tx is a transaction of any of the databases, bound to its call's context.
type tx struct {
	exec             func(statement string) error
	commit, rollback func() error
	done             <-chan struct{}
	deadline         time.Time
}

type function func(tx, []codec.Event) error

func forSQL(fn function) func(context.Context, *sql.Tx, []codec.Event) error {
	return func(ctx context.Context, t *sql.Tx, events []codec.Event) error {
		deadline, _ := ctx.Deadline()
		return fn(tx{done: ctx.Done(), deadline: deadline, commit: t.Commit, rollback: t.Rollback, exec: func(statement string) error {
			_, err := t.ExecContext(ctx, statement)
			return err
		}}, events)
	}
}

// database is one that the tests share. Its sinks have a pool of one connection.
type database struct {
	kind  string
	admin *sql.DB
	sink  func(group string, fn function) consumer.Handler
	// outage makes the sink's transactions fail, the open one too, until it is called with false.
	outage func(on bool)
	// trouble is a statement that fails during an outage.
	trouble string
}

// createApplied makes the table to which the tests' functions append. It has no key, so an event that is applied twice shows.
const createApplied = "CREATE TABLE applied (test VARCHAR(100) NOT NULL, id BIGINT NOT NULL)"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idOf(e codec.Event) int {
	id, _ := e.After.Get("id").Int64()
	return int(id)
}

func has(events []codec.Event, id int) bool {
	return slices.ContainsFunc(events, func(e codec.Event) bool { return idOf(e) == id })
}

func appendTo(test string, tx tx, events []codec.Event) error {
	rows := make([]string, len(events))
	for i, e := range events {
		rows[i] = fmt.Sprintf("('%s', %d)", test, idOf(e))
	}
	return tx.exec("INSERT INTO applied VALUES " + strings.Join(rows, ", "))
}

// span returns the numbers from first to last.
func span(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func inserts(ids ...int) (messages []consumertest.Message) {
	for _, id := range ids {
		messages = append(messages, consumertest.Insert("shop.orders", consumertest.Row{"id": id}))
	}
	return messages
}

// rig is one test's stream, and its rows and group in a database.
type rig struct {
	*testing.T
	database
	sub   *consumertest.Subscription
	cfg   consumer.Config
	group string // the sink's

	mu      sync.Mutex
	letters []int
}

func (d database) rig(t *testing.T, partitions int) *rig {
	sub, err := consumertest.Start(consumertest.Options{Format: consumertest.Protobuf, Partitions: partitions})
	must(t, err)
	t.Cleanup(sub.Close)
	r := &rig{T: t, database: d, sub: sub, cfg: sub.Config(), group: t.Name()}
	r.cfg.UntilEnd, r.cfg.RetryFor, r.cfg.Logger = true, 30*time.Millisecond, slog.New(slog.DiscardHandler)
	return r
}

// run runs a subtest whose stream has the rows 1 to 6, in one batch.
func (d database) run(t *testing.T, name string, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		r := d.rig(t, 1)
		r.send(inserts(span(1, 6)...)...)
		test(r)
	})
}

func (r *rig) send(messages ...consumertest.Message) {
	r.Helper()
	must(r, r.sub.Send(0, append(messages, consumertest.Checkpoint())...))
}

func (r *rig) keepLetters() {
	r.cfg.DeadLetter = func(_ context.Context, l consumer.Letter) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.letters = append(r.letters, idOf(*l.Event))
		return nil
	}
}

// apply is a function that works.
func (r *rig) apply(tx tx, events []codec.Event) error { return appendTo(r.Name(), tx, events) }

// then returns a function that applies its events, and goes on to more.
func (r *rig) then(more function) function {
	return func(tx tx, events []codec.Event) error {
		if err := r.apply(tx, events); err != nil {
			return err
		}
		return more(tx, events)
	}
}

func (r *rig) consume(fn function) error {
	c, err := consumer.New(r.cfg)
	must(r, err)
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
	defer cancel()
	return errors.Join(c.Run(ctx, r.sink(r.group, fn)), ctx.Err())
}

// fails checks that a run ends with an error that has this text.
func (r *rig) fails(fn function, text string) {
	r.Helper()
	if err := r.consume(fn); err == nil || !strings.Contains(err.Error(), text) {
		r.Fatalf("the run ended with %v, want %q", err, text)
	}
}

func (r *rig) applied() (ids []int) {
	r.Helper()
	rows, err := r.admin.QueryContext(r.Context(), "SELECT id FROM applied WHERE test = '"+r.Name()+"' ORDER BY id")
	must(r, err)
	defer func() { must(r, errors.Join(rows.Err(), rows.Close())) }()
	for rows.Next() {
		var id int
		must(r, rows.Scan(&id))
		ids = append(ids, id)
	}
	return ids
}

func (r *rig) expect(applied []int, letters ...int) {
	r.Helper()
	if got := r.applied(); !slices.Equal(got, applied) || !slices.Equal(r.letters, letters) {
		r.Fatalf("applied %v with the letters %v, want %v and %v", got, r.letters, applied, letters)
	}
}

// resumes checks that nothing was stored, by a run that works and then applies each row once.
func (r *rig) resumes() {
	r.Helper()
	r.expect(nil)
	must(r, r.consume(r.apply))
	r.expect(span(1, 6))
}

func (r *rig) exec(statement string) {
	r.Helper()
	_, err := r.admin.ExecContext(r.Context(), statement)
	must(r, err)
}
