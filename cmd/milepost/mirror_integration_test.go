//go:build integration

package main

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

func TestIntegrationMirrorAndVerifyBetweenPostgresDatabases(t *testing.T) {
	sub, at := subscribe(t, consumertest.Debezium, consumertest.Insert("public.other", consumertest.Row{"id": 1}))
	sourceURL := testenv.Postgres(t)
	copyURL := strings.Replace(sourceURL, "/postgres?", "/copy?", 1)
	execute := func(url, statement string) (result string) {
		t.Helper()
		db, err := pgx.Connect(t.Context(), url)
		check(t, err)
		defer func() { _ = db.Close(t.Context()) }()
		rows, _ := db.Query(t.Context(), statement) // CollectRows has the error
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		check(t, err)
		return strings.Join(texts, " ")
	}
	expectCopy := func(want string) {
		t.Helper()
		if got := execute(copyURL, `SELECT id || item FROM public.orders ORDER BY id`); got != want {
			t.Errorf("the copy has %q, want %q", got, want)
		}
	}
	execute(sourceURL, `CREATE DATABASE copy`)
	execute(sourceURL, `CREATE TABLE orders (id bigint PRIMARY KEY, item text)`)
	execute(sourceURL, `INSERT INTO orders VALUES (1, 'pen'), (2, 'ink')`)
	databases := "--table public.orders --source " + sourceURL + " --to " + copyURL
	mirror := "mirror --group test --until-end --checkpoint-every 100ms " + at + " " + databases

	milepost(t, "", mirror, "--to", strings.Replace(sourceURL, "postgres://", "postgresql://", 1)).expect(exitUsage, "same database")
	milepost(t, "", mirror, "--to", strings.Replace(copyURL, "//postgres", "//nobody:s3cret", 1)).expect(exitFailed, "nobody")
	milepost(t, "", mirror).expect(exitOK, "loaded 2 rows")
	execute(sourceURL, `INSERT INTO orders VALUES (3, 'nib')`)
	check(t, sub.Send(0, consumertest.Insert("public.orders", consumertest.Row{"id": 3, "item": "nib"})))
	milepost(t, "", mirror).expect(exitOK)
	expectCopy("1pen 2ink 3nib")
	milepost(t, "", "verify", databases).expect(exitOK).differences()

	execute(sourceURL, `UPDATE orders SET item = 'quill' WHERE id = 1`) // the stream never has it
	milepost(t, "", "verify", databases).expect(exitDiffers).differences(
		`{"db":"postgres","schema":"public","table":"orders","key":{"id":1},"verdict":"changed","columns":["item"]}`)
	milepost(t, "", "verify --repair", databases).expect(exitOK, "1 repaired")
	expectCopy("1quill 2ink 3nib")
}
