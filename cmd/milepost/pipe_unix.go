//go:build linux || darwin

package main

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// pipeOf makes a pipe from a function that looks at f's descriptor.
func pipeOf(f *os.File, look func(fd int) (unread int64, gone bool, err error)) *pipe {
	return &pipe{look: func() (unread int64, gone bool, err error) {
		raw, err := f.SyscallConn()
		if err != nil {
			return 0, false, err
		}
		closed := raw.Control(func(fd uintptr) { unread, gone, err = look(int(fd)) })
		return unread, gone, cmp.Or(closed, err)
	}}
}

// readerGone reports whether the other end of fd is closed. It does not wait.
func readerGone(fd int) (bool, error) {
	for {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0, err
		}
	}
}

// whileReaderLives trusts a count only if the reader is still there afterwards. It is for
// outputs that are emptied when their reader goes, which looks as if all had been read.
func whileReaderLives(count func(fd int) (int, error)) func(fd int) (int64, bool, error) {
	return func(fd int) (int64, bool, error) {
		unread, countErr := count(fd)
		gone, err := readerGone(fd)
		if gone {
			return allUnread, true, nil
		}
		return int64(unread), false, cmp.Or(countErr, err)
	}
}
