package main

import (
	"context"
	"sync/atomic"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// A lineFunc appends an event's line, or nothing for an event that is left out.
type lineFunc func(dst []byte, e *codec.Event) []byte

// lineSink writes a line for each event. Its writes are whole lines, so
// partitions can share the output.
type lineSink struct {
	console *console
	line    lineFunc
	limit   *lineLimit
	commits bool // a commit follows Flush, so Flush must wait for a pipe's reader
	buffer  []byte
	// end is where this partition's last line ends in the output, or 0 once that is flushed.
	end int64
}

// lines is the handler of a command that commits nothing.
func lines(c *console, line lineFunc, limit *lineLimit) consumer.Handler {
	return func(context.Context, consumer.Partition) (consumer.Sink, error) {
		return &lineSink{console: c, line: line, limit: limit}, nil
	}
}

// durableLines is the handler of a command that commits what it has printed.
func durableLines(c *console, line lineFunc) consumer.Handler {
	return func(context.Context, consumer.Partition) (consumer.Sink, error) {
		return &lineSink{console: c, line: line, commits: true}, nil
	}
}

// writeAt is the size of a pipe's buffer.
const writeAt = 64 << 10

func (s *lineSink) Write(ctx context.Context, events []codec.Event) error {
	var count uint64 // of the lines in the buffer
	for i := range events {
		if longer := s.line(s.buffer, &events[i]); len(longer) > len(s.buffer) && s.limit.admit() {
			s.buffer = longer
			count++
		}
		if len(s.buffer) >= writeAt || i == len(events)-1 && len(s.buffer) > 0 {
			if err := s.writeBuffer(ctx); err != nil {
				return err
			}
			s.limit.wrote(count)
			count = 0
		}
	}
	return nil
}

func (s *lineSink) writeBuffer(ctx context.Context) error {
	end, err := s.console.writeLines(ctx, s.buffer)
	if err != nil {
		s.buffer = nil // a write that was given up may still be reading it
		return err
	}
	if s.buffer, s.end = s.buffer[:0], end; cap(s.buffer) > 16*writeAt {
		s.buffer = nil
	}
	return nil
}

func (s *lineSink) Flush(ctx context.Context) error {
	if s.end == 0 {
		return nil
	}
	err := s.console.output.sync(s.end)
	if err == nil && s.commits {
		err = s.console.output.awaitReader(ctx, s.end)
	}
	if err == nil {
		s.end = 0
	}
	return err
}

func (*lineSink) Close() error { return nil }

// lineLimit is --limit, which all partitions share. Nil is no limit.
type lineLimit struct {
	lines uint64
	// stop ends the run. It is called only once the last line is written, since a stop
	// gives up on a write that a slow reader holds up.
	stop              func()
	admitted, written atomic.Uint64
}

// admit reports whether one more line may be printed.
func (l *lineLimit) admit() bool { return l == nil || l.admitted.Add(1) <= l.lines }

func (l *lineLimit) wrote(lines uint64) {
	if l != nil && l.written.Add(lines) == l.lines {
		l.stop()
	}
}

func (l *lineLimit) reached() bool { return l != nil && l.written.Load() == l.lines }
