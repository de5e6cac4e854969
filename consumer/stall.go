package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// Stall says why progress has stopped. The zero Stall says that it has not.
type Stall struct {
	Cause  Cause
	Detail string // what was seen, and what to check
}

// Cause names whose fault a stall is.
type Cause string

// The causes of a stall.
const (
	BrokerUnreachable Cause = "broker-unreachable" // fetches or requests fail
	NoLeader          Cause = "no-leader"          // no broker leads the partition
	Throttled         Cause = "throttled"          // a quota slows the fetches
	BrokerSlow        Cause = "broker-slow"        // records are in the log, and fetches do not bring them
	OpenTransaction   Cause = "open-transaction"   // a Kafka transaction holds back what follows its start
	NotInGroup        Cause = "not-in-group"       // brokers answer, but the group gives no assignment
	CommitsFailing    Cause = "commits-failing"    // the broker refuses commits
	ProducerStalled   Cause = "producer-stalled"   // the producer has stopped sending checkpoints
	SourceFrozen      Cause = "source-frozen"      // checkpoints come, but their source time stands still
	NoCheckpoints     Cause = "no-checkpoints"     // records come, and none is recognised as a checkpoint
	Unfinished        Cause = "unfinished"         // a split message, a transaction or a schema is awaited
	DecoderBlocked    Cause = "decoder-blocked"    // something that the decoder needs is down
	AwaitingDDL       Cause = "awaiting-ddl"       // other partitions have not reached an aligned DDL
	SinkBlocked       Cause = "sink-blocked"       // a call of the application's does not return
	SinkFailing       Cause = "sink-failing"       // the application's calls fail, and are retried
	SourceDropped     Cause = "source-dropped"     // no change has followed a drop that may have ended the stream
	SinkSlow          Cause = "sink-slow"          // the application is slower than the producer
)

// outageAfter is how long fetches may fail before that is named, if StallAfter is longer.
const outageAfter = 5 * time.Second

// watchStalls names what stops progress. It does no I/O, so nothing can hold it up.
func (r *run) watchStalls() {
	ticker := time.NewTicker(min(r.cfg.StallAfter/10, time.Second))
	defer ticker.Stop()
	watches := map[*partition]*stallWatch{}
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-ticker.C:
		}
		now, current := time.Now(), map[*partition]*stallWatch{}
		r.notices.release(now.Add(-noticeEvery))
		for _, p := range r.partitions() {
			current[p] = cmp.Or(watches[p], &stallWatch{progressed: now, sampled: now, led: now, supplied: now})
			stall := current[p].diagnose(p, now)
			p.mu.Lock()
			was := p.stall
			p.stall = stall
			p.mu.Unlock()
			r.report(p.id, p.id.String()+": ", was, stall)
		}
		watches = current

		r.mu.Lock()
		was := r.stall
		r.stall = r.diagnose(now)
		stall := r.stall
		r.mu.Unlock()
		r.report(Partition{}, "", was, stall)
		r.checkFinished()
	}
}

func (r *run) report(p Partition, prefix string, was, is Stall) {
	switch {
	case is.Cause != "":
		r.notices.stand(Notice{Kind: Stalled, Partition: p, Offset: -1, Cause: is.Cause, Message: prefix + is.Detail})
	case was.Cause != "":
		r.notices.recovered(p, was.Cause, fmt.Sprintf("%sno longer stalled (%s)", prefix, was.Cause))
	}
}

// diagnose judges the run as a whole. It needs r.mu.
func (r *run) diagnose(now time.Time) Stall {
	out := now.Sub(r.changed)
	switch {
	case r.member:
	case r.unreachable != nil && out > min(r.cfg.StallAfter, outageAfter):
		return Stall{BrokerUnreachable, fmt.Sprintf("%s: %v; still trying", r.cfg.unreachable(), r.unreachable)}
	case out > r.cfg.StallAfter && r.trouble != nil:
		return Stall{NotInGroup, fmt.Sprintf("unable to join group %q for %s: %v", r.cfg.Group, roughly(out), r.trouble)}
	case out > r.cfg.StallAfter:
		return Stall{NotInGroup, fmt.Sprintf("group %q has been rebalancing for %s; another member is slow to give up its partitions, or has died", r.cfg.Group, roughly(out))}
	}
	return Stall{}
}

// stallWatch is what the monitor remembers of a partition between two looks.
type stallWatch struct {
	progress   uint64
	progressed time.Time

	end     int64     // the log's, at the last look
	reached time.Time // when the partition had last read up to that

	led      time.Time // when it last had a leader
	position int64
	supplied time.Time // when it last was not waiting for records that are in the log

	sampled  time.Time
	sinkTime time.Duration
	lagTime  time.Duration
	// Over the last period of StallAfter: whether it was spent mostly in the sink, and the lag grew.
	busy, slipping bool
}

func (s *stallWatch) diagnose(p *partition, now time.Time) Stall {
	p.mu.Lock()
	v, o, was := p.live, p.outlook, p.stall
	p.mu.Unlock()
	cfg := p.r.cfg
	if n := p.host.progress.Load(); n != s.progress {
		s.progress, s.progressed = n, now
	}
	if period := now.Sub(s.sampled); period >= cfg.StallAfter {
		spent := v.timeInSink(now)
		s.busy, s.slipping = spent-s.sinkTime > period*4/5, o.lagTime > s.lagTime
		s.sampled, s.sinkTime, s.lagTime = now, spent, o.lagTime
	}
	var stats kafka.Stats
	if v.stream != nil {
		stats = v.stream.Stats()
	}
	if v.position >= s.end {
		s.reached = now
	}
	s.end = stats.End
	if v.position != s.position || v.position >= s.end || v.activity != waiting && v.activity != opening {
		s.position, s.supplied = v.position, now
	}
	if p.r.client.Leader(kafka.Partition(p.id)) >= 0 && !errors.Is(v.trouble, kerr.LeaderNotAvailable) {
		s.led = now
	}
	lasts := func(since time.Time) bool {
		return !since.IsZero() && now.Sub(since) > min(cfg.StallAfter, outageAfter)
	}
	long := func(since time.Time) bool { return !since.IsZero() && now.Sub(since) > cfg.StallAfter }
	ago := func(since time.Time) string { return roughly(now.Sub(since)) }

	commits := p.commits.state()
	switch {
	case v.activity == awaitingFormer && long(v.since):
		return Stall{SinkBlocked, "a cancelled call from its last assignment has not returned, so it cannot be opened; make the handler heed its context"}
	case v.activity == inSink && long(v.since) && long(s.progressed) && p.host.failing.Load() > 0:
		return Stall{SinkFailing, fmt.Sprintf("no call of the handler has succeeded for %s, and it is retried; nothing from offset %d on can be committed",
			ago(later(v.since, s.progressed)), max(v.position, 0))}
	case v.activity == inSink && long(v.since) && long(s.progressed):
		detail := "the sink has been in one call for " + ago(later(v.since, s.progressed))
		if lanes := p.host.lanes.Load(); lanes != nil {
			detail += ", held up by " + cmp.Or(lanes.blockers(), "none of its lanes")
		}
		return Stall{SinkBlocked, fmt.Sprintf("%s; nothing from offset %d on can be committed", detail, max(v.position, 0))}
	case v.activity != atEnd && lasts(s.led):
		return Stall{NoLeader, fmt.Sprintf("it has had no leader for %s; restore a broker that holds one of its replicas", ago(s.led))}
	case v.activity != atEnd && lasts(stats.FailingSince):
		return Stall{BrokerUnreachable, fmt.Sprintf("fetches have failed for %s: %v; still trying", ago(stats.FailingSince), stats.Failure)}
	case long(commits.failingSince):
		return Stall{CommitsFailing, fmt.Sprintf("commits have failed for %s: %v; still trying", ago(commits.failingSince), commits.failure)}
	case v.activity == opening && v.trouble != nil && s.led.Equal(now) && lasts(v.since):
		return Stall{BrokerUnreachable, fmt.Sprintf("the brokers have not confirmed its place for %s: %v; still trying", ago(v.since), v.trouble)}
	case v.activity == opening && s.led.Equal(now) && long(v.since):
		return Stall{BrokerUnreachable, fmt.Sprintf("the brokers have not said where to begin for %s; still trying", ago(v.since))}
	case v.denial != nil && lasts(v.deniedSince):
		return Stall{BrokerUnreachable, fmt.Sprintf("fetches have failed for %s: %v; still trying", ago(v.deniedSince), v.denial)}
	case v.activity == reading && long(v.since):
		return Stall{DecoderBlocked, fmt.Sprintf("decoding has waited for %s: %v", ago(v.since), cmp.Or(v.trouble, errNoReturn))}
	case v.activity == aligning && long(v.since):
		return Stall{AwaitingDDL, fmt.Sprintf("it has waited %s for partitions %v to arrive at a DDL", ago(v.since), p.aligner.awaited(p.id.ID))}
	case v.stream == nil || v.activity == atEnd || v.activity == aligning:
		return Stall{}
	}

	caughtUp := v.activity == waiting && v.position >= s.end
	expected := cfg.Format.Checkpoints && (cfg.CheckpointEvery == 0 || !v.lastCheckpoint.IsZero())
	checkpointed := later(v.opened, v.lastCheckpoint)
	overdue := expected && long(checkpointed)
	switch {
	case v.activity == inSink && was.Cause != SinkSlow && now.Sub(later(v.since, s.progressed)) > cfg.StallAfter/2:
		// It is too soon to call the sink blocked, and unfair to blame anything else.
	case was.Cause == "" && !stats.FailingSince.IsZero():
		// The same goes for a broker that has begun to fail.
	case s.busy && !caughtUp && (overdue || s.slipping && o.lagTime > cfg.StallAfter+cfg.CheckpointEvery):
		return Stall{SinkSlow, fmt.Sprintf("the sink is busy nearly all the time, and the commit is %s behind and not gaining; "+
			"make the handler faster, batch its writes, or use ByKey", roughly(o.lagTime))}
	case v.activity == waiting && !o.heldSince.IsZero() && v.position >= o.log.End && (long(o.heldSince) || overdue && o.at.Sub(o.heldSince) > cfg.StallAfter/2):
		return heldByTransaction(o.log)
	case !s.busy && v.position < s.end && !stats.ThrottledSince.IsZero() && (long(stats.ThrottledSince) || long(s.supplied) || overdue):
		return Stall{Throttled, fmt.Sprintf("the broker has throttled fetches for %s, and %d offsets wait; raise the quota of this user or client id",
			ago(stats.ThrottledSince), s.end-v.position)}
	case long(s.supplied), overdue && v.activity == waiting && v.position < s.end && now.Sub(s.reached) > cfg.StallAfter/2 && v.unknown.count == 0:
		return Stall{BrokerSlow, fmt.Sprintf("offsets %d-%d are in the log, and fetches bring them too slowly or not at all; "+
			"check the link's bandwidth, and any tiered storage", v.position, s.end-1)}
	case long(v.heldSince):
		return Stall{Unfinished, fmt.Sprintf("offset %d has waited %s for %s, and holds the commit back", v.hold.Offset, ago(v.heldSince), v.hold.Reason)}
	case overdue && !v.lastCheckpoint.IsZero() && v.unknown.count == 0 && v.lastRecord.After(checkpointed) && now.Sub(s.reached) < cfg.StallAfter/2:
		return Stall{ProducerStalled, fmt.Sprintf("its checkpoints stopped %s ago, though changes came after the last, so nothing is committed; check the producer's task", ago(checkpointed))}
	case overdue && v.lastRecord.After(checkpointed) && (now.Sub(v.lastRecord) < cfg.StallAfter/2 || v.unknown.count > 0 || commits.committed < 0 && v.lastCheckpoint.IsZero()):
		return Stall{NoCheckpoints, fmt.Sprintf("records arrive, but no checkpoint has for %s, so nothing is committed%s; %s",
			ago(checkpointed), v.unknown.describe(), cfg.checkpointRemedy())}
	case overdue && caughtUp:
		return Stall{ProducerStalled, fmt.Sprintf("the log is fully read, and no checkpoint has come for %s; an idle source still sends them, so check the producer's task", ago(checkpointed))}
	case v.position >= s.end-1 && !v.clockMoved.IsZero() && v.clockSeen.Sub(v.clockMoved) > cfg.StallAfter:
		return Stall{SourceFrozen, fmt.Sprintf("checkpoints arrive, but the source's time has stood at %s for %s; the producer is running and not advancing",
			v.sourceTime.Format(time.RFC3339), ago(v.clockMoved))}
	case v.drop != nil && lasts(v.dropSince) && p.r.lastChange(p.id.Topic) <= v.drop.Time:
		return droppedStall(v.drop)
	}
	return Stall{}
}

func heldByTransaction(log kafka.Bounds) Stall {
	return Stall{OpenTransaction, fmt.Sprintf("a Kafka transaction is still open at offset %d, and holds back %d offsets while they age; "+
		"have its producer end it, or abort it with kafka-transactions.sh", log.End, log.Written-log.End)}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
