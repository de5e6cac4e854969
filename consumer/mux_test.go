package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

type row = consumertest.Row

type item struct {
	ID   int    `bson:"_id" db:"id"`
	Qty  int    `bson:"qty"`
	Note string `bson:"note"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// routed returns what a route for table is given, or the Mux's error.
func routed[T any](m *consumer.Mux, table string, events ...codec.Event) string {
	var got []string
	consumer.On(m, table, func(_ context.Context, c consumer.Change[T]) error {
		got = append(got, strings.ReplaceAll(fmt.Sprint(c.Op, " ", c.Key, c.OldKey, c.Before, c.After), "<nil>", "-"))
		return nil
	})
	for _, e := range events {
		err := m.Handle(context.Background(), e)
		if _, permanent := errors.AsType[*backoff.PermanentError](err); permanent {
			return err.Error()
		} else if err != nil {
			return "retried"
		}
	}
	return strings.Join(got, "; ")
}

func TestOnlyAWholeRowFillsAStruct(t *testing.T) {
	const table = "shop.items"
	sql := func(id, qty int) row { return row{"id": id, "qty": qty, "note": "n"} }
	doc := func(qty int) row { return row{"_id": 1, "qty": qty, "note": "n"} }
	events := func(f consumertest.Format, m consumertest.Message) []codec.Event {
		return must(consumertest.Events(f, m))
	}
	change := func(op codec.Op, flags codec.Flags, columns []codec.Column, before, after []codec.Value) []codec.Event {
		e := codec.Event{Op: op, Flags: flags, Table: codec.Name{Database: "shop", Table: "items"}}
		e.SetImages(codec.NewColumns(columns), before, after)
		return []codec.Event{e}
	}
	all, one := []codec.Column{{Name: "id", Key: true}, {Name: "qty"}, {Name: "note"}}, codec.IntValue(1)
	for _, c := range []struct {
		events []codec.Event
		want   string
	}{
		{events(consumertest.Avro, consumertest.Update(table, sql(1, 5), sql(2, 6))), "update &{2 0 } &{1 0 } &{1 5 n} &{2 6 n}"},
		{events(consumertest.TiCDC, consumertest.Delete(table, sql(1, 5))), "delete &{1 0 } - &{1 5 n} -"},
		{events(consumertest.MongoDB, consumertest.Update(table, doc(5), doc(6)).KeyedBy("note")), "update &{1 0 n} - - &{1 6 n}"},
		{events(consumertest.MongoDB, consumertest.Patch(table, doc(5), doc(6))), "update &{1 0 } - - -"},
		{events(consumertest.Debezium, consumertest.Patch(table, sql(1, 5), sql(1, 6))), "update &{1 0 } - - -"},
		{events(consumertest.Debezium, consumertest.Patch(table, row{"id": 1, "qty": 5, "note": "m", "big": "b"}, row{"id": 1, "qty": 6, "note": "n", "big": "b"})), "update &{1 0 } - - &{1 6 n}"},
		{change(codec.Update, 0, all[:2], []codec.Value{one, one}, []codec.Value{one, one}), "update &{1 0 } - - -"},
		{events(consumertest.Debezium, consumertest.Delete(table, sql(1, 5))), "delete &{1 0 } - - -"},
		{events(consumertest.JSON, consumertest.Insert(table, row{"id": 1, "shop": 2, "qty": 3}).KeyedBy("shop", "id")), "insert - - - &{1 3 }"},
		{change(codec.Delete, 0, all[:1], []codec.Value{one}, nil), "delete &{1 0 } - - -"},
		{change(codec.Update, codec.Incomplete, all, nil, []codec.Value{one, one, codec.TextValue(nil)}), "update &{1 0 } - - -"},
		{change(codec.Insert, 0, all, nil, []codec.Value{one, codec.NullValue(), codec.TextValue(nil)}), `decoding the new row: column "qty" into Qty int: the value is NULL`},
	} {
		if got := routed[item](new(consumer.Mux), table, c.events...); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestStrictNamesAFieldThatNothingFills(t *testing.T) {
	type mistyped struct {
		ID    int `bson:"_id" db:"id"`
		Total int `bson:"totl" db:"totl"`
		Ship  *struct {
			Zip string `bson:"zp"`
		} `db:"-"`
		Note string `bson:"note,omitempty" db:"-"`
	}
	for format, want := range map[consumertest.Format]string{consumertest.MongoDB: `["Ship.Zip" "Total"]`, consumertest.Avro: `["Total"]`} {
		r := row{"id": 1, "total": 2}
		if format == consumertest.MongoDB {
			r = row{"_id": 1, "total": 2, "ship": row{"zip": "s3cret"}}
		}
		events := must(consumertest.Events(format, consumertest.Delete("a.b", r), consumertest.Insert("a.b", r)))
		if got := routed[mistyped](&consumer.Mux{Strict: true}, "b", events...); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		if got := routed[mistyped](new(consumer.Mux), "b", events...); !strings.Contains(got, "; insert") {
			t.Errorf("without Strict: %s", got)
		}
	}
}

func TestMuxDropsNothingUnasked(t *testing.T) {
	insert := func(database, schema, table, topic string) codec.Event {
		return codec.Event{Op: codec.Insert, Table: codec.Name{Database: database, Schema: schema, Table: table}, Pos: codec.Position{Topic: topic}}
	}
	statement := func(sql string) codec.Event {
		return must(consumertest.Events(consumertest.Avro, consumertest.SQL("shop", sql)))[0]
	}
	const taken, refused = "insert", "handle it in Mux.DDL"
	for _, c := range []struct {
		route string
		event codec.Event
		want  string
	}{
		{"shop.items", insert("db", "shop", "items", ""), taken},
		{"db.shop.items", insert("db", "shop", "items", ""), taken},
		{"a.b", insert("shop", "", "a.b", ""), taken},
		{"db.items", insert("db", "audit", "items", ""), "has no route"},
		{"shop.itmes", insert("shop", "", "items", ""), "has no route"},
		{"db.shop.items", insert("", "shop", "items", ""), taken},
		{"shop.items", insert("", "", "items", "prod.shop.items"), taken},
		{"shop.items", insert("", "", "items", "prod.audit.items"), "names no database"},
		{"shop.items", codec.Event{Op: codec.Message}, ""},
		{"shop.items", statement("ALTER TABLE items ADD a INT"), ""},
		{"shop.items", statement("TRUNCATE other"), ""},
		{"shop.items", statement("DROP DATABASE other"), ""},
		{"shop.items", statement("TRUNCATE items"), refused},
		{"shop.items", statement("RENAME TABLE other TO items"), refused},
		{"shop.items", statement("ALTER TABLE items DROP PARTITION p0"), refused},
		{"shop.items", insert("", "", "", "items"), "not name its table"},
		{"shop.items", statement("TRUNCATE ITEMS"), refused},
		{"items", statement("TRUNCATE old_items"), ""},
		{"shop.items", statement("DROP DATABASE shop"), refused},
	} {
		if got := routed[item](new(consumer.Mux), c.route, c.event); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s, for %s: got %q, want %q", c.route, c.event.Table, got, c.want)
		}
		got := routed[item](&consumer.Mux{Other: consumer.Ignore, DDL: consumer.Ignore}, c.route, c.event)
		if ignored := c.want != taken && !strings.Contains(c.want, "name"); (got == "") != ignored {
			t.Errorf("%s, for %s, with Ignore: got %q", c.route, c.event.Table, got)
		}
	}
}

func ExampleOn() {
	type order struct {
		ID     int    `bson:"_id"`
		Status string `bson:"status"`
	}
	var mux consumer.Mux
	consumer.On(&mux, "shop.orders", func(_ context.Context, c consumer.Change[order]) error {
		switch {
		case c.Op == codec.Delete:
			fmt.Println("order", c.Key.ID, "is gone")
		case c.After != nil:
			fmt.Println("order", c.Key.ID, "is", c.After.Status)
		default:
			fmt.Println("order", c.Key.ID, "has changed:", c.Patch)
		}
		return nil
	})

	// A program passes consumer.Each(mux.Handle) to Run.
	placed, paid := consumertest.Row{"_id": 7, "status": "new"}, consumertest.Row{"_id": 7, "status": "paid"}
	events, _ := consumertest.Events(consumertest.MongoDB,
		consumertest.Insert("shop.orders", placed), consumertest.Patch("shop.orders", placed, paid), consumertest.Delete("shop.orders", paid))
	for _, e := range events {
		if err := mux.Handle(context.Background(), e); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// order 7 is new
	// order 7 has changed: [{"op":"set","path":"status","value":"paid"}]
	// order 7 is gone
}
