//go:build !linux && !darwin && !windows

package main

import (
	"errors"
	"os"
)

// pathOf has no portable way here to find an open file's path.
func pathOf(*os.File) (string, error) { return "", errors.ErrUnsupported }
