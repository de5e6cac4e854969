//go:build integration && !linux

package testenv

import "syscall"

// Here a test binary that is killed leaves its servers running.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
