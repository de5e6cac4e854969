package txn

import (
	"fmt"
	"slices"
	"time"
)

// cutOff is a transaction that never ended. A producer that restarts sends it again
// before anything newer, so a newer one shows that it is lost.
type cutOff struct {
	shard, name string
	from        int64
	first       string    // as firstChange
	at          time.Time // when it was cut off; all that is resent happened before
}

// followCutOff sees each transaction that is over, in a record with the timestamp at. It describes a loss, if t shows one.
func (a *Assembler) followCutOff(shard string, t *transaction, interrupted bool, at time.Time) (missing string) {
	if len(a.cutOff) == 0 && !interrupted {
		return ""
	}
	first, began := t.firstChange(), t.events[0].Source.Time
	switch again := slices.IndexFunc(a.cutOff, func(c cutOff) bool { return c.shard == shard && c.first == first }); {
	case again >= 0 && !interrupted && !t.headless:
		a.cutOff = slices.Delete(a.cutOff, again, again+1)
	case again < 0 && interrupted:
		if ended := t.events[len(t.events)-1].Source.Time; ended.After(at) {
			at = ended
		}
		a.cutOff = append(a.cutOff, cutOff{shard, t.name(), t.from, first, at})
	}
	passed := func(c cutOff) bool { return c.shard == shard && began.After(c.at) }
	i := slices.IndexFunc(a.cutOff, passed)
	if i < 0 {
		return ""
	}
	name := a.cutOff[i].name
	a.cutOff = slices.DeleteFunc(a.cutOff, passed)
	return fmt.Sprintf("a newer transaction ends, though %s was cut off by a new BEGIN and has not come again", name)
}

// firstChange tells a transaction from others. Not every source gives it an id, or is known to resend the same one.
func (t *transaction) firstChange() string {
	e := &t.events[0]
	return fmt.Sprint(e.Source.Time, e.Op, e.Table, e.Key)
}
