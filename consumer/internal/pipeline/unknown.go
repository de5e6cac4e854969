package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/rough"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// unknowns follows the records that the format does not understand.
type unknowns struct {
	recent UnknownRecords
	// first is the error that one of them will be if it proves to be no checkpoint.
	first error
}

// NamesNoRow reports a change that its decoder, which raised these signals, could give neither a key nor a row.
func NamesNoRow(e *codec.Event, signals []codec.Signal) bool {
	return len(signals) > 0 && e.Op != codec.DDL && e.Key.IsZero() && e.Before.IsZero() && e.After.IsZero() &&
		slices.ContainsFunc(signals, func(s codec.Signal) bool { return s.Notice == codec.UnknownKey })
}

// admitUnknown decides what becomes of an event that may be a change and cannot be applied as one.
func (p *Pipeline) admitUnknown(rec *codec.Record, e *codec.Event) (deliver bool, err error) {
	rec = new(SourceOf(e, rec, &p.out, p.reader).Record)
	if e.Op == codec.Unknown {
		if p.opts.HeartbeatWhen != nil && p.opts.HeartbeatWhen(*rec) {
			return false, nil
		}
		p.unknown.recent.note(rec)
	}
	switch {
	case !p.opts.Grouped && !p.opts.Stored: // a Tail keeps no place that could pass it
		return true, nil
	case p.opts.AcceptUnknown:
		if e.Op == codec.Unknown {
			p.notify(NoticeUnknownRecord, rec.Offset, fmt.Sprintf("the record at offset %d is not understood, and is delivered as it is, as AcceptUnknown is set", rec.Offset))
		}
		return true, nil
	case p.opts.DeadLetter:
		if err := p.write(); err != nil {
			return false, err
		}
		return false, p.env.Sink.DeadLetter(*rec, new(*e), UnknownError(&p.opts.Format, rec, e))
	case e.Op == codec.Unknown && p.opts.Format.CheckpointAssumed && !p.marks.checkpointed:
		if p.unknown.first == nil {
			p.unknown.first = &RecordError{rec.Clone(), UnknownError(&p.opts.Format, rec, e)}
		}
		return true, nil
	}
	return false, cmp.Or[error](p.write(), &RecordError{*rec, UnknownError(&p.opts.Format, rec, e)})
}

// UnknownError says why e, which came from rec, cannot be delivered without consent.
func UnknownError(format *codec.Format, rec *codec.Record, e *codec.Event) error {
	const consent = "set AcceptUnknown to have it delivered as it is"
	if e.Op != codec.Unknown {
		return fmt.Errorf("%w: the %s of %q does not say which row it is for, so it cannot be applied; give the table a key that the producer sends, or %s",
			ErrUnknownRecord, e.Op, e.Table, consent)
	}
	var shape UnknownRecords
	shape.note(&codec.Record{Value: e.Raw, Headers: rec.Headers})
	advice := "If it is none, describe it with HeartbeatWhen"
	if format.CheckpointAssumed {
		advice += ", or with CheckpointWhen if it is the checkpoint"
	}
	return fmt.Errorf("%w by format %s, and may be a change: it has %d bytes%s. %s. Otherwise check the format and the producer's settings, or %s",
		ErrUnknownRecord, format.Name, len(e.Raw), shape.names(), advice, consent)
}

// UnknownRecords describes the records that the format did not understand since
// the last checkpoint. One of them may be a checkpoint of an unexpected shape.
type UnknownRecords struct {
	count            int
	first, last      time.Time
	members, headers []string // names only; appended to, and never changed
}

const (
	unknownSampled = 100
	unknownNames   = 12
)

func (u *UnknownRecords) note(rec *codec.Record) {
	if u.count++; u.count == 1 {
		u.first = rec.Time
	}
	if u.last = rec.Time; u.count > unknownSampled {
		return
	}
	for _, h := range rec.Headers {
		u.headers = withName(u.headers, h.Key)
	}
	// A value that is no JSON object has no names to give.
	_ = jsonscan.Syntax{MaxDepth: 64}.Split(rec.Value, func(name, _ []byte) error {
		u.members = withName(u.members, string(name))
		return nil
	})
}

func withName(names []string, name string) []string {
	if name = fmt.Sprintf("%.40s", name); len(names) < unknownNames && !slices.Contains(names, name) {
		return append(names, name)
	}
	return names
}

// Describe returns a clause to append, or nothing.
func (u *UnknownRecords) Describe() string {
	if u.count == 0 {
		return ""
	}
	text := fmt.Sprintf("; records not understood: %d", u.count)
	if u.count > 1 {
		text += fmt.Sprintf(", about %v apart", rough.Duration(u.last.Sub(u.first)/time.Duration(u.count-1)))
	}
	return text + u.names()
}

func (u *UnknownRecords) names() (text string) {
	if len(u.members) > 0 {
		text += fmt.Sprintf(", with members %q", u.members)
	}
	if len(u.headers) > 0 {
		text += fmt.Sprintf(", with headers %q", u.headers)
	}
	return text
}
