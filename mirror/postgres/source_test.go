package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/milepost-cdc/milepost/codec"
)

// secret stands for a password or a row's data, which no error may hold.
const secret = "hunter2"

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openSource(tb testing.TB, url string) *Source {
	tb.Helper()
	s, err := NewSource(url)
	check(tb, err)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

func TestParseName(t *testing.T) {
	s := openSource(t, "postgres://u@db.invalid/shop") // it is never dialled
	for text, want := range map[string]codec.Name{
		"Orders":            {Database: "shop", Schema: "public", Table: "Orders"},
		`sales . "a.b"`:     {Database: "shop", Schema: "sales", Table: "a.b"},
		"shop.sales.orders": {Database: "shop", Schema: "sales", Table: "orders"},
	} {
		if got, err := s.ParseName(text); got != want || err != nil {
			t.Errorf("ParseName(%q) = %#v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"a.": "empty part", "a.b.c.d": "too many parts", "other.sales.orders": `URL names "shop"`} {
		if _, err := s.ParseName(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseName(%q) gave %v, want %q", text, err, want)
		}
	}
}

func TestBadURLsNameTheCauseAndNotThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"":                               "must look like",
		"host=h password=SECRET":         "must look like",
		"postgres://u:a@SECRET@h/db":     "%40",
		"postgres://u:1/SECRET@h/db":     "%2F",
		"postgres://h?password=SECRET@b": "%40",
		"postgres://h:5432?user=u&password=a@SECRET": "@ in an option as %40",
		"postgres://[::1]?password=a@SECRET":         "@ in an option as %40",
		"postgres://u@h:5432/db?password=a@SECRET":   "%40",
		"postgres://u:a?b=SECRET@h/db":               "%3F",
		"postgres://u:SECRET%@h/db":                  "%25",
		"postgres://u:SECRET x@h/db":                 "%20",
		"postgres://u:SECRET":                        "check its port",
		"postgres://u:SECRET@h:x/db":                 "invalid port",
		"postgres://u:SECRET@h/db?sslmode=no":        "sslmode",
		"postgres://h/db?password=a&SECRET":          "options",
	} {
		_, err := NewSource(strings.ReplaceAll(url, "SECRET", secret))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v, want %q", url, err, want)
		}
	}
}

func TestEscapedPasswords(t *testing.T) {
	for url, want := range map[string]string{"postgres://h:5432?user=u&password=a%40b": "a@b", "postgres://u:a%3Fb=c@h?sslmode=disable": "a?b=c"} {
		config, err := parseURL(url, "source")
		check(t, err)
		if c := config.ConnConfig; c.User != "u" || c.Host != "h" || c.Password != want {
			t.Errorf("%s was read as %q:%q@%q", url, c.User, c.Password, c.Host)
		}
	}
}

func FuzzPasswordStaysInItsPlace(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "#", "?", "%", "%00", ":", " ", "["} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		config, err := parseURL("postgres://u:"+before+secret+after+"@h:1/db", "source")
		if err != nil {
			if strings.Contains(err.Error(), secret) {
				t.Fatal(err)
			}
		} else if c := config.ConnConfig; c.User != "u" || c.Host != "h" || c.Database != "db" || !strings.Contains(c.Password, secret) {
			t.Fatalf("read as %q:%q@%q/%q", c.User, c.Password, c.Host, c.Database)
		}
	})
}

func TestServerErrorsAreClassified(t *testing.T) {
	for code, temporary := range map[string]bool{
		"08006": true, "40001": true, "53300": true, "55P03": true, "57P01": true, "57P03": true,
		"08P01": false, "28P01": false, "3D000": false, "42501": false, "22P02": false, "XX001": false,
	} {
		server := &pgconn.PgError{Code: code, Detail: secret}
		if code == "22P02" || code == "XX001" {
			server.Message = secret
		}
		err := new(Source).classify(fmt.Errorf("wrapped: %w", server))
		if errors.Is(err, codec.ErrUnavailable) != temporary || errors.Is(err, server) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s became %v", code, err)
		}
	}
}

func TestSilentServerIsUnavailable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	s, table := openSource(t, "postgres://u:"+secret+"@"+listener.Addr().String()+"/db"), codec.Name{Table: "t"}
	if s.connectWithin != 10*time.Second {
		t.Errorf("connecting may take %v", s.connectWithin)
	}
	s.connectWithin = 20 * time.Millisecond
	if _, err := s.Estimate(t.Context(), table); !errors.Is(err, codec.ErrUnavailable) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Estimate(ctx, table); !errors.Is(err, context.Canceled) || errors.Is(err, codec.ErrUnavailable) {
		t.Errorf("a cancelled call gave %v", err)
	}
}
