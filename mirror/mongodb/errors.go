package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/milepost-cdc/milepost/codec"
)

const (
	codeViewCycle              = 5
	codeUnauthorized           = 13
	codeAuthenticationFailed   = 18
	codeNamespaceNotFound      = 26
	codeIndexNotFound          = 27
	codeNamespaceExists        = 48
	codeInvalidOptions         = 72
	codeIndexOptionsConflict   = 85
	codeIndexKeySpecsConflict  = 86
	codeWriteConflict          = 112
	codeDocumentInvalid        = 121
	codeNotSupportedOnView     = 167
	codeNoSuchTransaction      = 251
	codeTransactionTooLarge    = 257
	codeTransactionExpired     = 290
	codeCollectionUUIDMismatch = 361
	codeCacheFull              = 365 // TemporarilyUnavailable
	codeTooLargeForCache       = 388
	codeDuplicateKey           = 11000
	codeUnknownField           = 40415
)

// transientCodes are the server's errors that a later attempt may not meet, besides those that the driver retries.
var transientCodes = map[int32]bool{
	24:    true, // LockTimeout
	43:    true, // CursorNotFound
	46:    true, // LockBusy
	50:    true, // MaxTimeMSExpired
	63:    true, // StaleShardVersion
	64:    true, // WriteConcernFailed: a majority has not confirmed the write yet
	90:    true, // CallbackCanceled
	112:   true, // WriteConflict
	117:   true, // ConflictingOperationInProgress
	133:   true, // FailedToSatisfyReadPreference: a shard has no primary
	150:   true, // StaleEpoch
	175:   true, // QueryPlanKilled: the collection was dropped or renamed
	202:   true, // NetworkInterfaceExceededTimeLimit
	211:   true, // KeyNotFound: the keys that sign cluster times are not loaded yet
	237:   true, // CursorKilled
	246:   true, // SnapshotUnavailable
	249:   true, // StaleDbVersion
	251:   true, // NoSuchTransaction: the server has aborted it
	276:   true, // IndexBuildAborted
	290:   true, // TransactionExceededLifetimeLimitSeconds
	365:   true, // TemporarilyUnavailable
	11601: true, // Interrupted
	12586: true, // BackgroundOperationInProgressForDatabase
	12587: true, // BackgroundOperationInProgressForNamespace
	13388: true, // StaleConfig
}

var transientLabels = []string{driver.ErrSystemOverloadedError, driver.TransientTransactionError, driver.UnknownTransactionCommitResult}

// driverError returns an error of the driver's in a form that is safe to show, and that wraps
// [codec.ErrUnavailable] if waiting may help.
func driverError(err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := serverAnswer(err); ok {
		return serverError(answer)
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	_, network := errors.AsType[*net.OpError](err)
	_, noServer := errors.AsType[topology.ServerSelectionError](err)
	var pool driver.RetryablePoolError
	poolCleared := errors.As(err, &pool) && pool.Retryable()
	// Another call's failure clears the pool, and the driver passes on only its text.
	if poolCleared && strings.Contains(err.Error(), "(AuthenticationFailed)") {
		return serverError(driver.Error{Code: codeAuthenticationFailed, Name: "AuthenticationFailed"})
	}
	if network || noServer || poolCleared || mongo.IsNetworkError(err) || mongo.IsTimeout(err) {
		return fmt.Errorf("%w: %w", codec.ErrUnavailable, err)
	}
	return err
}

// serverAnswer finds the server's own error, which the driver may have wrapped in one that has no code.
func serverAnswer(err error) (driver.Error, bool) {
	if bulk, ok := errors.AsType[mongo.BulkWriteException](err); ok {
		failed := mongo.WriteException{WriteConcernError: bulk.WriteConcernError, Labels: bulk.Labels}
		for _, one := range bulk.WriteErrors {
			failed.WriteErrors = append(failed.WriteErrors, one.WriteError)
		}
		err = failed
	}
	if write, ok := errors.AsType[mongo.WriteException](err); ok && len(write.ErrorCodes()) > 0 {
		return driver.Error{Code: int32(write.ErrorCodes()[0]), Labels: write.Labels}, true
	}
	for {
		answer, ok := errors.AsType[driver.Error](err)
		if !ok || answer.Code != 0 {
			return answer, ok
		}
		err = answer.Wrapped
	}
}

// answerError is an error of the server's without its message, which may quote a query or a document.
type answerError struct {
	code int32
	name string // may be empty
}

func (e answerError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered with error %d %s", e.code, e.name))
}

// errorCode returns the server's code for an error that [driverError] returned, or 0.
func errorCode(err error) int32 {
	answer, _ := errors.AsType[answerError](err)
	return answer.code
}

func serverError(answer driver.Error) error {
	err := answerError{answer.Code, answer.Name}
	switch {
	case answer.Code == codeAuthenticationFailed:
		return fmt.Errorf("%w; check the URL's user, password and authSource", err)
	case answer.Code == codeUnauthorized:
		return fmt.Errorf(`%w; the URL needs a user with the role "read" for a source, or "readWrite" and "dbAdmin" for a target, there also on the database milepost`, err)
	case answer.Code == codeInvalidOptions && strings.Contains(answer.Message, "afterClusterTime"):
		return fmt.Errorf("%w: the server's cluster time is behind a change that the stream has shown; "+
			"if this lasts, check that the stream comes from this cluster", codec.ErrUnavailable)
	case transientCodes[answer.Code] || answer.RetryableRead() || slices.ContainsFunc(transientLabels, answer.HasErrorLabel):
		return fmt.Errorf("%w: %w", codec.ErrUnavailable, err)
	}
	return fmt.Errorf("%w; its message is left out, as it may hold row data", err)
}
