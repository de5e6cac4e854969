package barrier

import "slices"

// MustJoin reports whether a partition that begins at offset, with no history, may lack a DDL that the others have.
func (b *Barrier) MustJoin(p *Place, offset int64) bool {
	return len(b.seats) > 1 && (p.id > 0 || offset > 0 || p.ahead != nil)
}

// Join notes the first watermark or DDL of a partition that has no history. It may have no copy
// of older DDLs, as when it was added to the topic later, so it must not go ahead of them.
func (b *Barrier) Join(id int32, at uint64) {
	b.seats[id].joining, b.seats[id].reached = true, at
}

// Joined answers a partition that has called Join.
func (b *Barrier) Joined(id int32) Answer {
	switch {
	case b.abandoned():
		return Abandoned
	case len(b.ahead(id)) > 0:
		return Wait
	}
	b.seats[id].joining = false
	return Go
}

// Ended answers a partition that has left before it could join: it goes last.
func (b *Barrier) Ended() Answer {
	switch {
	case b.abandoned():
		return Abandoned
	case slices.ContainsFunc(b.seats, func(s seat) bool { return !s.left }):
		return Wait
	}
	return Go
}

// ahead lists the partitions that may still show a DDL from before the place where id joins.
func (b *Barrier) ahead(id int32) []int32 {
	return b.those(func(s *seat) bool { return !s.left && int(id) >= s.idleAmong && s.reached < b.seats[id].reached })
}
