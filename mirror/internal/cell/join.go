package cell

import (
	"bytes"
	"math/bits"
	"unicode/utf8"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// Join returns the narrowest type that holds the values of a column of type a, and those of type b. It reports false if there is none.
func Join(a, b target.Type) (target.Type, bool) {
	switch {
	case a == b, a.Class == target.Other:
		return a, true
	case a.Class == b.Class && a.Class != target.Decimal:
		t := target.Type{Class: a.Class, Size: max(a.Size, b.Size), Scale: max(a.Scale, b.Scale)}
		if a.Size == 0 || b.Size == 0 {
			t.Size = 0
		}
		if a.Native == b.Native {
			t.Native = a.Native
		}
		return t, true
	case numberRank[a.Class] == 0 || numberRank[b.Class] == 0:
		return a, false
	case numberRank[a.Class] > numberRank[b.Class]:
		a, b = b, a
	}
	unlimited := target.Type{Class: target.Decimal}
	switch {
	case b.Class == target.Int, a.Class == target.Bool && b.Class == target.Float:
		return b, true
	case a.Class == target.Int && b.Class == target.Float && a.Size <= 32:
		return target.Type{Class: target.Float, Size: 64}, true
	case a.Class == target.Float, b.Class == target.Float, b.Size == 0, a.Class == target.Decimal && a.Size == 0:
		return unlimited, true
	}
	scale := max(a.Scale, b.Scale)
	if size := max(wholeDigits(a), wholeDigits(b)) + scale; size <= maxDigits {
		return target.Type{Class: target.Decimal, Size: size, Scale: scale}, true
	}
	return unlimited, true
}

var numberRank = map[target.Class]int{target.Bool: 1, target.Int: 2, target.Float: 3, target.Decimal: 4}

// wholeDigits returns the most digits before the point.
func wholeDigits(t target.Type) int {
	switch t.Class {
	case target.Decimal:
		return t.Size - t.Scale
	case target.Bool:
		return 1
	}
	return map[int]int{16: 5, 32: 10, 64: 19}[t.Size]
}

// IsNumber reports a type of numbers.
func IsNumber(t target.Type) bool { return numberRank[t.Class] > 0 }

// Rounds reports that a column which goes from one type to the other may lose digits after the point.
func Rounds(from, to target.Type) bool {
	isUnlimited := func(t target.Type) bool { return t.Class == target.Decimal && t.Size == 0 }
	switch {
	case !IsNumber(from) || !IsNumber(to):
		return from.Class == to.Class && from.Scale > to.Scale
	case isUnlimited(to):
		return false
	case to.Class == target.Float:
		return from.Class == target.Float && from.Size > to.Size || from.Class == target.Decimal
	}
	return from.Class == target.Float || isUnlimited(from) || from.Scale > to.Scale
}

// Of returns a type that holds a value which is not NULL, with room for others like it.
func Of(v codec.Value) target.Type {
	t := target.Type{Class: classes[v.Kind()]}
	switch t.Class {
	case target.Int:
		if n, err := v.Uint64(); err == nil {
			return signed(max(bits.Len64(n)+1, 64))
		}
		return signed(64)
	case target.Float:
		t.Size = 64
	case target.Time, target.DateTime, target.Instant:
		text, _ := v.Text() // Append says what is wrong with it
		t.Scale = fractionDigits([]byte(text))
	}
	return t
}

// fractionDigits counts the digits after the point, without the zeros that end them.
func fractionDigits(text []byte) int {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return len(bytes.TrimRight(fraction, "0Z"))
}

func tooLong(text string, t target.Type) bool {
	return t.Size > 0 && len(text) > t.Size && utf8.RuneCountInString(text) > t.Size
}
