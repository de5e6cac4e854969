package txn

import "fmt"

// markerWithin is how many checkpoints may pass, with no marker and no more of one transaction's rows.
const markerWithin = 3

// markerCheck notices a partition that has rows and no transaction markers.
type markerCheck struct {
	fromZero    bool // reading began at the very start, so it cannot have missed a BEGIN
	found       bool
	firstRow    int64 // the offset of a row that came before any marker, or -1
	checkpoints int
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
		m.checkpoints = 0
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

// CheckpointMessage fails once several have followed rows, and no marker has.
func (a *Assembler) CheckpointMessage() error {
	if m := &a.markers; m.firstRow >= 0 {
		if m.checkpoints++; m.checkpoints >= markerWithin {
			return m.check()
		}
	}
	return nil
}

// End fails if the partition has shown rows and no marker.
func (a *Assembler) End() error { return a.markers.check() }
