package consumer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file says why Kafka cannot be read: to people in words, and to programs as [ErrUnreachable] and its like.

// kindError makes an error match one of the package's own too, and leaves its text alone.
type kindError struct{ kind, err error }

func (e *kindError) Error() string        { return e.err.Error() }
func (e *kindError) Unwrap() error        { return e.err }
func (e *kindError) Is(target error) bool { return errors.Is(e.kind, target) }

func errorOfKind(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// refusalKind returns the package's error for a broker's refusal, or nil if there is none.
func refusalKind(err error) error {
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return ErrAuthentication
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return ErrNotAuthorized
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return ErrUnknownTopic
	}
	return nil
}

// withKind gives its kind, if it has one, to a request's failure after the first connection.
func withKind(err error) error {
	kind := refusalKind(err)
	switch {
	case kind != nil:
	case badTLS(err):
		kind = ErrTLS
	case kafka.NetworkFailure(err) && !errors.Is(err, context.Canceled):
		kind = ErrUnreachable
	default:
		return err
	}
	return &kindError{kind, err}
}

// looksMisconfigured reports a failure that a wrong topic, login or TLS setting would give.
func looksMisconfigured(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, errNoToken) || kafka.HungUp(err) || badTLS(err) || gotAlertInPlaintext(err)
}

func badTLS(err error) bool {
	_, header := errors.AsType[tls.RecordHeaderError](err)
	return header || untrusted(err) || kafka.TLSAlert(err)
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// gotAlertInPlaintext reports what Apache Kafka's TLS listener gives a plaintext client.
// franz-go has no type for it. Should the text change, the failure only takes longer.
func gotAlertInPlaintext(err error) bool {
	return err != nil && strings.Contains(err.Error(), "tls alert")
}

// explainConnectError says what to check after a failure to connect. If the
// client was admitted, the seed brokers are in order, and a leader is at fault.
func (c *Config) explainConnectError(ctx context.Context, client *kafka.Client, err error, admitted bool) error {
	brokers := strings.Join(c.Brokers, ", ")
	switch kind := refusalKind(err); {
	case errors.Is(err, errNoToken):
		return errorOfKind(ErrAuthentication, "cannot log in at %s: %w", brokers, err)
	case errors.Is(kind, ErrAuthentication):
		return c.loginRefused(" at "+brokers, err)
	case errors.Is(kind, ErrNotAuthorized):
		return errorOfKind(kind, "not authorized at %s; check the topic's name, and that the user may describe and read it: %w", brokers, err)
	case errors.Is(kind, ErrUnknownTopic):
		return errorOfKind(kind, "unknown topic at %s; check its name: %w", brokers, err)
	case kafka.FromBroker(err):
		return fmt.Errorf("cannot read from %s: %w", brokers, err)
	case untrusted(err):
		return errorOfKind(ErrTLS, "TLS with %s failed: its certificate is not trusted; check the broker's name, and Config.TLS.RootCAs: %w", brokers, err)
	}
	finding := kafka.Silent
	if !admitted {
		finding = client.Probe(ctx)
	}
	switch {
	case finding == kafka.WantsTLS:
		return errorOfKind(ErrTLS, "%s wants TLS; set Config.TLS: %w", brokers, err)
	case finding == kafka.WantsPlaintext:
		return errorOfKind(ErrTLS, "TLS with %s failed: it speaks plaintext; use its TLS port, or remove Config.TLS: %w", brokers, err)
	case finding == kafka.WantsOtherCert:
		return errorOfKind(ErrTLS, "TLS with %s failed: it wants a client certificate that it trusts; check Config.TLS.Certificates: %w", brokers, err)
	case finding == kafka.HandshakeFails || badTLS(err):
		return errorOfKind(ErrTLS, "TLS with %s failed; check the certificates and versions, and whether the broker uses TLS: %w", brokers, err)
	case finding == kafka.Answers && kafka.HungUp(err) && c.logsIn():
		return c.loginRefused(": "+brokers+" closed the connection", err)
	case finding == kafka.Answers && kafka.HungUp(err):
		return errorOfKind(ErrAuthentication, "%s closed the connection; check whether it needs a user and password: %w", brokers, err)
	}
	return errorOfKind(ErrUnreachable, "%s: %w", c.noBrokerText(), err)
}

func (c *Config) noBrokerText() string {
	text := "no broker is reachable at " + strings.Join(c.Brokers, ", ")
	if hint := c.Format.Service.NetworkHint; hint != "" {
		text += " (" + hint + ")"
	}
	return text
}
