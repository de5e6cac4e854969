package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

func decodeCommand(c *console) *cobra.Command {
	var s settings
	d := fileDecoder{printer: printer{console: c}, partitions: map[consumer.Partition]*filePartition{}}
	cmd := &cobra.Command{
		Use:   "decode FILE",
		Short: "Decode messages from a file, with no broker",
		Long: `Decode JSON messages from a file, or from standard input for "-". There may be
one or many, on lines or indented. Binary formats need a capture file.`,
		Example: `  milepost decode --format debezium events.jsonl
  milepost decode --format dts-protobuf --capture sample.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("decode wants one file, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			d.cfg, err = s.formatted(cmd, c)
			if err = cmp.Or(err, d.prepare(nil)); err != nil {
				return err
			}
			if s.format.entry().binary && !d.capture {
				return usagef("%s is binary; record it with 'milepost capture', and decode that file with --capture", s.format.name)
			}
			in := cmd.InOrStdin()
			if args[0] != "-" {
				f, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer func() { _ = f.Close() }()
				in = f
			}
			// A read of standard input cannot be cancelled, so a signal does not wait for it.
			done := make(chan error, 1)
			go func() { done <- d.decode(cmd.Context(), in) }()
			select {
			case err := <-done:
				return unlessPipeClosed(err)
			case <-cmd.Context().Done():
				return nil
			}
		},
	}
	s.format.flags(cmd)
	s.lossFlag(cmd)
	s.unknownFlags(cmd, "not needed: unknown records are printed")
	d.flags(cmd)
	cmd.Flags().BoolVar(&d.capture, "capture", false, "the file is from 'milepost capture'")
	return cmd
}

type fileDecoder struct {
	printer
	cfg        consumer.Config
	capture    bool
	partitions map[consumer.Partition]*filePartition
	out        codec.Output
	writer     *bufio.Writer
}

type filePartition struct {
	*codec.Reader
	next     int64
	heldLine int // where what it holds began
}

// flushing writes the output before each wait for input, so that a pipe stays live.
type flushing struct {
	io.Reader
	out *bufio.Writer
}

func (f flushing) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.Reader.Read(p)
}

func (d *fileDecoder) decode(ctx context.Context, in io.Reader) (err error) {
	d.writer = bufio.NewWriterSize(d.console, writeAt)
	defer func() { err = cmp.Or(err, d.writer.Flush()) }()
	file := messages{in: bufio.NewReader(asUTF8(flushing{bufio.NewReaderSize(in, writeAt), d.writer})), line: 1, limit: cmp.Or(d.cfg.Limits.MessageBytes, 96<<20)}
	if d.capture {
		file.limit = min(file.limit, math.MaxInt/2)/3*4 + 1<<20 // base64, and the headers
	}
	for {
		text, line, err := file.next()
		if errors.Is(err, io.EOF) {
			return d.finish()
		}
		if err == nil {
			err = d.message(ctx, text, line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// finish fails if the file ended inside something.
func (d *fileDecoder) finish() error {
	for _, p := range slices.SortedFunc(maps.Values(d.partitions), func(a, b *filePartition) int { return cmp.Compare(a.heldLine, b.heldLine) }) {
		if hold, held := p.Held(); held {
			return fmt.Errorf("line %d: the file ends while this still waits for %s", p.heldLine, hold.Reason)
		}
	}
	return nil
}

func (d *fileDecoder) message(ctx context.Context, text []byte, line int) (err error) {
	r := codec.Record{Offset: -1, Value: text}
	switch {
	case d.capture:
		if r, err = parseCaptured(text); err != nil {
			return err
		}
	case text[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(text[1:]), []byte("{")):
		return errors.New("it is an array of messages; give them one after another, as jq '.[]' does")
	case bytes.HasPrefix(text, []byte(`{"topic":`)) || bytes.HasPrefix(text, []byte(`{"partition":`)):
		if r, err := parseCaptured(text); err == nil && r.Offset >= 0 {
			return errors.New("it is a captured record; add --capture")
		}
	}
	id := consumer.Partition{Topic: r.Topic, ID: r.Partition}
	p := d.partitions[id]
	if p == nil {
		p = new(filePartition)
		if p.Reader, err = codec.NewReader(d.cfg.Format, codec.Options{Limits: d.cfg.Limits}); err != nil {
			return err
		}
		for other := range d.partitions {
			d.topics = d.topics || other.Topic != id.Topic
			break
		}
		d.partitions[id] = p
	}
	if r.Offset < 0 {
		r.Offset = p.next
	}
	p.next = r.Offset + 1
	d.out.Reset()
	if err := p.Read(ctx, r, &d.out); err != nil {
		return err
	}
	if hold, held := p.Held(); held && hold.Offset == r.Offset {
		p.heldLine = line
	} else if hold.Bytes > maxHeld {
		return fmt.Errorf("more than %d bytes are waiting for %s", maxHeld, hold.Reason)
	}
	return d.deliver(line, d.isHeartbeat(r))
}

// isHeartbeat applies --heartbeat-when to the record that was just read. The rule never
// sees a record that gave a change, so a rule that is too wide cannot hide one.
func (d *fileDecoder) isHeartbeat(r codec.Record) bool {
	understood := func(e codec.Event) bool { return e.Op != codec.Unknown }
	return d.cfg.HeartbeatWhen != nil && len(d.out.Events) > 0 && !slices.ContainsFunc(d.out.Events, understood) && d.cfg.HeartbeatWhen(r)
}

// maxHeld is the consumer's default HeldBytes.
const maxHeld = 256 << 20

// deliver prints a record's events, unless it is a heartbeat, and acts on its signals.
func (d *fileDecoder) deliver(line int, heartbeat bool) error {
	at := 0
	for _, s := range append(d.out.Signals, codec.Signal{At: len(d.out.Events)}) {
		for ; at < s.At && !heartbeat; at++ {
			if _, err := d.writer.Write(d.appendEvent(d.writer.AvailableBuffer(), &d.out.Events[at])); err != nil {
				return err
			}
		}
		switch {
		case s.Kind == codec.Invalidate:
			return exitError{exitInvalidated, errors.New(s.Text)}
		case s.Kind == codec.Loss && !d.cfg.AcceptDataLoss:
			return exitError{exitDataLost, errors.New(s.Text)}
		case s.Kind == codec.Loss, s.Kind == codec.Notice:
			if err := d.writer.Flush(); err != nil {
				return err
			}
			d.console.notice(consumer.Notice{Kind: cmp.Or(s.Notice, consumer.DataLoss), Message: fmt.Sprintf("line %d: %s", line, s.Text)})
		}
	}
	return nil
}
