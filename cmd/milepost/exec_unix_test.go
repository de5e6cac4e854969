//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// asCommand makes the test binary act as the command, for tests that send real signals.
const asCommand = "TEST_AS_MILEPOST"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	// Under nohup the commands that tests start would ignore SIGHUP too, unless it is caught here.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(m.Run())
}

// consumeInto runs consume to the log's end, with a script that starts in an empty directory.
func consumeInto(t *testing.T, args, script string) result {
	var out sharedText
	r := start(t, &out, "consume --group test --until-end "+args, "--exec", "cd '"+t.TempDir()+"'; "+script).wait()
	r.out = out.String()
	return r
}

func TestExecGetsTheFilteredEvents(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), insert("a.y", 2), checkpoint, insert("a.y", 3), checkpoint)
	want := "ran\n" + milepost(t, "", "tail --until-end --table x", at).out
	if r := consumeInto(t, at+" --table x", "echo ran; cat; echo complaint >&2").expect(exitOK); r.out != want || r.err != "complaint\n" {
		t.Errorf("output %q, errors %q", r.out, r.err)
	}
	expectCommit(t, sub, 5)
}

func TestExecCommitsOnlyAfterExitZero(t *testing.T) {
	for name, c := range map[string]struct {
		flags, script, says string
		runs                int
		commit              int64
	}{
		"reads nothing":  {"", "true", "", 1, 2},
		"fails":          {"--retry-for 0", "cat >/dev/null; exit 3 # s3cret", "exit status 3", 1, -1},
		"is killed":      {"--retry-for 0", "kill -9 $$", "killed", 1, -1},
		"is missing":     {"--retry-for forever", "./missing", "cannot be run", 1, -1},
		"is no program":  {"--retry-for forever", "touch text; ./text", "cannot be run", 1, -1},
		"fails at first": {"--retry-for forever", `test -e tried || { touch tried; exit 7; }; test $(wc -c) -gt 1000000`, "exit status 7", 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			large := consumertest.Insert("a.x", consumertest.Row{"_id": "s3cret", "more than a pipe holds": strings.Repeat("x", 1<<20)})
			sub, at := subscribe(t, consumertest.MongoDB, large, checkpoint)
			code := exitOK
			if c.commit < 0 {
				code = exitFailed
			}
			consumeInto(t, at+" "+c.flags, "echo ran; "+c.script).expect(code, c.says).lines(c.runs)
			expectCommit(t, sub, c.commit)
		})
	}
}

// process starts consume --exec as a shell starts a job, in a process group of its own.
// The script runs in dir. The output reaches its end once every process has ended.
func process(t *testing.T, at, dir, script string, env ...string) (cmd *exec.Cmd, out *sharedText) {
	self, err := os.Executable()
	check(t, err)
	cmd, out = exec.CommandContext(t.Context(), self, append(strings.Fields("consume --group test "+at), "--exec", script)...), new(sharedText)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(append(os.Environ(), asCommand+"=1"), env...), out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	return cmd, out
}

func TestExecInheritsNoSecrets(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, consumertest.Insert("a.x", consumertest.Row{"_id": "s3cret"}), checkpoint)
	cmd, out := process(t, at+" --until-end", t.TempDir(), `env; echo "$0 $*"; sh -c 'kill -PIPE $$; echo SIGPIPE is ignored'; true`,
		"MILEPOST_PASSWORD=s3cret", "MILEPOST_SCHEMA_REGISTRY=http://u:s3cret@localhost", "OTHER=kept")
	check(t, cmd.Wait())
	for text, want := range map[string]bool{"s3cret": false, "SIGPIPE is ignored": false, "OTHER=kept": true} {
		if strings.Contains(out.String(), text) != want {
			t.Errorf("the child's output has %q: %v", text, !want)
		}
	}
}

func TestSignalLetsTheChildFinish(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
			dir := t.TempDir()
			gate := filepath.Join(dir, "gate")
			check(t, syscall.Mkfifo(gate, 0o600))
			held, err := os.OpenFile(gate, os.O_RDWR, 0)
			check(t, err)
			defer func() { _ = held.Close() }()

			cmd, out := process(t, at+" --retry-for 0", dir, "exec 3<gate; echo began; read line <&3; echo finished")
			eventually(t, "the child has begun", func() bool { return out.String() != "" })
			check(t, syscall.Kill(-cmd.Process.Pid, sig)) // the whole job, as a terminal does
			check(t, held.Close())
			if err := cmd.Wait(); err != nil || out.String() != "began\nfinished\n" {
				t.Errorf("%v: %s", err, out)
			}
			expectCommit(t, sub, 2)
		})
	}
}

// stubborn outlasts any test, and leaves a child of its own that holds its output open.
const stubborn = "trap '' INT TERM; sleep 600 & echo began; wait"

func TestSecondSignalEndsTheChildrenToo(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	cmd, out := process(t, at, t.TempDir(), stubborn)
	eventually(t, "the child has begun", func() bool { return out.String() != "" })
	check(t, errors.Join(cmd.Process.Signal(syscall.SIGINT), cmd.Process.Signal(syscall.SIGTERM)))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() < 128 {
		t.Errorf("%v: %s", err, out)
	}
	expectCommit(t, sub, -1)
}

func TestQuitEndsTheChildrenToo(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	cmd, out := process(t, at, t.TempDir(), stubborn)
	eventually(t, "the child has begun", func() bool { return out.String() != "" })
	check(t, cmd.Process.Signal(syscall.SIGQUIT))
	if err := cmd.Wait(); err == nil || !strings.Contains(out.String(), "goroutine ") {
		t.Errorf("%v: %s", err, out)
	}
	expectCommit(t, sub, -1)
}

func TestIgnoredHangupStaysIgnored(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	self, err := os.Executable()
	check(t, err)
	// The child hangs up on the command and on itself. The trap is what nohup does.
	args := append([]string{"-c", `trap '' HUP; exec "$@"`, "sh", self}, strings.Fields("consume --group test --retry-for 0 "+at)...)
	cmd := exec.CommandContext(t.Context(), "/bin/sh", append(args, "--exec", "kill -HUP $PPID $$; echo ran")...)
	var out sharedText
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asCommand+"=1"), &out, &out
	check(t, cmd.Start())
	eventually(t, "the first batch has run", func() bool { return out.String() == "ran\n" })
	check(t, sub.Send(0, insert("a.x", 2)))
	eventually(t, "the second batch has run", func() bool { return out.String() == "ran\nran\n" })
	check(t, errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()))
}

func TestEndOfTheContextEndsTheChildren(t *testing.T) {
	r, w, err := os.Pipe()
	check(t, err)
	defer func() { _ = r.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sink, err := execHandler(newConsole(w, io.Discard), stubborn, new(printer).appendJSONLine)(ctx, consumer.Partition{})
	check(t, err)
	go func() {
		_, _ = r.Read(make([]byte, 1)) // it has begun
		cancel()
	}()
	if sink.Write(ctx, []codec.Event{{Op: codec.Insert}}) == nil {
		t.Error("a killed child made its batch durable")
	}
	check(t, w.Close())
	_, err = io.ReadAll(r) // returns once no process holds the pipe
	check(t, err)
}

func TestExecFailureIsKeptAndReplayed(t *testing.T) {
	_, at := subscribe(t, consumertest.Debezium, order(1, ""), order(2, "poison"), order(3, "slow"), order(4, ""))
	letters, again := filepath.Join(t.TempDir(), "dead.jsonl"), filepath.Join(t.TempDir(), "again.jsonl")
	flags := "consume --until-end --group test --checkpoint-every 1h --retry-for 0 --exec-timeout 2s --dead-letter " + letters + " " + at + " --exec"
	start(t, io.Discard, flags, "./no-such-command").wait().expect(exitFailed, "cannot be run")
	milepost(t, "", "replay --format debezium", letters).expect(exitOK).keys("")

	start(t, io.Discard, flags, `case $(cat) in *poison*) exit 1;; *slow*) exec tail -f /dev/null;; esac`).wait().expect(exitOK, "offset 1 kept failing", "outlasted --exec-timeout")
	var out sharedText
	start(t, &out, "replay --format debezium --retry-for 0 --dead-letter "+again+" "+letters+" --exec", "grep -v poison").wait().expect(exitOK)
	result{t, 0, out.String(), ""}.keys("3")
	milepost(t, "", "replay --format debezium", again).expect(exitOK).keys("2")
}
