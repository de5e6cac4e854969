package consumer

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestOpenTransactionIsAStallWhoseDataIsAtRisk(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		old := time.Now().Add(-23 * time.Hour)
		r.cfg.StallAfter = 3 * time.Second
		r.send(0, "a !")
		end := r.transaction(old, "b")
		r.sendAt(0, old, "c d !")
		m := r.start(r.each(nil))
		r.awaitStall(m, OpenTransaction, "offset 2", "4 offsets")
		r.awaitNotice(RetentionRisk, "by age")
		for _, s := range []PartitionStatus{m.Status().Partitions[0], r.report()[0]} {
			if s.Lag != 4 || s.Idle || s.Forecast.Risk != RiskCritical || s.Stall.Cause != OpenTransaction {
				r.Errorf("the status is %+v", s)
			}
		}
		r.expectFirstStall(OpenTransaction)
		end(kgo.TryCommit)
		r.await("a b c d")
		r.eventually("no risk", func() bool { return m.Status().Partitions[0].Forecast.Risk == RiskNone })
	})
}

// answerEmpty makes fetches succeed with no records, as slow tiered storage does, while active says so.
func (r *rig) answerEmpty(active func() bool) {
	r.intercept(kmsg.Fetch, func(req kmsg.Request) kmsg.Response {
		if !active() {
			return nil
		}
		r.stallRequest(often)
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		for _, t := range req.(*kmsg.FetchRequest).Topics {
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{
				Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{kmsg.NewFetchResponseTopicPartition()},
			})
		}
		return resp
	})
}

func TestEmptyAnswerBelowTheEndIsUnknown(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.sendAt(0, time.Now().Add(-23*time.Hour), "a b !")
		var warm atomic.Bool
		r.answerEmpty(func() bool { return !warm.Load() })
		for report, err := range Watch(r.Context(), r.cfg, often) {
			r.ok(err)
			s := report[0]
			if warm.Swap(true) {
				if s.Lag != 3 || s.Forecast.Risk != RiskCritical || s.Stall.Cause != "" {
					r.Errorf("once the records came: %+v", s)
				}
				break
			}
			if s.Lag != 3 || s.Forecast.Risk != RiskUnknown || s.Stall.Cause != BrokerSlow {
				r.Errorf("with empty answers: %+v", s)
			}
		}
	})
}

func TestEmptyAnswersAreAStall(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = time.Second
		r.send(0, "a !")
		r.answerEmpty(func() bool { return true })
		r.awaitStall(r.start(r.each(nil)), BrokerSlow, "offsets 0-1")
	})
}

func TestEmptyAnswerDoesNotHideACheckpoint(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.Start = Latest()
		r.send(0, "a ! b")
		var fetches atomic.Int32
		r.answerEmpty(func() bool { return fetches.Add(1) <= 2 })
		r.ok(r.drain(r.each(nil)))
		r.expect("b")
	})
}

func TestEachRetentionLimitStandsAlone(t *testing.T) {
	r := fake(t, 1)
	r.cfg.Format.Service = codec.Service{}
	r.intercept(kmsg.DescribeConfigs, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: r.topic,
			Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "retention.ms", Value: new("3600000")}},
		}}
		return resp
	})
	r.sendAt(0, time.Now().Add(-58*time.Minute), "a")
	if f := r.report()[0].Forecast; f.Risk != RiskCritical || f.BySize {
		t.Errorf("the forecast is %+v", f)
	}
}

// The age of the lag is that of the record after the commit, and not of the checkpoint before it.
func TestOldCheckpointDoesNotAgeANewRecord(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = time.Second
		r.sendAt(0, time.Now().Add(-11*time.Hour), "a !")
		m := r.start(r.each(nil))
		r.awaitCommit(0, 2)
		r.sendAt(0, time.Now().Add(-time.Hour), "b")
		r.eventually("the lag", func() bool { return m.Status().Partitions[0].LagTime.Round(time.Hour) == time.Hour })
	})
}

// Each fetch ends in a checkpoint, so the record after the commit is always still on its way.
func TestWarningComesWhileTheLinkIsTheLimit(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter, r.cfg.Retention = 4*time.Second, Retention{Age: time.Hour, PartitionBytes: -1}
		r.link().SetRate(1 << 20)
		for i := range 15 {
			at := time.Now().Add(-min(time.Duration(i), 1) * 59 * time.Minute) // the first, which is seen at once, is young
			r.produce(0, codec.Record{Time: at, Value: []byte(mongoInsert("a", 1<<20))}, codec.Record{Time: at, Value: []byte(mongoRecord("!"))})
		}
		m := r.start(r.each(nil))
		r.awaitNotice(RetentionRisk, "59 minutes behind")
		if s := m.Status().Partitions[0]; s.Forecast.Risk != RiskCritical || s.Committed == 30 {
			r.Errorf("the status is %+v", s)
		}
	})
}

// Some transaction is open at every check, and none for long.
func TestBusyTransactionalProducerIsNoRisk(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = 4 * time.Second
		r.sendAt(0, time.Now().Add(-23*time.Hour), "a !")
		end := r.transaction(time.Now(), "b !")
		m := r.start(r.each(nil))
		r.awaitNotice(RetentionRisk)
		r.eventually("no risk", func() bool {
			next := r.transaction(time.Now(), "b !")
			end(kgo.TryCommit)
			end = next
			return m.Status().Partitions[0].Forecast.Risk == RiskNone
		})
		if stalls := r.noticed(Stalled); len(stalls) > 0 {
			r.Errorf("%+v", stalls)
		}
	})
}

func TestSizeOfTheLagIsThatOfAllItsRecords(t *testing.T) {
	t.Parallel()
	for want, limit := range map[Risk]int64{RiskCritical: 5_500_000, RiskNone: 20_000_000} {
		for _, order := range [][]int{{1_000_000, 0}, {0, 1_000_000}} {
			t.Run(fmt.Sprint(want, order), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, testkafka.Fake(t, testkafka.Options{SASL: true}), 1, nil) // which hides sizes
				r.cfg.StallAfter, r.cfg.Retention = time.Second, Retention{Age: -1, PartitionBytes: limit}
				m := r.start(r.each(nil))
				for _, size := range order {
					for range map[bool]int{true: 5, false: 200}[size > 0] {
						r.sendLarge(0, "a", size)
					}
				}
				r.eventually("the forecast", func() bool {
					s := m.Status().Partitions
					return len(s) == 1 && s[0].Position == 205 && s[0].Lag == 205 && s[0].Forecast.Risk == want
				})
			})
		}
	}
}

func TestSlowAnswerAboutRetentionIsAwaited(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.configureTopic(map[string]string{"retention.ms": "3600000"})
		r.sendAt(0, time.Now().Add(-57*time.Minute), "a")
		answer := time.Now().Add(surveyTimeout + time.Second)
		r.intercept(kmsg.DescribeConfigs, func(kmsg.Request) kmsg.Response {
			r.stallRequest(time.Until(answer))
			return nil
		})
		m := r.start(r.each(nil))
		if s := r.report()[0]; s.Forecast.Risk != RiskCritical {
			r.Errorf("the report is %+v", s)
		}
		r.eventually("the warning", func() bool {
			s := m.Status().Partitions
			if len(s) == 1 && s[0].Forecast.Risk == RiskNone {
				r.Fatal("the format's limit was taken for the broker's")
			}
			return len(s) == 1 && s[0].Forecast.Risk == RiskCritical
		})
	})
}
