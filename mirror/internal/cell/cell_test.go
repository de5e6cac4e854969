package cell

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

func typ(class target.Class, size, scale int) target.Type {
	return target.Type{Class: class, Size: size, Scale: scale}
}

func added(definition string) ddl.Column {
	if c := ddl.ParseSQL("ALTER TABLE t ADD c "+definition, "shop"); len(c.Columns) > 0 {
		return c.Columns[0].Column
	}
	return ddl.Column{}
}

func TestDeclared(t *testing.T) {
	for _, c := range []struct {
		text string
		kind codec.Kind
		want target.Type
	}{
		{"tinyint(3) unsigned", codec.KindUint, typ(target.Int, 16, 0)},
		{"SMALLINT UNSIGNED", codec.KindInt, typ(target.Int, 32, 0)},
		{"int(11)", codec.KindInt, typ(target.Int, 32, 0)},
		{"INT UNSIGNED ZEROFILL", codec.KindInt, typ(target.Int, 64, 0)},
		{"bigint unsigned", codec.KindUint, unsigned64},
		{"BIGINT UNSIGNED", codec.KindDecimal, unsigned64},
		{"bit(64)", codec.KindUint, unsigned64},
		{"INT8", codec.KindInt, typ(target.Int, 64, 0)},
		{"float", codec.KindFloat, typ(target.Float, 32, 0)},
		{"FLOAT8", codec.KindFloat, typ(target.Float, 64, 0)},
		{"DECIMAL(10,2) UNSIGNED", codec.KindDecimal, typ(target.Decimal, 10, 2)},
		{"org.apache.kafka.connect.data.Decimal(12,4)", codec.KindDecimal, typ(target.Decimal, 12, 4)},
		{"NUMERIC(5,65534)", codec.KindDecimal, typ(target.Decimal, 0, 0)}, // a negative scale
		{"varchar(20)", codec.KindText, typ(target.Text, 20, 0)},
		{"enum('1','2')", codec.KindText, typ(target.Text, 0, 0)},
		{"datetime(3)", codec.KindDateTime, typ(target.DateTime, 0, 3)},
		{"", codec.KindAbsent, target.Type{}},
	} {
		if got := Declared(codec.Column{Type: c.text, Kind: c.kind}, false); got != c.want {
			t.Errorf("%s is %+v, want %+v", c.text, got, c.want)
		}
	}
	clock := codec.Column{Type: "TIME", Kind: codec.KindTime}
	if Declared(clock, true).Native != "time" || Declared(clock, false).Native != "" {
		t.Error("only PostgreSQL's TIME is a time of day")
	}
}

func TestDefault(t *testing.T) {
	const null, unknown = "<null>", "<unknown>"
	for definition, want := range map[string]string{
		"int": null, "int NOT NULL": "0", "int DEFAULT -5": "-5", "int DEFAULT '5'": "5", "bool DEFAULT TRUE": "1", "bit(1) DEFAULT b'1'": "1",
		"decimal(5,2) DEFAULT 1.5": "1.5", "float DEFAULT 0.1": "0.1", "text NOT NULL": "", "varchar(9) DEFAULT 'it''s'": "it's",
		"enum('a','b') DEFAULT 'b'": "b", "date DEFAULT '2026-05-01'": "2026-05-01", "timestamp NULL": null, "json DEFAULT NULL": null,
		"varbinary(4) DEFAULT 0x4142": "AB", "varbinary(4) DEFAULT X'41'": "A", "varbinary(4) DEFAULT '0x41'": "0x41",

		"int DEFAULT 1.5": unknown, "decimal(5,2) DEFAULT 1.005": unknown, "int AUTO_INCREMENT": unknown, "int AS (id + 1)": unknown,
		"enum('a','b') NOT NULL": unknown, "enum('a','b') DEFAULT 'B'": unknown, "char(4) DEFAULT 'a '": unknown, `text DEFAULT 'a\nb'`: unknown,
		"varchar(9) DEFAULT 5": unknown, "varchar(9) DEFAULT 'a' 'b'": unknown, "binary(4) NOT NULL": unknown, "year DEFAULT 26": unknown,
		"datetime NOT NULL": unknown, "datetime DEFAULT CURRENT_TIMESTAMP": unknown, "date DEFAULT '0000-00-00'": unknown, "date DEFAULT '26-5-1'": unknown,
		"timestamp": unknown, "timestamp DEFAULT '2026-05-01 00:00:00'": unknown, "json NOT NULL": unknown, "point NOT NULL": unknown,
	} {
		cell, known := Default(added(definition))
		got := string(cell)
		if !known {
			got = unknown
		} else if cell == nil {
			got = null
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", definition, got, want)
		}
	}
}

func TestPreserves(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"int", "bigint"}: true, {"int unsigned", "bigint unsigned"}: true, {"int", "decimal(12,2)"}: true, {"int", "double"}: true,
		{"float", "double"}: true, {"decimal(6,2)", "decimal(10,4)"}: true, {"varchar(5)", "text"}: true, {"datetime", "datetime(6)"}: true,
		{"enum('a','b')", "enum('b', 'c', 'a')"}: true, {"set('a','b')", "set('a','c','b')"}: true, {"binary(2)", "binary(2) NOT NULL"}: true,
		{"bool", "int"}: true, {"char(2)", "char(3)"}: true, {"char(2)", "varchar(2)"}: true, {"blob", "longblob"}: true,

		{"bigint", "int"}: false, {"bigint", "double"}: false, {"double", "float"}: false, {"decimal(6,2)", "decimal(12,1)"}: false,
		{"varchar(5)", "varchar(4)"}: false, {"datetime(6)", "datetime(3)"}: false, {"date", "datetime"}: false, {"binary(2)", "binary(4)"}: false,
		{"int", "varchar(20)"}: false, {"int", "int AS (1) STORED"}: false, {"datetime", "timestamp"}: false,
		{"enum('paid')", "enum('PAID')"}: false, {"set('a','b')", "set('b','a')"}: false, {"varchar(8)", "enum('a')"}: false, {"text", "varchar(9)"}: false,
		{"varchar(5)", "char(9)"}: false, {"double", "double(5,1)"}: false, {"smallint", "year"}: false,
	} {
		if got := Preserves(Defined(added(pair[0])), pair[0], added(pair[1])); got != want {
			t.Errorf("from %s to %s: got %t", pair[0], pair[1], got)
		}
	}
}

var samples = []codec.Value{
	codec.BoolValue(true), codec.IntValue(-32769), codec.IntValue(1<<53 + 1), codec.IntValue(math.MinInt64), codec.UintValue(math.MaxUint64),
	codec.FloatValue(0.1, 32), codec.FloatValue(0.1, 64), codec.FloatValue(math.Inf(-1), 64), codec.FloatValue(math.NaN(), 32), codec.FloatValue(1e30, 64),
	codec.DecimalValue([]byte("-0.50")), codec.DecimalValue([]byte("100")), codec.DecimalValue([]byte("1.25E+3")), codec.DecimalValue([]byte("007.125")),
	codec.TextValue(nil), codec.TextValue([]byte("日本語")), codec.TextValue([]byte("1.0")), codec.BytesValue([]byte{0, 255}), codec.JSONValue([]byte("[1]")),
	codec.DateValue([]byte("2026-05-01")), codec.TimeValue([]byte("-838:59:59.100")), codec.DateTimeValue([]byte("2026-05-01 08:30:00.000")),
	codec.InstantValue(time.Unix(1e9, 1200)), codec.InstantValue(time.Date(-43, 3, 15, 0, 0, 0, 0, time.UTC)), codec.InstantValue(time.Date(12026, 3, 15, 0, 0, 0, 0, time.UTC)),
}

// A type either takes a value exactly, or has a join with the value's own type that does, or has none.
func TestEveryTypeHoldsAValueExactlyOrNotAtAll(t *testing.T) {
	for _, definition := range []string{"bool", "smallint", "int", "bigint", "float", "double", "decimal(4,2)", "decimal(30,0)", "varchar(2)", "text", "blob", "json", "date", "time", "datetime", "timestamp(3)"} {
		for _, v := range samples {
			column := Defined(added(definition))
			cell, err := Append([]byte{}, v, column)
			if joined, joins := Join(column, Of(v)); errors.Is(err, ErrMisfit) && !joins {
				continue
			} else if err != nil {
				column = joined
				cell, err = Append([]byte{}, v, column)
			}
			want := AppendValueKey(nil, v)
			if err != nil || !bytes.Equal(AppendCellKey(nil, cell, column), want) {
				t.Errorf("%s as %+v is %q: %v", v, column, cell, err)
			}
			if back := Value(cell, column, v.Kind()); !bytes.Equal(AppendValueKey(nil, back), want) {
				t.Errorf("%s as %+v comes back as %s", v, column, back)
			}
		}
	}
}

func FuzzDefinition(f *testing.F) {
	for _, seed := range []string{"decimal(5,2) DEFAULT '1.5'", "enum('a') NOT NULL", "date DEFAULT '2026-05-01'", "bit(9) DEFAULT b'1'"} {
		f.Add(seed, "1.5e3")
	}
	f.Fuzz(func(t *testing.T, definition, number string) {
		c := added(definition)
		if cell, known := Default(c); known && cell != nil && Defined(c).Class == "" {
			t.Errorf("a column of no type has the default %q", cell)
		}
		Preserves(typ(target.Text, 0, 0), number, c)
		if cell, err := Append(nil, codec.DecimalValue([]byte(number)), typ(target.Decimal, 0, 0)); err == nil && !isPlainDecimal(string(cell)) && !isNonNumber(string(cell)) {
			t.Errorf("%q became %q", number, cell)
		}
	})
}
