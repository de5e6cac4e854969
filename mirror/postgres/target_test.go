package postgres

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// expectTargetError requires these words, and that err wraps want and none of the other errors that a mirror acts on.
func expectTargetError(tb testing.TB, err, want error, words string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), secret) {
		tb.Fatalf("got %v, want an error with %q and no secret", err, words)
	}
	for _, known := range []error{codec.ErrUnavailable, target.ErrRefused, target.ErrReshaped, target.ErrFenced} {
		if errors.Is(err, known) != errors.Is(want, known) {
			tb.Errorf("got %v, want one that wraps %v", err, want)
		}
	}
}

func TestBadTargetURLIsCalledTheTargets(t *testing.T) {
	for _, url := range []string{"", "postgres://u:a@" + secret + "@h/db", "postgres://u:" + secret + "%@h/db", "postgres://u:" + secret} {
		_, err := NewTarget(url)
		expectTargetError(t, err, nil, "the target's URL")
	}
}

func TestPlace(t *testing.T) {
	longest := strings.Repeat("é", 31) + "x"
	for name, want := range map[codec.Name]string{
		{Table: "t"}:                                    `"public"."t"`,
		{Database: "Shop", Table: `a"b`}:                `"Shop"."a""b"`,
		{Database: "d", Schema: "s", Table: "t"}:        `"s"."t"`,
		{Database: "pg_d", Schema: "s", Table: longest}: `"s"."` + longest + `"`,
	} {
		if got, err := new(driver).Place(name); got != want || err != nil {
			t.Errorf("%v is placed at %s (%v), want %s", name, got, err, want)
		}
	}
	for name, words := range map[codec.Name]string{
		{Table: longest + "x"}:                       "63 bytes",
		{Database: longest + "x", Table: "t"}:        "63 bytes",
		{Table: "a\x00b"}:                            "not valid",
		{Database: "d"}:                              "not valid",
		{Database: "pg_temp", Table: "t"}:            "reserved",
		{Database: "information_schema", Table: "t"}: "reserved",
		{Database: "d", Table: positionsTable}:       "the mirror's own",
		{Table: catalogTable}:                        "the mirror's own",
	} {
		_, err := new(driver).Place(name)
		expectTargetError(t, err, target.ErrRefused, words)
	}
}

func TestTargetErrorsAreClassified(t *testing.T) {
	for code, want := range map[string]error{
		"22P02": target.ErrRefused, "23514": target.ErrRefused, "54000": target.ErrRefused, "21000": target.ErrRefused,
		"P0001": nil, "XX001": nil,
	} {
		err := new(server).classifyForTarget(context.Background(), &pgconn.PgError{Code: code, Message: secret, Detail: secret, Where: secret})
		expectTargetError(t, err, want, code)
	}
	for code, want := range map[string]error{
		"42P01": target.ErrReshaped, "42703": target.ErrReshaped, "3F000": target.ErrReshaped,
		"40P01": codec.ErrUnavailable, "55P03": codec.ErrUnavailable, "25P03": codec.ErrUnavailable, "42501": nil, "0A000": nil,
	} {
		err := new(server).classifyForTarget(context.Background(), &pgconn.PgError{Code: code, Message: "the cause", Detail: secret, Where: secret})
		expectTargetError(t, err, want, "the cause")
	}
}
