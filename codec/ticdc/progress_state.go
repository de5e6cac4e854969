package ticdc

import (
	"encoding/binary"
	"slices"
)

// The state is stored in commits, so a new layout needs a new version. It holds the version, a
// byte that is 1 for [progress.suspended], and then numbers of eight big-endian bytes: the
// watermark, [progress.forgotten], [progress.exposed], and each fact's timestamp and key.
//
// Version 1 has the version, the watermark, and facts that are identities alone. One with
// the key 0 stands for a delete with no timestamp. Version 2 is [debeziumStateVersion].
const (
	stateVersion = 3
	stateHead    = 2 + 3*8
	version1Head = 1 + 8
	factBytes    = 16
)

// State implements [codec.Stateful].
func (p *progress) State() []byte {
	if p.watermark == 0 && p.newest == 0 && !p.suspended {
		return nil
	}
	state := append(make([]byte, 0, stateHead+len(p.facts)*factBytes), stateVersion, 0)
	if p.suspended {
		state[1] = 1
	}
	for _, n := range [...]uint64{p.watermark, p.forgotten, p.exposed} {
		state = binary.BigEndian.AppendUint64(state, n)
	}
	// Only a version 1 state can have brought too many, and forgotten covers all of those.
	for _, f := range p.facts[max(len(p.facts)-p.maxFacts, 0):] {
		state = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(state, f.ts), f.key)
	}
	return state
}

// restoreProgress takes up a stored state, if it can be read. Later states will take at most maxBytes.
func restoreProgress(state []byte, shared bool, maxBytes int) progress {
	p := progress{shared: shared, maxFacts: (maxBytes - stateHead) / factBytes}
	number := func(at int) uint64 { return binary.BigEndian.Uint64(state[at:]) }
	is := func(version byte, head int) bool {
		return len(state) >= head && state[0] == version && (len(state)-head)%factBytes == 0
	}
	switch {
	case is(stateVersion, stateHead) && len(state) <= maxBytes:
		p.suspended, p.watermark, p.forgotten, p.exposed = state[1] == 1, number(2), number(10), number(18)
		p.newest = p.forgotten
		p.readFacts(state[stateHead:])
	case is(1, version1Head):
		p.watermark = number(1)
		p.readFacts(state[version1Head:])
		p.suspended = slices.Contains(p.facts, fact{ts: p.watermark})
		p.forgotten = p.newest // it names the DDLs, and not their tables
	}
	return p
}

func (p *progress) readFacts(data []byte) {
	for chunk := range slices.Chunk(data, factBytes) {
		f := fact{binary.BigEndian.Uint64(chunk), binary.BigEndian.Uint64(chunk[8:])}
		p.facts, p.newest = append(p.facts, f), max(p.newest, f.ts)
	}
}
