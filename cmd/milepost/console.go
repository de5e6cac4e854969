package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/milepost-cdc/milepost/consumer"
)

// console is the two output streams, which many goroutines share.
type console struct {
	out, err stream
	output   *output // what is written to out goes through it
	progress bool    // a progress line is showing; guarded by err.mu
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
	c := &console{out: newStream(stdout), err: newStream(stderr), output: newOutput(stdout)}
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

// Write sends whole lines to standard output.
func (c *console) Write(lines []byte) (int, error) {
	if _, err := c.writeLines(lines); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// writeLines is Write, and returns where the lines end in the output.
func (c *console) writeLines(lines []byte) (end int64, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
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

// showProgress replaces the progress line, or with "" removes it.
func (c *console) showProgress(line string) {
	c.err.mu.Lock()
	defer c.err.mu.Unlock()
	c.erase()
	c.toStderr(line)
	c.progress = line != ""
}

func (c *console) say(line string) {
	c.err.mu.Lock()
	defer c.err.mu.Unlock()
	c.erase()
	c.toStderr(line + "\n")
}

func (c *console) report(label string, shade colour, text string) {
	text = label + ": " + printable(inFlags.Replace(text))
	if c.err.terminal {
		text = wrap(text, c.err.width(), "  ")
	}
	c.say(c.err.paint(shade, label) + strings.TrimPrefix(text, label))
}

// fail reports an error as one line. A panic's stack keeps its own lines, indented below it.
func (c *console) fail(err error) {
	text, stack, hasStack := strings.Cut(strings.TrimSpace(err.Error()), "\ngoroutine ")
	c.report("error", red, strings.ReplaceAll(text, "\n", " "))
	if hasStack {
		for line := range strings.SplitSeq("goroutine "+stack, "\n") {
			c.say("  " + printable(strings.ReplaceAll(line, "\t", "    ")))
		}
	}
}

func (c *console) notice(n consumer.Notice) {
	if child, ok := errors.AsType[childError](n.Err); ok {
		n.Message += "; " + child.Error()
	}
	if n.Count > 1 {
		n.Message += fmt.Sprintf(" (%d times)", n.Count)
	}
	if n.Cause != "" && n.Kind == consumer.Stalled {
		n.Message = "(" + string(n.Cause) + ") " + n.Message
	}
	c.report(string(n.Kind), yellow, n.Message)
}
