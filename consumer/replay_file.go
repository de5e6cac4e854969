package consumer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// letterFile reads a capture file, and puts each letter together with its parts.
type letterFile struct {
	cfg   *Config
	lines *bufio.Scanner
	line  int // the number of the last one read
	seen  map[letterID]bool
}

// letterID is the same for a letter that came again after a restart.
type letterID struct {
	partition Partition
	record    checkpoint.Anchor
	index     int32 // of its event, or math.MinInt32
}

// lineRoom is what a line may take besides its record's key and value.
const lineRoom = 1 << 20

func newLetterFile(cfg *Config, r io.Reader) *letterFile {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, min(cfg.Limits.MessageBytes, 1<<30)/3*4+lineRoom)
	return &letterFile{cfg: cfg, lines: lines, seen: map[letterID]bool{}}
}

// next returns a line that is no part, and its parts; or io.EOF. It leaves out a letter that it has given before.
func (f *letterFile) next() (capture.Line, []codec.Record, error) {
	var parts []codec.Record
	for size := 0; ; {
		line, err := f.scan()
		switch {
		case errors.Is(err, io.EOF) && len(parts) > 0:
			return line, nil, errors.New("the file ends inside a letter; if it was cut short there, remove that letter's lines")
		case err != nil || line.Letter == nil:
			return line, nil, err
		case line.Letter.Part:
			if parts, size = append(parts, line.Record), size+len(f.lines.Bytes())/4*3; size > f.cfg.HeldBytes {
				return line, nil, &codec.LimitError{What: "the size in bytes of a letter's parts", Setting: "HeldBytes", Limit: f.cfg.HeldBytes}
			}
		case line.Letter.Parts < 0 || line.Letter.Parts > len(parts):
			return line, nil, fmt.Errorf("the letter needs the %d lines that were before it", line.Letter.Parts)
		case f.isNew(line):
			// Any others are of a letter that a crash cut short, and that came again.
			return line, parts[len(parts)-line.Letter.Parts:], nil
		default:
			parts, size = nil, 0
		}
	}
}

func (f *letterFile) scan() (capture.Line, error) {
	for f.line++; f.lines.Scan(); f.line++ {
		// Files that were joined may each have had a byte order mark.
		if text := bytes.Trim(f.lines.Bytes(), " \t\r\ufeff"); len(text) > 0 {
			return capture.Parse(text)
		}
	}
	switch err := f.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return capture.Line{}, f.cfg.Limits.CheckMessage(math.MaxInt)
	case err != nil:
		return capture.Line{}, err
	}
	f.line--
	return capture.Line{}, io.EOF
}

func (f *letterFile) isNew(line capture.Line) bool {
	r := &line.Record
	id := letterID{Partition{r.Topic, r.Partition}, kafka.AnchorOf(r), math.MinInt32}
	if line.Letter.Event != nil {
		id.index = line.Letter.Event.Index
	}
	isNew := !f.seen[id]
	f.seen[id] = true
	return isNew
}
