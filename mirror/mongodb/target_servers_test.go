//go:build integration

package mongodb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

func expectPrepareFailure(t *testing.T, uri, text string) {
	t.Helper()
	to, err := NewTarget(uri)
	check(t, err)
	defer func() { check(t, to.Close()) }()
	if err := target.DriverOf(to).Prepare(t.Context()); err == nil || errors.Is(err, codec.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want a lasting error with %q", err, text)
	}
}

func TestIntegrationTargetStandalone(t *testing.T) {
	t.Parallel()
	expectPrepareFailure(t, testenv.MongoStandalone(t), "standalone")
}

func TestLongTargetPrivileges(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(keyFile, []byte("onlyForThisTest"), 0o600))
	uri, _ := testenv.MongoProcess(t, "--keyFile", keyFile)
	as := func(user string) string { return strings.Replace(uri, "//", "//"+user+":"+secret+"@", 1) }
	newFixture(t, uri).admin(t, doc("createUser", "root", "pwd", secret, "roles", bson.A{"root"}))
	var roles bson.A
	for _, db := range []string{"milepost", "targettest", "targettest_far", "targettest_names", "DeadOwner", "FollowOptions"} {
		roles = append(roles, doc("role", "readWrite", "db", db), doc("role", "dbAdmin", "db", db))
	}
	root := newFixture(t, as("root"))
	root.admin(t, doc("createUser", "enough", "pwd", secret, "roles", roles))
	root.admin(t, doc("createUser", "partly", "pwd", secret, "roles", roles[2:]))

	expectPrepareFailure(t, as("partly"), "milepost")
	conform(t, as("enough"))
	t.Run("DeadOwner", func(t *testing.T) { testDeadOwner(t, as("enough")) })
	t.Run("FollowOptions", func(t *testing.T) { testFollowOptions(t, "", as("enough")) })
}

func TestLongTargetRestart(t *testing.T) {
	uri, server := testenv.MongoProcess(t)
	f := newCopy(t, uri+"&timeoutMS=1000")
	f.create("c", target.Model{})
	f.store("c", `{"_id":1}`)
	finish := f.hang(target.Lock{Claim: f.claim(0)})
	server.Kill()
	for _, err := range []error{finish(), f.tryStore("c", `{"_id":2}`)} {
		if !errors.Is(err, codec.ErrUnavailable) {
			t.Errorf("with the server gone: %v", err)
		}
	}
	again := server.Again(t)
	check(t, again.Await(func(context.Context) error {
		err := f.tryStore("c", `{"_id":3}`)
		if err != nil && !errors.Is(err, codec.ErrUnavailable) {
			t.Fatalf("while the server starts: %v", err)
		}
		return err
	}))
	f.expectDocuments("c", `{"_id":1}`, `{"_id":3}`)
	check(t, f.db.Client().Disconnect(t.Context())) // with the server gone, that would wait for it
}

func TestLongTargetSharded(t *testing.T) {
	uri := testenv.MongoSharded(t)
	// A collection cannot be renamed to a database on another shard.
	admin := testDatabase(t, uri).Client().Database("admin")
	run(t, admin, `{"enableSharding":"milepost","primaryShard":"shard0"}`,
		`{"enableSharding":"targettest","primaryShard":"shard1"}`, `{"enableSharding":"targettest_far","primaryShard":"shard1"}`,
		`{"enableSharding":"targettest_names","primaryShard":"shard1"}`)
	conform(t, uri)
	t.Run("DeadOwner", func(t *testing.T) { testDeadOwner(t, uri) })
	t.Run("ShardKey", func(t *testing.T) {
		f := newCopy(t, uri)
		run(t, admin, `{"shardCollection":"ShardKey.c","key":{"n":"hashed"}}`)
		for n := range 8 { // it moves between the shards
			f.store("c", fmt.Sprintf(`{"_id":1,"n":%d}`, n))
		}
		f.expectDocuments("c", `{"_id":1,"n":7}`)
	})
}

func TestLongTargetTransactionTooLarge(t *testing.T) {
	f := newCopy(t, testenv.Mongo(t)) // its cache has 256 MB
	f.create("c", target.Model{})
	padding := strings.Repeat("x", 8<<20)
	for attempt := 1; ; attempt++ {
		err := f.try(everything, func(ctx context.Context, tx target.Tx) (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				err = tx.Write(ctx, f.table("c"), target.Changes{Inserts: rowsOf(fmt.Sprintf(`{"_id":%d,"p":%q}`, i, padding))})
			}
			return err
		})
		t.Log(err)
		if errors.Is(err, codec.ErrUnavailable) && attempt < 2*maxAborts {
			continue
		}
		if err == nil || errors.Is(err, target.ErrRefused) || !strings.Contains(err.Error(), "Config.BatchEvents") {
			t.Fatalf("attempt %d: %v", attempt, err)
		}
		return
	}
}
