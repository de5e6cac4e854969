package dts

import (
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// sequence follows a shard's ps header, which counts its records in a partition from 1.
type sequence struct{ last, highest uint64 }

// step is what a record's ps header says. The zero step says nothing.
type step struct {
	ps   uint64
	seen bool // the number is not new
}

var errSequence = errors.New("the ps header is not a number")

func (d *protobufDecoder) follow(r *codec.Record, out *codec.Output) (step, error) {
	sh := d.shard
	var s step
	if text, ok := r.Header("ps"); ok {
		if s.ps, ok = jsonscan.ParseUint(text); !ok {
			return s, errSequence
		}
	}
	switch {
	case s.ps == 0:
	case sh.highest == 0:
		sh.highest = s.ps
	case s.ps == 1:
		// Tencent's own consumer takes this for a fresh start, and a restarted task
		// is documented to go back to its last checkpoint.
		sh.notice(out, codec.Resend, fmt.Sprintf("the producer's numbering began again after %d; a task that was restarted sends again "+
			"from its last checkpoint, but if it was reset, compare with the source", sh.last))
		sh.highest = 1
	case s.ps <= sh.highest:
		if s.seen, d.flags = true, codec.Repeat; s.ps <= sh.last {
			sh.notice(out, codec.Resend, fmt.Sprintf(
				"the producer's numbering went back from %d to %d, as after a restart of the task; what it sends again is delivered, flagged as a repeat", sh.last, s.ps))
		}
	case s.ps-1 > sh.highest:
		d.lose(out, fmt.Sprintf("records %d-%d of the producer's numbering are missing%s; "+
			"Tencent's remedy is to reset the subscription", sh.highest+1, s.ps-1, sh.label()))
		d.abandon(sh)
		d.stopAwaiting(sh)
		sh.highest, sh.tail = s.ps, tail{afterLoss: true}
	default:
		sh.highest = s.ps
	}
	if s.ps > 0 {
		sh.last = s.ps
	}
	return s, nil
}

func (sh *shard) label() string {
	if sh.name == "" {
		return ""
	}
	return fmt.Sprintf(" (shard %q)", sh.name)
}

func (sh *shard) notice(out *codec.Output, kind codec.NoticeKind, text string) {
	out.Signal(codec.Signal{Kind: codec.Notice, Notice: kind, Text: text + sh.label()})
}
