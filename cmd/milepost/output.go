package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// output is standard output, which all partitions share. It counts the bytes that it
// is given, so that each partition can ask whether its own lines are safe yet.
type output struct {
	to   io.Writer
	file *os.File // to, if it is a regular file
	pipe *pipe    // to, if the system can tell what its reader has taken

	written atomic.Int64 // by writes that have returned
	// failure is the first failed write or sync, and every later call returns it. After
	// a short write, another line would be joined to the torn one. After a failed sync
	// the system may drop the data, and report success the next time.
	failure atomic.Pointer[error]

	// Syncs take turns, since the system reports a failure to only one of them.
	syncing  sync.Mutex
	synced   int64 // how much of written is on disk; guarded by syncing
	syncFile func() error
}

func newOutput(w io.Writer) *output {
	o := &output{to: w}
	if f, ok := w.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			o.file, o.syncFile = f, f.Sync
		} else if err == nil {
			o.pipe = asPipe(f, info.Mode())
		}
	}
	return o
}

// write returns where lines end, as a count of all bytes so far. Calls must take turns.
func (o *output) write(lines []byte) (end int64, err error) {
	if err := o.failed(); err != nil {
		return 0, err
	}
	n, err := o.to.Write(lines)
	return o.written.Add(int64(n)), o.fail(err)
}

// sync puts the first end bytes on disk, if the output is a file.
func (o *output) sync(end int64) error {
	o.syncing.Lock()
	defer o.syncing.Unlock()
	if err := o.failed(); err != nil || o.file == nil || o.synced >= end {
		return err
	}
	written := o.written.Load()
	if err := o.syncFile(); err != nil {
		return o.fail(fmt.Errorf("standard output may have lost lines: %w", err))
	}
	o.synced = written
	return nil
}

// awaitReader waits until the first end bytes have been read, if the output is a pipe.
func (o *output) awaitReader(ctx context.Context, end int64) error {
	if o.pipe == nil {
		return nil
	}
	return o.pipe.await(ctx, end, o.written.Load)
}

// fail returns err, and keeps it if it is the first failure.
func (o *output) fail(err error) error {
	if err != nil {
		o.failure.CompareAndSwap(nil, new(err))
	}
	return err
}

func (o *output) failed() error {
	if err := o.failure.Load(); err != nil {
		return *err
	}
	return nil
}
