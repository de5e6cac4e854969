package monitor

import (
	"testing"
	"time"
)

var orders = Partition{Topic: "orders"}

func brokerKeeps(age time.Duration) Topic {
	return Topic{Broker: Retention{Age: age, PartitionBytes: -1}, Tombstones: -1, Answered: true}
}

func aged(offset int64, age time.Duration) FirstRecord {
	return FirstRecord{From: offset, Offset: offset, Found: true, Time: began.Add(-age)}
}

func TestRiskIsGraded(t *testing.T) {
	const minute = time.Minute
	hour, compacted := brokerKeeps(time.Hour), brokerKeeps(-1)
	compacted.Tombstones = minute
	for name, c := range map[string]struct {
		topic   Topic
		restart Restart
		first   FirstRecord
		want    Risk
		text    string
	}{
		"nothing unread":      {Topic{}, Restart{}, FirstRecord{From: 20, Offset: 20}, RiskNone, "not at risk"},
		"half is left":        {hour, Restart{}, aged(15, 30*minute), RiskNone, "in about 30 minutes, by age"},
		"less than half":      {hour, Restart{}, aged(15, 31*minute), RiskWarning, "in about 29 minutes, by age, unless its commit moves"},
		"less than a tenth":   {hour, Restart{}, aged(15, 55*minute), RiskCritical, "in about 5 minutes"},
		"past the limit":      {hour, Restart{}, aged(15, 61*minute), RiskCritical, "at any moment"},
		"purged":              {hour, Restart{}, FirstRecord{From: 9, Offset: 12, Found: true}, RiskLost, "have been purged"},
		"an age not known":    {hour, Restart{}, FirstRecord{From: 15, Offset: 15}, RiskUnknown, "unknown"},
		"limits refused":      {Topic{Tombstones: -1, Answered: true}, Restart{}, aged(15, minute), RiskUnknown, "unknown"},
		"deletes may go":      {compacted, Restart{Since: began.Add(-minute)}, aged(15, 0), RiskCritical, "by compaction"},
		"a first read's time": {compacted, Restart{FirstRead: 10 * minute}, aged(15, time.Hour), RiskNone, "10 minutes, by compaction"},
		"the broker may yet give tighter limits": {Topic{Service: Retention{Age: time.Hour}, User: Retention{PartitionBytes: -1}, Tombstones: -1},
			Restart{}, aged(15, minute), RiskUnknown, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSurvey()
			s.NoteBounds(began, orders, Bounds{Start: 10, End: 20, Written: 20})
			o := s.Assess(began, orders, c.topic, c.restart, c.first)
			if o.Forecast.Risk != c.want || o.Lag != 20-c.first.From {
				t.Errorf("the outlook is %+v", o)
			}
			expectFacts(t, o.Forecast.String(), c.text)
		})
	}
}

func TestWhoseLimitsCount(t *testing.T) {
	broker, service := Retention{Age: 2 * time.Hour, PartitionBytes: 100}, Retention{Age: time.Hour, TopicBytes: 500}
	for name, c := range map[string]struct {
		topic      Topic
		want       Limits
		topicBytes int64
	}{
		"the broker's":         {Topic{Broker: broker}, Limits{Age: 2 * time.Hour, Bytes: 100, Confirmed: true}, 0},
		"the service's alone":  {Topic{Service: service}, Limits{Age: time.Hour}, 500},
		"the tighter of these": {Topic{Broker: broker, Service: service}, Limits{Age: time.Hour, Bytes: 100, Confirmed: true}, 500},
		"the user's over both": {Topic{User: Retention{Age: -1, TopicBytes: 900}, Broker: broker, Service: service}, Limits{Age: -1, Bytes: -1, Confirmed: true}, 900},
	} {
		if got, topicBytes := c.topic.limits(); got != c.want || topicBytes != c.topicBytes {
			t.Errorf("%s: %+v, and %d for the topic", name, got, topicBytes)
		}
	}
}

func TestTopicsLimitIsSharedBySize(t *testing.T) {
	s, topic := NewSurvey(), Topic{User: Retention{Age: -1, TopicBytes: 8000}, Tombstones: -1}
	topics := map[string]Topic{orders.Topic: topic}
	s.NoteBounds(began, orders, Bounds{End: 10, Written: 10})
	s.NoteBounds(began, Partition{orders.Topic, 1}, Bounds{End: 30, Written: 30})
	for p, b := range s.Unmeasured(topics) {
		s.NoteSize(p, b, 100*b.End)
	}
	s.AddUp()
	if o := s.Assess(began, orders, topic, Restart{}, aged(0, second)); o.Limits.Bytes != 2000 || o.Forecast.Headroom != 0.5 || len(s.Unmeasured(topics)) > 0 {
		t.Errorf("the outlook is %+v", o)
	}
}

func TestUnfetchedRecordIsDatedByTheLookBeforeIt(t *testing.T) {
	s := NewSurvey()
	for i, end := range []int64{5, 8, 9} {
		now := began.Add(time.Duration(i) * time.Minute)
		s.NoteBounds(now, orders, Bounds{End: end, Written: end})
		if o := s.Assess(now, orders, brokerKeeps(time.Hour), Restart{}, FirstRecord{From: 5, Offset: 5}); o.LagTime != now.Sub(began) || o.AgeEstimated != (i > 0) {
			t.Errorf("look %d gave %+v", i, o)
		}
	}
}

func TestProbeInATransactionHoldsUntilThatEnds(t *testing.T) {
	s := NewSurvey()
	s.NoteBounds(began, orders, Bounds{End: 5, Written: 9})
	s.NoteProbe(orders, Probe{First: aged(5, time.Hour), InTransaction: true})
	s.NoteBounds(began.Add(second), orders, Bounds{End: 5, Written: 10})
	if o := s.Assess(began, orders, Topic{}, Restart{}, FirstRecord{From: 5, Offset: 5}); o.LagTime != time.Hour || o.TransactionSince != began {
		t.Errorf("the outlook is %+v", o)
	}
	s.NoteBounds(began.Add(2*second), orders, Bounds{End: 11, Written: 11})
	if first := s.Probed(orders, 5); first.Found {
		t.Errorf("it may have been aborted: %+v", first)
	}
}

func TestProbeIsALastResort(t *testing.T) {
	for name, c := range map[string]struct {
		from     int64
		after    time.Duration
		fetching bool
		want     bool
	}{
		"the stream may yet bring it": {1, stallAfter, true, false},
		"the stream has had its time": {1, stallAfter + second, true, true},
		"there is no stream":          {1, second, false, true},
		"a transaction hides it":      {5, second, true, true},
	} {
		var s ProbeSchedule
		o := Outlook{At: began, From: c.from, Log: Bounds{End: 5, Written: 9}, AgeEstimated: true}
		atOnce := s.Due(o, c.fetching, stallAfter)
		o.At = began.Add(c.after)
		if got := s.Due(o, c.fetching, stallAfter); atOnce || got != c.want {
			t.Errorf("%s: due at once %t, and later %t", name, atOnce, got)
		}
	}
}

func TestWarn(t *testing.T) {
	lost := Outlook{Forecast: Forecast{Risk: RiskLost}, From: 3, Log: Bounds{Start: 10}}
	near := Forecast{Risk: RiskWarning, TimeLeft: time.Hour, CatchUp: Never, BySize: true}
	for name, c := range map[string]struct {
		outlook            Outlook
		unstarted, accepts bool
		running            time.Duration
		want               string
	}{
		"no risk":                       {outlook: Outlook{Forecast: Forecast{Risk: RiskNone}, LagTime: time.Hour}},
		"purged":                        {outlook: lost, want: "offsets 3-9 are purged"},
		"purged before the first fetch": {outlook: lost, unstarted: true},
		"purged, passed and accepted":   {outlook: lost, accepts: true},
		"near": {outlook: Outlook{Forecast: near, Lag: 7, LagTime: 3 * time.Hour},
			want: "about 60 minutes, by size, and at this rate will not catch up; it is 7 offsets and 3 hours behind"},
		"near, with no timestamps":        {outlook: Outlook{Forecast: near, Lag: 7}, want: "7 offsets behind"},
		"unknown, and close to the end":   {outlook: Outlook{LagTime: stallAfter}},
		"unknown, and behind":             {outlook: Outlook{LagTime: time.Hour}, want: "60 minutes behind, and the broker does not tell"},
		"the broker may yet answer":       {outlook: Outlook{LagTime: time.Hour, LimitsPending: true}},
		"the broker has had time to tell": {outlook: Outlook{LagTime: time.Hour, LimitsPending: true}, running: time.Minute, want: "does not tell"},
	} {
		t.Run(name, func(t *testing.T) {
			s := healthy(began)
			s.Outlook, s.Fetch.Started = c.outlook, !c.unstarted
			got := Warn(Settings{StallAfter: stallAfter, AcceptDataLoss: c.accepts}, s, c.running)
			if expectFacts(t, got, c.want); c.want == "" && got != "" {
				t.Errorf("it warns: %s", got)
			}
		})
	}
}
