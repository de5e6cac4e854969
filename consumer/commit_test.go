package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/mongodb"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestCommitWaitsForFlush(t *testing.T) {
	r := fake(t, 1, kafka26())
	r.send(0, "a ! b ! c")
	flushes := 0
	_ = failsWith[*HandlerError](r, r.drain(r.buffered(func(call string) error {
		if call == "flush" {
			if flushes++; flushes == 2 {
				return errSink
			}
		}
		return nil
	})), "flushing")
	if r.expectCommit(0, 2); flushes != 2 {
		t.Errorf("a failed flush was followed by %d more", flushes-2)
	}
	r.ok(r.drain(r.buffered(nil)))
	r.expect("a b c")
	r.validate()
}

func TestDDLIsABarrierAndNoCheckpoint(t *testing.T) {
	r := fake(t, 2)
	r.send(0, "a b @drop c")
	var calls []string
	var mu sync.Mutex
	r.ok(r.drain(r.buffered(func(call string) error {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, call)
		return nil
	})))
	if got := strings.Join(calls, ", "); got != "write a b, flush, write @drop, flush, write c, flush, close, close" {
		t.Error(got)
	}
	r.expectCommit(0, -1)
	r.awaitNotice(UnalignedDDL, "only with the rows of its own partition")
	r.awaitNotice(codec.Dropped, "shop.orders")
}

func TestCheckpointDuringACommitIsNotForgotten(t *testing.T) {
	r := fake(t, 1)
	inFlight, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(inFlight)
		r.cluster.SleepControl(func() { <-release })
	})
	r.intercept(kmsg.OffsetCommit, func(kmsg.Request) kmsg.Response { hold(); return nil })
	r.send(0, "a !")
	r.start(r.each(nil))
	<-inFlight
	r.send(0, "b ! c")
	r.await("a b c")
	close(release)
	r.awaitCommit(0, 4)
}

func TestRefusedCommitIsRetried(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter, r.cfg.Format.Checkpoints, r.cfg.CheckpointEvery = 300*time.Millisecond, false, time.Hour
		var accept atomic.Bool
		r.refuseCommits(func() bool { return !accept.Load() })
		r.send(0, "a !")
		m := r.start(r.each(nil))
		r.awaitStall(m, CommitsFailing, "UNKNOWN_SERVER_ERROR")
		if s := m.Status().Partitions[0]; s.Committed != -1 || s.Commits != 0 || s.CommitFailures == 0 {
			r.Errorf("before the broker accepted: %+v", s)
		}
		accept.Store(true)
		r.awaitCommit(0, 2)
		r.awaitNotice(Recovered)
		if s := m.Status().Partitions[0]; s.Committed != 2 || s.Commits != 2 { // the first is where the partition began
			r.Errorf("after: %+v", s)
		}
	})
}

func TestStopCommitsNothingUnhandled(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.send(0, keys("a", 5)+" ! "+keys("b", 1000)+" !")
		g := newGate("b4")
		m := r.start(r.each(func(ctx context.Context, e codec.Event) error {
			return errors.Join(slowBy(5*time.Millisecond)(ctx, e), g.pass(ctx, e))
		}))
		<-g.reached
		m.cancel()
		g.open()
		r.ok(m.wait())
		r.expectCommit(0, 6)
		r.ok(r.drain(r.each(nil)))
		r.validate()
	})
}

func TestTimedCheckpoints(t *testing.T) {
	r := fake(t, 1)
	r.use(mongodb.ChangeEvents())
	_, err := New(r.cfg)
	_ = failsWith[*ConfigError](r, err, "CheckpointEvery")
	r.cfg.CheckpointEvery, r.judge.Timed = 50*time.Millisecond, true
	r.send(0, "a b")
	m := r.start(r.buffered(nil))
	r.awaitCommit(0, 2)
	m.stop()
	r.cfg.CheckpointEvery = time.Hour
	r.send(0, "c")
	m = r.start(r.each(nil))
	r.await("a b c")
	r.expectCommit(0, 2)
	m.stop()
	r.expectCommit(0, 3)
	r.validate()
}

func TestTenMinutesWithoutACheckpointEndsANewGroup(t *testing.T) {
	r := fake(t, 1)
	for minute := range 11 {
		r.sendAt(0, time.Now().Add(time.Duration(minute-10)*time.Minute), "a ?")
	}
	err := r.start(r.each(nil)).wait()
	if r.mentions(fmt.Sprint(err), "CheckpointWhen", "CheckpointEvery", `"kind"`); !errors.Is(err, ErrNoCheckpoint) {
		t.Error(err)
	}
}

func TestForeignMetadataIsIgnored(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a ! b !")
	testkafka.SetCommitted(t, r.broker, r.cfg.Group, r.topic, 0, testkafka.Commit{Offset: 2, Metadata: `{"milepost":"kgo-3f2a"`})
	r.ok(r.drain(r.each(nil)))
	r.expect("b")
}

func TestOneOutOfRangeAnswerMovesNothing(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "a ! b")
	m := r.start(r.each(nil))
	r.await("a b")
	refused := make(chan struct{})
	r.cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		defer close(refused)
		return failedFetch(req, kerr.OffsetOutOfRange), nil, true
	})
	<-refused
	r.send(0, "c !")
	r.await("c")
	r.awaitCommit(0, 5)
	m.stop()
}

func failedFetch(req kmsg.Request, err *kerr.Error) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	for _, t := range req.(*kmsg.FetchRequest).Topics {
		p := kmsg.NewFetchResponseTopicPartition()
		p.Partition, p.ErrorCode = t.Partitions[0].Partition, err.Code
		resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}})
	}
	return resp
}

// Before Kafka 2.1, a commit expires even while its group runs.
func TestUnchangedCommitIsRenewed(t *testing.T) {
	onFakeClock(t, 1, func(r *rig) {
		r.cfg.StallAfter = 50 * time.Millisecond
		r.send(0, "a !")
		want := testkafka.Commit{Offset: 2, Metadata: "another client's"}
		testkafka.SetCommitted(r, r.broker, r.cfg.Group, r.topic, 0, want)
		var commits atomic.Int32
		r.intercept(kmsg.OffsetCommit, func(kmsg.Request) kmsg.Response { commits.Add(1); return nil })
		r.start(r.each(nil))
		r.eventually("two commits", func() bool { return commits.Load() >= 2 })
		if got := testkafka.Committed(r, r.broker, r.cfg.Group, r.topic, 0); got != want {
			r.Errorf("the commit became %+v", got)
		}
	})
}

func TestOnePartitionsRefusedCommitHoldsUpNoOther(t *testing.T) {
	r := fake(t, 2)
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: r.topic, Partitions: []int32{0}, Err: kerr.UnknownServerError, Count: -1})
	r.cfg.StopGrace = often
	r.send(0, "a !")
	r.send(1, "a !")
	m := r.start(r.each(nil))
	r.eventually("both outcomes", func() bool {
		s := m.Status().Partitions
		return len(s) == 2 && s[0].CommitFailures > 0 && s[0].Committed == -1 && s[1].Committed == 2
	})
}

func TestMetadataLimitIsNamed(t *testing.T) {
	r := fake(t, 1)
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: r.topic, Err: kerr.OffsetMetadataTooLarge, Count: -1})
	r.send(0, "a !")
	r.mentions(fmt.Sprint(r.drain(r.each(nil))), "offset.metadata.max.bytes", r.topic+"/0")
}

func TestTailCommitsNothing(t *testing.T) {
	r := fake(t, 2)
	r.send(1, "a ! b")
	r.intercept(kmsg.JoinGroup, func(kmsg.Request) kmsg.Response { t.Error("it joined"); return nil })
	r.cfg.UntilEnd = true
	r.ok(Tail(t.Context(), r.cfg, r.each(nil)))
	r.expect("a b")
	r.expectCommit(1, -1)
}
