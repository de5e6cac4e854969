package codec_test

import (
	"hash/maphash"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
)

func TestHashFoldsWhatACollationDoes(t *testing.T) {
	seed, columns := maphash.MakeSeed(), codec.NewColumns([]codec.Column{{Name: "id", Key: true}})
	hash := func(text string) uint64 {
		var h maphash.Hash
		h.SetSeed(seed)
		columns.Row([]codec.Value{codec.TextValue([]byte(text))}).Hash(&h)
		return h.Sum64()
	}
	var printable string
	for c := ' '; c <= '~'; c++ {
		printable += string(c)
	}
	groups := map[uint64]string{}
	for _, equal := range [][]string{
		{"jose", "JOSE  ", "José", "Jose\u0301 ", "ｊｏｓｅ", "jo\x01se", "jo\u200bse"},
		{"strasse", "Straße"},
		{"aeon oeuvre", "Æon Œuvre"},
		{"lodz oslo", "Łódź Øslo"},
		{"ελλας", "ΕΛΛΆΣ"},
		{"гігу", "ҐЇЃЎ"},
		{"はは", "ババ", "ﾊﾊ"},
		{"i", "ı", "İ"},
		{"", " "},
		{strings.Repeat(printable, 3) + "e", strings.Repeat(printable, 3) + "é"},
		{"jos e"}, {"jos-e"}, {"josf"}, {"订单"}, {"订货"}, {"1"}, {"01"}, {"😀"}, {"😁"},
	} {
		want := hash(equal[0])
		for _, text := range equal[1:] {
			if hash(text) != want {
				t.Errorf("%q and %q hash apart", equal[0], text)
			}
		}
		if other, ok := groups[want]; ok {
			t.Errorf("%q and %q hash alike", other, equal[0])
		}
		groups[want] = equal[0]
	}
}
