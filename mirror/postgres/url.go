package postgres

import (
	"cmp"
	"fmt"
	neturl "net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/milepost-cdc/milepost/mirror/internal/dburl"
)

const (
	connectTimeout = 10 * time.Second
	// pingTimeout ends the check of an idle connection whose server has gone without a word.
	pingTimeout = 3 * time.Second

	urlExample = "postgres://user:password@host:5432/database"
)

// parseURL returns the pool's settings. The owner, such as "source", is for its errors. These never hold any part of the password.
func parseURL(url, owner string) (*pgxpool.Config, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, fmt.Errorf("postgres: the %s's URL must look like %s", owner, urlExample)
	}
	login, address, hasLogin := cutLogin(url)
	user, _, _ := strings.Cut(login, ":")
	// The driver would take a piece of such a password for the host or the user, and quote it in its errors.
	if strings.ContainsAny(login, "@/") || strings.Contains(user, "?") {
		return nil, fmt.Errorf("postgres: the %s's URL does not show where its password ends; "+
			"write / in the user or password as %%2F, and every @ but the one before the host as %%40", owner)
	}
	if err := dburl.CheckLogin(login); err != nil {
		return nil, fmt.Errorf("postgres: the %s's URL is not valid: %w", owner, err)
	}
	if _, err := neturl.PathUnescape(login); err != nil || strings.Contains(login, " ") {
		return nil, fmt.Errorf("postgres: the user or password in the %s's URL has a bare %% or a space; write %% as %%25, and a space as %%20", owner)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The driver's error quotes the URL, so ask it about a URL that cannot hold the password.
		mayHoldPassword := strings.Contains(strings.ToLower(address), "password") || !hasLogin && strings.Contains(address, ":")
		if _, err := pgxpool.ParseConfig("postgres://" + address); err != nil && !mayHoldPassword {
			return nil, fmt.Errorf("postgres: the %s's URL is not valid: %w", owner, err)
		}
		return nil, fmt.Errorf("postgres: the %s's URL is not valid; check its port and options against %s?sslmode=require", owner, urlExample)
	}
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "milepost")
	return config, nil
}

// cutLogin splits what follows a URL's scheme at its last @.
func cutLogin(url string) (login, address string, found bool) {
	_, rest, _ := strings.Cut(url, "://")
	at := strings.LastIndexByte(rest, '@')
	return rest[:max(at, 0)], rest[at+1:], at >= 0
}
