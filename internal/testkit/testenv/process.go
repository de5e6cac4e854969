//go:build integration

package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// Command describes a child process.
type Command struct {
	Path string
	Args []string

	// Dir is the working directory. The output goes to a file in it.
	Dir string

	user  *syscall.Credential // nil: this process's user
	abort syscall.Signal      // ends the process at once; zero: SIGKILL
}

// Process is a running child. On Linux it dies with the test binary, however that ends.
type Process struct {
	command Command
	name    string
	log     string
	os      *os.Process
	abort   syscall.Signal
	done    chan struct{}
	err     error // the exit status, once done is closed
}

// Start starts the command. The caller must Stop or Kill the process.
func (c Command) Start() (*Process, error) {
	name := filepath.Base(c.Path)
	log, err := os.CreateTemp(c.Dir, name+"-*.out")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &Process{command: c, name: name, log: log.Name(), abort: cmp.Or(c.abort, syscall.SIGKILL), done: make(chan struct{})}
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.user}
	dieWithParent(cmd.SysProcAttr, p.abort)

	started := make(chan error)
	go func() {
		// The kernel's "parent" is the thread that forked, so hold it until the child exits.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.os = cmd.Process
	return p, nil
}

// Again starts the command of a process that has ended, with the same files. It is killed when the test ends.
func (p *Process) Again(tb testing.TB) *Process {
	tb.Helper()
	again, err := p.command.Start()
	check(tb, err)
	tb.Cleanup(again.Kill)
	return again
}

// Run runs the command to its end. An error carries the end of its output.
func (c Command) Run() error {
	p, err := c.Start()
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.explain(p.err)
	case <-time.After(startTimeout):
		p.Kill()
		return p.explain(fmt.Errorf("still running after %v", startTimeout))
	}
}

// Await calls ready until it returns nil. It gives up, with the end of the
// process's output, if the process exits or two minutes pass.
func (p *Process) Await(ready func(context.Context) error) error {
	deadline := time.Now().Add(startTimeout)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		err := ready(ctx)
		cancel()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return p.explain(fmt.Errorf("not ready after %v: %w", startTimeout, err))
		}
		select {
		case <-p.done:
			return p.explain(errors.Join(errors.New("exited before it was ready"), p.err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop asks the process to shut down and waits, killing it if it takes too long.
func (p *Process) Stop() {
	_ = p.os.Signal(syscall.SIGTERM) // fails only if it has exited
	select {
	case <-p.done:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the process at once, and waits. It does nothing to one that has exited.
func (p *Process) Kill() {
	_ = p.os.Signal(p.abort)
	<-p.done
}

// Exited reports whether the process has ended, and with which code. That is -1 if a signal ended it.
func (p *Process) Exited() (code int, exited bool) {
	select {
	case <-p.done:
	default:
		return 0, false
	}
	if exit, ok := errors.AsType[*exec.ExitError](p.err); ok {
		code = exit.ExitCode()
	}
	return code, true
}

// Output returns the last few kilobytes that the process printed.
func (p *Process) Output() string {
	out := p.WholeOutput()
	return out[max(0, len(out)-8<<10):]
}

// WholeOutput returns all that the process has printed, to standard output and standard error.
func (p *Process) WholeOutput() string {
	out, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func (p *Process) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w; its output ends:\n%s", p.name, err, p.Output())
}

// FreeAddrs returns n different loopback addresses that nothing listens on.
func FreeAddrs(n int) ([]*net.TCPAddr, error) {
	addrs := make([]*net.TCPAddr, n)
	listeners := make([]*net.TCPListener, 0, n) // held to the end, so that no port comes up twice
	defer func() {
		for _, l := range listeners {
			_ = l.Close()
		}
	}()
	for i := range addrs {
		l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, l)
		addrs[i] = l.Addr().(*net.TCPAddr)
	}
	return addrs, nil
}

// Listening returns a check, for [Process.Await], that addr accepts connections.
func Listening(addr *net.TCPAddr) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
