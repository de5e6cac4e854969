package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

const oauthBearer = "OAUTHBEARER"

func (c *Config) logsIn() bool { return c.User != "" || c.Token != nil }

func (c *Config) checkLogin() error {
	switch {
	case c.Token != nil && (c.User != "" || c.Password != ""):
		return &ConfigError{"Token", "cannot go with a user or a password"}
	case c.Token != nil && c.Mechanism != "" && c.Mechanism != oauthBearer:
		return &ConfigError{"Mechanism", fmt.Sprintf("is %q, and a token needs OAUTHBEARER", c.Mechanism)}
	case c.Token != nil:
	case c.Mechanism == oauthBearer:
		return &ConfigError{"Token", "is not set, and OAUTHBEARER needs it"}
	case c.User != "" && c.Password == "":
		return &ConfigError{"Password", "is empty, though a user is given"}
	case c.User == "" && (c.Password != "" || c.Mechanism != ""):
		return &ConfigError{"User", "is empty, though a password or a mechanism is given"}
	case c.User != "" && c.mechanism() == nil:
		return &ConfigError{"Mechanism", fmt.Sprintf("is %q; use SCRAM-SHA-512, SCRAM-SHA-256, PLAIN or OAUTHBEARER", c.Mechanism)}
	}
	return nil
}

func (c *Config) mechanism() sasl.Mechanism {
	if c.Token != nil {
		return oauth.Oauth(c.bearer)
	}
	auth := scram.Auth{User: c.User, Pass: string(c.Password)}
	switch c.Mechanism {
	case "", "SCRAM-SHA-512":
		return auth.AsSha512Mechanism()
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism()
	case "PLAIN":
		return plain.Auth{User: auth.User, Pass: auth.Pass}.AsMechanism()
	}
	return nil
}

var errNoToken = errors.New("no OAUTHBEARER token could be had")

// bearer asks the application for a token.
func (c *Config) bearer(ctx context.Context) (oauth.Auth, error) {
	ctx, cancel := context.WithTimeout(ctx, kafka.RequestTimeout)
	defer cancel()
	var token Secret
	err := guard(func() (err error) {
		token, err = c.Token(ctx)
		return err
	})
	text := strings.TrimPrefix(strings.TrimSpace(string(token)), "Bearer ")
	switch {
	case err != nil:
		return oauth.Auth{}, fmt.Errorf("%w: %w", errNoToken, err)
	case text == "" || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }):
		// A broker may quote a login that it cannot parse.
		return oauth.Auth{}, fmt.Errorf("%w: what was given is empty, or has spaces or quotes; give the token alone", errNoToken)
	}
	return oauth.Auth{Token: text}, nil
}

// loginRefused words a broker's refusal.
func (c *Config) loginRefused(how string, err error) error {
	if c.Token != nil {
		return errorOfKind(ErrAuthentication, "authentication with a token failed%s; check that it is valid, and that the broker takes OAUTHBEARER: %w", how, err)
	}
	return errorOfKind(ErrAuthentication, "authentication as %q failed%s; check the user, the password and the mechanism: %w", c.User, how, err)
}
