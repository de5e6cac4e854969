package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
)

// Replay delivers the events of a capture file to h, one at a time and with no broker. Of the
// letters from [DeadLetterFile] it gives each once: the event that failed, or all the events of
// a record that could not be decoded. It returns nil only if the whole file was handled.
//
// A letter is older than what the consumer has delivered since. Have h check
// [codec.Event.Version], or read the row from the source, so that it does not undo a later change.
// For a patch or a partial row only the source will do.
//
// Of cfg it needs only Format. It also goes by the settings for limits, retries, timeouts, notices,
// consent and DeadLetter, which takes what fails again. A [Stored] handler is refused, as a file has no position.
func Replay(ctx context.Context, cfg Config, file io.Reader, h Handler) error {
	c, err := cfg.prepare(asReplay)
	if err != nil {
		return err
	}
	if h == nil {
		return errNilHandler
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &replay{cfg: c, handler: h, notices: newNotifier(c, cancel), partitions: map[Partition]*replayPartition{}}
	err = r.run(ctx, newLetterFile(c, file))
	for _, p := range r.partitions {
		if p.sink != nil {
			err = cmp.Or(err, p.failed("closing the sink", guard(p.sink.Close)))
		}
	}
	r.notices.release(time.Now())
	return cmp.Or(context.Cause(ctx), err)
}

type replay struct {
	cfg        *Config
	handler    Handler
	notices    *notifier
	partitions map[Partition]*replayPartition
}

func (r *replay) run(ctx context.Context, file *letterFile) error {
	for ctx.Err() == nil {
		line, parts, err := file.next()
		if errors.Is(err, io.EOF) {
			return r.finish()
		}
		if err == nil {
			err = r.partition(ctx, line.Record).replay(ctx, line, parts)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", file.line, err)
		}
	}
	return ctx.Err()
}

// finish fails if the file ended inside something.
func (r *replay) finish() error {
	for _, id := range slices.SortedFunc(maps.Keys(r.partitions), Partition.compare) {
		if hold, held := r.partitions[id].reader.Held(); held {
			return &DecodeError{codec.Record{Topic: id.Topic, Partition: id.ID, Offset: hold.Offset}, fmt.Errorf("the file ends while it still waits for %s", hold.Reason)}
		}
	}
	return nil
}

func (r *replay) partition(ctx context.Context, rec codec.Record) *replayPartition {
	id := Partition{rec.Topic, rec.Partition}
	if p := r.partitions[id]; p != nil {
		return p
	}
	p := &replayPartition{cfg: r.cfg, handler: r.handler, notices: r.notices, id: id, reader: r.cfg.newReader()}
	p.env.configure(ctx, r.notices, id, new(streak), p.letterOf)
	r.partitions[id] = p
	return p
}

func (c *Config) newReader() *codec.Reader {
	reader, _ := codec.NewReader(c.Format, codec.Options{Limits: c.Limits}) // prepare has tried that
	return reader
}

// replayPartition replays the lines of one partition.
type replayPartition struct {
	cfg     *Config
	handler Handler
	notices *notifier
	id      Partition
	env     sinkEnv
	sink    Sink // nil until the first event

	// reader decodes all but the letters of single events, each of which has a decoder of its own.
	reader *codec.Reader
	next   int64 // the offset for a line that gives none

	record codec.Record // the one in hand
	out    codec.Output // of that
}

func (p *replayPartition) replay(ctx context.Context, line capture.Line, parts []codec.Record) error {
	if line.Record.Offset < 0 {
		line.Record.Offset = p.next
	}
	p.record, p.next = line.Record, line.Record.Offset+1
	events, err := p.decode(ctx, line.Letter, parts)
	if _, lost := errors.AsType[*DataLossError](err); lost || errors.Is(err, codec.ErrUnavailable) {
		return err
	}
	if err != nil {
		return p.undecodable(ctx, parts, err)
	}
	for i := range events {
		if err := p.deliver(ctx, &events[i]); err != nil {
			return err
		}
	}
	return nil
}

// decode returns the events that the record in hand is there for. Its letter may be nil.
func (p *replayPartition) decode(ctx context.Context, letter *capture.Letter, parts []codec.Record) ([]codec.Event, error) {
	reader, single := p.reader, letter != nil && letter.Index != nil
	if single {
		reader = p.cfg.newReader()
	}
	// Letters are few among a partition's records, so a gap before one is no loss, unless it cuts a message.
	_, held := reader.Held()
	for _, rec := range append(slices.Clip(parts), p.record) {
		p.out.Reset()
		if err := reader.Read(ctx, rec, &p.out); err != nil {
			return nil, err
		}
	}
	if err := p.actOnSignals(letter == nil || held); err != nil {
		return nil, err
	}
	if hold, _ := reader.Held(); hold.Bytes > p.cfg.HeldBytes {
		return nil, &codec.LimitError{What: "the size in bytes of what waits for " + hold.Reason, Setting: "HeldBytes", Limit: p.cfg.HeldBytes}
	}
	if !single {
		return p.out.Events, nil
	}
	at := slices.IndexFunc(p.out.Events, func(e codec.Event) bool { return e.Pos.Index == *letter.Index })
	if at < 0 {
		return nil, errors.New("it does not give the letter's event; use the format and the settings that it was read with")
	}
	if e := &p.out.Events[at]; e.Op == codec.Delete && len(e.Raw) == 0 { // earlier rows had told the tombstone's table
		e.Table = codec.Name{Database: letter.Table[0], Schema: letter.Table[1], Table: letter.Table[2]}
	}
	return p.out.Events[at : at+1], nil
}

// actOnSignals passes on the decoder's notices. With whole, no record should be missing before the one in hand.
func (p *replayPartition) actOnSignals(whole bool) error {
	for _, s := range p.out.Signals {
		text := fmt.Sprintf("at offset %d %s", p.record.Offset, s.Text)
		switch {
		case s.Notice == codec.OrphanParts && !whole:
			return errors.New("it is a part of a split message whose start is not in the file")
		case s.Kind == codec.Notice:
			notice := p.id.notice(s.Notice, p.record.Offset, text)
			notice.Table, notice.Size, notice.Setting = s.Table, s.Size, s.Setting
			p.notices.raise(notice)
		case s.Kind == codec.Loss && whole:
			loss := &DataLossError{Partition: p.id, First: -1, Last: -1, Detail: text}
			if !p.cfg.AcceptDataLoss {
				return loss
			}
			p.notices.raise(loss.accepted())
		}
	}
	return nil
}

func (p *replayPartition) undecodable(ctx context.Context, parts []codec.Record, cause error) error {
	if p.cfg.DeadLetter == nil {
		return &DecodeError{p.record, cause}
	}
	records := append(slices.Clip(parts), p.record)
	if held, ok := errors.AsType[*codec.HeldError](cause); ok && len(parts) == 0 {
		records = slices.Concat(held.Records, records)
	}
	for _, rec := range records {
		if err := p.env.deadLetter(ctx, Letter{Record: rec, Err: cause}); err != nil {
			return &HandlerError{p.id, err}
		}
	}
	return nil
}

// letterOf returns the letter for an event of the record in hand.
func (p *replayPartition) letterOf(e *codec.Event, cause error) Letter {
	source := pipeline.SourceOf(e, &p.record, p.out.Parts)
	return Letter{Record: source.Record, Parts: source.Parts, Event: new(*e), Err: cause}
}

func (p *replayPartition) deliver(ctx context.Context, e *codec.Event) error {
	if e.Op == codec.Unknown || pipeline.NamesNoRow(e, p.out.Signals) {
		l := p.letterOf(e, nil)
		switch l.Err = pipeline.UnknownError(&p.cfg.Format, &l.Record, e); {
		case e.Op == codec.Unknown && p.cfg.HeartbeatWhen != nil && p.cfg.HeartbeatWhen(l.Record):
			return nil
		case p.cfg.AcceptUnknown:
		case p.cfg.DeadLetter != nil:
			return p.failed("", p.env.deadLetter(ctx, l))
		default:
			return &DecodeError{l.Record, l.Err}
		}
	}
	ctx = context.WithValue(ctx, sinkEnvKey{}, &p.env)
	if p.sink == nil {
		if err := p.open(ctx); err != nil {
			return p.failed("opening the sink", err)
		}
	}
	// These events have all failed before, so a run of failures is no sign of an outage.
	p.env.streak.end()
	p.env.runStreak.end()
	if err := guard(func() error { return p.sink.Write(ctx, []codec.Event{*e}) }); err != nil {
		return p.failed("", err)
	}
	return p.failed("flushing the sink", guard(func() error { return p.sink.Flush(ctx) }))
}

func (p *replayPartition) open(ctx context.Context) (err error) {
	p.env.replaying = true
	if p.sink, err = openSink(ctx, p.handler, p.id); err != nil {
		return err
	}
	_, err = findStore(p.sink, 0)
	return err
}

func (p *replayPartition) failed(doing string, err error) error {
	return handlerError(p.id, doing, err)
}
