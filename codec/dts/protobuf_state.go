package dts

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
)

// The state is stored in commits, so a new layout needs a new version. It holds the
// version, a byte that is 1 for [protobufDecoder.fromZero], and then for each shard:
//
//   - the length of its name in one byte, and the name;
//   - five unsigned varints: its last and highest numbers, and its tail's flags, index and total;
//   - the two ends of each gap, as unsigned varints. The rest of the flags is their count.
//
// Version 2 is the same with no gaps.
//
// Version 1 says nothing of split messages. After the version it has, for each shard, the
// name as above, and the last and highest numbers in eight big-endian bytes each.
const stateVersion = 3

// The flags of a stored shard.
const (
	tailOver = 1 << iota
	tailAfterLoss
	allGap // no number counts as delivered, since there was no room for the gaps
	oneGap // the unit in which the higher bits count
)

// resumeTail returns the tail that a restart from here must skip. A commit gets here
// only once a message that is open now has been dealt with.
func (sh *shard) resumeTail() tail {
	if have := len(sh.split.parts); have > 0 {
		return tail{index: uint32(have - 1), total: sh.split.total}
	}
	if sh.tail.over {
		return tail{over: true}
	}
	return sh.tail
}

// State implements [codec.Stateful]. Where room is short, it first gives up the gaps, which
// can only leave repeats unflagged. A shard that still does not fit is checked afresh after a restart.
func (d *protobufDecoder) State() []byte {
	state, fits := d.state(true)
	if !fits {
		state, _ = d.state(false)
	}
	return state
}

func (d *protobufDecoder) state(withGaps bool) (state []byte, fits bool) {
	state, fits = []byte{stateVersion, 0}, true
	if d.fromZero {
		state[1] = 1
	}
	names := slices.Sorted(maps.Keys(d.shards))
	// Shards with a tail go first, since fromZero can speak for the others.
	for _, over := range [...]bool{false, true} {
		for _, name := range names {
			sh := d.shards[name]
			if sh.resumeTail().over != over {
				continue
			}
			if longer := sh.appendState(state, withGaps); len(longer) <= codec.MaxStateBytes {
				state = longer
			} else if fits = false; !over {
				state[1] = 0
			}
		}
	}
	return state, fits
}

func (sh *shard) appendState(state []byte, withGaps bool) []byte {
	t, gaps := sh.resumeTail(), sh.gaps
	flags := uint64(len(gaps)) * oneGap
	if !withGaps && len(gaps) > 0 {
		flags, gaps = allGap, nil
	}
	if t.over {
		flags |= tailOver
	}
	if t.afterLoss {
		flags |= tailAfterLoss
	}
	state = append(append(state, byte(len(sh.name))), sh.name...)
	for _, n := range [...]uint64{sh.last, sh.highest, flags, uint64(t.index), uint64(t.total)} {
		state = binary.AppendUvarint(state, n)
	}
	for _, g := range gaps {
		state = binary.AppendUvarint(binary.AppendUvarint(state, g.from), g.to)
	}
	return state
}

// restore takes up a stored state, unless any of it cannot be read.
func (d *protobufDecoder) restore(state []byte) {
	var read func(*shard, []byte) ([]byte, bool)
	switch {
	case len(state) >= 1 && state[0] == 1:
		read, state = (*shard).readVersion1, state[1:]
	case len(state) >= 2 && (state[0] == 2 || state[0] == stateVersion):
		read, d.fromZero, state = (*shard).readState, state[1] == 1, state[2:]
	default:
		return
	}
	for len(state) > 0 {
		end := 1 + int(state[0])
		ok := end <= len(state)
		if ok {
			state, ok = read(d.shardNamed(state[1:end]), state[end:])
		}
		if !ok {
			d.shards, d.fromZero = nil, false
			return
		}
	}
}

func (sh *shard) readState(data []byte) (rest []byte, ok bool) {
	var flags, index, total uint64
	read := func(numbers ...*uint64) bool {
		for _, n := range numbers {
			var size int
			if *n, size = binary.Uvarint(data); size <= 0 {
				return false
			}
			data = data[size:]
		}
		return true
	}
	if !read(&sh.last, &sh.highest, &flags, &index, &total) {
		return nil, false
	}
	if flags&allGap != 0 {
		sh.addGap(1, sh.highest)
	}
	for range flags / oneGap {
		var g gap
		if !read(&g.from, &g.to) {
			return nil, false
		}
		sh.addGap(g.from, g.to)
	}
	sh.tail = tail{over: flags&tailOver != 0, afterLoss: flags&tailAfterLoss != 0, index: uint32(index), total: uint32(total)}
	return data, true
}

func (sh *shard) readVersion1(data []byte) (rest []byte, ok bool) {
	if len(data) < 16 {
		return nil, false
	}
	sh.sequence = sequence{last: binary.BigEndian.Uint64(data), highest: binary.BigEndian.Uint64(data[8:])}
	return data[16:], true
}
