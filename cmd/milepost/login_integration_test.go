//go:build integration

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/internal/testkafka"
)

func TestIntegrationLogins(t *testing.T) {
	server, client, stranger := testkafka.NewIdentity(t, "server"), testkafka.NewIdentity(t, "client"), testkafka.NewIdentity(t, "stranger")
	b, tlsAddr := testkafka.KafkaWithTLS(t, server, client)
	topic, dir := testkafka.CreateTopic(t, b, 1, nil), t.TempDir()
	send := func(id int) {
		testkafka.Produce(t, b, testkafka.Records(topic, 0,
			fmt.Sprintf(`{"operationType":"insert","ns":{"db":"a","coll":"x"},"fullDocument":{"_id":%d}}`, id), `{"operationType":"checkpoint"}`)...)
	}
	// save writes as Notepad does, and replaces the file in one step.
	save := func(name, text string) string {
		path := filepath.Join(dir, name)
		check(t, os.WriteFile(path+".new", []byte(byteOrderMark+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
		check(t, os.Rename(path+".new", path))
		return path
	}
	certificate := func(id testkafka.Identity) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Certificates[0].Leaf.Raw}))
	}
	key := func(id testkafka.Identity) string {
		der, err := x509.MarshalPKCS8PrivateKey(id.Certificates[0].PrivateKey)
		check(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	send(1)
	read := " --format dts-mongodb --topic " + topic

	t.Run("client certificates", func(t *testing.T) {
		at := "--until-end --brokers SSL://" + tlsAddr + read + " --tls-ca " + save("ca.pem", certificate(server))
		milepost(t, "", "consume --group tls", at, "--tls-cert", save("c.pem", certificate(client)), "--tls-key", save("c.key", key(client))).expect(exitOK).keys("1")
		milepost(t, "", "tail", at, "--tls-cert", save("both.pem", certificate(client)+key(client))).expect(exitOK).keys("1")
		milepost(t, "", "tail", at).expect(exitFailed, "wants a client certificate", "--tls-cert")
		milepost(t, "", "tail", at, "--tls-cert", save("other.pem", certificate(stranger)+key(stranger))).expect(exitFailed, "wants a client certificate that it trusts")
	})

	t.Run("OAUTHBEARER", func(t *testing.T) {
		at, user := "--mechanism OAUTHBEARER --brokers "+b.Addrs()[0]+read, b.Restricted()
		expired := user.Token(time.Now().Add(-time.Hour))
		if r := milepost(t, "", "tail", at, "--token-file", save("token", expired)).expect(exitFailed, "authentication with a token failed"); strings.Contains(r.err, expired) {
			t.Error("the error quotes the token")
		}
		milepost(t, "", "tail", at, "--token-file", save("token", `{"access_token": "s3cret"}`)).expect(exitFailed, "give the token alone")
		start(t, new(sharedText), "tail "+at+" --token-command", "echo s3cret; exit 3").wait().expect(exitFailed, "--token-command failed: exit status 3")
		var out sharedText
		start(t, &out, "tail --until-end "+at+" --token-command", "echo "+user.Token(time.Now().Add(time.Hour))).wait().expect(exitOK)
		result{t, 0, out.String(), ""}.keys("1")

		// A member outlives its first token.
		expires := time.Now().Add(6 * time.Second)
		member := start(t, new(sharedText), "consume --group oauth "+at+" --token-file "+save("token", user.Token(expires)+"\n"))
		committed := func(offset int64) func() bool {
			return func() bool { return testkafka.Committed(t, b, "oauth", topic, 0).Offset == offset }
		}
		eventually(t, "the first commit", committed(2))
		save("token", user.Token(time.Now().Add(time.Hour)))
		eventually(t, "the first token has expired", func() bool { return time.Since(expires) > time.Second })
		send(2)
		eventually(t, "the second commit", committed(4))
		member.signal()
		member.wait().expect(exitOK)
	})
}
