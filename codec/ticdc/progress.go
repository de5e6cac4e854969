package ticdc

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// progress is what a partition has shown so far, and decides what is a repeat.
// The state holds all of it, so a restart changes no flag.
type progress struct {
	watermark uint64 // the highest seen
	shared    bool   // several changefeeds write here, so the watermark proves nothing
	// ddls are the schema changes that the watermark does not cover, oldest first.
	// Invariant: the array is never written twice, so a copy of progress is a snapshot.
	ddls []ddlID
}

// ddlID identifies a schema change.
type ddlID struct {
	ts   uint64
	hash uint64 // of its database, table and SQL
}

// The state is a version, the watermark, and each ddlID, in big-endian order.
const (
	stateVersion = 1
	stateHead    = 1 + 8
	ddlIDBytes   = 16
	maxDDLs      = (codec.MaxStateBytes - stateHead) / ddlIDBytes
)

func restoreProgress(state []byte, shared bool) progress {
	if len(state) < stateHead || len(state) > codec.MaxStateBytes ||
		state[0] != stateVersion || (len(state)-stateHead)%ddlIDBytes != 0 {
		return progress{shared: shared}
	}
	p := progress{watermark: binary.BigEndian.Uint64(state[1:]), shared: shared}
	for id := range slices.Chunk(state[stateHead:], ddlIDBytes) {
		p.ddls = append(p.ddls, ddlID{binary.BigEndian.Uint64(id), binary.BigEndian.Uint64(id[8:])})
	}
	return p
}

// State implements [codec.Stateful].
func (p *progress) State() []byte {
	if p.watermark == 0 && len(p.ddls) == 0 {
		return nil
	}
	state := append(make([]byte, 0, stateHead+len(p.ddls)*ddlIDBytes), stateVersion)
	state = binary.BigEndian.AppendUint64(state, p.watermark)
	for _, id := range p.ddls {
		state = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(state, id.ts), id.hash)
	}
	return state
}

// newest returns a copy of p with at most n schema changes. Forgetting the older ones
// can only leave a repeat unflagged, but [progress.untimed] guards rows, so it stays.
func (p *progress) newest(n int) progress {
	kept := *p
	if extra := len(p.ddls) - n; extra > 0 {
		kept.ddls = slices.Clone(p.ddls[extra:])
		if slices.Contains(p.ddls[:extra], p.untimed()) {
			kept.ddls[0] = p.untimed()
		}
	}
	return kept
}

// advance notes a watermark. One that goes back lowers nothing.
func (p *progress) advance(ts uint64, out *codec.Output) {
	if p.shared {
		p.watermark = max(p.watermark, ts)
		return
	}
	if ts < p.watermark {
		out.Signal(codec.Signal{Kind: codec.Notice, Notice: codec.Resend, Text: fmt.Sprintf(
			"the watermark went back from %d to %d, as it does when TiCDC restarts, and older changes are flagged as repeats; "+
				"if several changefeeds write to this topic they are not repeats: set ticdc.SharedTopic",
			p.watermark, ts)})
		return
	}
	p.watermark = ts
	if passed := func(id ddlID) bool { return id.ts < ts }; slices.ContainsFunc(p.ddls, passed) {
		p.ddls = slices.DeleteFunc(slices.Clone(p.ddls), passed)
	}
}

func (p *progress) checkpoint() codec.Signal {
	return codec.Signal{Kind: codec.Checkpoint, Watermark: p.sent(), Time: physical(p.watermark)}
}

// sent returns the timestamp below which every change has been sent.
func (p *progress) sent() uint64 {
	if p.shared {
		return 0
	}
	return p.watermark
}

// stamp gives e its commit timestamp, if that is known, and flags a repeat.
//
// Only the watermark proves that a row was sent before. A partition is not in
// timestamp order, so the highest row seen proves nothing; and more may follow
// at the watermark's own timestamp.
func (p *progress) stamp(e *codec.Event, ts uint64) {
	if ts == 0 {
		return
	}
	e.Source.Sequence, e.Source.Time = ts, physical(ts)
	if ts < p.sent() && (e.Op == codec.DDL || !slices.Contains(p.ddls, p.untimed())) || e.Op == codec.DDL && p.seen(ts, e) {
		e.Flags |= codec.Repeat
	}
}

// seen reports whether the schema change e is known, and makes it so.
func (p *progress) seen(ts uint64, e *codec.Event) bool {
	var text []byte
	for _, s := range [...]string{e.Table.Database, e.Table.Table, e.DDL.SQL} {
		text = appendPart(text, s)
	}
	sum := sha256.Sum256(text)
	return p.note(ddlID{ts, binary.BigEndian.Uint64(sum[:])})
}

// untimed stands among the schema changes for a delete with no timestamp. Such a
// delete may be a repeat, and the rows that undo it must then not be dropped. So
// no row is flagged after it until the watermark rises.
func (p *progress) untimed() ddlID { return ddlID{ts: p.watermark} }

// note reports whether id is known, and makes it so.
func (p *progress) note(id ddlID) bool {
	if slices.Contains(p.ddls, id) {
		return true
	}
	p.ddls = slices.Concat(p.newest(maxDDLs-1).ddls, []ddlID{id})
	return false
}

// physical returns the time in a TSO, whose low 18 bits are a counter.
func physical(ts uint64) time.Time {
	if ts == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(ts >> 18)).UTC()
}
