package tombstone

import (
	"encoding/binary"
	"slices"
)

// The state is stored in commits, so a new layout needs a new version. It holds:
//
//   - the version, the flags and the number of deletes, in a byte each;
//   - if there are deletes, the next offset and then each one's hash;
//   - for each table its shape, a byte that is 1 if it is shared, and the strings
//     of [Table.texts], each after its length in two bytes.
//
// Numbers are big-endian, and take eight bytes unless stated.
const (
	stateVersion = 1
	maxHeadBytes = 3 + 8 + 8*maxDeletes
)

// The state's flags.
const (
	flagNoRows = 1 << iota
	flagFull
	flagUnseen // one offset was passed over
)

// Restore returns the memory that state holds, or an empty one if it cannot be
// read. resumed is that of codec.Options, and maxBytes bounds every later state.
func Restore(state []byte, resumed bool, maxBytes int) *Memory {
	if m := (&Memory{room: maxBytes - maxHeadBytes}); m.read(state) {
		return m
	}
	return &Memory{room: maxBytes - maxHeadBytes, noRows: !resumed}
}

func (t *Table) texts() [6]*string {
	return [...]*string{&t.Name.Database, &t.Name.Schema, &t.Name.Table, &t.Producer, &t.Connector, &t.KeyTypes}
}

// size is what t takes in the state.
func (t *Table) size() int {
	n := 8 + 1
	for _, text := range t.texts() {
		n += 2 + len(*text)
	}
	return n
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// State implements codec.Stateful. It holds names of tables, and keys only as hashes.
func (m *Memory) State() []byte {
	flags := bit(m.noRows, flagNoRows) | bit(m.full, flagFull) | bit(m.unseen > 0 && len(m.deletes) > 0, flagUnseen)
	state := []byte{stateVersion, flags, byte(len(m.deletes))}
	if len(m.deletes) > 0 {
		state = binary.BigEndian.AppendUint64(state, uint64(m.next))
	}
	for _, hash := range m.deletes {
		state = binary.BigEndian.AppendUint64(state, hash)
	}
	for _, t := range m.tables {
		state = append(binary.BigEndian.AppendUint64(state, t.Shape), bit(t.shared, 1))
		for _, text := range t.texts() {
			state = append(binary.BigEndian.AppendUint16(state, uint16(len(*text))), *text...)
		}
	}
	return state
}

func (m *Memory) read(state []byte) (ok bool) {
	if len(state) < 3 || state[0] != stateVersion || state[2] > maxDeletes {
		return false
	}
	flags, deletes, rest := state[1], int(state[2]), state[3:]
	m.noRows, m.full, m.unseen = flags&flagNoRows != 0, flags&flagFull != 0, int64(bit(flags&flagUnseen != 0, 1))
	if deletes > 0 {
		end := 8 + 8*deletes
		if len(rest) < end {
			return false
		}
		m.next = int64(binary.BigEndian.Uint64(rest))
		for hash := range slices.Chunk(rest[8:end], 8) {
			m.deletes = append(m.deletes, binary.BigEndian.Uint64(hash))
		}
		rest = rest[end:]
	}
	for len(rest) > 0 {
		var t Table
		if rest, ok = t.read(rest); !ok {
			return false
		}
		if t.size() > m.room { // the state was stored under a larger bound
			m.leaveOut(t)
			continue
		}
		m.tables, m.room = append(m.tables, t), m.room-t.size()
	}
	return true
}

func (t *Table) read(data []byte) (rest []byte, ok bool) {
	if len(data) < 9 {
		return nil, false
	}
	t.Shape, t.shared, rest = binary.BigEndian.Uint64(data), data[8] == 1, data[9:]
	for _, text := range t.texts() {
		if len(rest) < 2 {
			return nil, false
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if len(rest) < end {
			return nil, false
		}
		*text, rest = string(rest[2:end]), rest[end:]
	}
	return rest, true
}
