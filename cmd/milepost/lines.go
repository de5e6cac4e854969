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
	commits bool // a commit follows Flush, so Flush must wait for a pipe's reader
	buffer  []byte
	// end is where this partition's last line ends in the output, or 0 once that is flushed.
	end int64
}

// lines is the handler of a command that commits nothing.
func lines(c *console, line lineFunc) consumer.Handler {
	return func(context.Context, consumer.Partition) (consumer.Sink, error) {
		return &lineSink{console: c, line: line}, nil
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

func (s *lineSink) Write(_ context.Context, events []codec.Event) error {
	for i := range events {
		if s.buffer = s.line(s.buffer, &events[i]); len(s.buffer) >= writeAt || i == len(events)-1 && len(s.buffer) > 0 {
			end, err := s.console.writeLines(s.buffer)
			if err != nil {
				return err
			}
			if s.buffer, s.end = s.buffer[:0], end; cap(s.buffer) > 16*writeAt {
				s.buffer = nil
			}
		}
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

// limited stops a run once line has given so many lines. Zero is no limit.
func limited(limit uint64, stop func(), line lineFunc) lineFunc {
	if limit == 0 {
		return line
	}
	var count atomic.Uint64
	return func(dst []byte, e *codec.Event) []byte {
		longer := line(dst, e)
		if len(longer) == len(dst) {
			return dst
		}
		n := count.Add(1)
		if n >= limit {
			stop()
		}
		if n > limit {
			return dst
		}
		return longer
	}
}
