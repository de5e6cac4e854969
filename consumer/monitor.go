package consumer

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

const (
	checkEvery = 5 * time.Second
	// checkOftenEvery applies where retention is so short that it could pass between two checks.
	checkOftenEvery = 500 * time.Millisecond
	shortAge        = 5 * time.Minute
	shortBytes      = 1 << 30
)

// watchLogs keeps the forecasts fresh. It has its own goroutine, so no sink can silence it.
func (r *run) watchLogs() {
	r.refreshLimits()
	close(r.surveyed)
	var probes sync.WaitGroup
	defer probes.Wait()
	last := time.Now()
	ticker := time.NewTicker(min(checkOftenEvery, r.cfg.StallAfter/2))
	defer ticker.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-ticker.C:
		}
		partitions := r.partitions()
		if time.Since(last) < r.checkInterval(partitions) {
			continue
		}
		last = time.Now()
		err := r.client.Refresh(r.ctx, r.cfg.Topics...)
		r.mu.Lock()
		r.unreachable = err
		r.mu.Unlock()
		if r.checkLogs(partitions, &probes); !r.grouped {
			r.assignAll()
		}
	}
}

func (r *run) checkInterval(partitions []*partition) time.Duration {
	short := func(limit time.Duration) bool { return limit > 0 && limit < shortAge }
	for _, p := range partitions {
		p.mu.Lock()
		limits := p.outlook.limits
		p.mu.Unlock()
		if short(limits.Age) || short(limits.Tombstones) || limits.Bytes > 0 && limits.Bytes < shortBytes {
			return 0
		}
	}
	return min(checkEvery, r.cfg.StallAfter/4)
}

// refreshLimits asks for no sizes in a Tail, which makes no forecast.
func (r *run) refreshLimits() {
	if r.surveyor.refreshSettings(r.ctx); r.grouped {
		r.surveyor.refreshSizes(r.ctx)
	}
}

// checkLogs forecasts each partition that has found its place, and warns.
func (r *run) checkLogs(partitions []*partition, probes *sync.WaitGroup) {
	ids := make([]kafka.Partition, len(partitions))
	for i, p := range partitions {
		ids[i] = kafka.Partition(p.id)
	}
	began := time.Now()
	logs := r.surveyor.refreshBounds(r.ctx, ids)
	r.refreshLimits()
	r.refreshChanges(partitions)
	for i, p := range partitions {
		log, asked := logs[ids[i]]
		if r.ctx.Err() != nil || !asked {
			continue
		}
		p.mu.Lock()
		if log.Err != nil && time.Since(p.outlook.at) > r.cfg.StallAfter && p.outlook.forecast.Risk == RiskNone {
			p.outlook.forecast = unknownForecast // the failure also shows as a stall
		}
		stream := p.live.stream
		p.mu.Unlock()
		if log.Err != nil {
			continue
		}
		if stream != nil {
			stream.Saw(log.Value)
			p.sawEnd(logEnd{log.Value.Written, began})
			p.dateCommit(false)
		}
		o := p.forecast()
		if r.grouped && p.probes.due(&o, stream != nil, r.cfg.StallAfter) && !r.client.Throttled(ids[i]) && p.probes.running.CompareAndSwap(false, true) {
			probes.Go(func() {
				defer p.probes.running.Store(false)
				_ = r.surveyor.probe(p.stopping, p.id, o.from, o.log) // if it fails, the forecast stays unknown
			})
		}
	}
}

// probeSchedule decides when the monitor fetches a partition's first needed record
// apart from the stream. That is a last resort, since the two share the link.
type probeSchedule struct {
	offset  int64
	since   time.Time // when the record at offset was first found missing, or zero
	running atomic.Bool
}

func (s *probeSchedule) due(o *outlook, fetching bool, patience time.Duration) bool {
	if !o.unseen {
		s.since = time.Time{}
		return false
	}
	if s.since.IsZero() || s.offset != o.from {
		s.offset, s.since = o.from, o.at
		return false
	}
	held := o.from >= o.log.End // by an open transaction
	return held || !fetching || o.at.Sub(s.since) > patience
}

// forecast renews the partition's outlook, and warns. It does no I/O.
func (p *partition) forecast() outlook {
	from := p.restart()
	if from.offset < 0 {
		return outlook{}
	}
	p.mu.Lock()
	v := p.live
	p.mu.Unlock()
	var stats kafka.Stats
	if v.stream != nil {
		stats = v.stream.Stats()
	}
	p.mu.Lock()
	first := p.firsts.at(from.offset, v.position, stats)
	p.mu.Unlock()
	if !first.found {
		first.time = v.backlogTime // the record before it
	}
	cfg, o := p.r.cfg, p.r.surveyor.assess(p.id, first, from)
	p.mu.Lock()
	p.outlook = o
	p.mu.Unlock()

	var n Notice
	switch risk := o.forecast.Risk; {
	case !p.r.grouped:
		return o // a Tail never resumes, and needs the outlook only to name stalls
	case risk == RiskLost && (v.stream == nil || cfg.AcceptDataLoss && v.position >= o.log.Start):
		return o // the fetch reports it as data loss
	case risk == RiskLost:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf(
			"offsets %d-%d are purged and not committed; whatever of them is not yet delivered and flushed would be lost by a restart", o.from, o.log.Start-1))
	case risk >= RiskWarning && o.lagTime == 0:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf("%v; it is %d offsets behind", o.forecast, o.lag))
	case risk >= RiskWarning:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf("%v; it is %d offsets and %s behind", o.forecast, o.lag, roughly(o.lagTime)))
	case risk == RiskUnknown && o.lagTime > max(cfg.StallAfter, 2*cfg.CheckpointEvery) && (!o.unanswered || time.Since(p.r.began) > cfg.StallAfter):
		n = p.id.notice(RetentionUnknown, o.from, fmt.Sprintf(
			"it is %s behind, and the broker does not tell its retention; set Config.Retention (--retention) to be warned before a purge", roughly(o.lagTime)))
	default:
		return o
	}
	n.Forecast = o.forecast
	p.r.notices.stand(n)
	return o
}

// restart is where a restart would begin.
type restart struct {
	offset int64 // -1 while that is not known
	// since is the earliest time at which a delete that it needs may have been written, or zero.
	since     time.Time
	firstRead bool
}

var noRestart = restart{offset: -1}

func restartOf(m checkpoint.Mark) restart {
	if m = m.Restart(); m.Offset < m.Excused.Holes {
		return restart{m.Offset, timeOf(m.Excused.Since), true}
	}
	return restart{m.Offset, timeOf(m.Seen), m.Fresh && m.Seen == 0 && m.Offset == 0}
}

func (p *partition) restart() restart {
	p.mu.Lock()
	resume, stored := p.live.resume, p.live.stored
	p.mu.Unlock()
	if committed := p.commits.state().restart; committed.offset >= 0 && resume.offset >= 0 && (!stored || committed.offset == resume.offset) {
		return committed
	}
	return resume
}
