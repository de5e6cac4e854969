package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/consumer"
)

// showProgress keeps a line on the terminal until stop is called.
func showProgress(c *console, line func() string) (stop func()) {
	return inBackground(func(ctx context.Context) {
		defer c.showProgress("")
		for tick := time.Tick(200 * time.Millisecond); ; {
			c.showProgress(fmt.Sprintf("%.*s", c.err.width()-1, printable(line()))) // a line that wraps could not be erased
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	})
}

// progressToEnd is the line of a run with --until-end.
func progressToEnd(status func() consumer.Status) (line func() string) {
	spans, began := progress{}, time.Now()
	return func() string {
		s := status()
		line := spans.line(s, time.Since(began))
		if s.Load.Tables > 0 { // the run ends only after it
			return s.Load.String()
		}
		return line
	}
}

// inBackground runs work in a goroutine. Stop ends its context, and waits for it.
func inBackground(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { work(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}

// progress holds where each partition began and is to end.
type progress map[consumer.Partition][2]int64

func (spans progress) line(s consumer.Status, elapsed time.Duration) string {
	var done, total int64
	var events uint64
	for _, p := range s.Partitions {
		span, known := spans[p.Partition]
		if !known && (p.Position < 0 || p.LogEnd < 0) {
			continue
		}
		if !known {
			span = [2]int64{min(p.Position, max(p.Committed, p.LogStart)), p.LogEnd}
			spans[p.Partition] = span
		}
		done, total, events = done+max(min(p.Position, span[1])-span[0], 0), total+span[1]-span[0], events+p.Events
	}
	if total <= 0 {
		return "connecting..."
	}
	return fmt.Sprintf("%s  %d events, %.0f a second", progressBar(done, total), events, float64(events)/elapsed.Seconds())
}

// progressBar wants done to be from 0 to total, which is above 0.
func progressBar(done, total int64) string {
	const width = 20
	return fmt.Sprintf("[%-*s] %3d%%", width, strings.Repeat("=", int(min(done*width/total, width))), 100*done/total)
}
