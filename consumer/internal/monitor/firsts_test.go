package monitor

import (
	"testing"
	"time"
)

func TestFirstRecordsErrOnTheOldSide(t *testing.T) {
	var firsts FirstRecords
	for offset := range int64(10 * maxFirsts) {
		firsts.Expect(2*offset, 0, 0) // the commit never moves
		firsts.Note(2*offset+1, time.Unix(offset, 0))
	}
	for offset := range int64(10 * maxFirsts) {
		if got := firsts.At(2*offset, 0, Fetched{}); !got.Found || got.Time.Unix() > offset || got.Offset > 2*offset+1 || len(firsts) > maxFirsts {
			t.Fatalf("from %d it gave %+v, of %d", 2*offset, got, len(firsts))
		}
	}
	if firsts.Expect(9000, 0, 9000); firsts.At(9000, 9002, Fetched{}) != (FirstRecord{From: 9000, Offset: 9002}) || len(firsts) > 2 {
		t.Errorf("after a commit it holds %+v", firsts)
	}
}
