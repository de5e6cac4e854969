package main

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathOf returns a path by which an open file can be opened again.
func pathOf(f *os.File) (string, error) {
	path := new([unix.PathMax]byte)
	var pinned runtime.Pinner // the address travels as a number, so it must not move
	pinned.Pin(path)
	defer pinned.Unpin()
	_, err := unix.FcntlInt(f.Fd(), unix.F_GETPATH, int(uintptr(unsafe.Pointer(path))))
	return unix.ByteSliceToString(path[:]), err
}
