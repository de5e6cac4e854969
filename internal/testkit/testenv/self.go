//go:build integration

package testenv

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// childMark comes before the arguments of a test that runs as a child process.
const childMark = "child"

// Self runs one test of this test binary as a process, which ends with the
// calling test. That test must begin with [Child].
func Self(tb testing.TB, test string, args ...string) *Process {
	tb.Helper()
	args = SelfArgs(test, args...)
	return start(tb, args[0], args[1:])
}

// SelfArgs returns the command line that [Self] runs.
func SelfArgs(test string, args ...string) []string {
	path, _ := os.Executable() // without it the command fails to start
	return append([]string{path, "-test.run=^" + test + "$", childMark}, args...)
}

// Child skips the test unless [Self] started it. It returns Self's arguments, and
// a context that ends when the process is asked to stop.
func Child(tb testing.TB) (context.Context, []string) {
	if flag.Arg(0) != childMark {
		tb.Skip("it runs only as another test's process")
	}
	ctx, stop := signal.NotifyContext(tb.Context(), syscall.SIGTERM)
	tb.Cleanup(stop)
	return ctx, flag.Args()[1:]
}

// Root returns the folder of the main module, from a test in any module.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/milepost-cdc/milepost").Output()
	if err != nil {
		return "", fmt.Errorf("find the main module: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Build compiles the program in the working directory, and returns a function
// that starts it. Its processes end with the test.
func Build(tb testing.TB) func(args ...string) *Process {
	tb.Helper()
	path := Compile(tb, ".")
	return func(args ...string) *Process { return start(tb, path, args) }
}

// Compile builds the program in a folder, and returns its file, which lasts until the test ends.
func Compile(tb testing.TB, dir string) (path string) {
	tb.Helper()
	path = filepath.Join(tb.TempDir(), "program")
	if out, err := exec.CommandContext(tb.Context(), "go", "build", "-o", path, dir).CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return path
}

// start fails the test if the process fails by itself.
func start(tb testing.TB, path string, args []string) *Process {
	p, err := Command{Path: path, Args: args, Dir: tb.TempDir()}.Start()
	check(tb, err)
	tb.Cleanup(func() {
		p.Kill()
		if exit, ok := errors.AsType[*exec.ExitError](p.err); ok && exit.Exited() {
			tb.Error(p.explain(exit))
		}
	})
	return p
}

// Pause freezes the process for a while.
func (p *Process) Pause(d time.Duration) {
	defer p.Freeze()()
	time.Sleep(d)
}

// Freeze halts the process until thaw is called. It can be killed meanwhile.
func (p *Process) Freeze() (thaw func()) {
	_ = p.os.Signal(syscall.SIGSTOP) // these fail only if it has exited
	return func() { _ = p.os.Signal(syscall.SIGCONT) }
}

// Until waits for a condition that the process is to bring about.
func (p *Process) Until(tb testing.TB, done func() bool) {
	tb.Helper()
	check(tb, p.Await(func(context.Context) error {
		if !done() {
			return errors.New("the condition does not hold")
		}
		return nil
	}))
}
