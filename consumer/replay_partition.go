package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
	"github.com/milepost-cdc/milepost/consumer/internal/load"
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
	"github.com/milepost-cdc/milepost/consumer/internal/txn"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// replayPartition replays the lines of one partition.
type replayPartition struct {
	cfg     *Config
	handler Handler
	notices *notifier
	id      Partition
	env     sinkEnv
	sink    Sink // nil until the first event

	// reader decodes all but the letters of single events, each of which has a decoder of its own.
	reader    *codec.Reader
	waiting   map[int64]codec.Record // the letters that it has held back, and given no event of
	rollbacks pipeline.Rollbacks
	next      int64 // the offset for a line that gives none

	// The record in hand, its decoder, and what that made of it.
	record  codec.Record
	decoder *codec.Reader
	out     codec.Output
}

func (p *replayPartition) replay(ctx context.Context, line capture.Line, parts []codec.Record) error {
	if line.Record.Offset < 0 {
		line.Record.Offset = p.next
	}
	p.record, p.next = line.Record, line.Record.Offset+1
	events, err := p.decode(ctx, line.Letter, parts)
	if errors.Is(err, codec.ErrUnavailable) {
		return err
	}
	if err != nil {
		l := Letter{Record: p.record, Parts: parts, Err: err}
		if line.Letter != nil {
			l.event = line.Letter.Event
		}
		return p.undecodable(ctx, l)
	}
	if err := p.actOnSignals(line.Letter != nil); err != nil {
		return err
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
	single := letter != nil && letter.Event != nil
	if single && letter.Event.Loaded {
		return nil, errors.New("it is a loaded row, which is in no record; change the row at the source, or load its table again")
	}
	if p.decoder = p.reader; single {
		p.decoder = p.cfg.newReader(letter.Event.State)
	}
	before, _ := p.decoder.Held()
	for _, rec := range append(slices.Clip(parts), p.record) {
		p.out.Reset()
		if err := p.decoder.Read(ctx, rec, &p.out); err != nil {
			return nil, err
		}
	}
	if single {
		e, err := eventOf(letter.Event, p.out.Events)
		return []codec.Event{e}, err
	}
	for _, used := range p.out.Parts {
		p.settle(used.Records)
	}
	switch after, _ := p.reader.Held(); {
	case after.Bytes > p.cfg.HeldBytes:
		return nil, &codec.LimitError{What: "the size in bytes of what waits for " + after.Reason, Setting: "HeldBytes", Limit: p.cfg.HeldBytes}
	case letter == nil || len(p.out.Events) > 0:
	case after.Bytes > before.Bytes || len(p.out.Signals) > 0 && !slices.ContainsFunc(p.out.Signals, showsUnderstood):
		p.waiting[p.record.Offset] = p.record
	}
	return p.out.Events, nil
}

// showsUnderstood reports a signal that is a record's whole meaning, as a checkpoint is, and no sign of a broken message.
func showsUnderstood(s codec.Signal) bool {
	return s.Kind != codec.Loss && s.Notice != codec.OrphanParts && s.Notice != codec.Resend
}

// settle notes that these records wait no longer.
func (p *replayPartition) settle(records []codec.Record) {
	for _, rec := range records {
		delete(p.waiting, rec.Offset)
	}
}

// actOnSignals passes on the decoder's notices, and stops where a run would. Letters are
// few among a partition's records, so a gap before one is no loss.
func (p *replayPartition) actOnSignals(isLetter bool) error {
	counted := 0
	for _, s := range p.out.Signals {
		p.rollbacks.Events, counted = p.rollbacks.Events+uint64(s.At-counted), s.At
		isMarker := s.Kind == codec.Begin || s.Kind == codec.Commit || s.Kind == codec.Rollback
		if isMarker && p.rollbacks.UndoesRows(&s) {
			s.Kind, s.Text = codec.Loss, txn.RolledBack
		}
		text := fmt.Sprintf("at offset %d %s", p.record.Offset, s.Text)
		switch {
		case s.Kind == codec.Notice:
			notice := p.id.notice(s.Notice, p.record.Offset, text)
			notice.Table, notice.Size, notice.Setting = s.Table, s.Size, s.Setting
			p.notices.raise(notice)
		case s.Kind == codec.Invalidate:
			return &InvalidatedError{p.id, p.record.Offset, s.Text}
		case s.Kind == codec.Loss && !isLetter:
			loss := &DataLossError{Partition: p.id, First: -1, Last: -1, Detail: text}
			if !p.cfg.AcceptDataLoss {
				return loss
			}
			p.notices.raise(loss.accepted(false))
		}
	}
	p.rollbacks.Events += uint64(len(p.out.Events) - counted)
	return nil
}

// finish accounts for what the file's end leaves waiting.
func (p *replayPartition) finish(ctx context.Context) error {
	hold, held := p.reader.Held()
	cause := errors.New("it is a part of a split message whose other parts are not all in the file")
	if held {
		cause = fmt.Errorf("the file ends while it still waits for %s", hold.Reason)
	}
	if _, isLetter := p.waiting[hold.Offset]; held && !isLetter {
		return &DecodeError{codec.Record{Topic: p.id.Topic, Partition: p.id.ID, Offset: hold.Offset}, cause}
	}
	for _, offset := range slices.Sorted(maps.Keys(p.waiting)) {
		if err := p.undecodable(ctx, Letter{Record: p.waiting[offset], Err: cause}); err != nil {
			return err
		}
	}
	return nil
}

func (p *replayPartition) undecodable(ctx context.Context, l Letter) error {
	if p.cfg.DeadLetter == nil {
		return &DecodeError{l.Record, l.Err}
	}
	if held, ok := errors.AsType[*codec.HeldError](l.Err); ok && len(l.Parts) == 0 {
		p.settle(held.Records)
		for _, rec := range held.Records {
			if err := p.env.deadLetter(ctx, Letter{Record: rec, Err: l.Err}); err != nil {
				return p.failed("", err)
			}
		}
	}
	return p.failed("", p.env.deadLetter(ctx, l))
}

// letterOf returns the letter for an event of the record in hand.
func (p *replayPartition) letterOf(e *codec.Event, cause error) Letter {
	return newLetter(e, pipeline.SourceOf(e, &p.record, &p.out, p.decoder), cause)
}

func (p *replayPartition) deliver(ctx context.Context, e *codec.Event) error {
	if p.cfg.DropRepeats && e.Flags.Has(codec.Repeat) {
		return nil
	}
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
	events, err := p.complete(ctx, e)
	if err != nil {
		return err
	}
	if err := guard(func() error { return p.sink.Write(ctx, events) }); err != nil {
		return p.failed("", err)
	}
	if err := guard(func() error { return p.sink.Flush(ctx) }); err != nil {
		return p.failed("flushing the sink", err)
	}
	return p.refuseReloads()
}

// refuseReloads fails if the sink has asked for a load.
func (p *replayPartition) refuseReloads() error {
	r := findReloader(p.sink)
	if r == nil {
		return nil
	}
	tables, err := askReloads(r, p.id)
	if err != nil || len(tables) == 0 {
		return err
	}
	return fmt.Errorf("%v: %w", p.id, pipeline.CannotLoad(tables[0]))
}

// complete gives e its whole row, if there is a Source. An outage ends the replay, as its decoder's does.
func (p *replayPartition) complete(ctx context.Context, e *codec.Event) ([]codec.Event, error) {
	events := []codec.Event{*e}
	if p.cfg.Source == nil {
		return events, nil
	}
	events, _, err := load.Completer{Bytes: p.cfg.ChunkBytes, Get: func(lookup source.Lookup) (source.Found, error) {
		found, err := askSource(ctx, lookup.Table, func(ctx context.Context) (source.Found, error) { return p.cfg.Source.Get(ctx, lookup) })
		if !errors.Is(err, source.ErrNoTable) {
			return found, err
		}
		notice := p.id.notice(NoTable, e.Pos.Offset, pipeline.NoTableText(lookup.Table))
		notice.Table = lookup.Table
		p.notices.raise(notice)
		return source.Found{Rows: make([]source.Row, len(lookup.Keys))}, nil
	}}.Complete(events)
	return events, err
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
