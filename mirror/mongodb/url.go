package mongodb

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/dburl"
)

const defaultRequestTimeout = 10 * time.Second

// errBadURL quotes nothing: where a URL is malformed, any part of it may be the password.
var errBadURL = errors.New("the MongoDB URL is not valid; want mongodb://user:password@host:port/database?options, " +
	"or mongodb+srv:// with one host and no port; check the options, and percent-encode any of @:/?% in the user or the password, and any @ in an option")

// serverURL is a connection string whose syntax has been checked.
type serverURL struct {
	text     string
	database string        // may be empty
	timeout  time.Duration // for each request
}

func parseURL(text string) (serverURL, error) {
	plain, ok := withoutSRV(text)
	// With a second @, the driver may take the end of a password for a host, and name it in errors.
	if !ok || strings.Count(text, "@") > 1 {
		return serverURL{}, errBadURL
	}
	if login, _, hasLogin := strings.Cut(text, "@"); hasLogin {
		if err := dburl.CheckLogin(login); err != nil {
			return serverURL{}, fmt.Errorf("the MongoDB URL is not valid: %w", err)
		}
	}
	parsed, err := connstring.ParseAndValidate(plain)
	if err != nil {
		return serverURL{}, errBadURL
	}
	if err := options.Client().ApplyURI(plain).Validate(); err != nil {
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			return serverURL{}, fmt.Errorf("a TLS file that the MongoDB URL names cannot be read: %w", file)
		}
		return serverURL{}, errBadURL
	}
	u := serverURL{text: text, database: parsed.Database, timeout: defaultRequestTimeout}
	if parsed.Timeout > 0 {
		u.timeout = parsed.Timeout
	}
	return u, nil
}

// qualify checks a name, and gives it the URL's database if it has none.
func (u serverURL) qualify(name codec.Name) (codec.Name, error) {
	if name.Database == "" {
		name.Database = u.database
	}
	switch {
	case name.Table == "":
		return name, errors.New("the name has no collection; write database.collection")
	case name.Database == "":
		return name, errors.New("neither the name nor the URL has a database; write database.collection, or add one to the URL")
	case name.Schema != "":
		return name, errors.New("the name has a schema, which MongoDB does not; check that the stream is from MongoDB")
	case strings.ContainsAny(name.Database, "/\\. \"$\x00") || strings.Contains(name.Table, "\x00"):
		return name, errors.New("the name has a character that MongoDB does not allow")
	}
	return name, nil
}

// withoutSRV turns a mongodb+srv URL into a plain one, which the driver can check without
// asking DNS. It reports false for a list of hosts or a port, which such a URL must not have.
func withoutSRV(url string) (plain string, ok bool) {
	rest, isSRV := strings.CutPrefix(url, "mongodb+srv://")
	if !isSRV {
		return url, true
	}
	hostStart := strings.Index(rest, "@") + 1
	address, query, hasQuery := strings.Cut(rest[hostStart:], "?")
	host, _, _ := strings.Cut(address, "/")
	plain = "mongodb://" + rest[:hostStart] + address
	if hasQuery {
		plain += "?" + strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
			return strings.HasPrefix(strings.ToLower(option), "srv")
		}), "&")
	}
	return plain, !strings.ContainsAny(host, ",:")
}
