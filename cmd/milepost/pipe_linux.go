package main

import (
	"cmp"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// asPipe knows pipes, FIFOs and Unix sockets.
func asPipe(f *os.File, mode fs.FileMode) *pipe {
	switch {
	case mode&fs.ModeNamedPipe != 0:
		return pipeOf(f, lookAtPipe)
	case mode&fs.ModeSocket != 0 && isUnixSocket(f):
		// The count includes the kernel's own overhead, so it errs on the safe side.
		return pipeOf(f, whileReaderLives(func(fd int) (int, error) { return ioctlCount(fd, unix.SIOCOUTQ) }))
	}
	return nil
}

// lookAtPipe counts last. A pipe keeps what its reader left, so once the reader has
// gone the count is final, and one that read everything before it went is no failure.
func lookAtPipe(fd int) (int64, bool, error) {
	gone, pollErr := readerGone(fd)
	unread, err := ioctlCount(fd, unix.TIOCINQ) // also known as FIONREAD
	return int64(unread), gone, cmp.Or(pollErr, err)
}

func ioctlCount(fd int, request uint) (int, error) {
	n, err := unix.IoctlGetUint32(fd, request)
	return int(n), err
}

// isUnixSocket leaves out network sockets, which know only what the other host has received.
func isUnixSocket(f *os.File) bool {
	domain, err := unix.GetsockoptInt(int(f.Fd()), unix.SOL_SOCKET, unix.SO_DOMAIN)
	return err == nil && domain == unix.AF_UNIX
}
