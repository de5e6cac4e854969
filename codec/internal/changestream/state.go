package changestream

import (
	"encoding/binary"
	"strconv"

	"github.com/milepost-cdc/milepost/codec/internal/tombstone"
)

// The state is stored in commits, so a new layout needs a new version. It holds the
// version, a byte that is 1 for [state.between], and five unsigned varints: the tail's
// fragment and count, and the fields of the [tokenMark].
//
// Version 1 is the connector's [tombstone.Memory] alone, which says nothing of split events.
const (
	stateVersion  = 2
	maxStateBytes = 2 + 5*binary.MaxVarintLen64
)

// state tells a restart which fragments may come without their start. The zero state does not know.
type state struct {
	between bool // no split event was open, so there is no tail to skip
	tail    tail // of the event that was open
	highest tokenMark
}

// State implements [codec.Stateful].
func (s *Stream) State() []byte {
	a := &s.split
	data, open := []byte{stateVersion, 0}, tail{}
	switch {
	case a.open.parts != nil:
		open = tail{fragment: int64(len(a.open.parts)), of: a.open.of}
	case a.started:
		data[1] = 1
	default:
		open = a.tail
	}
	highest := markOf(a.highest)
	if highest.time < a.earlier.time {
		highest = a.earlier
	}
	for _, n := range [...]uint64{uint64(open.fragment), uint64(open.of), highest.time, highest.stemBytes, highest.stemHash} {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

// parseState returns the state that data begins with, and what follows it. Data that it
// cannot read is all returned, with the zero state.
func parseState(data []byte) (st state, rest []byte) {
	if len(data) < 2 || data[0] != stateVersion {
		return state{}, data
	}
	st.between, rest = data[1] == 1, data[2:]
	var fragment, of uint64
	for _, n := range [...]*uint64{&fragment, &of, &st.highest.time, &st.highest.stemBytes, &st.highest.stemHash} {
		var size int
		if *n, size = binary.Uvarint(rest); size <= 0 {
			return state{}, data
		}
		rest = rest[size:]
	}
	st.tail = tail{fragment: int64(fragment), of: int64(of)}
	return st, rest
}

// tokenMark stands for a server's resume token, so that a fragment that is sent again
// after a restart is still known for a resend. The token itself cannot be stored,
// since it spells the document's key. The zero mark covers no token.
type tokenMark struct {
	time      uint64 // the cluster time, which the token begins with
	stemBytes uint64
	stemHash  uint64
}

func markOf(token string) tokenMark {
	shared := stem(token)
	if shared == "" {
		return tokenMark{}
	}
	time, err := strconv.ParseUint(shared[2:18], 16, 64)
	if err != nil {
		return tokenMark{}
	}
	return tokenMark{time, uint64(len(shared)), tombstone.Hash([]byte(shared))}
}

// covers reports whether token is of the marked event, or of an earlier time. The
// order of other events of the same time cannot be told, so they are not covered.
func (m tokenMark) covers(token string) bool {
	other := markOf(token)
	if other.time == 0 || other.time > m.time {
		return false
	}
	return other.time < m.time || uint64(len(token)) > m.stemBytes && tombstone.Hash([]byte(token[:m.stemBytes])) == m.stemHash
}
