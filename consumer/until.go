package consumer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file narrows a Tail: to one partition, and to what precedes Config.Until.

// onlyPartition returns the partition that an [AtOffset] names, if there is one.
func (c *Config) onlyPartition() (Partition, bool) {
	if c.Start.mode == startOffset {
		return c.Start.partition, true
	}
	return c.Until.partition, c.Until.mode == startOffset
}

// hasEnd reports whether a run is to end by itself.
func (c *Config) hasEnd() bool { return c.UntilEnd || c.Until != Start{} }

func (c *Config) checkPlaces(as role) error {
	from, until := c.Start, c.Until
	only, narrowed := c.onlyPartition()
	switch {
	case as != asTail && from.mode == startOffset:
		return &ConfigError{"Start", "is an offset, and a group begins only at a checkpoint"}
	case as == asMember && until != Start{}:
		return &ConfigError{"Until", "is only for Tail"}
	case until != Start{} && until.mode != startAt && until.mode != startOffset:
		return &ConfigError{"Until", "is neither a time nor an offset"}
	case from.offset < 0:
		return &ConfigError{"Start", "is a negative offset"}
	case until.offset < 0:
		return &ConfigError{"Until", "is a negative offset"}
	case until.mode == startOffset && until.partition != only:
		return &ConfigError{"Until", fmt.Sprintf("is in %v, but only %v is read", until.partition, only)}
	case until.mode == from.mode && (until.offset < from.offset || until.at.Before(from.at)):
		return &ConfigError{"Until", "is before the start"}
	case narrowed && c.AlignDDL:
		return &ConfigError{"AlignDDL", "needs every partition, and an offset names only one"}
	}
	return nil
}

// tailed lists the partitions that a run with no group reads.
func (r *run) tailed() []kafka.Partition {
	if only, ok := r.cfg.onlyPartition(); ok {
		return []kafka.Partition{kafka.Partition(only)}
	}
	return r.client.Partitions(r.client.Topics()...)
}

// untilIsAhead reports whether the place to stop is a time that the run must wait for.
func (r *run) untilIsAhead() bool { return !r.cfg.UntilEnd && r.cfg.Until.at.After(r.began) }

// awaitUntil sets the run's ends once their time has come.
func (r *run) awaitUntil() {
	select {
	case <-r.ctx.Done():
	case <-time.After(time.Until(r.cfg.Until.at)):
		r.findEnds()
	}
}

// findEnds tells each partition where Config.Until is in its log.
func (r *run) findEnds() {
	var mu sync.Mutex
	ends := map[kafka.Partition]kafka.Answer[kafka.Bounds]{}
	group, ctx := errgroup.WithContext(r.ctx) // all at once, so that they share requests
	for _, p := range r.tailed() {
		group.Go(func() error {
			return r.cfg.retryForAWhile(ctx, func(ctx context.Context) error {
				log, err := r.boundsUntil(ctx, p)
				if err != nil {
					return fmt.Errorf("%v: finding where to stop: %w", Partition(p), err)
				}
				mu.Lock()
				defer mu.Unlock()
				ends[p] = kafka.Answer[kafka.Bounds]{Value: log}
				return nil
			})
		})
	}
	if err := group.Wait(); err == nil {
		r.setEnds(ends)
		r.checkFinished()
	} else if r.ctx.Err() == nil {
		r.end(err)
	}
}

// boundsUntil returns a log's bounds as if it ended at Config.Until.
func (r *run) boundsUntil(ctx context.Context, p kafka.Partition) (kafka.Bounds, error) {
	until := r.cfg.Until
	log, err := r.client.Bounds(ctx, p)
	if err != nil {
		return log, err
	}
	if until.mode == startOffset {
		log.End = min(log.End-1, until.offset) + 1
		return log, nil
	}
	first, err := r.client.FirstAt(ctx, p, until.at)
	if first.Offset >= 0 {
		log.End = min(log.End, first.Offset)
	}
	return log, err
}
