package main

import (
	"io"
	"syscall"
	"testing"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// backlog is a log of many batches, so that a stop at the first is short of its end.
func backlog(t *testing.T) (at string) {
	var messages []consumertest.Message
	for i := range 20_000 {
		messages = append(messages, insert("a.x", i))
	}
	_, at = subscribe(t, consumertest.MongoDB, append(messages, checkpoint)...)
	return at
}

// signalAtFirstLine runs a command, and stops it when it first prints.
func signalAtFirstLine(t *testing.T, args string) result {
	started := make(chan *running, 1)
	r := start(t, writerFunc(func(p []byte) (int, error) {
		r := <-started
		r.signal()
		started <- r
		return len(p), nil
	}), args)
	started <- r
	return r.wait()
}

var readers = []string{"consume --group test ", "tail ", "capture "}

func TestSignalShortOfTheEndFails(t *testing.T) {
	at := backlog(t)
	for _, command := range readers {
		signalAtFirstLine(t, command+at+" --until-end").expect(exitFailed, "before the end of the log")
	}
}

func TestOtherEarlyStopsSucceed(t *testing.T) {
	at := backlog(t)
	for _, command := range readers {
		signalAtFirstLine(t, command+at).expect(exitOK)
	}
	closedPipe := writerFunc(func([]byte) (int, error) { return 0, syscall.EPIPE })
	for _, command := range readers[1:] {
		start(t, io.Discard, command+at+" --until-end --limit 1").wait().expect(exitOK)
		start(t, closedPipe, command+at+" --until-end").wait().expect(exitOK)
	}
}
