package cell

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// ErrMisfit reports a value that its column's type does not hold. A wider type may.
var ErrMisfit = errors.New("the column's type does not hold the value")

// Append appends the cell of a value that is neither absent nor NULL.
func Append(dst []byte, v codec.Value, t target.Type) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == codec.KindBytes && (t.Class == target.Bytes || t.Class == target.Other):
		_, err := v.Value() // Bytes gives something even for a value that cannot be read
		return append(dst, v.Bytes()...), err
	case kind == codec.KindBool, kind == codec.KindInt, kind == codec.KindUint:
		return appendInteger(dst, v, t)
	case kind == codec.KindFloat:
		return appendFloat(dst, v, t)
	case kind == codec.KindInstant && (t.Class == target.Instant || t.Class == target.Other):
		at, err := v.Time()
		cell := at.AppendFormat(dst, time.RFC3339Nano)
		if err == nil && t.Class == target.Instant && fractionDigits(cell[len(dst):]) > t.Scale {
			err = ErrMisfit
		}
		return cell, err
	case kind == codec.KindBytes:
		return dst, ErrMisfit
	}
	text, err := v.Text()
	if err != nil {
		return dst, err
	}
	fits := classes[v.Kind()] == t.Class
	switch t.Class {
	case target.Other:
		fits = true
	case target.Text:
		fits = fits && !tooLong(text, t)
	case target.Decimal:
		if fits {
			return appendDecimal(dst, text, t)
		}
	case target.Time:
		fits = fits && fractionDigits([]byte(text)) <= t.Scale
	case target.Date, target.DateTime, target.Instant:
		fits = fits || t.Class == target.Instant && v.Kind() == codec.KindDateTime && isZeroDate(text) // a zero TIMESTAMP is no instant
		fits = fits && fractionDigits([]byte(text)) <= t.Scale || v.Kind() == codec.KindText && isInfinity(text)
	}
	if !fits {
		return dst, ErrMisfit
	}
	return append(dst, text...), nil
}

func isInfinity(text string) bool { return text == "infinity" || text == "-infinity" }

func isZeroDate(text string) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && (text[5:7] == "00" || text[8:10] == "00")
}

func appendInteger(dst []byte, v codec.Value, t target.Type) (cell []byte, err error) {
	var n int64
	if v.Kind() == codec.KindBool {
		var set bool
		if set, err = v.Bool(); set {
			n = 1
		}
	} else if n, err = v.Int64(); err != nil { // it may be past the highest int64
		text, err := v.Text()
		if err != nil {
			return dst, err
		}
		return appendDecimal(dst, text, t)
	}
	within := func(bits int) bool { return n>>(bits-1) == 0 || n>>(bits-1) == -1 }
	switch cell = strconv.AppendInt(dst, n, 10); {
	case t.Class == target.Int && within(t.Size),
		t.Class == target.Decimal && fitsDecimal(cell[len(dst):], t),
		t.Class == target.Bool && v.Kind() == codec.KindBool,
		t.Class == target.Float && (within(25) || t.Size == 64 && within(54)),
		t.Class == target.Other:
		return cell, err
	}
	return dst, ErrMisfit
}

func appendFloat(dst []byte, v codec.Value, t target.Type) ([]byte, error) {
	f, err := v.Float64()
	switch {
	case err != nil:
		return dst, err
	case t.Class == target.Float && (t.Size == 64 || float64(float32(f)) == f || math.IsNaN(f)):
		return strconv.AppendFloat(dst, f, 'g', -1, t.Size), nil
	case t.Class == target.Decimal && t.Size == 0, t.Class == target.Other:
		return appendFloatKey(dst, f), nil
	}
	return dst, ErrMisfit
}

var errNotDecimal = errors.New("the decimal is malformed, or its exponent has more than four digits")

func appendDecimal(dst []byte, text string, t target.Type) ([]byte, error) {
	if t.Class != target.Decimal && t.Class != target.Other {
		return dst, ErrMisfit
	}
	if !isPlainDecimal(text) && !isNonNumber(text) {
		if at := strings.IndexAny(text, "eE"); at >= 0 && len(strings.TrimLeft(text[at+1:], "+-")) > 4 {
			return dst, errNotDecimal
		}
		exact, ok := new(big.Rat).SetString(text)
		if !ok || strings.Trim(text, "+-0123456789.eE") != "" || strings.ContainsAny(text, "/_") {
			return dst, errNotDecimal
		}
		digits, _ := exact.FloatPrec()
		text = exact.FloatString(digits)
	}
	if fitsDecimal([]byte(text), t) {
		return append(dst, text...), nil
	}
	return dst, ErrMisfit
}

func isNonNumber(text string) bool { return text == "NaN" || text == "Infinity" || text == "-Infinity" }

// isPlainDecimal reports a number as databases print one, such as -0.50: with no plus sign, exponent or needless zero before it.
func isPlainDecimal(text string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	isDigits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	return isDigits(whole) && (whole[0] != '0' || len(whole) == 1) && (!hasPoint || isDigits(fraction))
}

func fitsDecimal(cell []byte, t target.Type) bool {
	whole, _, _ := bytes.Cut(bytes.TrimLeft(cell, "-0"), []byte("."))
	return t.Size == 0 || len(whole) <= t.Size-t.Scale && fractionDigits(cell) <= t.Scale && !bytes.HasPrefix(whole, []byte("Inf"))
}

// Plain returns the one spelling of a cell's value. It may share the cell's memory.
func Plain(cell []byte, t target.Type) []byte {
	switch t.Class {
	case target.Float:
		if f, err := strconv.ParseFloat(string(cell), t.Size); err == nil {
			return strconv.AppendFloat(nil, f+0, 'g', -1, t.Size) // adding 0 takes the sign from a zero
		}
	case target.Decimal, target.Time, target.DateTime, target.Instant:
		if bytes.IndexByte(cell, '.') >= 0 && !bytes.HasSuffix(cell, []byte("Z")) {
			cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
		}
		if string(cell) == "-0" {
			return cell[1:]
		}
	}
	return cell
}

// Value undoes [Append] for a key, whose values have that kind in the source. It is absent if none of them has this cell.
func Value(cell []byte, t target.Type, kind codec.Kind) codec.Value {
	cell = bytes.Clone(Plain(cell, t))
	text := string(cell)
	switch {
	case kind == codec.KindBool && (text == "0" || text == "1"):
		return codec.BoolValue(text == "1")
	case kind == codec.KindInt:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return codec.IntValue(n)
		}
	case kind == codec.KindUint:
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return codec.UintValue(n)
		}
	case kind == codec.KindFloat:
		if f, err := strconv.ParseFloat(text, t.Size); err == nil {
			return codec.FloatValue(f, t.Size)
		}
	case kind >= codec.KindDate && isInfinity(text):
		return codec.TextValue(cell)
	case kind == codec.KindInstant && isZeroDate(text):
		return codec.DateTimeValue(cell)
	case kind == codec.KindInstant:
		if at, err := codec.TextValue(cell).TimeIn(time.UTC); err == nil {
			return codec.InstantValue(at)
		}
	case textValues[kind] != nil:
		return textValues[kind](cell)
	}
	return codec.Value{}
}

var textValues = map[codec.Kind]func([]byte) codec.Value{
	codec.KindDecimal: codec.DecimalValue, codec.KindText: codec.TextValue, codec.KindBytes: codec.BytesValue, codec.KindJSON: codec.JSONValue,
	codec.KindDate: codec.DateValue, codec.KindTime: codec.TimeValue, codec.KindDateTime: codec.DateTimeValue,
}
