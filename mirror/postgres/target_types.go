package postgres

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// The server's limits. A type beyond the first two is declared without any.
const (
	maxVarchar   = 10 << 20
	maxPrecision = 1000
	maxTimeScale = 6
)

// builtinType is a type of the server's that holds a class of cells.
type builtinType struct {
	oid   uint32
	name  string
	holds target.Type // when it is declared with no modifier
}

// builtinTypes are in the order of preference, so the first that fits is the narrowest.
var builtinTypes = []builtinType{
	{pgtype.BoolOID, "boolean", target.Type{Class: target.Bool}},
	{pgtype.Int2OID, "smallint", target.Type{Class: target.Int, Size: 16}},
	{pgtype.Int4OID, "integer", target.Type{Class: target.Int, Size: 32}},
	{pgtype.Int8OID, "bigint", target.Type{Class: target.Int, Size: 64}},
	{pgtype.Float4OID, "real", target.Type{Class: target.Float, Size: 32}},
	{pgtype.Float8OID, "double precision", target.Type{Class: target.Float, Size: 64}},
	{pgtype.NumericOID, "numeric", target.Type{Class: target.Decimal}},
	{pgtype.TextOID, "text", target.Type{Class: target.Text}},
	{pgtype.VarcharOID, "varchar", target.Type{Class: target.Text}},
	{pgtype.UUIDOID, "uuid", target.Type{Class: target.Text, Native: "uuid"}},
	{pgtype.InetOID, "inet", target.Type{Class: target.Text, Native: "inet"}},
	{pgtype.CIDROID, "cidr", target.Type{Class: target.Text, Native: "cidr"}},
	{pgtype.MacaddrOID, "macaddr", target.Type{Class: target.Text, Native: "macaddr"}},
	{pgtype.ByteaOID, "bytea", target.Type{Class: target.Bytes}},
	{pgtype.JSONOID, "json", target.Type{Class: target.JSON}},
	{pgtype.JSONBOID, "jsonb", target.Type{Class: target.JSON, Native: "jsonb"}},
	{pgtype.DateOID, "date", target.Type{Class: target.Date}},
	{pgtype.IntervalOID, "interval", target.Type{Class: target.Time, Scale: maxTimeScale}},
	{pgtype.TimeOID, "time", target.Type{Class: target.Time, Scale: maxTimeScale, Native: "time"}},
	{pgtype.TimestampOID, "timestamp", target.Type{Class: target.DateTime, Scale: maxTimeScale}},
	{pgtype.TimestamptzOID, "timestamptz", target.Type{Class: target.Instant, Scale: maxTimeScale}},
}

func hasSeconds(c target.Class) bool {
	return c == target.Time || c == target.DateTime || c == target.Instant
}

// castSQL returns the column's type without its length or scale. Only such a type is safe to cast
// to, because a cast cuts a value that is too long, where storing it fails.
func castSQL(c target.Column) (string, error) {
	t := c.Type
	if t.Class == target.Other && t.Native != "" {
		return t.Native, nil // as the server quoted it for Describe
	}
	for _, b := range builtinTypes {
		if b.holds.Class == t.Class && b.holds.Native == t.Native && (b.holds.Size == 0 || b.holds.Size >= t.Size) {
			return b.name, nil
		}
	}
	return "", refusedf("PostgreSQL has no type for the column %q, which is %+v", c.Name, t)
}

// typeSQL returns the type with which to declare a column.
func typeSQL(c target.Column, inKey bool) (string, error) {
	name, err := castSQL(c)
	switch t := c.Type; {
	case err != nil:
		return "", err
	case hasSeconds(t.Class) && t.Scale > maxTimeScale:
		return "", refusedf("the column %q has %d digits after the seconds, and PostgreSQL keeps %d", c.Name, t.Scale, maxTimeScale)
	case name == "json" && inKey:
		return "", refusedf("the column %q is JSON, which cannot be in a key", c.Name)
	case name == "numeric" && 0 < t.Size && t.Size <= maxPrecision && 0 <= t.Scale && t.Scale <= t.Size:
		return fmt.Sprintf("numeric(%d,%d)", t.Size, t.Scale), nil
	case name == "text":
		if 0 < t.Size && t.Size <= maxVarchar {
			name = fmt.Sprintf("varchar(%d)", t.Size)
		}
		if inKey { // it is the fastest, and no upgrade of the system's locales can spoil its index
			name += ` COLLATE "C"`
		}
	}
	return name, nil
}

// describedType undoes [typeSQL], given what the server's catalog has for a column.
func describedType(oid uint32, modifier int, name string) target.Type {
	other := target.Type{Class: target.Other, Native: name}
	i := slices.IndexFunc(builtinTypes, func(b builtinType) bool { return b.oid == oid })
	if i < 0 {
		return other
	}
	t := builtinTypes[i].holds
	if modifier < 0 {
		return t
	}
	switch oid {
	case pgtype.VarcharOID:
		t.Size = modifier - lengthBias
	case pgtype.NumericOID:
		if t.Size, t.Scale = (modifier-lengthBias)>>16, (modifier-lengthBias)&0xffff; t.Scale > maxPrecision { // it is negative
			return other
		}
	case pgtype.IntervalOID:
		const allFields = 0x7fff
		if modifier>>16 != allFields {
			return other
		}
		t.Scale = min(modifier&0xffff, maxTimeScale)
	default:
		t.Scale = modifier
	}
	return t
}
