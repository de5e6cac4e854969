package extjson

import (
	"encoding/hex"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// AppendCanonical is like [AppendKey], but appends text that people can read.
// Users store it, so it must never change.
func AppendCanonical(dst, value []byte) []byte {
	t := Parse(value)
	switch t.normalize(); t.Type {
	case bson.TypeEmbeddedDocument:
		dst = append(dst, '{')
		start := len(dst)
		for name, member := range jsonscan.Members(value) {
			dst = AppendCanonical(append(AppendString(separate(dst, start), name), ':'), member)
		}
		return append(dst, '}')
	case bson.TypeArray:
		dst = append(dst, '[')
		start := len(dst)
		for element := range jsonscan.Elements(value) {
			dst = AppendCanonical(separate(dst, start), element)
		}
		return append(dst, ']')
	case bson.TypeString:
		return AppendString(dst, t.Text)
	case bson.TypeInt64:
		return strconv.AppendInt(dst, t.Int, 10)
	case bson.TypeDouble:
		return strconv.AppendFloat(dst, t.Float, 'g', -1, 64)
	case bson.TypeDecimal128:
		return append(append(append(dst, "decimal("...), t.Text...), ')')
	case bson.TypeObjectID:
		return hex.AppendEncode(append(dst, "oid:"...), t.id[:])
	case bson.TypeBinary:
		dst = strconv.AppendUint(append(dst, "binary"...), uint64(t.Subtype), 10)
		return hex.AppendEncode(append(dst, ':'), t.AppendBinary(nil))
	case bson.TypeDateTime:
		return strconv.AppendInt(append(dst, "date:"...), t.Int, 10)
	case bson.TypeTimestamp:
		return strconv.AppendUint(append(dst, "timestamp:"...), uint64(t.Int), 10)
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, t.Int != 0)
	case bson.TypeNull:
		return append(dst, "null"...)
	}
	return hex.AppendEncode(append(dst, "bson:"...), AppendKey(nil, value))
}

// separate appends a comma, unless nothing follows start yet.
func separate(dst []byte, start int) []byte {
	if len(dst) > start {
		return append(dst, ',')
	}
	return dst
}
