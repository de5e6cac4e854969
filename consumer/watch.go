package consumer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// probeWithin is how long a report waits for the records that give each lag its age.
const probeWithin = 30 * time.Second

// Watch yields the lag and forecast of every partition, at once and then at each
// interval, until ctx ends. It does not join the group, so it works whether or
// not the consumer is running. Rates are known from the second report on.
//
// A failure to connect ends it; a later error does not. A partition that cannot be
// checked has an unknown forecast, and a Stall that says why. cfg.Format may be
// left out, and only supplies the service's limits.
func Watch(ctx context.Context, cfg Config, interval time.Duration) iter.Seq2[[]PartitionStatus, error] {
	return func(yield func([]PartitionStatus, error) bool) {
		c, err := cfg.prepare(asObserver)
		var client *kafka.Client
		if err == nil {
			client, _, err = c.connect(ctx)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer client.Close()
		s := newSurveyor(c, client, nil)
		for {
			report, err := s.report(ctx)
			if ctx.Err() != nil || !yield(report, err) {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
		}
	}
}

func (s *surveyor) report(ctx context.Context) ([]PartitionStatus, error) {
	var all []kafka.Partition
	var commits map[kafka.Partition]kafka.Commit
	if err := s.cfg.ask(ctx, func(ctx context.Context) (err error) {
		if err = s.client.Refresh(ctx, s.cfg.Topics...); err == nil {
			all = s.client.Partitions(s.cfg.Topics...)
			commits, err = s.client.Commits(ctx, s.cfg.Group, all...)
		}
		return err
	}); err != nil {
		return nil, err
	}
	logs := s.refreshBounds(ctx, all)
	s.refreshSettings(ctx)
	s.refreshSizes(ctx)

	limited, cancel := context.WithTimeout(ctx, probeWithin)
	defer cancel()
	report := make([]PartitionStatus, len(all))
	var wg sync.WaitGroup
	for i, p := range all {
		commit := checkpoint.ParseCommit(commits[p].Offset, commits[p].Metadata)
		wg.Go(func() { report[i] = s.check(limited, Partition(p), commit, logs[p]) })
	}
	wg.Wait()
	marks := marksOf(commits)
	for i := range report {
		p := &report[i]
		if drop := marks[p.Partition].Drop; drop != nil && p.Stall.Cause == "" && s.cfg.standing(drop, marks.lastChange(p.Partition.Topic)) != nil {
			p.Stall = droppedStall(drop)
		}
	}
	return report, nil
}

// check reports on one partition, from its commit or else from the log's start.
func (s *surveyor) check(ctx context.Context, p Partition, commit checkpoint.Mark, answer kafka.Answer[kafka.Bounds]) PartitionStatus {
	log, err := answer.Value, answer.Err
	var o outlook
	// A leader that has just moved, and a first read of tiered storage, both fail for a moment.
	_ = backoff.Retry(func() error {
		if err != nil {
			limited, cancel := context.WithTimeout(ctx, surveyStep)
			defer cancel()
			if log, err = s.client.Bounds(limited, kafka.Partition(p)); err != nil {
				return err
			}
			s.note(p, log)
		}
		from := restartOf(commit)
		if from.offset < 0 {
			from = restart{offset: log.Start, firstRead: true}
		}
		err = s.probe(ctx, p, from.offset, log)
		o = s.assess(p, firstRecord{from: from.offset, offset: from.offset}, from)
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(reopenAfter), 2), ctx))

	if commit.Offset > o.log.Written || o.unseen && o.forecast.Risk == RiskNone {
		o.forecast = unknownForecast // the commit belongs to another log, or its age is only an estimate
	}
	status := o.status(p, commit.Offset)
	switch {
	case errors.Is(err, kerr.LeaderNotAvailable):
		status.Stall = Stall{NoLeader, "it has no leader"}
	case o.unseen && s.client.Throttled(kafka.Partition(p)):
		status.Stall = Stall{Throttled, fmt.Sprintf("a quota keeps the broker from returning offset %d, so its age is not known", o.from)}
	case o.unseen && (errors.Is(err, kafka.ErrEmpty) || errors.Is(err, context.DeadlineExceeded)):
		status.Stall = Stall{BrokerSlow, fmt.Sprintf("the broker has not returned offset %d, so its age is not known; check the link, and any tiered storage", o.from)}
	case err != nil:
		status.Stall = Stall{BrokerUnreachable, fmt.Sprintf("it cannot be checked: %v", err)}
	case o.unanswered && o.lag > 0:
		status.Stall = Stall{BrokerSlow, "the brokers have not answered the request for its retention"}
	case !o.heldSince.IsZero() && (o.from >= log.End && o.lagTime > s.cfg.StallAfter || o.at.Sub(o.heldSince) > s.cfg.StallAfter):
		status.Stall = heldByTransaction(log)
	}
	return status
}

// ask retries a request from outside the group for a while, and gives its last failure.
func (c *Config) ask(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, connectFor)
	defer cancel()
	var cause error
	if retry(limited, func(ctx context.Context) error {
		err := request(ctx)
		if cause == nil || limited.Err() == nil {
			cause = err
		}
		return err
	}) == nil {
		return nil
	}
	return fmt.Errorf("group %q: %w", c.Group, cause)
}
