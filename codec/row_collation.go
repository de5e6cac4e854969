package codec

import (
	"bytes"
	"hash/maphash"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// hashText adds text to h by its primary weights in the Unicode Collation Algorithm, which is
// what MySQL 8's default collation compares: "Straße" is "STRASSE", and "é" is "e". It leaves
// out trailing spaces too, as older collations do.
func hashText(h *maphash.Hash, text []byte) {
	ascii := asciiWeights()
	var buf [256]byte
	weights := buf[:0]
	for _, c := range text {
		if c >= utf8.RuneSelf {
			weights = appendWeights(buf[:0], text)
			break
		}
		if w := ascii[c]; w != [2]byte{} {
			weights = append(weights, w[0], w[1])
		}
	}
	for bytes.HasSuffix(weights, ascii[' '][:]) {
		weights = weights[:len(weights)-2]
	}
	_, _ = h.Write(weights) // it never fails
}

// asciiWeights spares ASCII text the collator. The weight of a character that counts for nothing is zero.
var asciiWeights = sync.OnceValue(func() *[utf8.RuneSelf][2]byte {
	var table [utf8.RuneSelf][2]byte
	for c := range table {
		copy(table[c][:], appendWeights(nil, []byte{byte(c)}))
	}
	return &table
})

// collator is not safe for concurrent use.
type collator struct {
	*collate.Collator
	decomposed, text []byte
	keys             collate.Buffer
}

var collators = sync.Pool{New: func() any { return &collator{Collator: collate.New(language.Und, collate.Loose)} }}

func appendWeights(dst, text []byte) []byte {
	c := collators.Get().(*collator)
	defer collators.Put(c)
	c.text = append(c.text[:0], text...) // a copy keeps the caller's buffer off the heap
	c.decomposed = norm.NFD.Append(c.decomposed[:0], c.text...)
	c.text = c.text[:0]
	for _, r := range string(c.decomposed) {
		if r = fold(r); r >= 0 {
			c.text = utf8.AppendRune(c.text, r)
		}
	}
	c.keys.Reset()
	return append(dst, c.Key(&c.keys, c.text)...)
}

// fold makes up for the collator's tables, which are of Unicode 6.2 where MySQL's are of 9.0.
// It returns -1 for a character that counts for nothing.
func fold(r rune) rune {
	switch {
	case r >= 0x300 && r <= 0x362: // accents, with which the older tables take Cyrillic letters such as ї for others
		return -1
	case r == 0x61c, r >= 0x2066 && r <= 0x2069: // newer marks of direction
		return -1
	case r == 'ґ', r == 'Ґ':
		return 'г'
	case unicode.IsLetter(r):
		return unicode.ToLower(unicode.ToUpper(r))
	}
	return r
}
