package changestream

import (
	"bytes"
	"errors"
	"fmt"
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
	started bool   // reading is past any event that it began inside, so no fragment may lack its start
	skipped int64  // the number of the last fragment that was skipped because reading began inside its event
	highest string // of the tokens that were accepted

	parts  []codec.Record // copies of the open event's fragments
	bodies [][]byte       // their JSON
	of     int64
	last   string // the token of the newest part
	bytes  int    // the memory that parts take
}

func (a *assembler) held() (codec.Hold, bool) {
	if len(a.parts) == 0 {
		return codec.Hold{}, false
	}
	return codec.Hold{Offset: a.parts[0].Offset, Bytes: a.bytes, Reason: "the rest of a split change event"}, true
}

// overtaken gives up the open event if m begins a later one, since the rest of it
// will then never come. It returns the fragments, and an error that says which is missing.
func (a *assembler) overtaken(m *Message, token string) ([]codec.Record, error) {
	if a.parts == nil {
		return nil, nil
	}
	var later bool
	switch {
	case m.SplitEvent == nil:
		later = m.OperationType != nil && token > a.last
	case count(m.SplitEvent, "fragment") == 1:
		// Without a token, only the same bytes show a resend.
		later = token > a.last || token == "" && !bytes.Equal(m.Raw, a.bodies[0])
	}
	if !later {
		return nil, nil
	}
	err := a.missing()
	return a.release(), err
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
	switch {
	case n < 1 || n > of:
		return nil, nil, giveUp(a.release(), errors.New("splitEvent is not a fragment's number and a count"))
	case n == 1:
		if a.release() != nil {
			notice(out, codec.Resend, "a split change event began again; its earlier fragments were replaced")
		}
		a.started, a.of = true, of
	case n == int64(len(a.parts))+1 && of == a.of && sameEvent(a.last, token):
	case !a.started && (a.skipped == 0 || n > a.skipped && of == a.of && sameEvent(a.last, token)):
		if !a.resumed {
			notice(out, codec.OrphanParts, "reading began inside a split change event; the rest of it was skipped")
		}
		a.skipped, a.of, a.last, a.highest = n, of, token, max(a.highest, token)
		return nil, nil, nil
	case token != "" && token <= a.highest && (a.parts == nil || token <= a.last):
		notice(out, codec.Resend, "a fragment of a split change event came again, and was skipped")
		return nil, nil, nil
	case a.parts != nil:
		err := a.missing()
		return nil, nil, giveUp(a.release(), err)
	default:
		return nil, nil, fmt.Errorf("fragment %d of %d of a split change event came without those before it", n, of)
	}

	a.bytes += len(r.Value)
	if n < of {
		a.bytes += overhead(r)
	}
	if err := limits.CheckMessage(a.bytes); err != nil {
		return nil, nil, giveUp(a.release(), err)
	}
	a.last, a.highest = token, max(a.highest, token)
	if n < of {
		a.parts = append(a.parts, r.Clone())
		a.bodies = append(a.bodies, body(a.parts[len(a.parts)-1].Value, r.Value, m.Raw))
		return nil, nil, nil
	}
	merged = merge(m.ID, append(a.bodies, m.Raw), a.bytes)
	return a.release(), merged, nil
}

// body returns the fragment's JSON in memory of its own. That is the copy of the
// record, unless the producer had wrapped it.
func body(copied, value, raw []byte) []byte {
	if len(raw) == len(value) {
		return copied
	}
	return bytes.Clone(raw)
}

// sameEvent reports whether next can follow last in one event. A server's tokens
// for one event differ only in their last bytes, which number the fragment.
func sameEvent(last, next string) bool {
	const shortestToken, fragmentDigits = 40, 8
	if n := len(last); n >= shortestToken && last[:2] == "82" {
		return len(next) >= n && next[:n-fragmentDigits] == last[:n-fragmentDigits]
	}
	return true
}

func (a *assembler) missing() error {
	return fmt.Errorf("fragment %d of %d of the split change event at offset %d is missing", len(a.parts)+1, a.of, a.parts[0].Offset)
}

func (a *assembler) release() []codec.Record {
	parts := a.parts
	a.parts, a.bodies, a.bytes = nil, nil, 0
	return parts
}

func giveUp(parts []codec.Record, err error) error {
	if err == nil || len(parts) == 0 {
		return err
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
