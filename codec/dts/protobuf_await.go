package dts

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
)

// cutMessage is a split message whose last parts did not come before another message began.
//
// A task that dies sends again from its last checkpoint, so the message should come again,
// after others. Until it does, no commit may pass it. Tencent does not say what numbers
// a resend has, in ps or in seqId, so the message is known by its other contents.
type cutMessage struct {
	data        []byte // of the parts that came
	start       entryStart
	offset      int64 // of the first part
	have, total int
	// dueAt is the ps of the first part if the producer went back to before that, or else 0.
	dueAt uint64
	// checkpoints counts the shard's, since the last sign that the producer was still behind the message.
	checkpoints int
}

const (
	// patience is the count of checkpoints at which a message is given up. They come
	// every 10 seconds, and a resend covers the time between two.
	patience = 6
	// maxAwaited bounds a shard's list. Each restart of the task adds at most one.
	maxAwaited = 64
)

// interrupt ends the shard's unfinished message, because another begins, and awaits it if
// it was never delivered. It returns the notice to raise unless that turns out to be a loss.
func (d *protobufDecoder) interrupt(sh *shard, s step, out *codec.Output) string {
	a := sh.split
	d.abandon(sh)
	if !a.delivered {
		cut := &cutMessage{data: a.join(nil), offset: a.parts[0].Offset, have: len(a.parts), total: int(a.total)}
		if cut.start = firstEntry(cut.data); s.old && s.ps < a.first {
			cut.dueAt = a.first
		}
		sh.addGap(a.first, a.ps)
		d.await(sh, cut, out)
	}
	sh.restartPatience()
	return fmt.Sprintf("the producer began again after %d parts of the split message from offset %d", len(a.parts), a.parts[0].Offset)
}

func (d *protobufDecoder) await(sh *shard, cut *cutMessage, out *codec.Output) {
	for _, earlier := range sh.awaited {
		if earlier.start.begins(cut.start) { // another attempt, which came at least as far
			cut.offset = earlier.offset
			*earlier = *cut
			return
		}
		if cut.start.begins(earlier.start) {
			return
		}
	}
	if len(sh.awaited) == maxAwaited {
		oldest := sh.awaited[0]
		d.loseAwaited(sh, out, func(c *cutMessage) bool { return c == oldest })
	}
	if len(sh.awaited) == 0 {
		d.awaiting = append(d.awaiting, sh)
	}
	sh.awaited = append(sh.awaited, cut)
}

func (sh *shard) restartPatience() {
	for _, cut := range sh.awaited {
		cut.checkpoints = 0
	}
}

// review gives up the awaited messages that the producer has passed, going by data,
// which is a whole message or its first part.
func (d *protobufDecoder) review(sh *shard, data []byte, whole bool, s step, out *codec.Output) {
	for next := range entryStarts(data) {
		d.loseAwaited(sh, out, func(cut *cutMessage) bool {
			switch order, known := next.compare(&cut.start); {
			case known && order > 0 && next.kind <= kindCommit && s.ps >= cut.dueAt: // a change, a BEGIN or a COMMIT
				return true
			case known && order <= 0 && next.kind != kindHeartbeat:
				cut.checkpoints = 0
			case whole && next.kind == kindCheckpoint:
				cut.checkpoints++
			}
			return cut.checkpoints >= patience
		})
	}
}

func (d *protobufDecoder) loseAwaited(sh *shard, out *codec.Output, lost func(*cutMessage) bool) {
	d.stopAwaiting(sh, func(cut *cutMessage) bool {
		if !lost(cut) {
			return false
		}
		d.lose(out, cut.offset, fmt.Sprintf("the split message from offset %d ends after %d of its %d parts%s, "+
			"and the producer has gone on without sending it again; compare with the source", cut.offset, cut.have, cut.total, sh.label()))
		return true
	})
}

func (d *protobufDecoder) stopAwaiting(sh *shard, done func(*cutMessage) bool) {
	if len(sh.awaited) == 0 {
		return
	}
	if sh.awaited = slices.DeleteFunc(sh.awaited, done); len(sh.awaited) == 0 {
		d.awaiting = slices.DeleteFunc(d.awaiting, func(other *shard) bool { return other == sh })
	}
}

// cameAgain ends the wait for the message that data holds, or that data is as much of as will ever be read.
func (d *protobufDecoder) cameAgain(sh *shard, data []byte) {
	start := firstEntry(data)
	d.stopAwaiting(sh, func(cut *cutMessage) bool {
		return cut.start.begins(start) || start.begins(cut.start) || bytes.HasPrefix(data, cut.data)
	})
}
