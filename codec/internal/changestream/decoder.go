// Package changestream decodes MongoDB change events. It is what the formats
// mongodb and dts-mongodb share; a [Dialect] holds what they do not.
package changestream

import (
	"context"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/extjson"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// A Dialect is how one producer carries change events in Kafka records.
type Dialect interface {
	// Decode appends what r means. It has s parse the record and deliver its change.
	Decode(s *Stream, r *codec.Record, out *codec.Output) error
}

// Stream is the decoder of one partition.
type Stream struct {
	dialect Dialect
	limits  codec.Limits
	syntax  jsonscan.Syntax

	record  codec.Record // the one being decoded; here so that it does not escape
	message Message
	source  sourceReader
	names   nameCache
	split   assembler
}

// New returns a decoder.
func New(d Dialect, o codec.Options) *Stream {
	st, _ := parseState(o.State)
	return &Stream{
		dialect: d, limits: o.Limits, syntax: extjson.Syntax(o.Limits.Depth),
		split: assembler{resumed: o.Resumed, started: st.between, tail: st.tail, earlier: st.highest},
	}
}

// Decode implements [codec.Decoder].
func (s *Stream) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	s.record = r
	if r.Offset == 0 {
		s.split.started = true // no event began before the partition did
	}
	err := s.dialect.Decode(s, &s.record, out)
	if m := &s.message; err != nil && (m.SplitEvent != nil || m.OperationType == nil) {
		err = s.split.unreadable(err)
	}
	s.record, s.message = codec.Record{}, Message{} // an idle decoder keeps no fetch buffer alive
	return err
}

// Skip implements [codec.Skipper].
func (s *Stream) Skip(r codec.Record, cause error) error {
	s.split.started = s.split.started || r.Offset == 0
	return s.split.unreadable(cause)
}

// Held implements [codec.Holder].
func (s *Stream) Held() (codec.Hold, bool) { return s.split.held() }

// Parse checks value and finds its members. JSON that is no object has none.
// After an error the message holds the members that came before it. The message
// is valid until the next call.
func (s *Stream) Parse(value []byte) (*Message, error) {
	m := &s.message
	*m = Message{Raw: value}
	err := s.syntax.Split(value, m.set)
	if err == nil || errors.Is(err, jsonscan.ErrNotObject) {
		return m, nil
	}
	if bad, ok := errors.AsType[*jsonscan.SyntaxError](err); ok && m.Members == 0 && bad.Offset < len(value) {
		return m, fmt.Errorf("the record is no MongoDB change event; check Config.Format: %w", err)
	}
	return m, err
}

// Outcome is what Deliver made of a message.
type Outcome struct {
	// Event is the event that it appended, if any, and is valid until the next is.
	Event *codec.Event
	// Invalidated reports MongoDB's invalidate, which is no event.
	Invalidated bool
}

// Deliver appends the change that the parsed record r holds or completes.
func (s *Stream) Deliver(m *Message, r *codec.Record, out *codec.Output) (Outcome, error) {
	token := s.source.token(m.ID)
	unfinished, loss := s.split.overtaken(m, token)
	if loss == nil {
		return s.accept(m, token, r, out)
	}
	// The record itself may be good, so the loss is a signal. An error discards
	// signals, and must then carry the loss.
	out.Signal(codec.Signal{Kind: codec.Loss, Text: loss.Error() + "; read that document again from the source"})
	outcome, err := s.accept(m, token, r, out)
	if err != nil {
		err = giveUp(unfinished, fmt.Errorf("%w, and the next record is bad: %w", loss, err))
	}
	return outcome, err
}

// accept is Deliver, once no earlier event is left unfinished.
func (s *Stream) accept(m *Message, token string, r *codec.Record, out *codec.Output) (Outcome, error) {
	if m.SplitEvent == nil {
		s.split.whole(m, token)
		return s.deliver(m, token, out)
	}
	parts, merged, err := s.split.add(m, token, r, s.limits, out)
	if merged == nil {
		return Outcome{}, err
	}
	var outcome Outcome
	if m, err = s.Parse(merged); err == nil {
		outcome, err = s.deliver(m, token, out)
	}
	out.AddParts(r.Offset, parts)
	return outcome, giveUp(parts, err)
}
