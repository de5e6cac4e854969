package dts

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
)

// assembly is a split message that has not ended. It grows by what arrives, and
// never by what is declared.
type assembly struct {
	parts []codec.Record // copies, so that they keep no fetch buffer alive
	total uint32
	ps    uint64 // of the last part
	size  int    // of the message so far
	bytes int    // of memory
}

// tail follows the parts of the one message whose start may rightly be unread: the
// message that reading began inside, or that a reported gap cut into.
type tail struct {
	over         bool   // a later message has begun, so no part may lack its start
	afterLoss    bool   // it follows a gap
	index, total uint32 // of the last part that was skipped; zero before the first
}

// skips reports whether env, whose start was not read, is a part of that message.
func (d *protobufDecoder) skips(t *tail, env envelope, s step) bool {
	switch {
	case t.over, d.fromZero && !t.afterLoss:
		return false
	case s.ps > 0 && s.ps <= uint64(env.index): // the producer has not numbered enough records for its start
		return false
	case t.total > 0 && (env.total != t.total || env.index <= t.index):
		return false
	}
	t.index, t.total = env.index, env.total
	return true
}

// interrupt gives up the shard's unfinished message, because env begins another.
// Only an old number or the same first part shows that it is being sent again.
func (d *protobufDecoder) interrupt(sh *shard, env envelope, s step, out *codec.Output) {
	total := sh.split.total
	parts := d.abandon(sh)
	first, _ := parseEnvelope(parts[0].Value) // it was checked on arrival
	if s.seen || env.total == total && bytes.Equal(env.data, first.data) {
		sh.notice(out, codec.Resend, fmt.Sprintf(
			"the producer began again before it had finished the split message from offset %d, whose %d parts are dropped", parts[0].Offset, len(parts)))
		return
	}
	d.lose(out, fmt.Sprintf("the split message from offset %d ends after %d of its %d parts%s, and nothing shows that it will be sent again; "+
		"compare with the source", parts[0].Offset, len(parts), total, sh.label()))
}

// assemble returns the message that r holds or completes, if any, and the
// earlier parts that the decoder no longer holds.
func (d *protobufDecoder) assemble(r *codec.Record, env envelope, s step, out *codec.Output) (message []byte, parts []codec.Record, err error) {
	sh := d.shard
	a := &sh.split
	have := uint32(len(a.parts))
	switch {
	case env.index == 0:
		if sh.tail.over = true; have > 0 {
			d.interrupt(sh, env, s, out)
		}
		if env.total == 1 {
			return env.data, nil, nil
		}
		a.total, d.splitting = env.total, append(d.splitting, sh)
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
	if len(d.splitting) == 0 {
		return codec.Hold{}, false
	}
	hold := codec.Hold{Offset: d.splitting[0].split.parts[0].Offset, Reason: "the rest of a split message"}
	for _, sh := range d.splitting {
		hold.Bytes += sh.split.bytes
	}
	return hold, true
}
