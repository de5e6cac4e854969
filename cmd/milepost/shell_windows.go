package main

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// cannotRunCodes holds cmd.exe's exit code for "not found" in a batch file.
var cannotRunCodes = []int{9009}

// shellCommand runs command in a process group of its own. Ctrl-C at the console
// then does not reach it, so it can finish its batch.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	shell := cmp.Or(os.Getenv("ComSpec"), "cmd.exe")
	child := exec.CommandContext(ctx, shell)
	child.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       syscall.EscapeArg(shell) + ` /d /s /c "` + command + `"`, // cmd.exe does not undo Go's quoting
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return child
}

// killTree kills a shell and what it started.
func killTree(shell *os.Process) error {
	if exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(shell.Pid)).Run() != nil {
		return shell.Kill()
	}
	return nil
}
