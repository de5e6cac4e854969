package mongodb

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

func TestPlace(t *testing.T) {
	to, err := NewTarget("mongodb://127.0.0.1/usual")
	check(t, err)
	for name, want := range map[codec.Name]string{
		{Database: "shop", Table: "a.b é"}:                  "shop.a.b é",
		{Table: "orders"}:                                   "usual.orders",
		{Database: "milepost", Table: "keys_1"}:             "milepost.keys_1",
		{Database: "shop", Table: "positions"}:              "shop.positions",
		{Database: "milepost", Table: "positions"}:          "",
		{Database: "milepost", Table: "queue"}:              "",
		{Database: "Milepost", Table: "orders"}:             "",
		{Database: "admin", Table: "orders"}:                "",
		{Database: "local", Table: "oplog.rs"}:              "",
		{Database: "Config", Table: "orders"}:               "",
		{Database: "shop", Table: "system.views"}:           "",
		{Database: "shop.a", Table: "b"}:                    "",
		{Database: "shop", Table: "$cmd"}:                   "",
		{Database: "shop", Table: ".a"}:                     "",
		{Database: "shop", Table: "a\x00"}:                  "",
		{Database: "shop", Table: "\xff"}:                   "",
		{Database: "shop"}:                                  "",
		{Database: "shop", Schema: "public", Table: "a"}:    "",
		{Database: strings.Repeat("d", 64), Table: "a"}:     "",
		{Database: "shop", Table: strings.Repeat("c", 251)}: "",
	} {
		if got, err := target.DriverOf(to).Place(name); got != want || errors.Is(err, target.ErrRefused) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestTargetKeepsItsPasswordOutOfErrors(t *testing.T) {
	if _, err := NewTarget("mongodb://u:" + secret + "@/x@y"); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("with a bad URL: %v", err)
	}
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, silent.Close()) }()
	to, err := NewTarget(fmt.Sprintf("mongodb://u:%s@%s/?timeoutMS=50", secret, silent.Addr()))
	check(t, err)
	defer func() { check(t, to.Close()) }()
	if err := target.DriverOf(to).Prepare(t.Context()); !errors.Is(err, codec.ErrUnavailable) || strings.Contains(err.Error(), secret) {
		t.Errorf("with a silent server: %v", err)
	}
}

func TestWriteErrorsAreClassifiedAndNotQuoted(t *testing.T) {
	failed := func(code int) error {
		return mongo.BulkWriteException{WriteErrors: []mongo.BulkWriteError{{WriteError: mongo.WriteError{Code: code, Message: secret}}}}
	}
	for _, test := range []struct{ given, want error }{
		{failed(codeDuplicateKey), target.ErrRefused},
		{failed(codeDocumentInvalid), target.ErrRefused},
		{failed(16755), target.ErrRefused},
		{failed(codeWriteConflict), codec.ErrUnavailable},
		{failed(14031), nil}, // a full disk is not the document's fault
		{failed(codeTooLargeForCache), nil},
		{mongo.WriteException{WriteConcernError: &mongo.WriteConcernError{Code: 64, Message: secret}}, codec.ErrUnavailable},
		{driver.Error{Code: 1, Message: secret, Labels: []string{driver.UnknownTransactionCommitResult}}, codec.ErrUnavailable},
	} {
		err := writeError(test.given)
		for _, class := range []error{target.ErrRefused, codec.ErrUnavailable} {
			if errors.Is(err, class) != errors.Is(test.want, class) || strings.Contains(err.Error(), secret) {
				t.Errorf("%v became %v; want %v", test.given, err, test.want)
			}
		}
	}
}

func TestOnlyLargeTransactionsRunOutOfAttempts(t *testing.T) {
	var counter abortCounter
	aborted := driverError(driver.Error{Code: codeWriteConflict})
	attempts := func(written int) (n int) {
		for n = 1; n < 100 && errors.Is(counter.check("key", written, aborted), codec.ErrUnavailable); {
			n++
		}
		return n
	}
	if small, large := attempts(largeTransaction-1), attempts(largeTransaction); small != 100 || large != maxAborts {
		t.Errorf("a small one had %d attempts, and a large one %d", small, large)
	}
}
