package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

// loginSettings is what the flags say of TLS and of secrets.
type loginSettings struct {
	tls                       bool
	caFile, certFile, keyFile string

	passwordFile            string
	tokenFile, tokenCommand string
}

func (s *loginSettings) flags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.passwordFile, "password-file", "", "`file` that holds the password")
	f.StringVar(&s.tokenFile, "token-file", "", "`file` that holds an OAUTHBEARER token")
	f.StringVar(&s.tokenCommand, "token-command", "", "shell `command` that prints such a token")
	f.BoolVar(&s.tls, "tls", false, "connect with TLS")
	f.StringVar(&s.caFile, "tls-ca", "", "PEM `file` of the authorities to trust")
	f.StringVar(&s.certFile, "tls-cert", "", "PEM `file` of the client's certificate")
	f.StringVar(&s.keyFile, "tls-key", "", "PEM `file` of its key, if that is apart")
}

func (s *loginSettings) apply(c *console, cfg *consumer.Config) (err error) {
	if cfg.User != "" || s.passwordFile != "" {
		if cfg.Password, err = s.password(); err != nil {
			return err
		}
	}
	if cfg.Token, err = s.tokenSource(c); err != nil {
		return err
	}
	cfg.TLS, err = s.tlsConfig()
	return err
}

// maxSecretBytes bounds a file of secrets or certificates.
const maxSecretBytes = 4 << 20

// readText reads a small file as an editor or a shell saved it.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(asUTF8(f), maxSecretBytes+1))
	if len(text) > maxSecretBytes {
		return nil, fmt.Errorf("%s is over %d bytes", path, maxSecretBytes)
	}
	return text, err
}

func (s *loginSettings) password() (consumer.Secret, error) {
	if s.passwordFile == "" {
		return consumer.Secret(os.Getenv("MILEPOST_PASSWORD")), nil
	}
	text, err := readText(s.passwordFile)
	if err != nil {
		return "", usagef("--password-file: %w", err)
	}
	return consumer.Secret(strings.TrimRight(string(text), "\r\n")), nil
}

type tokenFunc = func(context.Context) (consumer.Secret, error)

// tokenSource returns nil if there is none. A file is read again at each login, since tokens expire.
func (s *loginSettings) tokenSource(c *console) (tokenFunc, error) {
	switch {
	case s.tokenFile != "" && s.tokenCommand != "":
		return nil, usagef("give --token-file or --token-command, not both")
	case s.tokenCommand != "":
		return commandToken(c, s.tokenCommand), nil
	case s.tokenFile == "":
		return nil, nil
	}
	if _, err := os.Stat(s.tokenFile); err != nil { // the path is left out, as it may be the token itself
		return nil, usagef("--token-file: %w", errors.Unwrap(err))
	}
	return func(context.Context) (consumer.Secret, error) {
		text, err := readText(s.tokenFile)
		return consumer.Secret(text), err
	}, nil
}

// tokenReuse is how long a command's token is used. It covers the connections of one start.
const tokenReuse = 10 * time.Second

func commandToken(c *console, command string) tokenFunc {
	var mu sync.Mutex
	var token consumer.Secret
	var printed time.Time
	return func(ctx context.Context) (consumer.Secret, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(printed) < tokenReuse {
			return token, nil
		}
		var out bytes.Buffer
		if err := runShell(ctx, c, command, nil, &out); err != nil {
			return "", fmt.Errorf("--token-command failed: %w", err)
		}
		token, printed = consumer.Secret(out.String()), time.Now()
		return token, nil
	}
}

// tlsConfig returns nil for plaintext.
func (s *loginSettings) tlsConfig() (*tls.Config, error) {
	switch {
	case s.keyFile != "" && s.certFile == "":
		return nil, usagef("--tls-key needs --tls-cert")
	case !s.tls && s.caFile == "" && s.certFile == "":
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.caFile != "" {
		pem, err := readText(s.caFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usagef("--tls-ca: %w", cmp.Or(err, errors.New("the file holds no PEM certificate")))
		}
	}
	if s.certFile != "" {
		if _, err := s.certificate(nil); err != nil {
			return nil, exitError{exitUsage, err}
		}
		config.GetClientCertificate = s.certificate // for each connection, so that a renewal needs no restart
	}
	return config, nil
}

func (s *loginSettings) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	chain, err := readText(s.certFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := readText(cmp.Or(s.keyFile, s.certFile))
	switch {
	case err != nil && strings.Contains(s.keyFile, "PRIVATE KEY"):
		return nil, errors.New("--tls-key wants the name of a file, and not the key itself")
	case err != nil:
		return nil, fmt.Errorf("--tls-key: %w", err)
	case bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte(",ENCRYPTED")):
		return nil, errors.New("--tls-key: the key has a passphrase; take that off, as with openssl pkey")
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key want a certificate and its key, in PEM: %w", err)
	}
	return &certificate, nil
}
