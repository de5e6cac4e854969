package ticdc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/internal/otherformat"
)

const (
	checkCompression = "set ticdc.Compressed to the changefeed's large-message-handle-compression"
	lz4Magic         = "\x04\x22\x4d\x18"
	// snappyRatio is above the most that a snappy block can expand: 64 bytes from 3.
	snappyRatio = 22
)

// inflater undoes payload compression.
type inflater struct {
	compression Compression
	limits      codec.Limits
	lz4         *lz4.Reader
}

// inflate returns the payload in data. Earlier payloads of the same record
// took up used bytes of the message limit.
func (f *inflater) inflate(data []byte, used int) ([]byte, error) {
	switch {
	case f.compression == None || len(data) == 0:
		return data, nil
	case f.compression == LZ4:
		return f.inflateLZ4(data, used)
	}
	n, err := snappy.DecodedLen(data)
	if err != nil || n/snappyRatio > len(data) {
		return nil, f.mismatch(data)
	}
	if err := f.limits.CheckMessage(used + n); err != nil {
		return nil, err
	}
	payload, err := snappy.DecodeStrict(nil, data)
	if err != nil {
		return nil, f.mismatch(data)
	}
	return payload, nil
}

func (f *inflater) inflateLZ4(data []byte, used int) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte(lz4Magic)) {
		return nil, f.mismatch(data)
	}
	if f.lz4 == nil {
		f.lz4 = lz4.NewReader(nil)
	}
	f.lz4.Reset(bytes.NewReader(data))
	defer f.lz4.Reset(nil) // gives its buffers back, and lets go of the record
	room := min(int64(f.limits.MessageBytes-used), math.MaxInt64-1)
	payload, err := io.ReadAll(io.LimitReader(f.lz4, room+1))
	if err != nil || len(payload) == 0 {
		return nil, f.mismatch(data)
	}
	return payload, f.limits.CheckMessage(used + len(payload))
}

// deflate undoes inflate, though not always to the producer's own bytes.
func (f *inflater) deflate(payload []byte) []byte {
	switch f.compression {
	case None:
		return payload
	case Snappy:
		return snappy.Encode(nil, payload)
	}
	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	// None of these can fail: the option is valid, and a Buffer takes everything.
	_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	_, _ = w.Write(payload)
	_ = w.Close()
	return frame.Bytes()
}

func (f *inflater) mismatch(data []byte) error {
	switch c := guessCompression(data); {
	case c != None && c != f.compression:
		return fmt.Errorf("the payload looks compressed with %s, not %s; %s", c, f.compression, checkCompression)
	case c == None && bytes.HasPrefix(data, []byte(`{"`)):
		return fmt.Errorf("the payload is plain JSON, and is not compressed with %s; %s", f.compression, checkCompression)
	}
	return fmt.Errorf("the payload is damaged, or is not compressed with %s; %s, and %s",
		f.compression, checkCompression, otherformat.Advice)
}

// guessCompression words an error. It is too unsure to decode by.
func guessCompression(data []byte) Compression {
	if bytes.HasPrefix(data, []byte(lz4Magic)) {
		return LZ4
	}
	// A snappy block is its length, a literal's tag of 1 to 3 bytes, and the literal.
	if _, n := binary.Uvarint(data); n > 0 && n < len(data) && data[n]&3 == 0 {
		if bytes.HasPrefix(data[min(len(data), n+1+max(0, int(data[n]>>2)-59)):], []byte(`{"`)) {
			return Snappy
		}
	}
	return None
}
