package extjson

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// AppendKey appends bytes that are equal exactly when MongoDB takes the values
// as equal: numbers compare by value whatever their type, and member order counts.
// [AppendCanonical] uses it for rare types, so those bytes must never change.
func AppendKey(dst, value []byte) []byte {
	var t Token
	// A loop and not recursion, which would move the caller's buffer to the heap.
	for i := 0; i < len(value); {
		switch value[i] {
		case ' ', '\t', '\r', '\n', ',', ':':
			i++
			continue
		case '}', ']':
			dst = append(dst, '}')
			i++
			continue
		}
		end := t.read(value, i) // a member's name reads as a string
		switch t.Type {
		case bson.TypeEmbeddedDocument, bson.TypeArray, bson.TypeCodeWithScope:
			dst, end = append(dst, byte(t.Type)), i+1
		case Invalid:
			dst = appendString(append(dst, byte(t.Type)), value[i:end])
		default:
			dst = t.appendKey(dst)
		}
		i = end
	}
	return dst
}

// normalize gives equal values one type.
func (t *Token) normalize() {
	if t.Type == bson.TypeDecimal128 {
		t.reduceDecimal()
	}
	switch t.Type {
	case bson.TypeInt32:
		t.Type = bson.TypeInt64
	case bson.TypeSymbol:
		t.Type = bson.TypeString
	case bson.TypeDouble:
		if n, ok := wholeNumber(t.Float); ok {
			t.Type, t.Int = bson.TypeInt64, n
		}
	}
}

func (t *Token) appendKey(dst []byte) []byte {
	switch t.normalize(); t.Type {
	case bson.TypeDecimal128:
		return append(binary.AppendUvarint(append(dst, byte(t.Type)), uint64(len(t.Text))), t.Text...)
	case bson.TypeRegex:
		return appendString(appendString(append(dst, byte(t.Type)), t.Text), t.more)
	}
	return t.appendScalar(append(dst, byte(t.Type)))
}

// reduceDecimal turns a decimal into the integer or double of the same value.
// If there is none, it sets Text to the decimal's shortest spelling.
func (t *Token) reduceDecimal() {
	coefficient, exponent, err := t.decimal.BigInt()
	if err != nil {
		t.Type, t.Float = bson.TypeDouble, math.NaN()
		if sign := t.decimal.IsInf(); sign != 0 {
			t.Float = math.Inf(sign)
		}
		return
	}
	if coefficient.Sign() == 0 {
		t.Type, t.Int = bson.TypeInt64, 0
		return
	}
	digits := coefficient.String()
	short := strings.TrimRight(digits, "0")
	exponent += len(digits) - len(short)
	short += "e" + strconv.Itoa(exponent)
	t.Text = []byte(short)

	// An exact double has five to the power of the exponent in its 53 bits, or
	// in the coefficient's 34 digits.
	if exponent > 22 || exponent < -48 {
		return
	}
	r, _ := new(big.Rat).SetString(short)
	if r.IsInt() && r.Num().IsInt64() {
		t.Type, t.Int = bson.TypeInt64, r.Num().Int64()
	} else if f, exact := r.Float64(); exact {
		t.Type, t.Float = bson.TypeDouble, f
	}
}
