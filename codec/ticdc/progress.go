package ticdc

import (
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// progress is what a partition has shown so far, and decides what is a repeat.
// The state holds all of it, so a restart changes no flag.
//
// A partition is not in timestamp order, so the highest row seen proves nothing. Two
// things prove that a row was sent before: a watermark above it, and a later DDL of its
// table, since TiCDC sends a DDL only after the older rows of its tables.
//
// An application may drop whatever is flagged, so the flags keep two invariants:
//   - A DDL is flagged only if every older row of its tables since its first copy was.
//   - Once a change is let through again, so are the later changes that put it right.
type progress struct {
	shared   bool // several changefeeds write here, so one's progress proves nothing of another's rows
	maxFacts int  // as many as the state has room for

	watermark uint64 // the highest seen
	// suspended says that a change from below the watermark may have been let through
	// again. The watermark then flags nothing until it rises, which ends the resend.
	suspended bool
	// facts are what the DDL that the watermark does not cover has shown, oldest first.
	// Invariant: a DDL's identity precedes the facts about its tables, so it is forgotten first.
	// Invariant: the array is never written twice, so a copy of progress is a snapshot.
	facts []fact
	// newest is the highest timestamp of any DDL, and forgotten of any that facts lacks.
	newest, forgotten uint64
	// exposed is the highest timestamp of a forgotten DDL that an older row may have
	// followed without a flag. The watermark flags no DDL up to there.
	exposed uint64
}

// advance notes a watermark. One that goes back lowers nothing.
func (p *progress) advance(ts uint64, out *codec.Output) {
	switch {
	case p.shared:
		p.watermark = max(p.watermark, ts)
	case ts < p.watermark:
		out.Signal(codec.Signal{Kind: codec.Notice, Notice: codec.Resend, Text: fmt.Sprintf(
			"the watermark went back from %d to %d, as it does when TiCDC restarts, and older changes are flagged as repeats; "+
				"if several changefeeds write to this topic they are not repeats: set ticdc.SharedTopic",
			p.watermark, ts)})
	case ts > p.watermark:
		p.watermark, p.suspended = ts, false
		if passed := func(f fact) bool { return f.ts < ts }; slices.ContainsFunc(p.facts, passed) {
			p.forget(passed)
		}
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

// stamp gives e, which has its Table, its commit timestamp if that is known, and flags a repeat.
func (p *progress) stamp(e *codec.Event, ts uint64) {
	if ts == 0 {
		return
	}
	setCommit(&e.Source, ts)
	if e.Op == codec.DDL && p.ddlRepeats(e, ts) || e.Op != codec.DDL && p.rowRepeats(e.Table, ts) {
		e.Flags |= codec.Repeat
	}
}

// setCommit describes a change by its commit timestamp. That is its order too, since
// TiCDC sends a row once for each transaction, or else as a delete and an insert.
func setCommit(s *codec.Source, ts uint64) {
	s.Sequence, s.Time, s.Order = ts, physical(ts), [2]uint64{ts}
}

// belowWatermark is strict, since more may follow at the watermark's own timestamp.
func (p *progress) belowWatermark(ts uint64) bool { return ts < p.sent() && !p.suspended }

func (p *progress) rowRepeats(table codec.Name, ts uint64) bool {
	switch {
	case p.belowWatermark(ts):
		return true
	case ts >= p.newest:
		return false
	case p.knowsLater(ts, certainKeys(table)):
		if !p.shared {
			return true
		}
		p.forgetAll()
	case p.knowsLater(ts, possibleKeys(table)):
		p.forgetAll()
	}
	if ts < p.forgotten {
		p.exposed = p.forgotten
		p.forget(func(f fact) bool { return ts < f.ts && f.ts <= p.exposed })
	}
	return false
}

func (p *progress) ddlRepeats(e *codec.Event, ts uint64) bool {
	id := fact{ts, identityKey(e)}
	p.newest = max(p.newest, ts)
	switch {
	case slices.Contains(p.facts, id):
		return true
	case p.belowWatermark(ts) && ts > p.exposed:
		p.forgotten = max(p.forgotten, ts)
		return true
	}
	// If this DDL is an old one, it undoes the later changes of its tables, which must come through too.
	keys, unnamed := tableKeys(e)
	if ts < p.sent() || ts < p.newest && (ts <= p.forgotten || unnamed || p.knowsLaterOf(e, ts)) {
		p.forgetAll()
		p.suspended = p.suspended || ts < p.sent()
	}
	p.remember(id, keys)
	return false
}

// untimedDelete notes a delete with no timestamp. It may be a repeat of any age,
// so nothing that is known so far may flag the changes that undo it.
func (p *progress) untimedDelete() {
	p.forgetAll()
	p.suspended, p.exposed = true, p.newest
}

// knowsLater reports whether a DDL after ts left a fact under one of the keys.
func (p *progress) knowsLater(ts uint64, keys [2]uint64) bool {
	return slices.ContainsFunc(p.facts, func(f fact) bool { return f.ts > ts && (f.key == keys[0] || f.key == keys[1]) })
}

// knowsLaterOf reports whether a DDL after ts may have acted on a table of the DDL e.
func (p *progress) knowsLaterOf(e *codec.Event, ts uint64) bool {
	return slices.ContainsFunc(append(e.DDL.Names(), e.Table), func(n codec.Name) bool {
		return p.knowsLater(ts, certainKeys(n)) || p.knowsLater(ts, possibleKeys(n))
	})
}

// remember adds a DDL's identity and the keys of its tables, and forgets the oldest facts that do not fit.
func (p *progress) remember(id fact, tables []uint64) {
	facts := slices.DeleteFunc(slices.Clone(p.facts), func(f fact) bool { return f.ts <= id.ts && slices.Contains(tables, f.key) })
	facts = append(facts, id)
	for _, key := range tables {
		facts = append(facts, fact{id.ts, key})
	}
	extra := max(len(facts)-p.maxFacts, 0)
	for _, f := range facts[:extra] {
		p.forgotten = max(p.forgotten, f.ts)
	}
	p.facts = slices.Clone(facts[extra:])
}

func (p *progress) forget(unwanted func(fact) bool) {
	var kept []fact
	for _, f := range p.facts {
		if unwanted(f) {
			p.forgotten = max(p.forgotten, f.ts)
		} else {
			kept = append(kept, f)
		}
	}
	p.facts = kept
}

func (p *progress) forgetAll() { p.facts, p.forgotten = nil, p.newest }

// physical returns the time in a TSO, whose low 18 bits are a counter.
func physical(ts uint64) time.Time {
	if ts == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(ts >> 18)).UTC()
}
