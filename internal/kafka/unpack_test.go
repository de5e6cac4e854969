package kafka

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func zstdOf(t *testing.T, plain []byte) []byte {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	if err != nil {
		t.Fatal(err)
	}
	packed, _ := compressor.Compress(new(bytes.Buffer), plain)
	return packed
}

func TestRationing(t *testing.T) {
	u, err := newUnpacker(4 << 20)
	if err != nil {
		t.Fatal(err)
	}
	emptyRecord := (&kmsg.Record{Length: 6}).AppendTo(nil)
	for name, c := range map[string]struct {
		plain         []byte
		first, second error
	}{
		"within the allowance":        {make([]byte, 1000), nil, nil},
		"the first is always let in":  {make([]byte, 3<<20), nil, errAllowanceSpent},
		"records count as memory":     {bytes.Repeat(emptyRecord, 10_000), nil, errAllowanceSpent},
		"too many bytes for a batch":  {make([]byte, 5<<20), errTooLarge, errTooLarge},
		"too many records for memory": {bytes.Repeat(emptyRecord, 500_000), errTooLarge, errTooLarge},
	} {
		r, packed := &boundedDecompressor{unpacker: u}, zstdOf(t, c.plain)
		r.allowance.Store(1 << 20)
		for i, want := range []error{c.first, c.second} {
			if got, err := r.Decompress(packed, kgo.CodecZstd); !errors.Is(err, want) || err == nil && !bytes.Equal(got, c.plain) {
				t.Errorf("%s: batch %d gave %d bytes and %v", name, i+1, len(got), err)
			}
		}
	}
}

func FuzzCountRecords(f *testing.F) {
	f.Add([]byte{12, 0, 0, 0, 1, 1, 0, 255, 255})
	f.Fuzz(func(t *testing.T, data []byte) {
		if n := countRecords(data); n > int64(len(data)/2) {
			t.Fatalf("%d records in %d bytes", n, len(data))
		}
	})
}

func TestDetachKeepsTombstonesApartFromEmptyValues(t *testing.T) {
	shared := []byte("kv")
	records := []*kgo.Record{{Key: shared[:1]}, {Value: []byte{}}, {Value: shared[1:], Headers: []kgo.RecordHeader{{Value: shared}}}}
	detach(records)
	clear(shared)
	if a, b, c := records[0], records[1], records[2]; string(a.Key) != "k" || a.Value != nil || b.Key != nil || b.Value == nil ||
		string(c.Value) != "v" || string(c.Headers[0].Value) != "kv" {
		t.Errorf("got %+v, %+v and %+v", a, b, c)
	}
}
