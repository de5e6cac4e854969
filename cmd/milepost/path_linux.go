package main

import (
	"fmt"
	"os"
)

// pathOf returns a path by which an open file can be opened again.
func pathOf(f *os.File) (string, error) { return fmt.Sprint("/proc/self/fd/", f.Fd()), nil }
