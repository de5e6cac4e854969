package changestream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/extjson"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// assembler joins the fragments of an event that MongoDB split between its
// top-level members. The server sends them in a row, each with its own resume
// token, and tokens sort in stream order. So a token that is not above the
// highest seen is a resend, and any other shows that the stream has moved on.
type assembler struct {
	resumed bool
	started bool      // reading is past any event that it began inside, so no fragment may lack its start
	tail    tail      // until then, how far that event has come
	highest string    // of the tokens that were accepted
	earlier tokenMark // stands for the highest token of earlier runs

	open partial // the event whose fragments are arriving
	// awaited is an event that was cut off when the producer went back to an older
	// one. The producer must come to it again, and until then no commit may pass it.
	// Invariant: it began before open did, and is later in the stream.
	awaited partial
}

// tail is the last known fragment of the event that reading began inside. It is zero if none is known.
type tail struct {
	fragment, of int64
	token        string // empty if an earlier run read the fragment
}

// partial is an event that lacks its last fragments. The zero value is no event.
type partial struct {
	parts       []codec.Record // copies of its fragments
	bodies      [][]byte       // their JSON
	of          int64
	first, last string // the tokens of the oldest part and the newest
	bytes       int    // the memory that parts take
	unreadable  int    // records that have failed since the newest part, and may have been fragments
}

func (a *assembler) held() (codec.Hold, bool) {
	hold := codec.Hold{Bytes: a.open.bytes + a.awaited.bytes}
	switch {
	case a.awaited.parts != nil:
		hold.Offset, hold.Reason = a.awaited.parts[0].Offset, "a split change event that was cut off to be sent again"
	case a.open.parts != nil:
		hold.Offset, hold.Reason = a.open.parts[0].Offset, "the rest of a split change event"
	default:
		return codec.Hold{}, false
	}
	return hold, true
}

// overtaken gives up each unfinished event that m is later than, since the rest of it
// will then never come. It returns the fragments, and an error that says which is missing.
func (a *assembler) overtaken(m *Message, token string) (parts []codec.Record, err error) {
	for _, p := range [...]*partial{&a.awaited, &a.open} {
		if p.parts != nil && p.precedes(m, token) {
			err = cmp.Or(err, p.missing())
			parts = append(parts, p.release()...)
		}
	}
	return parts, err
}

// precedes reports whether m begins an event that is later than p.
func (p *partial) precedes(m *Message, token string) bool {
	if m.SplitEvent == nil {
		return m.OperationType != nil && token > p.last
	}
	// Without a token, only the same bytes show a resend.
	return count(m.SplitEvent, "fragment") == 1 && (token > p.last || token == "" && !bytes.Equal(m.Raw, p.bodies[0]))
}

// begin opens an event. Any unfinished one is the same event or a later one, since
// [assembler.overtaken] has given up the others.
func (a *assembler) begin(token string, of int64, out *codec.Output) {
	if a.awaited.parts != nil && token >= a.awaited.first {
		a.awaited.release()
	}
	switch {
	case a.open.parts == nil:
	case token >= a.open.first:
		notice(out, codec.Resend, "a split change event began again; its earlier fragments were replaced")
	default:
		notice(out, codec.Resend, "the producer went back to an older event before it had finished a split change event")
		// If an event is awaited already, the open one is older than that, and so was itself a resend.
		if a.awaited.parts == nil {
			a.awaited = a.open
		}
	}
	a.started, a.open = true, partial{of: of, first: token}
}

// whole notes a message that is not a fragment.
func (a *assembler) whole(m *Message, token string) {
	if m.OperationType != nil && (token != "" || m.IsChange()) {
		a.started, a.highest = true, max(a.highest, token)
	}
}

// add takes a fragment. With the last, it returns the earlier ones and the event.
func (a *assembler) add(m *Message, token string, r *codec.Record, limits codec.Limits, out *codec.Output) (parts []codec.Record, merged []byte, err error) {
	n, of := count(m.SplitEvent, "fragment"), count(m.SplitEvent, "of")
	open := &a.open
	switch {
	case n < 1 || n > of:
		return nil, nil, giveUp(open.release(), errors.New("splitEvent is not a fragment's number and a count"))
	case n == 1:
		a.begin(token, of, out)
	case n == int64(len(open.parts))+1 && of == open.of && sameEvent(open.last, token):
	case !a.started && (a.tail.of == 0 || n > a.tail.fragment && of == a.tail.of && sameEvent(a.tail.token, token)):
		if !a.resumed {
			notice(out, codec.OrphanParts, "reading began inside a split change event; the rest of it was skipped")
		}
		a.tail, a.highest = tail{n, of, token}, max(a.highest, token)
		return nil, nil, nil
	case token != "" && (token <= a.highest || a.earlier.covers(token)) && (open.parts == nil || token <= open.last):
		notice(out, codec.Resend, "a fragment of a split change event came again, and was skipped")
		return nil, nil, nil
	case open.parts != nil:
		err := open.missing()
		return nil, nil, giveUp(open.release(), err)
	default:
		return nil, nil, fmt.Errorf("fragment %d of %d of a split change event came without those before it", n, of)
	}

	open.bytes += len(r.Value)
	if n < of {
		open.bytes += overhead(r)
	}
	if err := limits.CheckMessage(open.bytes); err != nil {
		return nil, nil, giveUp(open.release(), err)
	}
	open.last, open.unreadable, a.highest = token, 0, max(a.highest, token)
	if n < of {
		open.parts = append(open.parts, r.Clone())
		open.bodies = append(open.bodies, body(open.parts[len(open.parts)-1].Value, r.Value, m.Raw))
		return nil, nil, nil
	}
	merged = merge(m.ID, append(open.bodies, m.Raw), open.bytes)
	return open.release(), merged, nil
}

// unreadable counts a record that failed with err and may have been a fragment. Once such records may
// have been all the missing ones, no later fragment will fail in their stead, so the earlier ones fail now.
func (a *assembler) unreadable(err error) error {
	open := &a.open
	if open.parts == nil {
		return err
	}
	if open.unreadable++; int64(len(open.parts)+open.unreadable) < open.of {
		return err
	}
	return giveUp(open.release(), err)
}

// body returns the fragment's JSON in memory of its own. That is the copy of the
// record, unless the producer had wrapped it.
func body(copied, value, raw []byte) []byte {
	if len(raw) == len(value) {
		return copied
	}
	return bytes.Clone(raw)
}

// stem returns what a server's tokens for one event share: all but their last bytes,
// which number the fragment. It is empty for a token of another form.
func stem(token string) string {
	const shortestToken, fragmentDigits = 40, 8
	if len(token) < shortestToken || token[:2] != "82" {
		return ""
	}
	return token[:len(token)-fragmentDigits]
}

// sameEvent reports whether next can follow last in one event.
func sameEvent(last, next string) bool {
	shared := stem(last)
	return shared == "" || len(next) >= len(last) && strings.HasPrefix(next, shared)
}

func (p *partial) missing() error {
	return fmt.Errorf("fragment %d of %d of the split change event at offset %d is missing", len(p.parts)+1, p.of, p.parts[0].Offset)
}

func (p *partial) release() []codec.Record {
	parts := p.parts
	*p = partial{}
	return parts
}

func giveUp(parts []codec.Record, err error) error {
	if err == nil || len(parts) == 0 {
		return err
	}
	if held, ok := errors.AsType[*codec.HeldError](err); ok {
		parts = append(parts, held.Records...)
	}
	return &codec.HeldError{Records: parts, Err: err}
}

func notice(out *codec.Output, kind codec.NoticeKind, text string) {
	out.Signal(codec.Signal{Kind: codec.Notice, Notice: kind, Text: text})
}

// count returns an integer member, or 0.
func count(object []byte, name string) int64 {
	if raw := jsonscan.Member(object, name); raw != nil {
		if t := extjson.Parse(raw); t.Type == bson.TypeInt32 || t.Type == bson.TypeInt64 {
			return t.Int
		}
	}
	return 0
}

// overhead is what a copy of r takes besides its value.
func overhead(r *codec.Record) int {
	n := int(unsafe.Sizeof(*r)) + len(r.Key)
	for _, h := range r.Headers {
		n += int(unsafe.Sizeof(h)) + len(h.Key) + len(h.Value)
	}
	return n
}

// merge joins the fragments' members, under the last one's resume token.
func merge(id []byte, fragments [][]byte, size int) []byte {
	event := append(make([]byte, 0, size), '{')
	if id != nil {
		event = appendMember(event, []byte("_id"), id)
	}
	for _, fragment := range fragments {
		for name, value := range jsonscan.Members(fragment) {
			if string(name) != "_id" && string(name) != "splitEvent" {
				event = appendMember(event, name, value)
			}
		}
	}
	return append(event, '}')
}

func appendMember(object, name, value []byte) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	return append(append(extjson.AppendString(object, name), ':'), value...)
}
