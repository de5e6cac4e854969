package codec

import (
	"errors"
	"fmt"
)

// ErrUnavailable marks a failure of something that is down for now, such as a schema registry, a source or
// a handler's database. No record or event is at fault: the consumer tries again, and never makes a dead letter.
var ErrUnavailable = errors.New("unavailable")

// LimitError reports input past a limit.
type LimitError struct {
	What    string
	Setting string // the setting that raises the limit
	Limit   int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s is over the limit of %d; raise %s to accept it", e.What, e.Limit, e.Setting)
}

// HeldError is a decoding error that also gives up records that were held
// back, such as the earlier parts of a broken split message. A dead-letter
// hook receives each of them, and then the record that failed.
type HeldError struct {
	Records []Record
	Err     error
}

func (e *HeldError) Error() string { return e.Err.Error() }

func (e *HeldError) Unwrap() error { return e.Err }
