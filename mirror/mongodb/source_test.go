package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/dns"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// secret stands for a password or for row data, which no error may hold.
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

// keyOf returns the key for an id in Extended JSON.
func keyOf(tb testing.TB, id string) codec.Row {
	tb.Helper()
	key, err := codec.ParseDocument([]byte(`{"_id":`+id+`}`), codec.Limits{})
	check(tb, err)
	return key
}

func idOf(tb testing.TB, id string) bson.RawValue {
	tb.Helper()
	var document bson.Raw
	check(tb, keyOf(tb, id).Decode(&document))
	return document.Lookup("_id")
}

// everyCall returns the errors of Estimate, Scan and Get.
func everyCall(t *testing.T, s *Source, table codec.Name) map[string]error {
	read := source.Read{Table: table, Bytes: 1 << 20}
	errs := map[string]error{}
	_, errs["Estimate"] = s.Estimate(t.Context(), table)
	_, errs["Scan"] = s.Scan(t.Context(), source.Scan{Read: read, Rows: 10})
	_, errs["Get"] = s.Get(t.Context(), source.Lookup{Read: read, Keys: []codec.Row{keyOf(t, `"`+secret+`"`)}})
	return errs
}

// expectFailure checks that every call fails with that text, and wraps want and no other known error. Want may be nil.
func expectFailure(t *testing.T, s *Source, table codec.Name, want error, text string) {
	t.Helper()
	for call, err := range everyCall(t, s, table) {
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v; want %q, and no secret", call, err, text)
		}
		for _, known := range []error{codec.ErrUnavailable, source.ErrNoTable, source.ErrNoKey, source.ErrKeyMismatch} {
			if errors.Is(err, known) != errors.Is(want, known) {
				t.Errorf("%s: got %v; want it to wrap %v", call, err, want)
			}
		}
	}
}

var orders = codec.Name{Database: "shop", Table: "orders"}

func TestParseName(t *testing.T) {
	for _, c := range []struct{ database, text, want string }{
		{"", " shop.orders\t", "shop orders"},
		{"other", "shop.orders.2024", "shop orders.2024"},
		{"shop", "orders", "shop orders"},
		{"", "orders", "neither the name nor the URL has a database"},
		{"shop", "shop.", "has no collection"},
		{"shop", " ", "has no collection"},
		{"shop", ".orders", "begins with a dot"},
		{"", "my shop.orders", "does not allow"},
	} {
		name, err := openSource(t, "mongodb://db.invalid/"+c.database).ParseName(c.text)
		if got := name.Database + " " + name.Table; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestBadURLIsRefusedAndNotQuoted(t *testing.T) {
	for _, url := range []string{
		"", "postgres://u:SECRET@db.invalid", "mongodb://u:SECRET", "mongodb://u:SECRET%zz@db.invalid", "mongodb://u:a/SECRET@db.invalid",
		"mongodb://u:a@SECRET/b@db.invalid", "mongodb://u:SECRET@db.invalid/?timeoutMS=SECRET", "mongodb://u:SECRET@db.invalid/?tlsCAFile=missing.pem",
		"mongodb+srv://u:SECRET@a.db.invalid:27017", "mongodb+srv://u:SECRET@a.db.invalid,b.db.invalid", "mongodb+srv://u:SECRET@a.db.invalid/?tls=perhaps",
		"mongodb://db.invalid:27017?tlsCertificateKeyFilePassword=a@SECRET", "mongodb://db.invalid/?tlsCertificateKeyFilePassword=a@SECRET",
		"mongodb+srv://a.db.invalid?tlsCertificateKeyFilePassword=a@SECRET",
	} {
		if _, err := NewSource(strings.ReplaceAll(url, "SECRET", secret)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestFailedSRVLookupIsUnavailable(t *testing.T) {
	original := *dns.DefaultResolver
	t.Cleanup(func() { *dns.DefaultResolver = original })
	lookups := 0
	dns.DefaultResolver.LookupTXT = func(string) ([]string, error) { return nil, nil }
	dns.DefaultResolver.LookupSRV = func(_, _, name string) (string, []*net.SRV, error) {
		lookups++
		return "", nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	s := openSource(t, "mongodb+srv://u:"+secret+"@cluster.db.invalid/shop?srvMaxHosts=2&appName=a")
	if lookups != 0 {
		t.Error("NewSource asked DNS")
	}
	expectFailure(t, s, codec.Name{Table: "orders"}, codec.ErrUnavailable, "no such host")
	if lookups != 3 {
		t.Errorf("%d lookups; want one for each call", lookups)
	}
}

func TestSilentServerIsUnavailable(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, silent.Close()) }()
	s := openSource(t, fmt.Sprintf("mongodb://u:%s@%s/?timeoutMS=50", secret, silent.Addr()))
	start := time.Now()
	expectFailure(t, s, orders, codec.ErrUnavailable, "shop.orders")
	if took := time.Since(start); took > defaultRequestTimeout {
		t.Errorf("the calls took %v, in spite of timeoutMS", took)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Estimate(cancelled, orders); !errors.Is(err, context.Canceled) || errors.Is(err, codec.ErrUnavailable) {
		t.Errorf("with a cancelled context: %v", err)
	}
	check(t, s.Close())
	expectFailure(t, s, orders, nil, "closed")
}

func TestServerErrorsAreClassifiedAndNotQuoted(t *testing.T) {
	for code, transient := range map[int32]bool{2: false, 13: false, 18: false, 72: false, 50: true, 91: true, 133: true, 189: true, 10107: true, 11602: true, 13435: true} {
		answer := driver.Error{Code: code, Message: "bad value " + secret}
		for _, given := range []error{answer, driver.Error{Labels: []string{driver.NetworkError}, Wrapped: answer}} {
			if err := driverError(given); errors.Is(err, codec.ErrUnavailable) != transient || strings.Contains(err.Error(), secret) {
				t.Errorf("code %d: got %v; want unavailable to be %v, and no secret", code, err, transient)
			}
		}
	}
}

func TestStoredCursorStaysReadable(t *testing.T) {
	const stored = "\x01\x00\x00\x00\x00\x10\x07\x00\x00\x00"
	if got := encodeCursor(idOf(t, "7"), nil); string(got) != stored {
		t.Errorf("encoded as %q", got)
	}
	if id, err := decodeCursor([]byte(stored), nil); err != nil || !id.Equal(idOf(t, "7")) {
		t.Errorf("decoded as %v, %v", id, err)
	}
	for _, bad := range []string{"", stored[:5], stored[:9], stored + "x", "\x02" + stored[1:], "\x01\x01" + stored[2:]} {
		if _, err := decodeCursor([]byte(bad), nil); !errors.Is(err, source.ErrStaleCursor) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestKeyThatCannotNameADocumentIsAMismatch(t *testing.T) {
	noID, err := codec.ParseDocument([]byte(`{"id":1}`), codec.Limits{})
	check(t, err)
	columns := codec.NewColumns([]codec.Column{{Name: "_id", Key: true}}).Key([]codec.Value{codec.IntValue(1)})
	for _, key := range []codec.Row{{}, noID, columns, keyOf(t, `[1]`), keyOf(t, `{"$undefined":true}`), keyOf(t, `{"$regex":".*","$options":""}`)} {
		if _, err := keyID(key); !errors.Is(err, source.ErrKeyMismatch) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

// lossyIDs pairs a stored id with what a producer can make of it.
var lossyIDs = []struct{ stored, sent string }{
	{`{"$oid":"65a000000000000000000001"}`, `"65a000000000000000000001"`},
	{`{"$oid":"65a000000000000000000002"}`, `"{\"$oid\": \"65a000000000000000000002\"}"`},
	{`{"$date":"2024-02-29T01:02:03.4Z"}`, `"2024-02-29T01:02:03.4Z"`},
	{`{"$date":{"$numberLong":"253402300800000"}}`, `"+10000-01-01T00:00:00Z"`},
	{`{"$numberDecimal":"19.990"}`, `"19.990"`},
	{`{"$uuid":"00000000-0000-0000-0000-000000000001"}`, `"AAAAAAAAAAAAAAAAAAAAAQ=="`},
	{`{"$binary":{"base64":"AQI=","subType":"80"}}`, `"AQI="`},
	{`{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"65a000000000000000000003"}}}`, `{"$ref":"a.b","$id":{"$oid":"65a000000000000000000003"}}`},
	{
		`{"shop":"main","n":{"$numberLong":"1"},"of":[{"$oid":"65a000000000000000000004"}],"at":{"$date":0}}`,
		`{"shop":"main","n":1,"of":["65a000000000000000000004"],"at":"1970-01-01T00:00:00Z"}`,
	},
}

func TestOriginalIDs(t *testing.T) {
	for _, c := range lossyIDs {
		originals, _ := originalIDs(idOf(t, c.sent))
		typed := map[string]bool{}
		for _, id := range originals {
			typed[string(appendTyped(nil, id))] = true
		}
		if !typed[string(appendTyped(nil, idOf(t, c.stored)))] || typed[string(appendTyped(nil, idOf(t, c.sent)))] {
			t.Errorf("%s gave %v; want %s among them, and not itself", c.sent, originals, c.stored)
		}
	}
	for _, exact := range []string{`5`, `"order-5"`, `"{"`, `{"a":"x-y"}`, `{"$oid":"65a000000000000000000001"}`} {
		if originals, ok := originalIDs(idOf(t, exact)); len(originals) > 0 || !ok {
			t.Errorf("%s gave %v, %v; want none", exact, originals, ok)
		}
	}
	if _, ok := originalIDs(idOf(t, `{"a":[`+strings.Repeat(`"1",`, 100)+`"1"]}`)); ok {
		t.Error("an id with 2^101 readings was not refused")
	}
}
