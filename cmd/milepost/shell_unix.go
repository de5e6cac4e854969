//go:build unix

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// cannotRunCodes are the shell's exit codes for "not executable" and "not found".
var cannotRunCodes = []int{126, 127}

// shellCommand runs command in a session of its own. Ctrl-C at the terminal then
// does not reach it, so it can finish its batch. A process group alone would do that
// too, but a command that asked the terminal for a password would be stopped for ever.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	child := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return child
}

// killTree kills a shell and what it started, which share its process group.
func killTree(shell *os.Process) error {
	err := syscall.Kill(-shell.Pid, syscall.SIGKILL)
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}
