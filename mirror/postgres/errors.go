package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/milepost-cdc/milepost/codec"
)

// SQLSTATE codes, and their classes, which are their first two characters.
const (
	classConnection   = "08"
	classData         = "22"
	classTransaction  = "25"
	classLogin        = "28"
	classNoDatabase   = "3D"
	classRollback     = "40" // a deadlock, or a conflict with recovery
	classAccess       = "42"
	classResources    = "53" // as for too many connections
	classObjectState  = "55"
	classIntervention = "57" // a shutdown, a start, or a cancelled statement

	codeProtocolViolation = "08P01"
	codeNotSupported      = "0A000"
	codeBadEncoding       = "22021"
	codeUntranslatable    = "22P05"
	codeIdleTimeout       = "25P03"
	codeTxnTimeout        = "25P04"
	codeBadPassword       = "28P01"
	codeNoPrivilege       = "42501"
	codeWrongObject       = "42809"
	codeNoTable           = "42P01"
	codeLockTimeout       = "55P03"
)

var (
	// temporaryStates are the failures that waiting may cure.
	temporaryStates = []string{classConnection, classRollback, classResources, classIntervention, codeLockTimeout, codeIdleTimeout, codeTxnTimeout}
	// quotableStates have messages that name objects and never values.
	quotableStates = []string{classConnection, classTransaction, classLogin, classNoDatabase, classRollback,
		classAccess, classResources, classObjectState, classIntervention}
)

// hasState reports whether err is from the server, with one of these codes or classes.
func hasState(err error, states ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(states, func(state string) bool { return strings.HasPrefix(failure.Code, state) })
}

// isBadParameter reports that the server could not read a query's parameter as its type.
// The two codes that it leaves out can come from a row's text instead.
func isBadParameter(err error) bool {
	return hasState(err, classData) && !hasState(err, codeBadEncoding, codeUntranslatable)
}

// classify marks the errors that are worth waiting out, and takes row data out of the server's.
func (s *server) classify(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if isNetworkFailure(err) {
			return fmt.Errorf("the server is %w: %w", codec.ErrUnavailable, err)
		}
		return err
	}
	// The server's error is not wrapped, since its details may quote a value.
	text := fmt.Sprintf("%s (SQLSTATE %s)", failure.Message, failure.Code)
	switch {
	case !hasState(err, quotableStates...):
		return fmt.Errorf("the server failed with SQLSTATE %s; its message may quote a row, so see the server's log", failure.Code)
	case hasState(err, temporaryStates...) && failure.Code != codeProtocolViolation:
		return fmt.Errorf("the server is %w: %s", codec.ErrUnavailable, text)
	case failure.Code == codeBadPassword && s.escapedPassword:
		text += "; if the password itself has a %, write it as %25 in the URL"
	case failure.Code == codeNoPrivilege:
		text += "; the role needs " + s.privileges
	}
	return errors.New(text)
}

func isNetworkFailure(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return false // a TLS alert: the server refuses this client
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	return slices.ContainsFunc([]error{
		io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded, pgconn.ErrConnClosed,
		// No host has the role that target_session_attrs asks for, as in a failover.
		pgconn.ErrReadOnlyConnection, pgconn.ErrReadWriteConnection, pgconn.ErrPrimaryConnection, pgconn.ErrStandbyConnection,
	}, func(target error) bool { return errors.Is(err, target) })
}
