package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// fileHolding opens a file that holds text, as a shell's >> does.
func fileHolding(t *testing.T, text string) *os.File {
	path := filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func contents(path string) string {
	text, _ := os.ReadFile(path) // a missing file is empty
	return string(text)
}

// twoSinks opens two partitions of consume on one console. Each event gives "line\n".
func twoSinks(t *testing.T, c *console) (a, b consumer.Sink) {
	open := durableLines(c, func(dst []byte, _ *codec.Event) []byte { return append(dst, "line\n"...) })
	a, err := open(t.Context(), consumer.Partition{ID: 0})
	check(t, err)
	b, err = open(t.Context(), consumer.Partition{ID: 1})
	check(t, err)
	return a, b
}

var oneEvent = make([]codec.Event, 1)

func TestNewLinesBeginBelowATornOne(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	for i, before := range []struct{ text, added string }{{`{"op":"ins`, "\n"}, {"{}\n", ""}, {"", ""}} {
		for _, command := range []string{fmt.Sprint("consume --group g", i), "tail", "capture"} {
			want := before.text + before.added + milepost(t, "", strings.Replace(command, " g", " other", 1), "--until-end", at).out
			f := fileHolding(t, before.text)
			r := start(t, f, command+" --until-end "+at).wait().expect(exitOK)
			if got := contents(f.Name()); got != want || strings.Contains(r.err, "note: ") != (before.added != "") {
				t.Errorf("%s after %q left %q, and said %q", command, before.text, got, r.err)
			}
		}
	}
}

func TestDecodeNamesATornCaptureLine(t *testing.T) {
	const line = `{"topic":"t","partition":2,"offset":7,"key":null,"value":"e30=","headers":[{"key":"ps","value":"OA=="}]}`
	for cut := 1; cut < len(line); cut++ {
		for _, rest := range []string{"", "\n" + line + "\n", "\n" + line + "\n" + line, line + "\n"} {
			milepost(t, line+"\n"+line[:cut]+rest, "decode --capture --format dts-mongodb -").expect(exitFailed, "line 2:", "cut short").lines(1)
		}
	}
}

// fullOnce is a disk that fills in the middle of one write, and then has room again.
type fullOnce struct{ strings.Builder }

func (d *fullOnce) Write(p []byte) (int, error) {
	if d.Len() > 0 {
		return d.Builder.Write(p)
	}
	n, _ := d.Builder.Write(p[:2])
	return n, syscall.ENOSPC
}

func TestNoLineFollowsAShortWrite(t *testing.T) {
	var disk fullOnce
	a, b := twoSinks(t, newConsole(&disk, io.Discard))
	for _, sink := range []consumer.Sink{a, b} {
		if err := sink.Write(t.Context(), oneEvent); !errors.Is(err, syscall.ENOSPC) || disk.String() != "li" {
			t.Errorf("%v, with %q written", err, disk.String())
		}
	}
}

func TestFailedSyncSticks(t *testing.T) {
	c := newConsole(fileHolding(t, ""), io.Discard)
	c.output.syncFile = func() error {
		c.output.syncFile = func() error { return nil }
		return syscall.EIO
	}
	a, b := twoSinks(t, c)
	check(t, errors.Join(a.Write(t.Context(), oneEvent), b.Write(t.Context(), oneEvent)))
	for i, sink := range []consumer.Sink{a, b, a} {
		if err := sink.Flush(t.Context()); !errors.Is(err, syscall.EIO) {
			t.Errorf("flush %d gave %v", i, err)
		}
	}
}

func TestNullDeviceIsTheUsersChoice(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(t, err)
	defer func() { _ = null.Close() }()
	start(t, null, "consume --group test --until-end "+at).wait().expect(exitOK)
	expectCommit(t, sub, 2)
}
