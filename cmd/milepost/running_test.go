package main

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// running is a command in the background.
type running struct {
	t      *testing.T
	signal context.CancelFunc
	done   chan struct{}
	code   int
	stderr sharedText
}

// start splits args at spaces, and passes each of whole as it is.
func start(t *testing.T, stdout io.Writer, args string, whole ...string) *running {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	r := &running{t: t, signal: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.code = run(ctx, append(strings.Fields(args), whole...), nil, stdout, &r.stderr)
	}()
	t.Cleanup(func() { <-r.done })
	return r
}

func (r *running) wait() result {
	<-r.done
	return result{r.t, r.code, "", r.stderr.String()}
}

// sharedText can be read while it is written.
type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline, tick := time.Now().Add(30*time.Second), time.Tick(5*time.Millisecond); !holds(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// expectCommit checks partition 0, for the group "test".
func expectCommit(t *testing.T, sub *consumertest.Subscription, want int64) {
	t.Helper()
	if got, err := sub.Committed(0); got != want || err != nil {
		t.Errorf("the commit is %d, want %d; %v", got, want, err)
	}
}
