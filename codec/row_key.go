package codec

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// Equal reports whether two rows have the same members in the same order, with
// equal values however they are spelled: 1, 1.0 and {"$numberLong":"1"} are equal.
func (r Row) Equal(o Row) bool {
	if r.columns == nil || o.columns == nil {
		return r.columns == o.columns && (r.doc == nil) == (o.doc == nil) && (r.doc == nil || equalDocuments(r.doc, o.doc))
	}
	for i, j := r.present(0), o.present(0); ; i, j = r.present(i+1), o.present(j+1) {
		if i < 0 || j < 0 {
			return i == j
		}
		if r.columns.list[i].Name != o.columns.list[j].Name || !r.value(i).equal(o.value(j)) {
			return false
		}
	}
}

// present returns the first column from i on that is not absent, or -1.
func (r Row) present(i int) int {
	for ; i < len(r.columns.list); i++ {
		if r.value(i).kind != KindAbsent {
			return i
		}
	}
	return -1
}

func (v *Value) equal(o *Value) bool {
	if v.kind == o.kind && v.extra == o.extra && v.n == o.n && v.nanos == o.nanos && bytes.Equal(v.b, o.b) {
		return true
	}
	var a, b [64]byte
	return bytes.Equal(v.appendKey(a[:0]), o.appendKey(b[:0]))
}

// Hash adds the row's values to h. Equal rows hash alike. So do SQL rows whose
// text differs only in letter case, accents, width or trailing spaces, since
// common collations take those for one key.
func (r Row) Hash(h *maphash.Hash) {
	if r.doc != nil {
		hashDocument(h, r.doc)
	}
	var buf [64]byte
	for i := range r.Columns() {
		v := r.value(i)
		key := v.appendKey(buf[:0])
		switch v.kind {
		case KindAbsent:
		case KindText:
			_ = h.WriteByte(key[0]) // its kind
			hashText(h, key[1:])
		default:
			_, _ = h.Write(key) // it never fails
		}
	}
}

// appendKey appends bytes that are the same exactly for equal values.
func (v *Value) appendKey(dst []byte) []byte {
	if v.isNumber() {
		if n, negative, err := v.integer(); err == nil && negative {
			return binary.AppendUvarint(append(dst, '-'), n)
		} else if err == nil {
			return binary.AppendUvarint(append(dst, '+'), n)
		}
		if d, err := v.decimal(); err == nil {
			return d.appendTo(append(dst, '.'))
		}
	}
	dst = append(dst, byte(v.kind))
	if text, err := v.appendText(dst); err == nil {
		return text
	}
	return append(dst, v.b...)
}
