package cell

import (
	"math"
	"strconv"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// The two functions here append the same bytes for a source's value and a copy's cell exactly if
// they are equal, whichever type the copy has. JSON is compared as text.

// The first byte of what they append.
const (
	nullMark = iota
	valueMark
	unreadableMark
)

// AppendValueKey appends the bytes for a value.
func AppendValueKey(dst []byte, v codec.Value) []byte {
	widest := target.Type{Class: classes[v.Kind()], Scale: math.MaxInt}
	switch widest.Class {
	case "":
		return append(dst, nullMark)
	case target.Int:
		widest.Class = target.Decimal
	case target.Float:
		if f, err := v.Float64(); err == nil {
			return appendFloatKey(append(dst, valueMark), f)
		}
	}
	start := len(dst) + 1
	text, err := Append(append(dst, valueMark), v, widest)
	if err != nil {
		return append(dst, unreadableMark)
	}
	return append(text[:start], Plain(text[start:], widest)...)
}

// AppendCellKey appends the bytes for a cell.
func AppendCellKey(dst, cell []byte, t target.Type) []byte {
	if cell == nil {
		return append(dst, nullMark)
	}
	if dst = append(dst, valueMark); t.Class == target.Float {
		if f, err := strconv.ParseFloat(string(cell), t.Size); err == nil {
			return appendFloatKey(dst, f)
		}
	}
	return append(dst, Plain(cell, t)...)
}

// appendFloatKey spells a float as a decimal is.
func appendFloatKey(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0: // of either sign
		return append(dst, '0')
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
