package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/mirror/sqlite"
)

// A count stays right although the group is moved back, and the stream is read again.
func ExampleSink() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	stream, err := consumertest.Start(consumertest.Options{Format: consumertest.Protobuf})
	check(err)
	defer stream.Close()
	check(stream.Send(0,
		consumertest.Insert("shop.orders", consumertest.Row{"id": 1}),
		consumertest.Insert("shop.orders", consumertest.Row{"id": 2}),
		consumertest.Checkpoint(),
	))
	cfg := stream.Config()
	cfg.UntilEnd = true

	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer func() { check(db.Close()) }()
	db.SetMaxOpenConns(1) // each connection would have a memory of its own
	_, err = db.ExecContext(ctx, "CREATE TABLE totals (changes INT); INSERT INTO totals VALUES (0)")
	check(err)

	count := sqlite.Sink(db, cfg.Group, func(ctx context.Context, tx *sql.Tx, events []codec.Event) error {
		_, err := tx.ExecContext(ctx, "UPDATE totals SET changes = changes + ?", len(events))
		return err
	})
	for range 2 {
		c, err := consumer.New(cfg)
		check(err)
		check(c.Run(ctx, count))
		var changes int
		check(errors.Join(
			db.QueryRowContext(ctx, "SELECT changes FROM totals").Scan(&changes),
			consumer.Seek(ctx, cfg, consumer.Earliest(), func([]consumer.Move) bool { return true }),
		))
		fmt.Println(changes, "changes")
	}
	// Output:
	// 2 changes
	// 2 changes
}
