package barrier

import (
	"hash/crc32"
	"slices"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// keptTables is how many of a DDL's tables a mark names.
const keptTables = 4

// Place follows one partition past the DDLs that have run. It needs no lock.
type Place struct {
	id     int32
	stored bool

	// own is the history as far as this partition has come. While that is less than the
	// topic's, ahead is the topic's, and all that the partition reads was once durable.
	own   checkpoint.Aligned
	ahead *checkpoint.Aligned
	// passed holds own as it was after each DDL that a pending checkpoint may follow.
	passed []passage

	watermark, newest uint64

	points []checkpoint.Point // as in Barrier, or nil once every partition has passed them
}

type passage struct {
	offset  int64
	history checkpoint.Aligned
}

// Verdict is what becomes of an event.
type Verdict int

// The verdicts.
const (
	Deliver Verdict = iota
	Skip            // it was delivered before a DDL that has run since
	TooLate         // it was not, though that DDL has run
)

// Place returns the place of a partition that entered at mark, once all have gathered.
// With stored, its sink keeps a position, which covers every row that it has taken.
func (b *Barrier) Place(id int32, mark checkpoint.Mark, stored bool) *Place {
	s, history := &b.seats[id], b.History()
	p := &Place{id: id, stored: stored, own: history, watermark: s.watermark, newest: s.newest}
	var own checkpoint.Aligned
	if mark.Aligned != nil {
		own = checkpoint.Aligned{Count: mark.Aligned.Count, DDLs: mark.Aligned.DDLs}
	}
	if n := len(history.DDLs); n > 0 && own.Count < history.Count {
		if last := history.DDLs[n-1]; id < last.Partitions && p.watermark <= last.Sequence {
			p.own, p.ahead = own, &history
		}
	}
	for i, point := range b.points {
		if i < len(b.seats) && point.After(checkpoint.Point{Offset: b.seats[i].start}) {
			p.points = b.points
		}
	}
	return p
}

// MustJoin reports whether a partition that begins at offset, with no history, may lack a DDL that the others have.
func (b *Barrier) MustJoin(p *Place, offset int64) bool {
	return len(b.seats) > 1 && (p.id > 0 || offset > 0 || p.ahead != nil)
}

// Join notes the timestamp at which the partition joins. DDLs before it ran without this partition.
func (p *Place) Join(at uint64, history checkpoint.Aligned) {
	if !p.isBehindAt(at) {
		p.own, p.ahead = history, nil
	}
}

func (p *Place) isBehindAt(at uint64) bool {
	return p.ahead != nil && slices.ContainsFunc(p.ahead.DDLs, func(d checkpoint.DDL) bool { return at <= d.Sequence })
}

// Row judges a row that no position covers, and that is not flagged as a repeat. It ends at point.
func (p *Place) Row(e *codec.Event, point checkpoint.Point) Verdict {
	at := e.Source.Sequence
	if p.underPoints(point) || p.isBehindAt(at) {
		if p.stored {
			return TooLate
		}
		return Skip
	}
	verdict := p.older(at, func(ran checkpoint.DDL) bool { return touches(ran, e.Table) })
	if verdict == Deliver {
		p.newest = max(p.newest, at)
	}
	return verdict
}

// older judges an event that may be older than a DDL of its table. The producer
// sends a DDL only after all such events, so one that follows it is a resend.
func (p *Place) older(at uint64, sameTable func(checkpoint.DDL) bool) Verdict {
	for _, ran := range p.own.DDLs {
		switch {
		case at == 0 || at >= ran.Sequence || !sameTable(ran):
		case ran.Crossed:
			return TooLate
		default:
			return Skip
		}
	}
	return Deliver
}

// DDL judges a DDL as Row does a row. With arrived, the stored position is just before it.
func (p *Place) DDL(id checkpoint.DDL, point checkpoint.Point, arrived bool) Verdict {
	if p.ahead == nil {
		if p.underPoints(point) || slices.ContainsFunc(p.own.DDLs, id.Is) {
			return Skip
		}
		return p.older(id.Sequence, func(ran checkpoint.DDL) bool {
			return slices.ContainsFunc(id.Tables, func(table uint32) bool { return slices.Contains(ran.Tables, table) })
		})
	}
	last := p.ahead.DDLs[len(p.ahead.DDLs)-1]
	ran := id.Sequence <= last.Sequence || slices.ContainsFunc(p.ahead.DDLs, id.Is)
	if !ran || id.Is(last) {
		p.PassDDL(point.Offset, *p.ahead)
	}
	switch {
	case !ran:
		return Deliver
	case p.stored && !arrived:
		return TooLate
	}
	return Skip
}

// PassDDL notes that the partition is past the DDL at offset, and all others in history.
func (p *Place) PassDDL(offset int64, history checkpoint.Aligned) {
	p.own, p.ahead = history, nil
	if len(p.passed) == maxPassages {
		p.passed = slices.Delete(p.passed, 0, 1)
	}
	p.passed = append(p.passed, passage{offset, history})
}

// maxPassages bounds memory while no checkpoint comes.
const maxPassages = 1024

// PassWatermark notes a watermark with nothing held back before it. History is the barrier's.
func (p *Place) PassWatermark(watermark uint64, history checkpoint.Aligned) {
	p.watermark = max(p.watermark, watermark)
	if p.ahead == nil || watermark > p.ahead.DDLs[len(p.ahead.DDLs)-1].Sequence {
		p.own, p.ahead = history, nil
	}
}

// Newest returns the highest timestamp of a row that was to be delivered.
func (p *Place) Newest() uint64 { return p.newest }

// Record writes into mark how far the partition has come now.
func (p *Place) Record(mark *checkpoint.Mark) {
	mark.Aligned = &checkpoint.Aligned{Count: p.own.Count, DDLs: p.own.DDLs, Watermark: p.watermark, Newest: p.newest}
	if mark.Barrier = nil; p.own.Count == 0 {
		mark.Barrier = p.points
	}
}

// Complete adds to a mark that is due the DDLs before it that were still held back when it was made.
func (p *Place) Complete(mark *checkpoint.Mark) {
	aligned := *mark.Aligned
	for len(p.passed) > 0 && p.passed[0].offset < mark.Offset {
		if history := p.passed[0].history; history.Count > aligned.Count || aligned.Count == 0 {
			aligned.Count, aligned.DDLs = history.Count, history.DDLs
		}
		p.passed = p.passed[1:]
	}
	mark.Aligned = &aligned
}

func (p *Place) underPoints(point checkpoint.Point) bool {
	return int(p.id) < len(p.points) && !point.After(p.points[p.id])
}

// Identify returns the identity of the DDL e. It is stored, so it must never change.
func Identify(e *codec.Event) checkpoint.DDL {
	id := checkpoint.DDL{Sequence: e.Source.Sequence, Sum: sum(e.Table.Database, e.Table.Table, e.DDL.SQL)}
	for _, name := range e.DDL.Names() {
		// Other statements on a database need not wait for its rows.
		if len(id.Tables) < keptTables && (name.Table != "" || e.DDL.Kind == ddl.DropDatabase) {
			id.Tables = append(id.Tables, sum(name.Database, name.Table))
		}
	}
	return id
}

func touches(id checkpoint.DDL, table codec.Name) bool {
	return slices.Contains(id.Tables, sum(table.Database, table.Table)) || slices.Contains(id.Tables, sum(table.Database, ""))
}

func sum(parts ...string) uint32 {
	var text []byte
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	return crc32.ChecksumIEEE(text)
}
