package pipeline

import (
	"time"
	"unsafe"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/barrier"
)

// A partition with no history may lack a copy of a DDL that the others have yet to reach.
// This file holds its first rows back until they have.

// joinWithin is how long a stream with timed marks may go without a first watermark, by
// the clock or by its records' timestamps. TiCDC sends one each second, or none at all.
const joinWithin = 10 * time.Second

// joining reports whether rows are being held back so.
func (p *Pipeline) joining() bool { return p.align != nil && p.align.joining }

func (p *Pipeline) holdEarly(rec *codec.Record, e *codec.Event) {
	a := p.align
	if len(a.early) == 0 {
		a.joinBy, a.firstStamp = p.env.Host.Now().Add(joinWithin), rec.Time
	} else if rec.Time.Sub(a.firstStamp) >= joinWithin {
		a.joinBy = time.Time{} // at once
	}
	a.early, a.earlyBytes = append(a.early, e.Clone()), a.earlyBytes+e.Size+len(e.Raw)+int(unsafe.Sizeof(*e))
}

// beginAligned follows each new decoder.
func (p *Pipeline) beginAligned(mark *checkpoint.Mark) {
	a := p.align
	a.early, a.earlyBytes, a.joinBy = nil, 0, time.Time{}
	a.place.Record(mark)
	p.env.Meeting.Update(func(b *barrier.Barrier) { a.joining = mark.Fresh && b.MustJoin(a.place, mark.Offset) })
}

// hold adds the early rows to what the decoder holds, which is newer.
func (a *alignment) hold(h codec.Hold, held bool) (codec.Hold, bool) {
	if len(a.early) == 0 {
		return h, held
	}
	return codec.Hold{Offset: a.early[0].Pos.Offset, Bytes: h.Bytes + a.earlyBytes, Reason: "the partition's first watermark"}, true
}

// join waits until the others have come to the timestamp at, and then delivers the early rows.
func (p *Pipeline) join(at uint64) error {
	if !p.align.joining {
		return nil
	}
	id := p.opts.Partition
	p.env.Meeting.Update(func(b *barrier.Barrier) { b.Join(id, at) })
	if _, err := p.await(func(b *barrier.Barrier) barrier.Answer { return b.Joined(id) }); err != nil {
		return err
	}
	p.env.Meeting.Update(func(b *barrier.Barrier) { p.align.place.Reach(at, b.History()) })
	return p.releaseEarly()
}

func (p *Pipeline) releaseEarly() error {
	a := p.align
	early := a.early
	a.joining, a.early, a.earlyBytes = false, nil, 0
	for i := range early {
		if err := p.alignedRow(early[i:i+1], pointOf(&early[i])); err != nil {
			return err
		}
	}
	return nil
}

// goAlone delivers the early rows without having joined. Should they overtake a DDL, that is an error when it comes to run.
func (p *Pipeline) goAlone() error {
	if err := p.releaseEarly(); err != nil {
		return err
	}
	return p.trackHeld(nil)
}
