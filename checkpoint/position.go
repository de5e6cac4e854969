package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// Position is the progress of one partition, as a sink stores it with its data.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Resume is where to read from, chosen by the commit rule.
	Resume Mark `json:"resume"`
	// Last is the end of what was delivered. Nothing up to it is delivered again.
	Last Point `json:"last"`
	// Newest identifies the newest record that was read, and NewestEpoch is its leader
	// epoch. They show a log that has changed between Resume and Last. Either may be missing.
	Newest      Anchor `json:"newest,omitzero"`
	NewestEpoch *int32 `json:"newestEpoch,omitempty"`
	// Whole reports that transactions were delivered whole, each at the place of its end.
	Whole bool `json:"whole,omitempty"`
}

var (
	// ErrDamaged reports a stored position that is not as it was written.
	ErrDamaged = errors.New("the stored position is damaged")
	// ErrNewer reports a stored position from a later release.
	ErrNewer = errors.New("the stored position was written by a newer version of Milepost")
)

type stored struct {
	Version int `json:"milepost"`
	Position
}

// sumLen is the length of the checksum and the space after it.
const sumLen = 9

// Bytes returns p in its stored form: a line of ASCII, with a version and a checksum.
func (p Position) Bytes() []byte {
	body := encode(stored{version, p})
	return append(checksum(body), body...)
}

// ParsePosition reads what [Position.Bytes] wrote, in this or any earlier release.
func ParsePosition(data []byte) (Position, error) {
	if len(data) < sumLen || !bytes.Equal(data[:sumLen], checksum(data[sumLen:])) {
		return Position{}, ErrDamaged
	}
	var s stored
	// A newer version may change a member's type; Unmarshal still reads the rest.
	err := json.Unmarshal(data[sumLen:], &s)
	switch {
	case s.Version > version:
		return Position{}, ErrNewer
	case err != nil || s.Version < 1 || s.Resume.Offset < 0:
		return Position{}, ErrDamaged
	}
	return s.Position, nil
}

func checksum(body []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(body)) }
