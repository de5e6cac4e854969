package main

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/internal/testkafka"
)

// respelledStream returns the flags that load shop.order$items, whose changes come as those of order_items, and a function that sends one.
func respelledStream(t *testing.T) (flags string, produce func(id string)) {
	t.Parallel()
	const topic = "srv.shop.order_items"
	broker := testkafka.Fake(t, testkafka.Options{})
	testkafka.CreateNamedTopic(t, broker, topic, 1, nil)
	produce = func(id string) {
		testkafka.Produce(t, broker, &kgo.Record{Topic: topic, Key: []byte(`{"_id":` + id + `}`), Value: []byte(`{"_id":` + id + `,"__deleted":"false"}`)})
	}
	produce("1") // the load covers this one
	return "--group test --until-end --checkpoint-every 1s --format debezium-flat --topic " + topic + " --brokers " + broker.Addrs()[0] +
		" --table shop.order$items --source " + sourceWith(t, map[string][]int{"shop.order$items": {1}, "shop.order_items": {}}), produce
}

func TestRespelledTableEndsAMirror(t *testing.T) {
	flags, produce := respelledStream(t)
	copied := newCopy(t)
	milepost(t, "", "mirror", flags, copied.to).expect(exitOK)
	produce("2")
	for range 2 { // the change is not committed, so it comes again
		milepost(t, "", "mirror", flags, copied.to, "--dead-letter", fileOf(t, "")).expect(exitFailed, `a change is of "order_items"`)
	}
	copied.expectTables("shop.order$items")
}

func TestRespelledTableEndsTheRun(t *testing.T) {
	flags, produce := respelledStream(t)
	consume := "consume " + flags
	milepost(t, "", consume).expect(exitOK).ops("snapshot:1 load-end")

	produce("2")
	for _, flags := range []string{"", "--exec exit --dead-letter " + fileOf(t, "")} {
		milepost(t, "", consume, flags).expect(exitFailed, `offset 1 is of "order_items"`, `may spell "shop.order$items"`).ops("")
	}
	// The change was not committed, so it comes once its table is listed.
	milepost(t, "", consume, "--table shop.order_items").expect(exitOK, `"key":{"_id":2}`)
}

func TestOnlyANameThatMayBeRespelledIsRefused(t *testing.T) {
	tables := loadedTables{names: []codec.Name{{Database: "my-shop", Table: "order-items"}}}
	respelled, sent := codec.Name{Database: "my_shop", Table: "order_items"}, codec.Source{Time: time.Now()}
	for name, c := range map[string]struct {
		format  string
		event   codec.Event
		refused bool
	}{
		"an Avro row":       {"ticdc-avro", codec.Event{Op: codec.Insert, Table: respelled, Source: sent}, true},
		"only the database": {"debezium-flat", codec.Event{Op: codec.Insert, Table: codec.Name{Database: "my_shop", Table: "order-items"}}, true},
		"a tombstone":       {"debezium", codec.Event{Op: codec.Delete, Table: codec.Name{Table: "order_items"}}, true},
		"an envelope":       {"debezium", codec.Event{Op: codec.Delete, Table: respelled, Source: sent}, false},
		"real names":        {"canal", codec.Event{Op: codec.Insert, Table: respelled}, false},
		"another database":  {"ticdc-avro", codec.Event{Op: codec.Insert, Table: codec.Name{Database: "other", Table: "order_items"}}, false},
		"the listed table":  {"debezium-flat", codec.Event{Op: codec.Insert, Table: tables.names[0]}, false},
	} {
		if err := tables.checkSpelling(c.event.Table, c.format); (mayBeRespelled(&c.event, c.format) && err != nil) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSpellingsOfAName(t *testing.T) {
	for pair, want := range map[string]bool{
		"a_b a-b": true, "a-b_c a-b$c": true, "__ 订单": true, "a_ a😀": true, "a__ a😀": true, "_2fa 2fa": true, "_fa 2fa": true,
		"a-b a_b": false, "a_c abc": false, "a_ a-b": false, "a_b_ a-b": false, "_a a": false, "A_b a-b": false,
	} {
		if sent, name, _ := strings.Cut(pair, " "); maySpell(sent, name) != want {
			t.Errorf("%q for %q: want %v", sent, name, want)
		}
	}
	if !isNamesake(codec.Name{Table: "old"}, codec.Name{Database: "shop", Table: "orders.old"}) {
		t.Error("the last part of a topic's name is no namesake of a table with a dot")
	}
}

func TestEachNamesakeIsNotedOnce(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	consume := "consume --group test --until-end " + at + " --table a.x,a.y-z --source " + sourceWith(t, map[string][]int{"a.x": {}, "a.y-z": {}})
	milepost(t, "", consume).expect(exitOK)
	check(t, sub.Send(0, insert("b.x", 1), insert("a.X", 2), insert("a.y_z", 3), insert("b.x", 4), insert("a.other", 5), checkpoint))
	r := milepost(t, "", consume).expect(exitOK, `changes of "b.x"`, `changes of "a.X"`, `changes of "a.y_z"`)
	if notes := strings.Count(r.err, "are left out"); notes != 3 {
		t.Errorf("%d notes:\n%s", notes, r.err)
	}
}

func TestLoadedTableThatTheStreamNeverNamesIsNoted(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint)
	consume := "consume --group test --until-end " + at + " --table a.x --source " + sourceWith(t, map[string][]int{"a.x": {1}, "a.y": {2}})
	if r := milepost(t, "", consume).expect(exitOK); strings.Contains(r.err, "matched nothing") {
		t.Errorf("the stream had no change to leave out: %s", r.err)
	}
	check(t, sub.Send(0, insert("a.x", 3), insert("a.routed", 4), checkpoint))
	milepost(t, "", consume, "--table a.y").expect(exitOK, `"op":"snapshot"`,
		`--table "a.y" matched nothing in the stream; the tables seen were "a.x", "a.routed"`)
}

func TestQuotedPartOfATableName(t *testing.T) {
	for _, url := range []string{"mysql://u@127.0.0.1:1", "postgres://u@127.0.0.1:1/db"} {
		db, err := openSource(url, codec.Format{Name: "debezium"})
		check(t, err)
		for _, typed := range []string{"shop.`a.b`", `shop."a.b"`} {
			if _, name, err := wholeTableName(db, typed); err != nil || name.Table != "a.b" {
				t.Errorf("%s: %s gave %#v, %v", url, typed, name, err)
			}
		}
		check(t, db.Close())
	}
	// The flag is a list in CSV, which has its own use for double quotes.
	milepost(t, "", `consume --table shop."a.b"`).expect(exitUsage, `bare "`)
}
