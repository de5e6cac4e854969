package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// eachPipe runs a test on every kind of output whose reader can be watched.
func eachPipe(t *testing.T, test func(t *testing.T, r, w *os.File)) {
	for name, open := range map[string]func(*testing.T) (r, w *os.File, err error){
		"pipe": func(*testing.T) (r, w *os.File, err error) { return os.Pipe() },
		"fifo": func(t *testing.T) (r, w *os.File, err error) {
			path := filepath.Join(t.TempDir(), "fifo")
			check(t, unix.Mkfifo(path, 0o600))
			r, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
			check(t, err)
			w, err = os.OpenFile(path, os.O_WRONLY, 0)
			return r, w, err
		},
		"socket": func(*testing.T) (r, w *os.File, err error) {
			fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			return os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w"), err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := open(t)
			check(t, err)
			t.Cleanup(func() { _, _ = r.Close(), w.Close() })
			test(t, r, w)
		})
	}
}

func awaitUnread(t *testing.T, r *os.File) {
	t.Helper()
	eventually(t, "a line is in the pipe", func() bool {
		n, _ := ioctlCount(int(r.Fd()), unix.TIOCINQ)
		return n > 0
	})
}

func TestNoCommitPassesUnreadLines(t *testing.T) {
	eachPipe(t, func(t *testing.T, r, w *os.File) {
		sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint, insert("a.x", 2), checkpoint)
		consume := start(t, w, "consume --group test --until-end "+at)
		awaitUnread(t, r)
		for b := make([]byte, 1); b[0] != '\n'; {
			_, err := r.Read(b)
			check(t, err)
		}
		awaitUnread(t, r)
		check(t, r.Close())
		consume.wait().expect(exitFailed, "left lines unread")
		expectCommit(t, sub, 2)
	})
}

func TestCtrlCOfAPipelineIsAnOrderlyStop(t *testing.T) {
	eachPipe(t, func(t *testing.T, r, w *os.File) {
		sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
		consume := start(t, w, "consume --group test "+at)
		awaitUnread(t, r)
		consume.signal()
		check(t, r.Close())
		consume.wait().expect(exitOK, "printed again")
		expectCommit(t, sub, -1)
	})
}

func TestSignalWithAFullPipeIsAnOrderlyStop(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out the 20 s that a stop allows")
	}
	large := consumertest.Insert("a.x", consumertest.Row{"_id": 1, "more than a pipe holds": strings.Repeat("x", 2<<20)})
	sub, at := subscribe(t, consumertest.MongoDB, large, checkpoint)
	r, w, err := os.Pipe()
	check(t, err)
	defer func() { _, _ = r.Close(), w.Close() }()
	consume := start(t, w, "consume --group test "+at)
	awaitUnread(t, r)
	consume.signal()
	consume.wait().expect(exitOK, "delivered again")
	expectCommit(t, sub, -1)
}

func TestSlowReaderOnlyDelays(t *testing.T) {
	eachPipe(t, func(t *testing.T, r, w *os.File) {
		sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
		consume := start(t, w, "consume --group test --until-end "+at)
		awaitUnread(t, r)
		expectCommit(t, sub, -1)
		_, err := bufio.NewReader(r).ReadString('\n')
		check(t, err)
		consume.wait().expect(exitOK)
		expectCommit(t, sub, 2)
	})
}

func TestCommandsThatCommitNothingDoNotWait(t *testing.T) {
	eachPipe(t, func(t *testing.T, _, w *os.File) {
		_, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint, insert("a.x", 2))
		for _, args := range []string{"tail --until-end " + at, "capture --until-end " + at, "decode --format dts-mongodb " + fileHolding(t, message).Name()} {
			if r := start(t, w, args).wait().expect(exitOK); r.err != "" {
				t.Errorf("%s said %s", args, r.err)
			}
		}
	})
}

func TestFlushWaitsOnlyForItsOwnLines(t *testing.T) {
	r, w, err := os.Pipe()
	check(t, err)
	defer func() { _ = w.Close() }()
	a, b := twoSinks(t, newConsole(w, io.Discard))
	check(t, errors.Join(a.Write(t.Context(), oneEvent), b.Write(t.Context(), oneEvent)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	read := func(n int) {
		_, err := io.ReadFull(r, make([]byte, n))
		check(t, err)
	}

	read(len("line"))
	if err := a.Flush(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("with one byte unread: %v", err)
	}
	read(len("\n"))
	check(t, a.Flush(ended))
	if err := b.Flush(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("with its line unread: %v", err)
	}
	read(len("line\n"))
	check(t, r.Close())
	check(t, b.Flush(ended)) // the reader has gone, but took everything
}
