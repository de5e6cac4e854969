package main

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// sameDatabase reports whether two URLs plainly lead to the same tables. It asks neither DNS
// nor a server, so it misses one that has two names.
func sameDatabase(a, b string) bool {
	others := placesOf(b)
	return slices.ContainsFunc(placesOf(a), func(p databasePlace) bool { return slices.Contains(others, p) })
}

// databasePlace is one way to reach a database.
type databasePlace struct{ kind, host, port, database string }

// placesOf returns a place for each of a URL's hosts, and none if it cannot read them.
func placesOf(url string) (places []databasePlace) {
	switch scheme, rest := cutScheme(url); {
	case isPostgres(scheme):
		config, err := pgconn.ParseConfig("postgres://" + rest)
		if err != nil {
			return nil
		}
		database := cmp.Or(config.Database, config.User) // as the server chooses
		for _, server := range append(config.Fallbacks, &pgconn.FallbackConfig{Host: config.Host, Port: config.Port}) {
			places = append(places, databasePlace{"postgres", plainHost(server.Host), strconv.Itoa(int(server.Port)), database})
		}
	case isMongoDB(scheme):
		// A copy keeps its source's database names, so the URL's own does not count.
		// The driver's parser is of no use here, since for mongodb+srv it asks DNS.
		hosts, _, _ := strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
		hosts, _, _ = strings.Cut(hosts, "/")
		for address := range strings.SplitSeq(hosts, ",") {
			host, port, err := net.SplitHostPort(address)
			if err != nil {
				host, port = strings.Trim(address, "[]"), "27017"
			}
			places = append(places, databasePlace{"mongodb", plainHost(host), port, ""})
		}
	}
	return places
}

// plainHost gives the usual spellings of one host the same text.
func plainHost(host string) string {
	if host = strings.TrimSuffix(strings.ToLower(host), "."); host == "127.0.0.1" || host == "::1" {
		return "localhost"
	}
	return host
}
