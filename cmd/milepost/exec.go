package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// execHandler runs a shell command for each batch, with the batch's lines as its input.
func execHandler(c *console, command string, line lineFunc) consumer.Handler {
	return consumer.Batches(func(ctx context.Context, events []codec.Event) error {
		var input []byte
		for i := range events {
			input = line(input, &events[i])
		}
		if len(input) == 0 {
			return nil
		}
		return childOutcome(runShell(ctx, c, command, bytes.NewReader(input), c.out.forChild()))
	})
}

// runShell returns nil if the command exits with 0. It is killed when ctx ends.
func runShell(ctx context.Context, c *console, command string, stdin io.Reader, stdout io.Writer) error {
	child := shellCommand(ctx, command)
	child.Env, child.Stdin, child.Stdout, child.Stderr = slices.DeleteFunc(os.Environ(), holdsSecret), stdin, stdout, c.err.forChild()
	child.Cancel = func() error { return killTree(child.Process) }
	child.WaitDelay = time.Second // for a background process that keeps the input open
	if err := runChild(child); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// holdsSecret reports whether a NAME=value may give away a password. The URL of a registry or a database may hold one.
func holdsSecret(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return slices.Contains([]string{
		"MILEPOST_PASSWORD", "MILEPOST_PASSWORD_FILE", "MILEPOST_TOKEN_FILE", "MILEPOST_TOKEN_COMMAND", "MILEPOST_TLS_KEY", "MILEPOST_SCHEMA_REGISTRY",
		"MILEPOST_SOURCE", "MILEPOST_TO",
	}, name)
}

// forChild hands over a file itself, so that a child can tell that it is a terminal.
// Other writers get the output of several children in turn.
func (s stream) forChild() io.Writer {
	if f, ok := s.Writer.(*os.File); ok {
		return f
	}
	return lockedWriter{s.mu, s.Writer}
}

type lockedWriter struct {
	mu *sync.Mutex
	to io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}

// children holds the *os.Process of each running child, as a key.
var children sync.Map

// starting is read-locked from a child's start until it is in children, so that killChildren misses none.
var starting sync.RWMutex

func startChild(child *exec.Cmd) error {
	starting.RLock()
	defer starting.RUnlock()
	err := child.Start()
	if err == nil {
		children.Store(child.Process, nil)
	}
	return err
}

func runChild(child *exec.Cmd) error {
	if err := startChild(child); err != nil {
		return err
	}
	defer children.Delete(child.Process)
	return child.Wait()
}

// killChildren is for a process that is about to exit without waiting for them. No child starts after it.
func killChildren() {
	starting.Lock() // until the exit
	for child := range children.Range {
		_ = killTree(child.(*os.Process)) // it may have just ended
	}
}

var errCannotRun = errors.New("the --exec command cannot be run")

// childOutcome turns the way that a child ended into the handler's result. That is
// printed, so it quotes neither events nor the command line, which may hold a password.
func childOutcome(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case exited && slices.Contains(cannotRunCodes, exit.ExitCode()),
		errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return consumer.Fatal(fmt.Errorf("%w: %w", errCannotRun, err))
	}
	return fmt.Errorf("the --exec command failed: %w", err)
}

// parseCommand refuses an empty command, as from an unset shell variable. A shell
// would exit 0 on it, and every event would be committed unseen.
func parseCommand(text string) (string, error) {
	if text == "" {
		return "", errors.New("want a command, such as ./load.sh")
	}
	return text, nil
}

// parseRetryFor returns a [consumer.Config.RetryFor], in which zero would be the default.
func parseRetryFor(text string) (time.Duration, error) {
	if strings.EqualFold(text, "forever") {
		return consumer.Forever, nil
	}
	if d, err := time.ParseDuration(text); err == nil && d == 0 {
		return -1, nil
	}
	d, err := parseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%w; or 0, or forever", err)
	}
	return d, nil
}
