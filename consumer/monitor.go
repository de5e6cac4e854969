package consumer

import (
	"fmt"
	"sync"
	"time"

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
	if r.grouped {
		r.surveyor.refreshSettings(r.ctx)
	}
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
	for _, p := range partitions {
		p.mu.Lock()
		limits := p.outlook.limits
		p.mu.Unlock()
		if limits.Age > 0 && limits.Age < shortAge || limits.Bytes > 0 && limits.Bytes < shortBytes {
			return 0
		}
	}
	return min(checkEvery, r.cfg.StallAfter/4)
}

// checkLogs forecasts each partition that has found its place, and warns.
func (r *run) checkLogs(partitions []*partition, probes *sync.WaitGroup) {
	ids := make([]kafka.Partition, len(partitions))
	for i, p := range partitions {
		ids[i] = kafka.Partition(p.id)
	}
	logs := r.surveyor.refresh(r.ctx, ids)
	for i, p := range partitions {
		log, asked := logs[ids[i]]
		if r.ctx.Err() != nil || !asked {
			continue
		}
		if log.Err != nil { // it shows as an unknown forecast, and as a stall
			p.mu.Lock()
			if time.Since(p.outlook.at) > r.cfg.StallAfter && p.outlook.forecast.Risk == RiskNone {
				p.outlook.forecast = unknownForecast
			}
			p.mu.Unlock()
			continue
		}
		if o := p.forecast(log.Value); r.grouped && p.needsProbe(&o) {
			probes.Go(func() {
				defer p.probing.Store(false)
				_ = r.surveyor.probe(p.stopping, p.id, o.from, o.log) // if it fails, the forecast stays unknown
			})
		}
	}
}

// needsProbe reports whether the first needed record should be fetched apart from
// the stream. That is a last resort, since it competes with the stream for the link.
func (p *partition) needsProbe(o *outlook) bool {
	if !o.unseen || o.from != p.unseenAt {
		p.unseenAt, p.unseenSince = -1, o.at
		if o.unseen {
			p.unseenAt = o.from
		}
		return false
	}
	held := o.from >= o.log.End // by an open transaction
	if !held && o.at.Sub(p.unseenSince) < p.r.cfg.StallAfter || !p.probing.CompareAndSwap(false, true) {
		return false
	}
	p.unseenSince = o.at
	return true
}

// forecast renews the partition's outlook, and warns. It does no I/O.
func (p *partition) forecast(log kafka.Bounds) outlook {
	from := p.restartOffset()
	if from < 0 {
		return outlook{}
	}
	p.mu.Lock()
	first, position, stream := p.firsts.at(from, p.live.position), p.live.position, p.live.stream
	p.mu.Unlock()
	var perOffset float64
	if stream != nil {
		stream.Saw(log)
		perOffset = stream.Stats().BytesPerRecord
	}
	cfg, o := p.r.cfg, p.r.surveyor.assess(p.id, log, first, perOffset)

	p.mu.Lock()
	shown, was := o, p.outlook
	if o.unseen && (was.forecast.Risk > max(o.forecast.Risk, RiskNone) || o.forecast.Risk == RiskUnknown && !was.unseen && was.forecast.Risk == RiskNone) {
		// The record is mostly on its way. A warning stands until it comes, and no risk for one check.
		shown.forecast, shown.lagTime = was.forecast, was.lagTime
	}
	p.outlook = shown
	p.mu.Unlock()

	var n Notice
	switch risk := o.forecast.Risk; {
	case !p.r.grouped:
		return o // a Tail never resumes, and needs the outlook only to name stalls
	case risk == RiskLost && (stream == nil || cfg.AcceptDataLoss && position >= o.log.Start):
		return o // the fetch reports it as data loss
	case risk == RiskLost:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf(
			"offsets %d-%d are purged and not committed; whatever of them is not yet delivered and flushed would be lost by a restart", o.from, o.log.Start-1))
	case risk >= RiskWarning && o.unseen:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf("%v; it is %d offsets behind", o.forecast, o.lag))
	case risk >= RiskWarning:
		n = p.id.notice(RetentionRisk, o.from, fmt.Sprintf("%v; it is %d offsets and %s behind", o.forecast, o.lag, roughly(o.lagTime)))
	case risk == RiskUnknown && o.lagTime > max(cfg.StallAfter, 2*cfg.CheckpointEvery) && (o.asked || time.Since(p.r.began) > cfg.StallAfter):
		n = p.id.notice(RetentionUnknown, o.from, fmt.Sprintf(
			"it is %s behind, and the broker does not tell its retention; set Config.Retention (--retention) to be warned before a purge", roughly(o.lagTime)))
	default:
		return o
	}
	n.Forecast = o.forecast
	p.r.notices.stand(n)
	return o
}

// restartOffset is where a restart would begin, or -1 while that is not known.
func (p *partition) restartOffset() int64 {
	p.mu.Lock()
	resume, stored := p.live.resume, p.live.stored
	p.mu.Unlock()
	if committed := p.commits.state().committed; committed >= 0 && !stored && resume >= 0 {
		return committed
	}
	return resume
}
