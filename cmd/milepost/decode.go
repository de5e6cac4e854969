package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

func decodeCommand(c *console) *cobra.Command {
	var s settings
	d := fileDecoder{printer: printer{console: c}, bad: badRecords{console: c}, partitions: map[consumer.Partition]*filePartition{}}
	cmd := &cobra.Command{
		Use:   "decode FILE",
		Short: "Decode messages from a file, with no broker",
		Long: `Decode JSON messages from a file, or from standard input for "-". There may be
one or many, on lines or indented.

It also reads the output of kcat -J, rpk topic consume, and
kafka-console-consumer with print.key, which keep each record's key. Binary
formats need kcat -J or a capture file.`,
		Example: `  milepost decode --format debezium events.jsonl
  kcat -C -b localhost:9092 -t orders -e -J | milepost decode --format canal -
  milepost decode --format dts-protobuf --capture sample.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("decode wants one file, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			d.cfg, err = s.formatted(cmd, c)
			if err = cmp.Or(err, d.prepare(new(consumer.Config))); err != nil {
				return err
			}
			if d.input.capture && d.input.bare {
				return usagef("give --capture or --bare, not both")
			}
			d.input.describe(&s.format)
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
			case err = <-done:
			case <-cmd.Context().Done():
			}
			d.finishFilters(err)
			return d.bad.outcome(unlessPipeClosed(err))
		},
	}
	s.format.flags(cmd)
	s.lossFlag(cmd)
	s.unknownFlags(cmd, "not needed: unknown records are printed")
	d.flags(cmd)
	d.whereFlag(cmd)
	d.bad.flag(cmd)
	cmd.Flags().BoolVar(&d.input.capture, "capture", false, "the file is from 'milepost capture'")
	cmd.Flags().BoolVar(&d.input.bare, "bare", false, "the file holds only messages, even if\nthey look like kcat's or rpk's records")
	return cmd
}

type fileDecoder struct {
	printer
	bad        badRecords
	cfg        consumer.Config
	input      inputSettings
	partitions map[consumer.Partition]*filePartition
	heldBytes  int // by all partitions
	out        codec.Output
	writer     *bufio.Writer
}

type filePartition struct {
	*codec.Reader
	next      int64
	heldLine  int // where what it holds began
	heldBytes int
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
	file := newInput(bufio.NewReaderSize(flushing{in, d.writer}, writeAt), d.input, d.note)
	for {
		r, err := file.next()
		if errors.Is(err, io.EOF) {
			return d.finish()
		}
		if err == nil {
			err = d.record(ctx, r, file)
		}
		if err == nil {
			continue
		}
		err = fmt.Errorf("line %d: %w", file.line, err)
		if _, passable := errors.AsType[badRecordError](err); !passable || !d.bad.skip || exitCode(err) != exitFailed {
			return err
		}
		if err := d.writer.Flush(); err != nil {
			return err
		}
		d.bad.report(err)
	}
}

// note reports something about the input, after the events before it.
func (d *fileDecoder) note(line int, text string) {
	_ = d.writer.Flush() // the next write fails in the same way
	d.console.report("note", yellow, fmt.Sprintf("line %d: %s", line, text))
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

// maxPartitions bounds the memory of a file's decoders.
const maxPartitions = 20_000

// partition returns r's partition. Each has a decoder of its own, as it has in a consumer.
func (d *fileDecoder) partition(r codec.Record) (*filePartition, error) {
	id := consumer.Partition{Topic: r.Topic, ID: r.Partition}
	if p := d.partitions[id]; p != nil {
		return p, nil
	}
	if len(d.partitions) == maxPartitions {
		return nil, fmt.Errorf("the file has records of more than %d partitions; decode fewer topics at a time", maxPartitions)
	}
	reader, err := codec.NewReader(d.cfg.Format, codec.Options{Limits: d.cfg.Limits, Stepwise: true})
	if err != nil {
		return nil, err
	}
	for other := range d.partitions { // until topics is set, all of them have the same one
		d.topics = d.topics || other.Topic != id.Topic
		break
	}
	d.partitions[id] = &filePartition{Reader: reader}
	return d.partitions[id], nil
}

// record prints what r completes, and then any backlog that it frees, a step at a time.
func (d *fileDecoder) record(ctx context.Context, r codec.Record, file *input) error {
	line := file.line
	p, err := d.partition(r)
	if err != nil {
		return err
	}
	if r.Offset < 0 {
		r.Offset = p.next
	}
	p.next = r.Offset + 1
	d.out.Reset()
	if err := p.Read(ctx, r, &d.out); err != nil {
		return badRecord(withCause(err, file.damage(r)))
	}
	heartbeat := d.isHeartbeat(r)
	if err := d.deliver(line, heartbeat); err != nil {
		return err
	}
	if !heartbeat && d.onlyUnknown() {
		if cause := file.damage(r); cause != "" {
			file.noteOnce(line, cause)
		}
	}
	for d.out.Reset(); p.Release(&d.out); d.out.Reset() {
		if err := d.deliver(line, false); err != nil {
			return err
		}
	}
	hold, held := p.Held()
	if !held {
		hold = codec.Hold{}
	} else if hold.Offset == r.Offset {
		p.heldLine = line
	}
	d.heldBytes += hold.Bytes - p.heldBytes
	if p.heldBytes = hold.Bytes; d.heldBytes > maxHeld {
		return fmt.Errorf("more than %d bytes are waiting for %s", maxHeld, hold.Reason)
	}
	return nil
}

// isHeartbeat applies --heartbeat-when to the record that was just read. The rule never
// sees a record that gave a change, so a rule that is too wide cannot hide one.
func (d *fileDecoder) isHeartbeat(r codec.Record) bool {
	return d.cfg.HeartbeatWhen != nil && d.onlyUnknown() && d.cfg.HeartbeatWhen(r)
}

// onlyUnknown reports whether the record that was just read gave events, all of them unknown.
func (d *fileDecoder) onlyUnknown() bool {
	understood := func(e codec.Event) bool { return e.Op != codec.Unknown }
	return len(d.out.Events) > 0 && !slices.ContainsFunc(d.out.Events, understood)
}

// maxHeld is the consumer's default HeldBytes, which all partitions share.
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
