package pipeline

import (
	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/txn"
)

// transactionEvent gives one event, which ends at point, to its transaction, or delivers it if it has none.
func (p *Pipeline) transactionEvent(rec *codec.Record, one []codec.Event, point checkpoint.Point) error {
	e := &one[0]
	taken, outcome, err := p.txns.Event(e, rec.Time)
	if err != nil {
		return p.placed(err)
	}
	if err := p.transactionOutcome(outcome, checkpoint.Point{Offset: point.Offset, Events: point.Events - 1}); err != nil || taken {
		return err
	}
	p.apart = point
	return p.deliver(one, point)
}

// transactionOutcome acts on the end of a transaction, if there was one, at point.
func (p *Pipeline) transactionOutcome(o *txn.Outcome, point checkpoint.Point) error {
	if o == nil {
		return nil
	}
	if o.Missing != "" {
		if err := p.missing(point.Offset, o.Missing); err != nil {
			return err
		}
	}
	if o.Notice != "" {
		p.notify(NoticeTransaction, o.From, o.Notice)
	}
	if len(o.Deliver) == 0 {
		return nil
	}
	if p.Pending() {
		p.batch.bytes += o.Bytes
	}
	point.PastEnd = point == p.apart
	return p.deliver(o.Deliver, point)
}

// Rollbacks follows the transactions whose rows are not held back. Nothing undoes those of one that is rolled back.
type Rollbacks struct {
	Events   uint64            // counts all that were admitted
	atMarker map[string]uint64 // that count at each shard's last marker
}

// UndoesRows sees each marker, and reports a rollback that may have had rows.
func (r *Rollbacks) UndoesRows(s *codec.Signal) bool {
	before, known := r.atMarker[s.Shard]
	if r.atMarker == nil {
		r.atMarker = map[string]uint64{}
	}
	r.atMarker[s.Shard] = r.Events
	return s.Kind == codec.Rollback && (!known || before != r.Events)
}
