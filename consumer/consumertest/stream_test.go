package consumertest

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

func events(t *testing.T, format Format, messages ...Message) []codec.Event {
	t.Helper()
	events, err := Events(format, messages...)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestEverySQLFormatKeepsEveryType(t *testing.T) {
	type values struct {
		ID    int64
		Large uint64
		Ratio float64
		Small float32
		Flag  bool
		Text  string
		Data  []byte
		At    time.Time
		Price float64
		Doc   map[string]string
		Null  *string
	}
	want := values{-7, math.MaxUint64, 0.1, 1.5, true, "深圳 \"", []byte{0, 0x80, 0xff}, time.Date(2026, 5, 1, 8, 30, 0, 1e6, time.UTC), -128.5, map[string]string{"a": "b"}, nil}
	row := Row{
		"id": want.ID, "large": want.Large, "ratio": want.Ratio, "small": want.Small, "flag": want.Flag, "text": &want.Text, "data": want.Data,
		"at": want.At, "price": json.Number("-128.50"), "doc": json.RawMessage(`{"a":"b"}`), "null": want.Null,
	}
	for _, format := range []Format{Protobuf, Avro, Debezium, TiCDC} {
		var got values
		if err := events(t, format, Insert("shop.kinds", row))[0].After.Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("format %d: got %+v, %v", format, got, err)
		}
	}
}

func TestHardCases(t *testing.T) {
	line := func(order, qty int) Row { return Row{"cart": order, "line": 2, "qty": qty, "note": "n"} }
	keyed := func(m Message) Message { return m.KeyedBy("cart", "line") }
	moved := []Message{keyed(Update("shop.lines", line(1, 5), line(3, 5)))}
	doc := func(qty int) Row { return Row{"_id": 1, "region": "eu", "qty": qty} }
	one := Insert("shop.orders", Row{"id": 1})
	for want, c := range map[string]struct {
		format   Format
		messages []Message
	}{
		`update shop.orders {"region":"eu","_id":1} null [{"op":"set","path":"qty","value":2}]`: {MongoDB, []Message{Patch("shop.orders", doc(1), doc(2)).KeyedBy("region")}},
		`update postgres.shop.lines {"cart":1,"line":2} {"cart":1,"line":2,"qty":6} []`:         {Debezium, []Message{keyed(Patch("shop.lines", line(1, 5), line(1, 6)))}},

		`update shop.lines {"cart":3,"line":2} {"cart":3,"line":2,"note":"n","qty":5} []`:                                                                  {Avro, moved},
		`delete shop.lines {"cart":1,"line":2} null []; insert shop.lines {"cart":3,"line":2} {"cart":3,"line":2,"note":"n","qty":5} []`:                   {TiCDC, moved},
		`delete postgres.shop.lines {"cart":1,"line":2} null []; insert postgres.shop.lines {"cart":3,"line":2} {"cart":3,"line":2,"note":"n","qty":5} []`: {Debezium, moved},

		`ddl postgres.shop.orders null null []`: {Debezium, []Message{SQL("shop", "TRUNCATE orders")}},
		`ddl shop.orders null null []`:          {TiCDC, []Message{SQL("shop", "ALTER TABLE orders ADD a INT")}},

		`insert shop.orders {"id":1} {"id":1} []; repeat insert shop.orders {"id":1} {"id":1} []`: {Protobuf, []Message{Checkpoint(), one, Checkpoint(), Resend(2)}},
	} {
		var got []string
		for _, e := range events(t, c.format, c.messages...) {
			text := fmt.Sprint(e.Op, " ", e.Table, " ", e.Key, " ", e.After, " ", e.Patch)
			if e.Flags.Has(codec.Repeat) {
				text = "repeat " + text
			}
			got = append(got, text)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
		}
	}
}

func TestAResendKeepsItsVersions(t *testing.T) {
	row := func(n int) Row { return Row{"_id": 1, "n": n} }
	for _, format := range []Format{MongoDB, Debezium, TiCDC} {
		e := events(t, format, Insert("a.b", row(1)), Update("a.b", row(1), row(2)), Delete("a.b", row(2)), Resend(2))
		if len(e) != 5 || e[0].Version() == "" || e[0].Version() >= e[1].Version() || e[1].Version() >= e[2].Version() ||
			e[3].Version() != e[1].Version() || e[4].Version() != e[2].Version() {
			t.Errorf("format %d: %v", format, e)
		}
	}
}
