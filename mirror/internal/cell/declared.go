// Package cell turns a stream's columns and values into the types and cells of package target. It does no I/O.
package cell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// maxDigits is the highest precision that PostgreSQL lets a column declare.
const maxDigits = 1000

// unsigned64 holds a BIGINT UNSIGNED, which no signed integer does.
var unsigned64 = target.Type{Class: target.Decimal, Size: 20}

// declaration is a type as the source or its producer writes it, such as DECIMAL(10,2) UNSIGNED.
type declaration struct {
	base        string // in lower case
	size, scale int    // 0 if there is none
	unsigned    bool
}

func parseDeclaration(text string) declaration {
	text = strings.ToLower(strings.TrimSpace(text))
	head, rest, _ := strings.Cut(text, "(")
	arguments, _, _ := strings.Cut(rest, ")")
	size, scale, _ := strings.Cut(arguments, ",")
	d := declaration{unsigned: strings.HasSuffix(text, " unsigned") || strings.HasSuffix(text, " zerofill")}
	d.base, _, _ = strings.Cut(head, " ")
	d.size, _ = strconv.Atoi(strings.TrimSpace(size)) // an ENUM has labels here
	d.scale, _ = strconv.Atoi(strings.TrimSpace(scale))
	return d
}

func (d declaration) is(bases ...string) bool { return slices.Contains(bases, d.base) }

// Declared returns the type that holds a column's values. Its Class is empty if the message does not say.
// Only a table of PostgreSQL's gets that database's own types.
func Declared(c codec.Column, postgres bool) target.Type {
	d := parseDeclaration(c.Type)
	t := target.Type{Class: classes[c.Kind]}
	switch t.Class {
	case target.Int:
		return d.integer(c.Kind == codec.KindUint)
	case target.Float:
		if t.Size = 64; d.is("float", "float4", "float32") && (d.size <= 24 || d.scale > 0) {
			t.Size = 32
		}
	case target.Decimal:
		if d.is("bigint", "serial") {
			return unsigned64
		}
		if d.size > 0 && d.size <= maxDigits && d.scale >= 0 && d.scale <= d.size {
			t.Size, t.Scale = d.size, d.scale
		}
	case target.Text:
		if d.is("char", "varchar", "bpchar", "nchar", "nvarchar") {
			t.Size = max(d.size, 0)
		}
	case target.Time, target.DateTime, target.Instant:
		if d.size > 0 && d.size <= 6 { // a higher number is a width, and the values will show any finer fraction
			t.Scale = d.size
		}
	}
	if postgres && natives[d.base] == t.Class && t.Class != "" {
		t.Native = d.base
	}
	return t
}

// classes is indexed by kind.
var classes = [...]target.Class{
	codec.KindBool: target.Bool, codec.KindInt: target.Int, codec.KindUint: target.Int, codec.KindFloat: target.Float,
	codec.KindDecimal: target.Decimal, codec.KindText: target.Text, codec.KindBytes: target.Bytes,
	codec.KindJSON: target.JSON, codec.KindDocument: target.JSON,
	codec.KindDate: target.Date, codec.KindTime: target.Time, codec.KindDateTime: target.DateTime, codec.KindInstant: target.Instant,
}

var natives = map[string]target.Class{
	"uuid": target.Text, "inet": target.Text, "cidr": target.Text, "macaddr": target.Text, "jsonb": target.JSON, "time": target.Time,
}

// integerBits has the names of MySQL, PostgreSQL and Kafka Connect. Any other integer has 64 bits.
var integerBits = map[string]int{
	"tinyint": 8, "bool": 8, "boolean": 8, "year": 15, "smallint": 16, "int2": 16, "int16": 16, "smallserial": 16, "enum": 16,
	"mediumint": 24, "int": 32, "integer": 32, "int4": 32, "int32": 32, "serial": 32,
}

func (d declaration) integer(unsigned bool) target.Type {
	bits, known := integerBits[d.base]
	switch {
	case d.base == "bit" && d.size > 0:
		bits = d.size
	case !known:
		bits = 64
	}
	if unsigned || d.unsigned {
		bits++
	}
	return signed(bits)
}

// signed returns the narrowest type for integers of so many bits, the sign included.
func signed(bits int) target.Type {
	for _, size := range []int{16, 32, 64} {
		if bits <= size {
			return target.Type{Class: target.Int, Size: size}
		}
	}
	return unsigned64
}
