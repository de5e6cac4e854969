package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/milepost-cdc/milepost/consumer"
)

// untilSignal returns a context that the first signal ends, for an orderly stop.
// A second SIGINT or SIGTERM ends the process at once, and its children with it.
func untilSignal() context.Context {
	// A closed pipe is to be an error, so that the group is left in order. The signal is
	// caught and not ignored, since the children of --exec would ignore it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		second, _ := (<-signals).(syscall.Signal)
		killChildren()
		os.Exit(128 + int(second)) // as a shell reports a death by that signal
	}()

	// A closed terminal does not reach the children of --exec, so dying of its SIGHUP would
	// leave them running. It never counts as a second signal, since the shell and the system
	// may each send one. Catching a signal that is ignored would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		onSignal(syscall.SIGHUP, stop)
	}
	// Ctrl-\ does not reach them either. Go's own handler then prints the stacks, and exits.
	onSignal(syscall.SIGQUIT, func() {
		killChildren()
		signal.Reset(syscall.SIGQUIT)
		if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(syscall.SIGQUIT) != nil {
			os.Exit(128 + int(syscall.SIGQUIT))
		}
	})
	return ctx
}

// onSignal calls do when sig first comes. Later ones are caught, and do nothing.
func onSignal(sig os.Signal, do func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, sig)
	go func() {
		<-caught
		do()
	}()
}

// readerStoppedToo reports whether err is only that of a pipe whose reader ended with the
// signal. Ctrl-C reaches every process of a pipeline, and that is still an orderly stop.
func readerStoppedToo(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, errReaderGone) || errors.Is(err, syscall.EPIPE))
}

// failIfStoppedShort makes a failure of a signal that came before --until-end had
// reached the end. A script would otherwise go on as if it had all the data.
func failIfStoppedShort(ctx context.Context, cfg consumer.Config, err error) error {
	hasEnd := cfg.UntilEnd || cfg.Until != consumer.Start{}
	if !hasEnd || ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	// An exitError hides the cancellation, which run takes for a clean stop.
	if code := exitCode(err); code != exitFailed {
		return exitError{code, err}
	}
	if !cfg.UntilEnd {
		return exitError{exitFailed, errors.New("a signal came before the place of --until, so the output is incomplete")}
	}
	return exitError{exitFailed, errors.New("a signal stopped --until-end before the end of the log, so the output is incomplete")}
}
