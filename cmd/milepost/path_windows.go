package main

import (
	"os"

	"golang.org/x/sys/windows"
)

// pathOf returns a path by which an open file can be opened again.
func pathOf(f *os.File) (string, error) {
	path := make([]uint16, windows.MAX_LONG_PATH)
	_, err := windows.GetFinalPathNameByHandle(windows.Handle(f.Fd()), &path[0], uint32(len(path)), 0)
	return windows.UTF16ToString(path), err
}
