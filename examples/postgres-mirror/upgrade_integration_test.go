//go:build integration

package main

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

func shopTable(name string, types ...string) *dtswire.Table {
	t := &dtswire.Table{Database: "shop", Name: name}
	for i, typ := range types {
		t.Columns = append(t.Columns, dtswire.Column{Name: string(rune('a' + i)), Type: typ, Key: i == 0})
	}
	return t
}

var (
	orderTypes = []string{"int", "bigint unsigned", "decimal(5,2)", "float", "datetime(1)", "timestamp", "time", "blob", "json", "enum('b')", "date", "tinyint(1)", "bit(3)", "year"}
	orders     = shopTable("orders", orderTypes...)
	carts      = shopTable("carts", "varchar(8)", "int")
)

func order(id int, price string, more ...any) dtswire.Row {
	return append(dtswire.Row{id, uint64(math.MaxUint64), price, 0.1, "2026-05-01 08:30:00.5", "2026-05-01 08:30:00",
		"-838:59:59", []byte{0, 255}, "[1]", "b", nil, 1, 5, 2026}, more...)
}

// firstReleaseStream is what the first release of this program had applied when it left testdata/first-release.sql.
// The last four of its seven changes follow the checkpoint, so Kafka sends them again.
var firstReleaseStream = []dtswire.Message{
	dtswire.Begin(), orders.Insert(order(1, "1.10")...), orders.Insert(order(2, "2.20")...), carts.Insert("ann", 1), dtswire.Commit(),
	dtswire.Checkpoint(),
	dtswire.Begin(), orders.Insert(order(3, "3.30")...), orders.Insert(order(4, "4.40")...), dtswire.Commit(),
	dtswire.Begin(), orders.Update(order(1, "1.10"), order(1, "1.11")), carts.Insert("bob", 2), dtswire.Commit(),
}

const (
	shopTopic = "shop"
	// firstReleaseCommit is the metadata that it committed with that checkpoint.
	firstReleaseCommit = `{"milepost":1,"offset":6,"anchor":{"next":6,"sum":2695949973}}`
)

// brokerWithoutTopicIDs is as old as DTS's. On a newer one the stored position would belong to another topic of the same name.
func brokerWithoutTopicIDs(t *testing.T) testkafka.Broker {
	return testkafka.Fake(t, testkafka.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_6_0())}})
}

// produce returns the offset that follows the messages.
func produce(t *testing.T, broker testkafka.Broker, encoder *dtswire.Encoder, messages ...dtswire.Message) (end int64) {
	at := time.Date(2026, 5, 1, 8, 30, 0, 0, time.UTC)
	var records []*kgo.Record
	for _, m := range messages {
		encoded, err := encoder.Encode(m.At(at))
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, &kgo.Record{Topic: shopTopic, Value: encoded[0].Value, Timestamp: at})
	}
	testkafka.Produce(t, broker, records...)
	return records[len(records)-1].Offset + 1
}

func TestIntegrationFirstReleasesCopyCarriesOn(t *testing.T) {
	launch, broker, url := testenv.Build(t), brokerWithoutTopicIDs(t), testenv.Postgres(t)
	t.Setenv("TARGET_URL", url)
	db, encoder := connect(t, url), dtswire.NewEncoder(dtswire.Protobuf)
	dump, err := os.ReadFile("testdata/first-release.sql")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(t.Context(), string(dump)); err != nil {
		t.Fatal(err)
	}
	testkafka.CreateNamedTopic(t, broker, shopTopic, 1, nil)
	produce(t, broker, encoder, firstReleaseStream...)
	testkafka.SetCommitted(t, broker, "postgres-mirror", shopTopic, 0, testkafka.Commit{Offset: 6, Metadata: firstReleaseCommit})

	altered := shopTable("orders", append(orderTypes, "varchar(4)")...)
	end := produce(t, broker, encoder,
		dtswire.Begin(), orders.Delete(order(2, "2.20")...), orders.Insert(order(5, "5.50")...), carts.Insert("cy", 3), dtswire.Commit(),
		dtswire.DDL("shop", "ALTER TABLE orders ADD COLUMN o varchar(4) DEFAULT 'old'"),
		dtswire.Begin(), altered.Update(order(3, "3.30", "old"), order(3, "3.33", "new")), dtswire.Commit(),
		dtswire.DDL("shop", "TRUNCATE carts"),
		dtswire.Begin(), carts.Insert("di", 4), dtswire.Commit(),
		dtswire.Checkpoint())
	launch("-brokers", broker.Addrs()[0], "-topic", shopTopic).Until(t, func() bool {
		return testkafka.Committed(t, broker, "postgres-mirror", shopTopic, 0).Offset == end
	})

	for query, want := range map[string]string{
		"SELECT string_agg(concat_ws(' ', a, c, o), ', ' ORDER BY a) FROM shop.orders": "1 1.11 old, 3 3.33 new, 4 4.40 old, 5 5.50 old",
		"SELECT string_agg(concat_ws(' ', a, b), ', ') FROM shop.carts":                "di 4",
		// Both programs have written the other columns alike.
		"SELECT count(DISTINCT (b, d, e, f, g, h, i, j, k, l, m, n)::text)::text FROM shop.orders": "1",
		// Each change counts once: seven before, and five since.
		"SELECT string_agg(partition || ' ' || changes, ', ') FROM milepost_positions": "postgres-mirror/shop/0 12",
	} {
		var got string
		if err := db.QueryRow(t.Context(), query).Scan(&got); err != nil || got != want {
			t.Errorf("%s gives %q (%v), want %q", query, got, err, want)
		}
	}
}
