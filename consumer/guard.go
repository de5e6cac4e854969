package consumer

import (
	"fmt"
	"runtime/debug"
)

// PanicError reports that a callback panicked, or ended its goroutine with
// [runtime.Goexit], as a test's Fatal does. It is never retried.
type PanicError struct {
	Value string // what it panicked with; empty for Goexit
	Stack string
}

func (e *PanicError) Error() string {
	if e.Value == "" {
		return "it ended its goroutine, as runtime.Goexit does\n" + e.Stack
	}
	return "panic: " + e.Value + "\n" + e.Stack
}

// catch calls fn, and then after. If fn does not return, after gets a
// [*PanicError], and a goroutine that is exiting still ends afterwards.
func catch(fn func() error, after func(error)) {
	var err error
	returned := false
	defer func() {
		if !returned {
			failure := &PanicError{Stack: string(debug.Stack())}
			if value := recover(); value != nil {
				failure.Value = fmt.Sprint(value)
			}
			err = failure
		}
		after(err)
	}()
	err, returned = fn(), true
}

// guard runs the application's code and always returns. It takes a goroutine of
// its own, since nothing else outlives a Goexit.
func guard(fn func() error) error {
	done := make(chan error, 1)
	go catch(fn, func(err error) { done <- err })
	return <-done
}
