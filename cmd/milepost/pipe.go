package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"
)

// pipe is an output that holds bytes until another process reads them. They are lost
// if that process dies first. Each system has its own asPipe, which returns nil where
// the system cannot tell what is unread.
type pipe struct {
	// look returns how many bytes are unread, at most, and whether the reader has gone.
	look func() (unread int64, gone bool, err error)
}

// allUnread is the count where the system has thrown away what the reader left.
const allUnread = math.MaxInt64

var errReaderGone = errors.New("the reader of standard output has gone, and may have left lines unread; they are not committed, and will be printed again")

const (
	// No system wakes a writer when its pipe is empty, so await has to keep looking.
	// A quick reader needs far less than the millisecond that a timer takes, so for
	// spinFor it looks without a pause.
	spinFor      = 200 * time.Microsecond
	longestPause = 50 * time.Millisecond
)

// await returns once the reader has taken the first end bytes. It does not wait for
// the pipe to be empty, which may never happen while other partitions write.
func (p *pipe) await(ctx context.Context, end int64, written func() int64) error {
	for began := time.Now(); ; {
		// Count before looking: a write in between then adds only to what is unread,
		// and cannot make a line seem taken.
		total := written()
		unread, gone, err := p.look()
		switch {
		case err != nil:
			return fmt.Errorf("checking what was read from standard output: %w", err)
		case total-unread >= end:
			return nil
		case gone:
			return errReaderGone
		}
		waited := time.Since(began)
		if waited < spinFor {
			runtime.Gosched()
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(waited/4, longestPause)):
		}
	}
}
