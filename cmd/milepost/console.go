package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/milepost-cdc/milepost/consumer"
)

// console is the two output streams, which many goroutines share.
type console struct {
	out, err stream
	output   *output           // what is written to out goes through it
	progress bool              // a progress line is showing; guarded by err.mu
	mask     *strings.Replacer // hides passwords in all that is reported
	advice   *strings.Replacer // puts the library's advice in the terms of the command that runs

	stopping    <-chan struct{} // closed at the first signal; may be nil
	stderrStuck atomic.Bool     // a write outlasted stderrPatience, so later ones are dropped
}

type stream struct {
	mu *sync.Mutex
	io.Writer
	terminal, colour bool
}

func newStream(w io.Writer) stream {
	f, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(f.Fd()))
	return stream{new(sync.Mutex), w, terminal, terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{out: newStream(stdout), err: newStream(stderr), output: newOutput(stdout), mask: strings.NewReplacer(), advice: inFlags}
	if c.out.terminal { // otherwise a blocked pipe must not hold up notices
		c.out.mu = c.err.mu
	}
	return c
}

type colour string

const (
	bold    colour = "1"
	faint   colour = "2"
	red     colour = "31"
	green   colour = "32"
	yellow  colour = "33"
	magenta colour = "35"
	cyan    colour = "36"
)

func (s stream) paint(c colour, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// width is the terminal's, or 80.
func (s stream) width() int {
	if f, ok := s.Writer.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// wrap breaks text between words, and indents the lines after the first.
func wrap(text string, width int, indent string) string {
	var b strings.Builder
	column := 0
	for word := range strings.FieldsSeq(text) {
		n := utf8.RuneCountInString(word)
		if column > 0 && column+1+n > width {
			b.WriteString("\n" + indent)
			column = len(indent)
		} else if column > 0 {
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += n
	}
	return b.String()
}

// printable escapes whatever could act on a terminal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Write sends whole lines to standard output, however long that takes.
func (c *console) Write(lines []byte) (int, error) {
	if _, err := c.writeInTurn(context.Background(), lines); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// writeLines is like Write, but gives up when ctx ends. It returns where the lines end in the output.
//
// A write to a full pipe can be interrupted only in non-blocking mode, and setting that
// would affect every process that shares the pipe. So the write has a goroutine of its own,
// which is left behind. It keeps its turn, so that no other line is joined to its half
// line, and it keeps lines: after an error, the caller must not reuse them.
func (c *console) writeLines(ctx context.Context, lines []byte) (end int64, err error) {
	if c.output.file != nil { // it waits for no reader
		return c.writeInTurn(ctx, lines)
	}
	type result struct {
		end int64
		err error
	}
	done := make(chan result, 1)
	go func() {
		end, err := c.writeInTurn(ctx, lines)
		done <- result{end, err}
	}()
	select {
	case r := <-done:
		return r.end, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// writeInTurn writes nothing if ctx ended before its turn came. The partition may have
// been opened again since, and old lines must not follow newer ones.
func (c *console) writeInTurn(ctx context.Context, lines []byte) (end int64, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if c.out.terminal {
		c.erase()
	}
	if c.output.file != nil && c.output.written.Load() == 0 {
		if note := tornLineNote(c.output.file); note != "" {
			if _, err := c.output.write([]byte("\n")); err != nil {
				return 0, err
			}
			c.report("note", yellow, note)
		}
	}
	return c.output.write(lines)
}

// toStderr has nowhere to report its own failure.
func (c *console) toStderr(text string) { _, _ = io.WriteString(c.err, text) }

func (c *console) erase() {
	if c.progress {
		c.toStderr("\r\x1b[K")
		c.progress = false
	}
}

// stderrPatience is how long a write to standard error may hold up a stop.
const stderrPatience = 2 * time.Second

// withStderr calls write in its turn at standard error. After a signal it does not wait
// for ever, since with 2>&1 the note about a full pipe goes to that same pipe.
func (c *console) withStderr(write func()) {
	if c.stderrStuck.Load() {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.err.mu.Lock()
		defer c.err.mu.Unlock()
		write()
	}()
	select {
	case <-done:
		return
	case <-c.stopping:
	}
	select {
	case <-done:
	case <-time.After(stderrPatience):
		c.stderrStuck.Store(true)
	}
}

// showProgress replaces the progress line, or with "" removes it.
func (c *console) showProgress(line string) {
	c.withStderr(func() {
		c.erase()
		c.toStderr(line)
		c.progress = line != ""
	})
}

func (c *console) say(line string) {
	c.withStderr(func() {
		c.erase()
		c.toStderr(line + "\n")
	})
}

func (c *console) report(label string, shade colour, text string) {
	text = label + ": " + printable(c.advice.Replace(c.mask.Replace(text)))
	if c.err.terminal {
		text = wrap(text, c.err.width(), "  ")
	}
	c.say(c.err.paint(shade, label) + strings.TrimPrefix(text, label))
}

// warn reports something that is probably a mistake.
func (c *console) warn(text string) { c.report("note", yellow, text) }

// fail reports an error as one line. A panic's stack keeps its own lines, indented below it.
func (c *console) fail(err error) {
	text, stack, hasStack := strings.Cut(strings.TrimSpace(err.Error()), "\ngoroutine ")
	c.report("error", red, strings.NewReplacer("\n\n", ". ", "\n\t", " ", "\n", " ").Replace(text))
	if hasStack {
		for line := range strings.SplitSeq("goroutine "+stack, "\n") {
			c.say("  " + printable(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
}

func (c *console) notice(n consumer.Notice) {
	if n.Err != nil && n.Kind != consumer.DataLoss { // the command's handlers quote no row
		n.Message += "; " + n.Err.Error()
	}
	if n.Count > 1 {
		n.Message += fmt.Sprintf(" (%d times)", n.Count)
	}
	if n.Cause != "" && n.Kind == consumer.Stalled {
		n.Message = "(" + string(n.Cause) + ") " + n.Message
	}
	c.report(string(n.Kind), yellow, n.Message)
}
