package main

import (
	"context"
	"errors"
	"sync"
	"time"
)

// unmatchedPatience is how long after its first event a run that goes on says what has not matched.
const unmatchedPatience = 10 * time.Second

// reminder says that a filter has matched nothing, which is most often a misspelling:
// once while a run goes on, and at its end.
type reminder struct {
	describe func(matchedNothing string) string // empty once all has matched
	note     func(text string)

	mu       sync.Mutex
	timer    *time.Timer // nil until the filter has seen an event
	finished bool
}

// start is called for each event that leaves something unmatched.
func (r *reminder) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil {
		r.timer = time.AfterFunc(unmatchedPatience, func() {
			r.mu.Lock()
			finished := r.finished
			r.mu.Unlock()
			if !finished {
				r.report(" has matched nothing so far")
			}
		})
	}
}

// finish says nothing if the run failed before the filter saw an event.
func (r *reminder) finish(failure error) {
	r.mu.Lock()
	started := r.timer != nil
	if r.finished = true; started {
		r.timer.Stop()
	}
	r.mu.Unlock()
	if started || failure == nil || errors.Is(failure, context.Canceled) {
		r.report(" matched nothing")
	}
}

func (r *reminder) report(matchedNothing string) {
	if text := r.describe(matchedNothing); text != "" {
		r.note(text) // without a lock, as standard error may be slow
	}
}
