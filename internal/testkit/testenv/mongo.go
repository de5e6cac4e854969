//go:build integration

package testenv

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Mongo starts a private single-node replica set, which has change streams,
// and returns its URI once it takes writes. It stops when the test ends.
func Mongo(tb testing.TB) (uri string) {
	tb.Helper()
	home, err := mongodb.Dir()
	check(tb, err)
	dir, addr := tb.TempDir(), freeAddr(tb)
	p := serve(tb, Command{Path: filepath.Join(home, "bin", "mongod"), Dir: dir, Args: []string{
		"--replSet", "rs0", "--dbpath", dir,
		"--bind_ip", addr.IP.String(), "--port", strconv.Itoa(addr.Port), "--nounixsocket",
		"--wiredTigerCacheSizeGB", "0.25", "--oplogSize", "1024",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}}, addr)

	uri = fmt.Sprintf("mongodb://%s/?directConnection=true", addr)
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	check(tb, err)
	defer func() { _ = client.Disconnect(tb.Context()) }()
	admin := client.Database("admin")

	config := bson.M{"_id": "rs0", "members": bson.A{bson.M{"_id": 0, "host": addr.String()}}}
	check(tb, admin.RunCommand(tb.Context(), bson.M{"replSetInitiate": config}).Err())
	check(tb, p.Await(func(ctx context.Context) error {
		var hello struct {
			Writable bool `bson:"isWritablePrimary"`
		}
		if err := admin.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
			return err
		}
		if !hello.Writable {
			return errors.New("not yet primary")
		}
		return nil
	}))
	return uri
}
