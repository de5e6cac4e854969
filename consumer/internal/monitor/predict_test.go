package monitor

import (
	"testing"
	"time"
)

// A producer writes 100 offsets of 1 KB a second, and the consumer reads some of
// them, in steps of ten seconds. The clock is simulated.
func TestForecastMatchesASimulatedPurge(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		read   int64
		bySize bool
	}{
		"by age":           {Limits{Age: time.Hour, Bytes: -1, Tombstones: -1}, 40, false},
		"by size":          {Limits{Age: -1, Bytes: 200e6, Tombstones: -1}, 40, true},
		"size comes first": {Limits{Age: time.Hour, Bytes: 200e6, Tombstones: -1}, 70, true},
		"age comes first":  {Limits{Age: time.Hour, Bytes: 900e6, Tombstones: -1}, 0, false},
	} {
		var h history
		var first prediction
		var warned int64
		for now := int64(5); ; now += 5 {
			next := now / 10 * 10 * c.read
			s := sample{At: time.Unix(now, 0), End: 100 * now, Next: next, Oldest: time.UnixMilli(10 * next), BytesPerOffset: 1000}
			if r := h.predict(s, c.limits); warned == 0 && r.Headroom < 0.5 {
				first, warned = r, now
			}
			if c.limits.Age > 0 && s.At.Sub(s.Oldest) > c.limits.Age || c.limits.Bytes > 0 && (s.End-s.Next)*1000 > c.limits.Bytes {
				actual := time.Duration(now-warned) * time.Second
				if (first.TimeLeft-actual).Abs() > actual/20 || (first.Limit == bySize) != c.bySize || first.CatchUp != Never || !first.Complete {
					t.Errorf("%s: %+v, and the purge came after %v", name, first, actual)
				}
				break
			}
		}
	}
}

func TestCatchingUp(t *testing.T) {
	var h history
	var r prediction
	for now := range int64(11) {
		next := 300 * now
		r = h.predict(sample{At: time.Unix(100+now, 0), End: 10_000 + 100*now, Next: next, Oldest: time.UnixMilli(10 * next)}, Limits{Age: time.Hour, Bytes: -1, Tombstones: -1})
	}
	if r.TimeLeft != Never || r.CatchUp.Round(time.Second) != 40*time.Second {
		t.Errorf("%+v", r)
	}
}

func TestUnknownLimitsAreLearntFromPurges(t *testing.T) {
	var h history
	for i, start := range []int64{0, 100, 200} {
		r := h.predict(sample{At: time.Unix(int64(i), 0), Start: start, End: start + 1000, Next: 300}, Limits{})
		if r.Complete || (r.Headroom < 0.5) != (i == 2) || (r.TimeLeft == Unknown) != (i < 2) {
			t.Errorf("after %d purges: %+v", i, r)
		}
	}
}

func TestCompactionCountsFromWhenTheLogLastEndedAtTheCommit(t *testing.T) {
	now := time.Unix(1e6, 0)
	s := sample{At: now, End: 10, Next: 5, Oldest: now.Add(-time.Minute), Since: now.Add(-40 * time.Minute)}
	r := new(history).predict(s, Limits{Age: 2 * time.Hour, Bytes: -1, Tombstones: time.Hour})
	if r.Limit != byCompaction || r.TimeLeft != 20*time.Minute || !r.Complete {
		t.Errorf("%+v", r)
	}
	if r := new(history).predict(s, Limits{Age: -1, Bytes: -1}); r.Complete {
		t.Errorf("with delete.retention.ms unknown: %+v", r)
	}
}
