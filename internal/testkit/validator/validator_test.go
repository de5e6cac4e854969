package validator

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// letters takes "!" for a checkpoint, and any other value for an event on that table.
type letters struct{}

func (letters) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	if string(r.Value) == "!" {
		out.Signal(codec.Signal{Kind: codec.Checkpoint})
		return nil
	}
	return out.Add(&codec.Event{Op: codec.Insert, Table: codec.Name{Table: string(r.Value)}})
}

func TestEachRuleIsEnforced(t *testing.T) {
	// The log is a, a, checkpoint, b, checkpoint. A step delivers (w), makes durable (d) or commits (c) an offset.
	for steps, want := range map[string]string{
		"w0 w1 d0 d1 c3 w3 d3 c5":       "",
		"w0 w1 w0 w1 d0 d1 w3 d3 c5 c5": "",
		"w0 w1 d0 c3 d1 w3 d3":          "passed the event at offset 1",
		"w0 w1 d0 d1 c2 w3 d3":          "not one past a checkpoint",
		"w0 w1 d0 d1 w3 d3 c5 c3":       "moved back",
		"w1 w0 d0 d1 w3 d3":             "same key",
		"w0 w1 d0 d1 c3":                "offset 3 never became durable",
		"w0 w1 d0 d1 w3 d3 w2":          "not in the log",
	} {
		v := New(codec.Format{NewDecoder: func(codec.Options) (codec.Decoder, error) { return letters{}, nil }})
		for _, value := range "aa!b!" {
			if err := v.Append(codec.Record{Value: []byte{byte(value)}}); err != nil {
				t.Fatal(err)
			}
		}
		for i, step := range strings.Fields(steps) {
			pos, at := codec.Position{Offset: int64(step[1] - '0')}, time.Unix(int64(i+1), 0)
			switch step[0] {
			case 'w':
				v.Delivered(pos, at)
			case 'd':
				v.Durable(pos, at)
			default:
				v.Committed(0, pos.Offset, at)
			}
		}
		if err := v.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
}
