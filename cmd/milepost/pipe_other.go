//go:build !linux && !darwin

package main

import (
	"io/fs"
	"os"
)

// asPipe knows no pipes here, so a line counts once it is written. On FreeBSD, for one,
// fstat at a pipe's writing end describes the unused opposite direction.
func asPipe(*os.File, fs.FileMode) *pipe { return nil }
