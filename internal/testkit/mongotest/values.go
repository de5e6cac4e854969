package mongotest

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Values makes random BSON. It needs no server.
type Values struct{ *rand.Rand }

// NewValues returns the generator for a seed.
func NewValues(seed uint64) Values { return Values{rand.New(rand.NewPCG(seed, 0))} }

// Some names are numbers, which a dotted path cannot tell from array indexes.
var names = []string{"a", "b", "ab", "items", "0", "1", "10", "名字", `q"\`}

func pick[T any](v Values, from ...T) T { return from[v.IntN(len(from))] }

// Document returns a document with up to depth levels of documents and arrays below it.
func (v Values) Document(depth int) bson.D {
	doc := bson.D{}
	for _, i := range v.Perm(len(names))[:v.IntN(6)] {
		doc = append(doc, bson.E{Key: names[i], Value: v.Value(depth)})
	}
	return doc
}

// Value returns a scalar, or up to depth levels of documents and arrays.
func (v Values) Value(depth int) any {
	switch n := v.IntN(4); {
	case depth == 0 || n < 2:
		return v.Scalar()
	case n == 2:
		return v.Document(depth - 1)
	}
	array := make(bson.A, v.IntN(6))
	for i := range array {
		array[i] = v.Value(depth - 1)
	}
	return array
}

// Scalar returns a value of any BSON type that is not deprecated, often an extreme one.
func (v Values) Scalar() any {
	switch v.IntN(14) {
	case 0:
		return pick(v, 0, 1, -1, math.MaxInt32, math.MinInt32, v.Int32N(1000))
	case 1:
		return pick(v, 0, 7, 1<<53+1, math.MaxInt64, math.MinInt64, v.Int64())
	case 2:
		return pick(v, 0, math.Copysign(0, -1), 3, 0.1, 1e21, 5e-324, math.MaxFloat64, math.Inf(1), math.Inf(-1), v.NormFloat64())
	case 3:
		d, _ := bson.ParseDecimal128(pick(v, "0", "-0.00", "19.990", "1E+6000", "NaN", "-Infinity",
			"9999999999999999999999999999999999", strconv.FormatInt(v.Int64(), 10)+".25"))
		return d
	case 4:
		return bson.DateTime(pick(v, 0, -1, -62135596800000, 253402300800000, v.Int64N(4e12)))
	case 5:
		return bson.ObjectID(v.bytes(12))
	case 6:
		return pick(v, bson.Binary{Data: v.bytes(v.IntN(9))}, bson.Binary{Subtype: 4, Data: v.bytes(16)}, bson.Binary{Subtype: 0x80, Data: v.bytes(2)})
	case 7:
		return pick[any](v, true, false, nil)
	case 8:
		return pick[any](v, bson.Regex{Pattern: `^a\.b`, Options: "im"}, bson.Timestamp{T: v.Uint32() | 1, I: v.Uint32()},
			bson.MinKey{}, bson.MaxKey{}, bson.JavaScript("f()"))
	case 9:
		return pick(v, "", "NaN", "tab\t\"quote\" \\ \x00", "深圳 🚚", "</a>\u2028")
	case 10, 11: // in a large document MongoDB reports a pipeline as a delta, and not as a replacement
		return strings.Repeat("x", 40+v.IntN(80))
	}
	return v.Int32N(5)
}

func (v Values) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(v.Uint32())
	}
	return b
}
