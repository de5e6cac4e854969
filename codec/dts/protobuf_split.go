package dts

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
)

// assembly is a split message that has not ended. It grows by what arrives, and
// never by what is declared.
type assembly struct {
	parts []codec.Record // copies, so that they keep no fetch buffer alive
	total uint32
	first uint64 // the ps of the first part
	ps    uint64 // of the last part
	size  int    // of the message so far
	bytes int    // of memory

	delivered  bool // its numbers show a resend of a message that was delivered
	unreadable int  // records since the last part that had no envelope, and may have been parts
}

// tail follows the parts of the one message whose start may rightly be unread: the
// message that reading began inside, or that a reported gap cut into.
type tail struct {
	over         bool   // a later message has begun, so no part may lack its start
	afterLoss    bool   // it follows a gap
	index, total uint32 // of the last part that was skipped, or that an earlier run read; zero if there is none
}

// skips reports whether env, whose start was not read, is a part of that message.
func (d *protobufDecoder) skips(t *tail, env envelope, s step) bool {
	switch {
	case t.over, d.fromZero && !t.afterLoss && t.total == 0:
		return false
	case s.ps > 0 && s.ps <= uint64(env.index): // the producer has not numbered enough records for its start
		return false
	case t.total > 0 && (env.total != t.total || env.index <= t.index):
		return false
	}
	t.index, t.total = env.index, env.total
	return true
}

// assemble returns the message that r holds or completes, if any, and the earlier parts
// that the decoder no longer holds. If refusal is set, r is to fail with it.
func (d *protobufDecoder) assemble(r *codec.Record, env envelope, s step, refusal error, out *codec.Output) (message []byte, parts []codec.Record, err error) {
	sh := d.shard
	a := &sh.split
	have := uint32(len(a.parts))
	switch {
	case env.index == 0:
		if sh.tail.over = true; have > 0 || len(sh.awaited) > 0 {
			d.beginAfterCut(sh, env, s, out)
		}
		if env.total == 1 {
			return env.data, nil, refusal
		}
		a.total, a.first, d.splitting = env.total, s.ps, append(d.splitting, sh)
		a.delivered = s.old && sh.wasDelivered(s.ps, s.ps+uint64(env.total)-1)
	case have > 0 && env.index == have && env.total == a.total && (s.ps == a.ps+1 || !s.old && s.ps != 1):
	case s.old:
		sh.notice(out, codec.Resend, "a part of a split message came again without its start, and is skipped")
		if !sh.wasDelivered(s.ps-min(s.ps, uint64(env.index)), s.ps) {
			sh.highest = s.ps                                                   // an earlier run may have delivered it with no flag; see [sequence.deliver]
			sh.tail = tail{afterLoss: true, index: env.index, total: env.total} // its later parts now look new
		}
		return nil, nil, refusal
	case d.skips(&sh.tail, env, s):
		if !d.resumed && !sh.tail.afterLoss {
			sh.notice(out, codec.OrphanParts, "reading began inside a split message, whose remaining parts are skipped")
		}
		return nil, nil, refusal
	default:
		err = fmt.Errorf("part %d of %d of a split message came where part %d was due", env.index, env.total, have)
		return nil, d.giveUp(sh, nil), cmp.Or(refusal, err)
	}

	a.ps, a.size, a.unreadable = s.ps, a.size+len(env.data), 0
	if err := cmp.Or(refusal, d.limits.CheckMessage(a.size)); err != nil {
		return nil, d.giveUp(sh, env.data), err
	}
	if env.index+1 < env.total {
		a.keep(r)
		return nil, nil, nil
	}
	message = a.join(env.data)
	if len(sh.awaited) > 0 {
		d.cameAgain(sh, message)
		d.review(sh, message, true, s, out)
	}
	return message, d.abandon(sh), nil
}

// beginAfterCut settles what the message that env begins means for those that are unfinished.
func (d *protobufDecoder) beginAfterCut(sh *shard, env envelope, s step, out *codec.Output) {
	var notice string
	losses := len(d.losses)
	if len(sh.split.parts) > 0 {
		notice = d.interrupt(sh, s, out)
	}
	d.review(sh, env.data, env.total == 1, s, out)
	if notice != "" && len(d.losses) == losses {
		sh.notice(out, codec.Resend, notice)
	}
}

// noteUnreadable counts a record with no envelope. Once such records may have been all the
// missing parts, no later part will fail in their stead, so it gives up the earlier ones.
func (d *protobufDecoder) noteUnreadable(sh *shard) []codec.Record {
	a := &sh.split
	if len(a.parts) == 0 {
		return nil
	}
	if a.unreadable++; uint64(len(a.parts)+a.unreadable) < uint64(a.total) {
		return nil
	}
	return d.giveUp(sh, nil)
}

// giveUp ends an assembly whose parts are to fail. That failure speaks for its earlier attempts too.
func (d *protobufDecoder) giveUp(sh *shard, last []byte) []codec.Record {
	if len(sh.awaited) > 0 && len(sh.split.parts)+len(last) > 0 {
		d.cameAgain(sh, sh.split.join(last))
	}
	return d.abandon(sh)
}

// join returns the data of the parts so far, and then last.
func (a *assembly) join(last []byte) []byte {
	message := make([]byte, 0, a.size)
	for _, part := range a.parts {
		held, _ := parseEnvelope(part.Value) // it was checked on arrival
		message = append(message, held.data...)
	}
	return append(message, last...)
}

func (a *assembly) keep(r *codec.Record) {
	const overhead = 128
	a.bytes += overhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		a.bytes += overhead + len(h.Key) + len(h.Value)
	}
	a.parts = append(a.parts, r.Clone())
}

// abandon ends a shard's assembly, and returns its parts.
func (d *protobufDecoder) abandon(sh *shard) []codec.Record {
	parts := sh.split.parts
	sh.split = assembly{}
	d.splitting = slices.DeleteFunc(d.splitting, func(other *shard) bool { return other == sh })
	return parts
}

// Held implements [codec.Holder].
func (d *protobufDecoder) Held() (codec.Hold, bool) {
	if len(d.splitting)+len(d.awaiting)+len(d.losses) == 0 {
		return codec.Hold{}, false
	}
	hold := codec.Hold{Offset: math.MaxInt64}
	include := func(offset int64, bytes int, reason string) {
		if hold.Bytes += bytes; offset < hold.Offset {
			hold.Offset, hold.Reason = offset, reason
		}
	}
	for _, sh := range d.splitting {
		include(sh.split.parts[0].Offset, sh.split.bytes, "the rest of a split message")
	}
	for _, sh := range d.awaiting {
		for _, cut := range sh.awaited {
			include(cut.offset, len(cut.data), "a split message that was cut off to be sent again")
		}
	}
	for _, l := range d.losses {
		include(l.offset, len(l.text), "a good record, with which to report a loss")
	}
	return hold, true
}
