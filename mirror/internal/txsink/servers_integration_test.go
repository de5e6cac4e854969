//go:build integration

package txsink_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/mysql"
	"github.com/milepost-cdc/milepost/mirror/postgres"
)

// server is a database that is reached over a network.
type server struct {
	database
	dsn     string
	network *network
	pool    *sql.DB // the sinks', on MySQL
}

func connect(t *testing.T, kind, dsn string) server {
	s := server{dsn: dsn, network: new(network)}
	s.database = database{kind: kind, outage: s.network.outage, trouble: "SELECT 1"}
	if kind == "mysql" {
		config, err := mysqldriver.ParseDSN(dsn)
		must(t, err)
		config.DialFunc, config.Logger = s.network.dial, &mysqldriver.NopLogger{}
		connector, err := mysqldriver.NewConnector(config)
		must(t, err)
		s.admin, s.pool = openSQL(t, "mysql", dsn), sql.OpenDB(connector)
		s.pool.SetMaxOpenConns(1)
		t.Cleanup(func() { _ = s.pool.Close() })
		s.sink = func(group string, fn function) consumer.Handler { return mysql.Sink(s.pool, group, forSQL(fn)) }
		return s
	}
	config, err := pgxpool.ParseConfig(dsn)
	must(t, err)
	config.MaxConns, config.ConnConfig.DialFunc = 1, s.network.dial
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	s.admin = openSQL(t, "pgx", dsn)
	s.sink = func(group string, fn function) consumer.Handler {
		return postgres.Sink(pool, group, func(ctx context.Context, t pgx.Tx, events []codec.Event) error {
			deadline, _ := ctx.Deadline()
			return fn(tx{
				deadline: deadline,
				done:     ctx.Done(),
				commit:   func() error { return t.Commit(ctx) },
				rollback: func() error { return t.Rollback(ctx) },
				exec: func(statement string) error {
					_, err := t.Exec(ctx, statement)
					return err
				},
			}, events)
		})
	}
	return s
}

// testAll tests what holds on both servers. It begins where no sink has run.
func (s server) testAll(t *testing.T) {
	_, err := s.admin.ExecContext(t.Context(), createApplied)
	must(t, err)
	t.Run("members that start together", func(t *testing.T) {
		results := make(chan error)
		for p := range int32(4) {
			h := connect(t, s.kind, s.dsn).sink("together", func(tx, []codec.Event) error { return nil })
			go func() {
				_, err := h(t.Context(), consumer.Partition{Topic: "t", ID: p % 2})
				results <- err
			}()
		}
		must(t, errors.Join(<-results, <-results, <-results, <-results))
	})
	s.database.testAll(t)
	t.Run("faults", func(t *testing.T) {
		s.testFaults(t, func(group string, fn function) consumer.Handler { return connect(t, s.kind, s.dsn).sink(group, fn) })
	})
	for wantCalls, name := range map[int]string{1: "the answer to COMMIT is lost", 2: "COMMIT is lost"} {
		s.run(t, name, func(r *rig) {
			r.cfg.RetryFor = consumer.Forever
			calls := 0
			must(r, r.consume(r.then(func(tx, []codec.Event) error {
				calls++
				s.network.cutAfter.Store(calls == 1 && wantCalls == 1)
				s.network.cutBefore.Store(calls == 1 && wantCalls == 2)
				return nil
			})))
			if r.expect(span(1, 6)); calls != wantCalls || s.network.cutAfter.Load() {
				r.Errorf("the function was called %d times, or the connection was not cut", calls)
			}
		})
	}
	s.run(t, "the answer to COMMIT is lost after a letter", func(r *rig) {
		r.keepLetters()
		must(r, r.consume(r.then(func(tx tx, events []codec.Event) error {
			s.network.cutAfter.Store(len(events) == 1 && has(events, 6))
			return failOn(3)(tx, events)
		})))
		if r.expect([]int{1, 2, 4, 5, 6}, 3); s.network.cutAfter.Load() {
			r.Error("the connection was not cut")
		}
	})
	s.run(t, "the answer to the COMMIT of a claim is lost", func(r *rig) {
		r.cfg.RetryFor = consumer.Forever
		s.network.cutAfter.Store(true)
		r.resumes()
	})
	s.run(t, "a partition is claimed during an outage", func(r *rig) {
		r.cfg.RetryFor = consumer.Forever
		r.cfg.OnNotice = func(n consumer.Notice) {
			if n.Kind == consumer.Retrying {
				s.outage(false)
			}
		}
		s.outage(true)
		r.resumes()
	})
	s.run(t, "kill -9", func(r *rig) {
		// Each process is killed in its own way: inside a call, or as soon as it is seen to have stored something.
		const rows = 400
		r.send(inserts(span(7, rows)...)...)
		for round := range 6 {
			before := len(r.applied())
			p := testenv.Self(r, "TestIntegrationSinkProcess", s.kind, s.dsn, r.cfg.Brokers[0], r.Name(), fmt.Sprint(round))
			if round%2 == 0 {
				if err := p.Await(func(context.Context) error { return errors.New("it still runs") }); !strings.Contains(err.Error(), "killed") {
					r.Fatal(err)
				}
			} else {
				p.Until(r, func() bool { return len(r.applied()) > before })
			}
			p.Kill()
		}
		if n := len(r.applied()); n == 0 || n == rows {
			r.Fatalf("the processes applied %d rows", n)
		}
		must(r, r.consume(r.apply))
		r.expect(span(1, rows))
	})
}

// TestIntegrationSinkProcess is a member that gets killed. Each has a consumer group of its own, so as not to wait for the last one's session.
func TestIntegrationSinkProcess(t *testing.T) {
	ctx, args := testenv.Child(t)
	kind, dsn, broker, test, round := args[0], args[1], args[2], args[3], args[4]
	c, err := consumer.New(consumer.Config{
		Brokers: []string{broker}, Topics: []string{"changes"}, Group: "round-" + round, Format: dts.Protobuf(), BatchEvents: 2,
	})
	must(t, err)
	calls := 0
	must(t, c.Run(ctx, connect(t, kind, dsn).sink(test, func(tx tx, events []codec.Event) error {
		err := appendTo(test, tx, events)
		if calls++; calls == 3 && strings.ContainsAny(round, "024") {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		} else if calls == 50 { // leaves rows for the others
			<-tx.done
		}
		return err
	})))
}

func TestIntegrationPostgresSink(t *testing.T) {
	s := connect(t, "postgres", testenv.Postgres(t))
	s.testAll(t)
	s.run(t, "a swallowed failure", func(r *rig) {
		r.fails(r.then(func(tx tx, _ []codec.Event) error { _ = tx.exec("SELECT 1/0"); return nil }), "has failed or ended")
		r.resumes()
	})
	s.run(t, "the function writes after a ROLLBACK", func(r *rig) {
		r.keepLetters()
		r.cfg.RetryFor = consumer.Forever
		r.fails(func(tx tx, events []codec.Event) error {
			return errors.Join(tx.exec("ROLLBACK"), r.apply(tx, events[:1]))
		}, "may be stored without a position")
		must(r, r.consume(r.apply))
		r.expect(append([]int{1}, span(1, 6)...))
	})
	s.run(t, "a deferred constraint", func(r *rig) {
		r.keepLetters()
		r.exec("CREATE TABLE deferred (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		must(r, r.consume(r.then(func(tx tx, events []codec.Event) error {
			// Every call breaks the constraint for a moment, and one with row 3 leaves it so.
			if err := tx.exec("INSERT INTO deferred VALUES (1), (1)"); err != nil || has(events, 3) {
				return err
			}
			return tx.exec("DELETE FROM deferred")
		})))
		r.expect([]int{1, 2, 4, 5, 6}, 3)
	})
	s.run(t, "the function sets its search_path", func(r *rig) {
		r.exec(`CREATE SCHEMA "who?"; CREATE SCHEMA tenant; CREATE TABLE tenant.milepost_sink_positions (LIKE milepost_sink_positions)`)
		r.sink = connect(r.T, "postgres", s.dsn+"&search_path=%22who%3F%22,public").sink
		r.keepsItsTable("SET search_path = tenant, public", "SET search_path = public")
	})
	s.run(t, "a role that cannot create tables", func(r *rig) {
		r.exec("CREATE ROLE limited LOGIN; GRANT INSERT ON applied TO limited")
		r.sink = connect(r.T, "postgres", strings.Replace(s.dsn, "postgres@", "limited@", 1)).sink
		r.fails(r.apply, "the role needs SELECT, INSERT and UPDATE on milepost_sink_positions")
		r.exec("GRANT SELECT, INSERT, UPDATE ON milepost_sink_positions TO limited")
		r.resumes()
	})
}

func TestIntegrationMySQLSink(t *testing.T) {
	root := "root@tcp(" + testenv.MySQL(t) + ")/"
	_, err := openSQL(t, "mysql", root+"?multiStatements=true").ExecContext(t.Context(),
		"CREATE DATABASE shop; CREATE TABLE shop.locks (id INT PRIMARY KEY, n INT); INSERT INTO shop.locks VALUES (1, 0), (2, 0)")
	must(t, err)
	s := connect(t, "mysql", root+"shop")
	s.testAll(t)
	for name, commit := range map[string]func(tx) error{
		"Commit": func(tx tx) error { return tx.commit() },
		"DDL":    func(tx tx) error { return tx.exec("DROP TABLE IF EXISTS missing") },
	} {
		s.run(t, "the function commits by "+name, func(r *rig) {
			r.keepLetters()
			r.fails(func(tx tx, events []codec.Event) error {
				_, _, _ = r.apply(tx, events[:1]), commit(tx), r.apply(tx, events[1:])
				return nil
			}, "may be stored without a position")
			r.expect([]int{1})
			must(r, r.consume(r.apply))
			r.expect(append([]int{1}, span(1, 6)...))
		})
	}
	s.run(t, "the function commits, and then fails", func(r *rig) {
		r.cfg.BatchEvents = 1
		r.keepLetters()
		r.fails(r.then(func(tx tx, _ []codec.Event) error {
			return consumer.Permanent(tx.exec("DROP TABLE missing"))
		}), "may be stored without a position")
		r.expect([]int{1})
	})
	s.run(t, "the function changes its default database", func(r *rig) {
		r.exec("CREATE DATABASE tenant")
		r.exec("CREATE TABLE tenant.milepost_sink_positions LIKE milepost_sink_positions")
		r.sink = connect(r.T, "mysql", s.dsn).sink
		r.keepsItsTable("USE tenant", "USE shop")
	})
	s.run(t, "DDL for a DDL event", func(r *rig) {
		r.send(consumertest.SQL("shop", "CREATE TABLE followed (id INT)"))
		r.send(inserts(7)...)
		ddls := 0
		fn := func(tx tx, events []codec.Event) error {
			if events[0].Op != codec.DDL {
				return r.apply(tx, events)
			}
			if ddls++; ddls == 1 { // a rollback must not pass for the commit of a DDL
				return tx.exec("ROLLBACK")
			}
			return errors.Join(tx.exec(events[0].DDL.SQL), tx.exec("INSERT INTO applied VALUES ('"+r.Name()+"', 100)"))
		}
		r.cfg.RetryFor = time.Second
		must(r, r.consume(fn))
		must(r, r.consume(fn))
		r.expect(append(span(1, 7), 100))
	})
	s.run(t, "a swallowed deadlock", func(r *rig) {
		r.cfg.RetryFor = consumer.Forever
		var deadlock error
		must(r, r.consume(func(tx tx, events []codec.Event) error {
			err := r.apply(tx, events[:3])
			if deadlock == nil {
				deadlock = s.loseDeadlock(r, tx)
			}
			return errors.Join(err, r.apply(tx, events[3:]))
		}))
		if r.expect(span(1, 6)); !errors.Is(deadlock, &mysqldriver.MySQLError{Number: 1213}) {
			r.Errorf("the statement that was to deadlock gave %v", deadlock)
		}
	})
	s.run(t, "settings are put back", func(r *rig) {
		r.fails(func(tx, []codec.Event) error { return errBad }, "a bad event")
		r.resumes()
		var same bool
		must(r, s.pool.QueryRowContext(r.Context(), "SELECT @@autocommit AND @@wait_timeout = @@global.wait_timeout").Scan(&same))
		if !same {
			r.Error("they have changed")
		}
	})
	s.run(t, "a place that cannot keep positions", func(r *rig) {
		r.sink = connect(r.T, "mysql", root).sink
		r.fails(r.apply, "no default database")
		r.exec("CREATE DATABASE other")
		r.exec("CREATE TABLE other.milepost_sink_positions (id INT) ENGINE = MyISAM")
		r.sink = connect(r.T, "mysql", root+"other").sink
		r.fails(r.apply, "must be InnoDB")
	})
}

// keepsItsTable checks that positions stay where they are, though each call leaves its session among another group's tables.
func (r *rig) keepsItsTable(leave, comeBack string) {
	h := r.sink(r.group, func(tx tx, events []codec.Event) error {
		return errors.Join(tx.exec(comeBack), r.apply(tx, events), tx.exec(leave))
	})
	r.sink = func(string, function) consumer.Handler { return h }
	must(r, r.consume(nil))
	must(r, r.consume(nil))
	r.expect(span(1, 6))
}

// loseDeadlock makes tx the victim of a deadlock. InnoDB picks the transaction that has written less.
func (s server) loseDeadlock(r *rig, tx tx) error {
	rival, err := s.admin.BeginTx(r.Context(), nil)
	must(r, err)
	defer func() { must(r, rival.Rollback()) }()
	for range 50 {
		_, err := rival.ExecContext(r.Context(), "UPDATE locks SET n = n + 1 WHERE id = 2")
		must(r, err)
	}
	must(r, tx.exec("UPDATE locks SET n = n + 1 WHERE id = 1"))
	done := make(chan error)
	go func() {
		_, err := rival.ExecContext(r.Context(), "UPDATE locks SET n = n + 1 WHERE id = 1")
		done <- err
	}()
	return errors.Join(tx.exec("UPDATE locks SET n = n + 1 WHERE id = 2"), <-done)
}
