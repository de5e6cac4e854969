package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// More SQLSTATE codes and classes, for what only a writer meets.
const (
	classConstraint = "23"
	classLimit      = "54"

	codeRowTwice      = "21000"
	codeHasDependents = "2BP01"
	codeNoSchema      = "3F000"
	codeNoColumn      = "42703"
)

// refusals stand in for the server's messages, which may quote a value. They are by code, or else by class.
var refusals = map[string]string{
	codeRowTwice:       "two keys that differ in the source are equal here",
	classData:          "a value does not fit its column's type",
	"22001":            "a value is too long for its column",
	"22003":            "a number is out of its column's range",
	"22008":            "a date or time is out of range, as a zero date is",
	codeBadEncoding:    "text is not valid UTF-8",
	codeUntranslatable: "a character cannot be stored, as \\u0000 cannot in jsonb",
	classConstraint:    "a row breaks a constraint",
	"23502":            "a NOT NULL column would be NULL",
	classLimit:         "a key, row or table is larger than PostgreSQL allows",
}

// classifyForTarget adds the failures that a mirror acts on to those of [server.classify].
func (s *server) classifyForTarget(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("postgres: %w", ctx.Err())
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !ok || connecting { // a bad option in the URL is no row's fault
		return fmt.Errorf("postgres: %w", s.classify(err))
	}
	switch {
	case hasState(err, codeLockTimeout):
		return fmt.Errorf("postgres: %w: %w", errLockTimeout, s.classify(err))
	case hasState(err, codeNoTable, codeNoColumn, codeNoSchema):
		return fmt.Errorf("postgres: %w: %s", target.ErrReshaped, failure.Message)
	case hasState(err, codeHasDependents): // the details name them
		return refusedf("%s: %q", failure.Message, failure.Detail)
	case hasState(err, codeNotSupported): // as to retype a column that a view uses
		return fmt.Errorf("postgres: %w: %s", errNotSupported, failure.Message)
	case hasState(err, classData, classConstraint, classLimit, codeRowTwice):
		reason := cmp.Or(refusals[failure.Code], refusals[failure.Code[:len(classData)]])
		if culprit := cmp.Or(failure.ColumnName, failure.ConstraintName); culprit != "" {
			reason += fmt.Sprintf(": %q", culprit)
		}
		return refusedf("%s (SQLSTATE %s)", reason, failure.Code)
	}
	return fmt.Errorf("postgres: %w", s.classify(err))
}

var (
	errLockTimeout  = errors.New("another transaction holds a lock")
	errNotSupported = errors.New("the server does not support it")
)

func refusedf(format string, args ...any) error {
	return fmt.Errorf("postgres: %w: %s", target.ErrRefused, fmt.Sprintf(format, args...))
}
