package txn

import (
	"fmt"
	"time"
)

// markerWithin is how long checkpoints may go on, with no marker and no more of one transaction's rows.
const markerWithin = 20 * time.Second

// markerCheck notices a partition that has rows and no transaction markers.
type markerCheck struct {
	fromZero   bool // reading began at the very start, so it cannot have missed a BEGIN
	found      bool
	firstRow   int64     // the offset of a row that came before any marker, or -1
	quietSince time.Time // the timestamp of the first checkpoint since then, or zero
}

func (m *markerCheck) seen() { m.found, m.firstRow = true, -1 }

// row notes a row in a transaction that began at offset from. With sameID, it names that transaction too.
func (m *markerCheck) row(from int64, sameID bool) error {
	if m.found {
		return nil
	}
	if m.firstRow < 0 {
		m.firstRow = from
	}
	if sameID {
		m.quietSince = time.Time{}
	}
	if m.fromZero {
		return m.check()
	}
	return nil
}

func (m *markerCheck) check() error {
	if m.firstRow < 0 {
		return nil
	}
	return fmt.Errorf("rows from offset %d on have no BEGIN, so their transactions cannot be told apart; "+
		"have the producer send transaction markers to every partition, or turn WholeTransactions off", m.firstRow)
}

// CheckpointMessage takes a checkpoint's timestamp. It fails once those have followed rows for long, and no marker has.
func (a *Assembler) CheckpointMessage(at time.Time) error {
	switch m := &a.markers; {
	case m.firstRow < 0:
	case m.quietSince.IsZero():
		m.quietSince = at
	case at.Sub(m.quietSince) >= markerWithin:
		return m.check()
	}
	return nil
}

// End fails if the partition has shown rows and no marker.
func (a *Assembler) End() error { return a.markers.check() }
