package dts

import (
	"bytes"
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

// interrupt ends the shard's unfinished message, because env begins another. Only
// the same message, or an old number, shows that the producer has gone back.
func (d *protobufDecoder) interrupt(sh *shard, env envelope, s step, out *codec.Output) {
	cut := sh.split
	d.abandon(sh)
	switch {
	case cut.beginsAgain(env, s):
	case s.seen && cut.first+uint64(cut.total)-1 <= sh.highest: // it was itself a resend, of a message that had ended
	case s.seen && sh.awaited.parts == nil:
		sh.awaited, d.awaiting = cut, append(d.awaiting, sh)
	default:
		d.lose(out, cut.unfinished(sh))
		return
	}
	sh.notice(out, codec.Resend, fmt.Sprintf(
		"the producer began again after %d parts of the split message from offset %d", len(cut.parts), cut.parts[0].Offset))
}

// await checks the message that env begins against the one that the shard awaits.
// A new number on any other shows that the producer has passed it.
func (d *protobufDecoder) await(sh *shard, env envelope, s step, out *codec.Output) {
	switch {
	case sh.awaited.beginsAgain(env, s):
		d.stopAwaiting(sh)
	case !s.seen:
		d.lose(out, sh.awaited.unfinished(sh))
		d.stopAwaiting(sh)
	}
}

func (d *protobufDecoder) stopAwaiting(sh *shard) {
	sh.awaited = assembly{}
	d.awaiting = slices.DeleteFunc(d.awaiting, func(other *shard) bool { return other == sh })
}

// beginsAgain reports whether the first part env is a's own, by its number or its bytes.
func (a *assembly) beginsAgain(env envelope, s step) bool {
	first, _ := parseEnvelope(a.parts[0].Value) // it was checked on arrival
	return env.total == a.total && (s.seen && s.ps == a.first || bytes.Equal(env.data, first.data))
}

// unfinished describes the loss of a.
func (a *assembly) unfinished(sh *shard) string {
	return fmt.Sprintf("the split message from offset %d ends after %d of its %d parts%s, and nothing shows that it will be sent again; "+
		"compare with the source", a.parts[0].Offset, len(a.parts), a.total, sh.label())
}

// assemble returns the message that r holds or completes, if any, and the
// earlier parts that the decoder no longer holds.
func (d *protobufDecoder) assemble(r *codec.Record, env envelope, s step, out *codec.Output) (message []byte, parts []codec.Record, err error) {
	sh := d.shard
	a := &sh.split
	have := uint32(len(a.parts))
	switch {
	case env.index == 0:
		if sh.tail.over = true; sh.awaited.parts != nil {
			d.await(sh, env, s, out)
		}
		if have > 0 {
			d.interrupt(sh, env, s, out)
		}
		if env.total == 1 {
			return env.data, nil, nil
		}
		a.total, a.first, d.splitting = env.total, s.ps, append(d.splitting, sh)
	case have > 0 && env.index == have && env.total == a.total && (s.ps == a.ps+1 || !s.seen && s.ps != 1):
	case s.seen:
		sh.notice(out, codec.Resend, "a part of a split message came again without its start, and is skipped")
		return nil, nil, nil
	case d.skips(&sh.tail, env, s):
		if !d.resumed && !sh.tail.afterLoss {
			sh.notice(out, codec.OrphanParts, "reading began inside a split message, whose remaining parts are skipped")
		}
		return nil, nil, nil
	default:
		err = fmt.Errorf("part %d of %d of a split message came where part %d was due", env.index, env.total, have)
		return nil, d.abandon(sh), err
	}

	a.ps, a.size = s.ps, a.size+len(env.data)
	if err := d.limits.CheckMessage(a.size); err != nil {
		return nil, d.abandon(sh), err
	}
	if env.index+1 < env.total {
		a.keep(r)
		return nil, nil, nil
	}
	message = make([]byte, 0, a.size)
	for _, part := range a.parts {
		held, _ := parseEnvelope(part.Value) // it was checked on arrival
		message = append(message, held.data...)
	}
	return append(message, env.data...), d.abandon(sh), nil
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
	if len(d.splitting)+len(d.awaiting) == 0 {
		return codec.Hold{}, false
	}
	hold := codec.Hold{Offset: math.MaxInt64}
	include := func(a *assembly, reason string) {
		if hold.Bytes += a.bytes; a.parts[0].Offset < hold.Offset {
			hold.Offset, hold.Reason = a.parts[0].Offset, reason
		}
	}
	for _, sh := range d.splitting {
		include(&sh.split, "the rest of a split message")
	}
	for _, sh := range d.awaiting {
		include(&sh.awaited, "a split message that was cut off to be sent again")
	}
	return hold, true
}
