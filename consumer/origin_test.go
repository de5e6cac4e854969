package consumer

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func (r *rig) addPartition() {
	_, err := kadm.NewClient(r.broker.Client()).CreatePartitions(r.Context(), 1, r.topic)
	r.ok(err)
	r.broker.Client().PurgeTopicsFromClient(r.topic)
}

func (r *rig) purge(p int32, below int64) { testkafka.DeleteRecords(r, r.broker, r.topic, p, below) }

// is checks for an error that is no type of its own.
func (r *rig) is(err, want error, mentions ...string) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got the error %v, want %v", err, want)
	}
	r.mentions(err.Error(), mentions...)
}

// editCommit changes the metadata of partition 0's commit, as time would.
func (r *rig) editCommit(edit func(*checkpoint.Mark)) {
	commit := testkafka.Committed(r, r.broker, r.cfg.Group, r.topic, 0)
	mark := checkpoint.ParseCommit(commit.Offset, commit.Metadata)
	edit(&mark)
	commit.Metadata = mark.Metadata()
	testkafka.SetCommitted(r, r.broker, r.cfg.Group, r.topic, 0, commit)
}

func TestExpiredCommitIsNoNewGroup(t *testing.T) {
	r := fake(t, 2)
	r.send(0, "a !")
	r.send(1, "x !")
	r.ok(r.drain(r.each(nil)))
	r.expect(names(r.events()))
	_, err := kadm.NewClient(r.broker.Client()).DeleteGroup(t.Context(), r.cfg.Group)
	r.ok(err)
	r.send(1, "b ! c !")
	r.purge(1, 4)
	r.is(r.drain(r.each(nil)), ErrNoCommit, r.topic+"/1", "0-3", "Start: consumer.Earliest()")
	r.expect("")
	r.expectCommit(0, -1) // or the group would have begun, and the advice would not work

	r.cfg.Start = Earliest()
	r.ok(r.drain(r.each(nil)))
	if got := names(r.events()); got != "a c" && got != "c a" {
		t.Errorf("handled %s", got)
	}
	r.awaitNotice(LateStart, "0-3")
}

// Partition 1 has shown no checkpoint when it comes to another run, whose Start is another.
func TestPartitionWithNoCommitKeepsTheGroupsFirstStart(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]Start{"Earliest": Earliest(), "At": At(time.Now().Add(-30 * time.Minute)), "Latest": Latest()} {
		t.Run(name, func(t *testing.T) {
			r := fake(t, 2)
			old := time.Now().Add(-time.Hour)
			r.sendAt(0, old, "gone ! !")
			r.sendAt(1, old, "gone b")
			r.purge(0, 1)
			r.purge(1, 1)
			r.cfg.Start = start
			r.ok(r.drain(r.each(nil)))
			r.expect("b")
			r.expectCommit(1, -1)
			r.sendAt(1, time.Now().Add(time.Second), "c ! d !")
			r.cfg.Start = Latest()
			r.ok(r.drain(r.each(nil)))
			r.expect("b c d")
		})
	}
}

func TestRebalanceBeforeFirstCommitsOnAPurgedLog(t *testing.T) {
	r := fake(t, 4)
	for p := range int32(4) {
		r.send(p, "gone !")
		r.purge(p, 2)
	}
	r.cfg.Start = Earliest()
	first := r.start(r.each(nil))
	r.send(0, "!")
	r.awaitCommit(0, 3)
	second := r.start(r.each(nil))
	second.awaitOwning(2)
	first.stop()
	second.awaitOwning(4)
	for p := range int32(4) {
		r.send(p, fmt.Sprint("k", p, " !"))
		r.await(fmt.Sprint("k", p))
	}
	second.stop()
}

func TestPurgeBeforeAPartitionsFirstCommit(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]Start{"no Start": {}, "Earliest": Earliest(), "Latest": Latest(), "At": At(time.Now().Add(-time.Minute))} {
		for _, every := range []time.Duration{0, time.Hour} {
			t.Run(fmt.Sprint(name, " ", every), func(t *testing.T) {
				r := fake(t, 2)
				r.cfg.Start, r.cfg.CheckpointEvery = start, every
				r.send(0, "!")
				r.ok(r.drain(r.each(nil)))
				r.sendAt(1, time.Now().Add(time.Second), "b c !")
				r.purge(1, 1)
				_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), r.topic+"/1", "0-0", "AcceptDataLoss")
				r.expect("")
			})
		}
	}
}

// Another log was being purged when the group began, and this one's timestamps lag.
func TestWhatFollowedTheFirstStartIsNeverSkipped(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]Start{"Earliest": Earliest(), "Latest": Latest()} {
		for _, purged := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " purged ", purged), func(t *testing.T) {
				r := fake(t, 2)
				r.cfg.Start = start
				r.send(0, "gone !")
				r.purge(0, 1)
				r.ok(r.drain(r.each(nil)))
				r.sendAt(1, time.Now().Add(-time.Minute), "x ! y !")
				if !purged {
					r.ok(r.drain(r.each(nil)))
					r.expect("x y")
					return
				}
				r.purge(1, 2)
				_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "0-1")

				// In a larger topic only time could show it.
				r.editCommit(func(m *checkpoint.Mark) {
					m.Origin.Ends, m.Origin.Began = nil, pipeline.Millis(time.Now().Add(-time.Hour))
				})
				_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "0-1")
			})
		}
	}
}

func TestWhatAppearsWhileDownIsReadWhole(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*rig) int32{
		"a partition": func(r *rig) int32 { r.addPartition(); return 1 },
		"a topic in place of the first": func(r *rig) int32 {
			r.topic = testkafka.CreateTopic(r, r.broker, 1, nil)
			r.cfg.Topics = []string{r.topic}
			return 0
		},
		"a topic": func(r *rig) int32 {
			r.topic = testkafka.CreateTopic(r, r.broker, 1, nil)
			r.cfg.Topics = append(r.cfg.Topics, r.topic)
			return 0
		},
	} {
		for _, purged := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " purged ", purged), func(t *testing.T) {
				r := fake(t, 1)
				r.cfg.Start = Latest()
				r.send(0, "old !")
				r.ok(r.drain(r.each(nil)))
				p := add(r)
				r.sendAt(p, time.Now().Add(-time.Hour), "b ! c !")
				want := "b c"
				if purged {
					r.purge(p, 2)
					r.cfg.Start = Earliest()
					_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "0-1")
					r.cfg.AcceptDataLoss, want = true, "c"
				}
				r.ok(r.drain(r.each(nil)))
				r.expect(want)
			})
		}
	}
}

func TestTopicWithNoCommitYetKeepsTheFirstStart(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "!")
	r.topic = testkafka.CreateTopic(r, r.broker, 1, nil)
	r.cfg.Topics, r.cfg.Start = append(r.cfg.Topics, r.topic), Earliest()
	r.send(0, "gone b")
	r.purge(0, 1)
	for range 2 {
		r.ok(r.drain(r.each(nil)))
		r.expect("b")
	}
}

func TestCommitWithNoOriginMakesTheOtherPartitionsLaterOnes(t *testing.T) {
	r := fake(t, 2)
	r.cfg.Start = Latest()
	r.send(0, "a !")
	r.send(1, "b !")
	testkafka.SetCommitted(t, r.broker, r.cfg.Group, r.topic, 0, testkafka.Commit{Offset: 2, Metadata: `{"milepost":1,"offset":2}`})
	r.ok(r.drain(r.each(nil)))
	r.expect("b")
}

func TestResumeOnlyTakesAnEmptyPartition(t *testing.T) {
	t.Parallel()
	for every, commit := range map[time.Duration]int64{0: -1, time.Hour: 0} {
		t.Run(every.String(), func(t *testing.T) {
			r := fake(t, 2)
			r.cfg.CheckpointEvery = every
			r.send(0, "a !")
			r.ok(r.drain(r.each(nil)))
			r.expectCommit(1, commit)
			r.cfg.Start = ResumeOnly()
			r.send(1, "b !")
			r.ok(r.drain(r.each(nil)))
			r.expect("a b")
		})
	}
}

func TestAtNeedsWhatFollowedIt(t *testing.T) {
	r := fake(t, 1)
	now := time.Now()
	r.sendAt(0, now.Add(-20*time.Hour), "a !")
	r.sendAt(0, now.Add(-2*time.Hour), "b !")
	r.sendAt(0, now.Add(-time.Hour), "c !")
	r.purge(0, 2)
	r.cfg.Start, r.cfg.UntilEnd = At(now.Add(-21*time.Hour)), true
	_ = failsWith[*DataLossError](r, Tail(t.Context(), r.cfg, r.each(nil)), "0-1")
	_ = failsWith[*DataLossError](r, r.drain(r.each(nil)), "0-1", "AcceptDataLoss")
	r.expect("")
	r.cfg.Start = At(now.Add(-90 * time.Minute))
	r.ok(r.drain(r.each(nil)))
	r.expect("c")
}

func TestTailBeginsAtWhatIsLeft(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a b !")
	r.purge(0, 1)
	r.cfg.UntilEnd = true
	r.ok(Tail(t.Context(), r.cfg, r.each(nil)))
	r.expect("b")
}

func TestProducersPauseIsNoLackOfCheckpoints(t *testing.T) {
	r := fake(t, 1)
	r.sendAt(0, time.Now().Add(-15*time.Minute), "a ! b")
	r.send(0, "c")
	r.purge(0, 2)
	r.cfg.Start = Latest() // its search meets the pause too
	r.ok(r.drain(r.each(nil)))
	r.expect("b c")
}
