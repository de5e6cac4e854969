package dts

import (
	"errors"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// sequence follows a shard's ps header, which counts its records in a partition from 1.
type sequence struct {
	last, highest uint64
	// gaps are the numbers that were never delivered, in order: they came before reading began,
	// were missing, or failed. Old gaps are merged, which can only leave a repeat unflagged.
	gaps []gap
}

// gap is a run of numbers, with both its ends.
type gap struct{ from, to uint64 }

const maxGaps = 4

// addGap notes numbers that were not delivered. A record with no number has 0.
func (q *sequence) addGap(from, to uint64) {
	if from == 0 || from > to {
		return
	}
	for n := len(q.gaps); n > 0 && q.gaps[n-1].to >= from-1; n-- {
		from, to = min(from, q.gaps[n-1].from), max(to, q.gaps[n-1].to)
		q.gaps = q.gaps[:n-1]
	}
	if q.gaps = append(q.gaps, gap{from, to}); len(q.gaps) > maxGaps {
		q.gaps[1].from = q.gaps[0].from
		q.gaps = slices.Delete(q.gaps, 0, 1)
	}
}

// wasDelivered reports whether all the numbers from first to last were.
func (q *sequence) wasDelivered(first, last uint64) bool {
	return last <= q.highest && !slices.ContainsFunc(q.gaps, func(g gap) bool { return g.from <= last && first <= g.to })
}

// deliver notes a message with those numbers that has no flag. If it is an old one, the later
// numbers count as new again: to drop their changes would leave this one's on top.
func (q *sequence) deliver(first, last uint64) {
	if last == 0 {
		return
	}
	q.highest = last
	for n := len(q.gaps); n > 0 && q.gaps[n-1].to >= first; n-- {
		if g := &q.gaps[n-1]; g.from < first {
			g.to = first - 1
			return
		}
		q.gaps = q.gaps[:n-1]
	}
}

// step is what a record's ps header says. The zero step says nothing.
type step struct {
	ps  uint64
	old bool // the number is not above the highest
}

var errSequence = errors.New("the ps header is not a number")

// follow notes the record's number. One that cannot be read is an error, and is taken to be the next.
func (d *protobufDecoder) follow(r *codec.Record, out *codec.Output) (s step, err error) {
	sh := d.shard
	if text, ok := r.Header("ps"); ok {
		if s.ps, ok = jsonscan.ParseUint(text); !ok {
			if s.ps, err = 0, errSequence; sh.last > 0 {
				s.ps = sh.last + 1
			}
		}
	}
	switch {
	case s.ps == 0:
		return s, err
	case sh.highest == 0:
		sh.addGap(1, s.ps-1)
	case s.ps == 1:
		// Tencent's own consumer takes this for a fresh start, and a restarted task
		// is documented to go back to its last checkpoint.
		sh.notice(out, codec.Resend, fmt.Sprintf("the producer's numbering began again after %d; a task that was restarted sends again "+
			"from its last checkpoint, but if it was reset, compare with the source", sh.last))
		sh.sequence = sequence{}
		sh.restartPatience()
		for _, cut := range sh.awaited {
			cut.dueAt = 0
		}
	case s.ps <= sh.highest:
		if s.old = true; s.ps <= sh.last {
			sh.notice(out, codec.Resend, fmt.Sprintf(
				"the producer's numbering went back from %d to %d, as after a restart of the task; what it sends again is delivered, flagged as a repeat", sh.last, s.ps))
			sh.restartPatience()
		}
	case s.ps-1 > sh.highest:
		d.loseNumbers(sh, r.Offset, s.ps, out)
	}
	sh.last, sh.highest = s.ps, max(sh.highest, s.ps)
	return s, err
}

// loseNumbers reports the gap before next. That loss covers the shard's unfinished messages.
func (d *protobufDecoder) loseNumbers(sh *shard, offset int64, next uint64, out *codec.Output) {
	if parts := d.abandon(sh); len(parts) > 0 {
		offset = parts[0].Offset
	}
	d.stopAwaiting(sh, func(cut *cutMessage) bool {
		offset = min(offset, cut.offset)
		return true
	})
	d.lose(out, offset, fmt.Sprintf("records %d-%d of the producer's numbering are missing%s; "+
		"Tencent's remedy is to reset the subscription", sh.highest+1, next-1, sh.label()))
	sh.addGap(sh.highest+1, next-1)
	sh.tail = tail{afterLoss: true}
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
