package codec_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/codec/ticdc"
)

func versionOf(t *testing.T, format codec.Format, value string) codec.Version {
	t.Helper()
	reader, err := codec.NewReader(format, codec.Options{})
	var out codec.Output
	if err == nil {
		err = reader.Read(t.Context(), codec.Record{Key: []byte(`{"id":1}`), Value: []byte(value)}, &out)
	}
	if err != nil || len(out.Events) != 1 {
		t.Fatalf("%d events, %v", len(out.Events), err)
	}
	return out.Events[0].Version()
}

// Users store versions, so these spellings must never change.
func TestVersions(t *testing.T) {
	envelope := func(connector, op, sequence string) string {
		return fmt.Sprintf(`{"op":%q,"before":{"id":1},"after":{"id":1},"source":{"connector":%q,"db":"d","table":"t","lsn":32,"file":"b.1","pos":4,"sequence":%s}}`,
			op, connector, strconv.Quote(sequence))
	}
	mongo := func(token string) string {
		return `{"_id":{"_data":"` + token + `"},"operationType":"insert","ns":{"db":"d","coll":"t"},"fullDocument":{"_id":1}}`
	}
	canal := func(op, rest string) string {
		return `{"database":"d","table":"t","pkNames":["id"],"isDdl":false,"type":"` + op + `","es":1,"mysqlType":{"id":"int"},"data":[{"id":"1"}]` + rest + `}`
	}
	const stamped = `,"_tidb":{"commitTs":255}`
	for name, c := range map[string]struct {
		format codec.Format
		value  string
		want   codec.Version
	}{
		"PostgreSQL":                  {debezium.JSON(), envelope("postgresql", "u", `["16","32"]`), "000000000000002000000000000000201"},
		"PostgreSQL, first commit":    {debezium.JSON(), envelope("postgresql", "c", `[null,"32"]`), "000000000000002000000000000000201"},
		"PostgreSQL, overlapped":      {debezium.JSON(), envelope("postgresql", "d", `["48","32"]`), "000000000000003000000000000000200"},
		"PostgreSQL, snapshot":        {debezium.JSON(), envelope("postgresql", "r", `[null,"32"]`), ""},
		"PostgreSQL, no sequence":     {debezium.JSON(), envelope("postgresql", "u", ``), ""},
		"MySQL":                       {debezium.JSON(), envelope("mysql", "u", `["16","32"]`), ""},
		"MongoDB":                     {dts.MongoDB(), mongo("82642AD66B000000012B022C0100296E5A"), "642ad66b0000000100000000000000001"},
		"MongoDB, in a transaction":   {dts.MongoDB(), mongo("82642AD66B000000012B042C01002C02006E5A"), "642ad66b0000000100000000000001001"},
		"MongoDB, an unknown token":   {dts.MongoDB(), mongo("82642AD66B000000012B062C0100296E5A"), ""},
		"MongoDB, a token cut short":  {dts.MongoDB(), mongo("82642AD66B000000012B022C01002C02"), ""},
		"TiCDC":                       {ticdc.CanalJSON(), canal("INSERT", stamped), "00000000000000ff00000000000000001"},
		"TiCDC, the delete before it": {ticdc.CanalJSON(), canal("DELETE", stamped), "00000000000000ff00000000000000000"},
		"TiCDC, a change of key":      {ticdc.CanalJSON(), canal("UPDATE", `,"old":[{"id":"2"}]`+stamped), ""},
		"TiCDC, no key":               {ticdc.CanalJSON(), strings.Replace(canal("INSERT", stamped), `["id"]`, "null", 1), ""},
		"Canal":                       {ticdc.Canal(), canal("INSERT", ""), ""},
	} {
		if got := versionOf(t, c.format, c.value); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSupersedes(t *testing.T) {
	for pair, want := range map[[2]codec.Version]bool{{"2", "1"}: true, {"1", "1"}: false, {"1", "2"}: false, {"", "1"}: true, {"1", ""}: true, {"", ""}: true} {
		if pair[0].Supersedes(pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

// Users store canonical keys, so these spellings must never change.
func TestCanonicalKeys(t *testing.T) {
	row := func(names string, values ...codec.Value) codec.Row {
		var columns []codec.Column
		for _, name := range names {
			columns = append(columns, codec.Column{Name: string(name)})
		}
		return codec.NewColumns(columns).Row(values)
	}
	doc := func(id string) codec.Row {
		r, err := codec.ParseDocument([]byte(`{"region":"eu","_id":`+id+`}`), codec.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	text := func(s string) codec.Value { return codec.TextValue([]byte(s)) }
	decimal := func(s string) codec.Row { return row("a", codec.DecimalValue([]byte(s))) }
	at := time.Date(2026, 5, 1, 8, 30, 0, 5e8, time.UTC)
	for want, rows := range map[string][]codec.Row{
		``:                         {{}},
		`700`:                      {row("a", codec.IntValue(700)), row("b", codec.UintValue(700)), decimal("700.00"), doc(`7e2`), doc(`{"$numberLong":"700"}`), doc(`{"$numberDecimal":"700.0"}`)},
		`"700"`:                    {row("a", text("700")), doc(`"700"`)},
		`0`:                        {decimal("-0.0"), doc(`-0.0`)},
		`-12.5`:                    {decimal("-012.50"), row("a", codec.FloatValue(-12.5, 32)), doc(`{"$numberDecimal":"-12.50"}`)},
		`0.01`:                     {decimal(".010"), doc(`0.01`)},
		`decimal(1e-2)`:            {doc(`{"$numberDecimal":"0.010"}`)},
		`01e999`:                   {decimal("10e998")},
		`"eu",42`:                  {row("ab", text("eu"), codec.IntValue(42)), row("ba", codec.IntValue(42), text("eu"))},
		`"eu\",42"`:                {row("a", text(`eu",42`))},
		`null,true`:                {row("ab", codec.NullValue(), codec.BoolValue(true))},
		`0x00ff`:                   {row("a", codec.BytesValue([]byte{0, 255})), row("a", text("\x00\xff"))},
		`"\u0000é"`:                {row("a", text("\x00é")), doc(`"\u0000\u00e9"`)},
		`"2026-05-01 08:30:00"`:    {row("a", codec.DateTimeValue([]byte("2026-05-01 08:30:00.000"))), row("a", codec.DateTimeValue([]byte("2026-05-01 08:30:00")))},
		`"2026-05-01T08:30:00.5Z"`: {row("a", codec.InstantValue(at.In(time.FixedZone("", 3600))))},
		`date:1777624200500`:       {doc(`{"$date":"2026-05-01T08:30:00.5Z"}`), doc(`{"$date":{"$numberLong":"1777624200500"}}`)},
		`binary4:00ff`:             {doc(`{"$binary":{"base64":"AP8=","subType":"04"}}`), doc(`{"$binary":"AP8=","$type":"04"}`)},
		`{"b":1,"a":[2,{}]}`:       {doc(`{ "b": 1.0, "a": [{"$numberInt":"2"}, {}] }`)},
		`bson:ff`:                  {doc(`{"$minKey":1}`)},

		`oid:642ad66b0000000100000abc`: {doc(`{"$oid":"642AD66B0000000100000ABC"}`)},
	} {
		for _, r := range rows {
			if got := r.Canonical(); got != want {
				t.Errorf("%s: got %s, want %s", r, got, want)
			}
		}
	}
}
