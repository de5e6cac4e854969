package main

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// asPipe knows the pipes that a shell makes. FIONREAD gives 0 at their writing end,
// but fstat gives what is unread as the size. A named FIFO has a device, and no such size.
func asPipe(f *os.File, mode fs.FileMode) *pipe {
	var stat unix.Stat_t
	if mode&fs.ModeNamedPipe == 0 || unix.Fstat(int(f.Fd()), &stat) != nil || stat.Dev != 0 {
		return nil
	}
	return pipeOf(f, whileReaderLives(func(fd int) (int, error) {
		var stat unix.Stat_t
		err := unix.Fstat(fd, &stat)
		return int(stat.Size), err
	}))
}
