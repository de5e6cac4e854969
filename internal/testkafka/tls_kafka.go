//go:build integration

package testkafka

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

// KafkaWithTLS starts a private Apache Kafka, as [Kafka] does with [Options.SASL], and gives it one more
// listener. That one shows the server's identity, and demands the client's, which may then do anything.
// Its SASL listener also takes OAUTHBEARER, with the tokens of [User.Token].
func KafkaWithTLS(tb testing.TB, server, client Identity) (_ *KafkaBroker, tlsAddr string) {
	tb.Helper()
	addrs, err := testenv.FreeAddrs(4)
	if err != nil {
		tb.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.Certificates[0].PrivateKey)
	if err != nil {
		tb.Fatal(err)
	}
	a, err := newApache(KindKafka, addrs[0], addrs[1], addrs[2])
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(a.close)
	tlsAddr = addrs[3].String()
	listeners := a.listeners() + ",SSL://" + tlsAddr
	err = a.bootKRaft(map[string]string{
		"listeners":                      listeners + ",CONTROLLER://" + a.quorum.String(),
		"advertised.listeners":           listeners,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT",
		"super.users":                    a.properties()["super.users"] + ";User:" + client.Certificates[0].Leaf.Subject.String(),
		"sasl.enabled.mechanisms":        "SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"connections.max.reauth.ms":                                 "3600000", // so that a login ends with its token

		"ssl.client.auth":                "required",
		"ssl.keystore.type":              "PEM",
		"ssl.keystore.key":               pemProperty("PRIVATE KEY", key),
		"ssl.keystore.certificate.chain": pemProperty("CERTIFICATE", server.Certificates[0].Leaf.Raw),
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.certificates":    pemProperty("CERTIFICATE", client.Certificates[0].Leaf.Raw),
	})
	if err == nil {
		err = grantRestricted(a.sasl.String())
	}
	if err != nil {
		tb.Fatalf("start Apache Kafka: %v", err)
	}
	return &KafkaBroker{Broker: a.connect(tb, true), server: a}, tlsAddr
}

// pemProperty returns a PEM block on one line of a properties file.
func pemProperty(kind string, der []byte) string {
	return strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", `\n`)
}

// Token returns an unsigned JSON Web Token for u, which Kafka's built-in validator accepts until it expires.
func (u User) Token(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, u.Name, expires.Unix())
	return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + base64.RawURLEncoding.EncodeToString(claims) + "."
}
