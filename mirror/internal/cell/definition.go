package cell

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// definedKinds gives the kind that most producers send each of MySQL's types as.
var definedKinds = func() map[string]codec.Kind {
	kinds := map[string]codec.Kind{}
	for kind, names := range map[codec.Kind]string{
		codec.KindBool:     "bool boolean",
		codec.KindInt:      "tinyint smallint mediumint int integer bigint year",
		codec.KindUint:     "bit",
		codec.KindFloat:    "float double real",
		codec.KindDecimal:  "decimal numeric dec fixed serial",
		codec.KindText:     "char varchar nchar nvarchar tinytext text mediumtext longtext enum set",
		codec.KindBytes:    "binary varbinary tinyblob blob mediumblob longblob",
		codec.KindJSON:     "json",
		codec.KindDate:     "date",
		codec.KindTime:     "time",
		codec.KindDateTime: "datetime",
		codec.KindInstant:  "timestamp",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}()

// Defined returns the type for a column of a MySQL statement. Its Class is empty if only the rows can tell.
func Defined(c ddl.Column) target.Type {
	d := parseDeclaration(c.Type)
	kind := definedKinds[d.base]
	switch {
	case strings.EqualFold(c.Charset, "binary"):
		return target.Type{}
	case d.base == "bit" && d.size <= 1:
		return target.Type{Class: target.Bool}
	case kind == codec.KindDecimal && d.size == 0 && d.base != "serial":
		return target.Type{Class: target.Decimal, Size: 10}
	}
	return Declared(codec.Column{Type: c.Type, Kind: kind}, false)
}

// Preserves reports whether values of the type from, which rows spelled as text, stay as they are when their column is defined as c.
func Preserves(from target.Type, text string, c ddl.Column) bool {
	old, d, to := parseDeclaration(text), parseDeclaration(c.Type), Defined(c)
	isNamed := definedKinds[old.base] != codec.KindAbsent // otherwise the rows have only the producer's own word, such as "string"
	switch {
	case c.Generated != "", to.Class == "":
		return false
	case d.is("binary", "year"), to.Class == target.Float && d.scale > 0: // these pad, add a century, and round
		return old == d
	case from.Class != target.Text || to.Class != target.Text:
	case d.is("enum", "set"): // the server respells a value as its labels are
		return !isNamed || old.base == d.base && keepsLabels(text, c.Type, d.base == "set")
	case d.is("char", "nchar") && isNamed && !old.is("char", "nchar"): // it takes the spaces from the end
		return false
	case from.Size == 0 && (!isNamed || old.is("enum", "set")):
		return true
	}
	joined, ok := Join(from, to)
	return ok && joined == to
}

var label = regexp.MustCompile(`'([^'\\]|''|\\.)*'`)

// keepsLabels reports whether one ENUM or SET has all the labels of another, if need be in the same order.
func keepsLabels(from, to string, inOrder bool) bool {
	labels := label.FindAllString(to, -1)
	for _, old := range label.FindAllString(from, -1) {
		at := slices.Index(labels, old)
		if at < 0 {
			return false
		}
		if inOrder {
			labels = labels[at:]
		}
	}
	return true
}

// Default returns the cell that MySQL gives the existing rows of an added column. It reports false if the statement does not settle that.
func Default(c ddl.Column) (cell []byte, known bool) {
	d, t := parseDeclaration(c.Type), Defined(c)
	switch {
	case c.Generated != "", c.AutoIncrement, d.base == "serial":
		return nil, false
	case strings.EqualFold(c.Default, "NULL"), c.Default == "" && c.Null == ddl.Nullable:
		return nil, true
	case c.Default == "" && c.Null == ddl.NullUnstated: // for a TIMESTAMP, a setting of the server decides
		return nil, d.base != "timestamp"
	case d.is("year", "binary"), c.Default == "" && d.base == "enum", t.Class == target.Float && d.scale > 0: // each changes what is written
		return nil, false
	case c.Default == "" && IsNumber(t):
		return []byte("0"), true
	case c.Default == "":
		return []byte{}, t.Class == target.Text || t.Class == target.Bytes
	}
	text, quoted := unquote(c.Default)
	var v codec.Value
	switch {
	case IsNumber(t) && (d.base != "bit" || !quoted):
		v = numberLiteral(text, t)
	case t.Class == target.Bytes:
		v = bytesLiteral(text, quoted)
	case !quoted:
	case d.is("enum", "set") && !strings.Contains(c.Type, c.Default): // the server respells it as its labels are
	case t.Class == target.Text && !strings.HasSuffix(text, " "):
		v = codec.TextValue([]byte(text))
	case t.Class == target.Date && hasShape(text, "0000-00-00"):
		v = codec.DateValue([]byte(text))
	case t.Class == target.DateTime && hasShape(text, "0000-00-00 00:00:00"):
		v = codec.DateTimeValue([]byte(text))
	case t.Class == target.Time && hasShape(text, "00:00:00"):
		v = codec.TimeValue([]byte(text))
	}
	if v.Kind() == codec.KindAbsent || (t.Class == target.Date || t.Class == target.DateTime) && isZeroDate(text) { // producers differ on those
		return nil, false
	}
	cell, err := Append([]byte{}, v, t)
	return cell, err == nil
}

// unquote reads a plain literal in single quotes. It returns anything else as it is.
func unquote(literal string) (text string, quoted bool) {
	inner, opens := strings.CutPrefix(literal, "'")
	inner, closes := strings.CutSuffix(inner, "'")
	if !opens || !closes || strings.ContainsAny(strings.ReplaceAll(inner, "''", ""), `'\`) {
		return literal, false
	}
	return strings.ReplaceAll(inner, "''", "'"), true
}

// numberLiteral is absent for anything but a plain number that the type has.
func numberLiteral(text string, t target.Type) codec.Value {
	switch strings.ToLower(text) {
	case "true", "b'1'":
		text = "1"
	case "false", "b'0'":
		text = "0"
	}
	n, err := strconv.ParseInt(text, 10, 64)
	f, floatErr := strconv.ParseFloat(text, max(t.Size, 32))
	switch {
	case t.Class == target.Bool && err == nil && (n == 0 || n == 1):
		return codec.BoolValue(n == 1)
	case err == nil:
		return codec.IntValue(n)
	case floatErr != nil || strings.Trim(text, "-0123456789.") != "":
	case t.Class == target.Float:
		return codec.FloatValue(f, t.Size)
	case t.Class == target.Decimal:
		return codec.DecimalValue([]byte(text))
	}
	return codec.Value{}
}

// bytesLiteral is absent for anything but hexadecimal digits, or text that is the same in every character set.
func bytesLiteral(text string, quoted bool) codec.Value {
	if quoted && !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return codec.BytesValue([]byte(text))
	}
	digits, isHex := strings.CutPrefix(text, "0x")
	if !isHex && len(text) > 0 && (text[0] == 'x' || text[0] == 'X') {
		digits, isHex = unquote(text[1:])
	}
	if data, err := hex.DecodeString(digits); isHex && !quoted && err == nil {
		return codec.BytesValue(data)
	}
	return codec.Value{}
}

// hasShape reports whether text is the shape, with any digit for each zero.
func hasShape(text, shape string) bool {
	return shape == strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return '0'
		}
		return r
	}, text)
}
