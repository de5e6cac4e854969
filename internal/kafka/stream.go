package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
)

var (
	// ErrDenied ends a stream whose offset or topic a broker denied. A broker that has just
	// started or become leader can do so for a moment: [Client.Verify] the log, and open another.
	ErrDenied = errors.New("the broker denies the offset or the topic")
	// ErrRecheck does not end a stream. It asks for [Client.Verify] before the records that follow.
	ErrRecheck = errors.New("the log may have changed")
	// ErrMoved is an [ErrRecheck] after which the offsets before those records may prove to be purged.
	ErrMoved = fmt.Errorf("%w, or the stream began late", ErrRecheck)
)

// Stream is the queue of one partition. One goroutine reads it.
type Stream struct {
	f                 *Fetcher
	p                 Partition
	first             kgo.Offset // where franz-go begins
	fetchShowsChanges bool
	ready             chan struct{}

	// Guarded by f.mu.
	queue    []piece
	queued   int       // bytes
	fetched  int64     // one past the last record that was queued
	end      int64     // the log's readable end, as last seen
	tookAt   time.Time // when the reader last came for a piece
	lateAt   time.Time // and when it last came late
	waiting  bool      // the reader has nothing to do
	finished bool      // it is closed, or err ended it
	err      error

	paused   bool
	pausedAt time.Time
	health   health
	servedBy int32 // the broker that last sent a batch, which may be a follower

	// Since it last got records: how often others did while it had data waiting, and how often it was favoured.
	passedOver, turns int

	anchors []checkpoint.Anchor // records that must be unchanged when they come
	recheck error               // goes into the next piece
	// mayHaveMoved holds until the first record of a stream without an epoch. If franz-go's
	// metadata lacks the partition, it moves such an offset into the log's bounds without a word.
	mayHaveMoved bool
	// unlisted counts the records that franz-go read and did not return: those of aborted
	// transactions, and one for each batch that compaction has emptied.
	unlisted int

	arriving      batchSizes // since the last records were queued
	batch         int        // the size of its batches lately, on the wire
	storedPerByte float64    // on the broker, for each byte in memory
	fetchedBytes  int64      // as [Stream.ReadBytes], up to fetched

	// Owned by the reader.
	inHand     []*kgo.Record
	takenBytes int64       // as [Stream.ReadBytes], up to the end of inHand
	perRecord  int64       // of those bytes, for each record in hand
	last       *kgo.Record // the last that was popped, unless trail has it
	trail      Trail
	converter  converter
}

// Open starts reading p at offset, which [Client.Verify] found inside log. The
// trail says what precedes it. If the stream meets its record or the one that
// ahead identifies, they must be unchanged. A former stream of the
// partition must be closed. If one is given, ReadBytes goes on from its count.
func (f *Fetcher) Open(p Partition, offset int64, log Bounds, trail Trail, ahead checkpoint.Anchor, former *Stream) *Stream {
	s := &Stream{
		f: f, p: p, fetchShowsChanges: f.c.fetchShowsChanges(p.Topic), ready: make(chan struct{}, 1),
		fetched: offset, end: log.End, waiting: true, servedBy: -1, mayHaveMoved: log.Epoch < 0, trail: trail,
	}
	if former != nil {
		s.takenBytes, s.fetchedBytes = former.ReadBytes(), former.ReadBytes()
	}
	if trail.Epoch == nil {
		s.trail.Epoch = log.KnownEpoch()
	}
	if a := trail.Anchor; a.Next > log.Start && a.Next <= offset {
		offset, s.anchors = a.Next-1, append(s.anchors, a)
	}
	if ahead.Next > s.fetched {
		s.anchors = append(s.anchors, ahead)
	}
	s.first = kgo.NewOffset().At(offset).WithEpoch(log.Epoch)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened = append(f.opened, s)
	f.interrupt()
	return s
}

// Ready signals that Take may have something new. Call it only to wait on it:
// that is how the fetcher learns that it is not keeping up.
func (s *Stream) Ready() <-chan struct{} {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if now := time.Now(); now.Sub(s.tookAt) > maxPollDelay {
		s.lateAt = now
	}
	if s.waiting = len(s.queue) == 0; s.waiting && s.f.delaying && s.behind() {
		s.f.interrupt()
	}
	return s.ready
}

// Take moves some records from the queue into the reader's hand, if that is empty,
// and reports whether it holds any. It never waits.
func (s *Stream) Take() (bool, error) {
	if len(s.inHand) > 0 {
		return true, nil
	}
	next, err := s.dequeue()
	if s.inHand = next.records; len(s.inHand) == 0 {
		s.Trail() // lets go of the last record, and of the fetch that it points into
		s.converter = converter{}
	} else {
		s.takenBytes, s.perRecord = s.takenBytes+next.stored, next.stored/int64(len(s.inHand))
	}
	if next.recheck != nil {
		err = next.recheck
	}
	return len(s.inHand) > 0, err
}

func (s *Stream) dequeue() (piece, error) {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if s.tookAt.IsZero() || !s.waiting && now.Sub(s.tookAt) > maxPollDelay {
		s.lateAt = now
	}
	if s.waiting, s.tookAt = false, now; len(s.queue) == 0 {
		s.queue = nil
		return piece{}, s.err
	}
	next := s.queue[0]
	s.queue[0], s.queue = piece{}, s.queue[1:]
	wasSpent := f.queued >= f.budget
	s.queued, f.queued = s.queued-next.size, f.queued-next.size
	if s.resumable() || f.delaying && (s.needsData(now) || wasSpent && f.queued < f.budget) {
		f.interrupt()
	}
	return next, nil
}

// Peek returns the offset of the next record in hand, or false if there is none.
func (s *Stream) Peek() (int64, bool) {
	if len(s.inHand) == 0 {
		return 0, false
	}
	return s.inHand[0].Offset, true
}

// PeekTransactional reports whether the next record in hand is part of a Kafka transaction, or ends one.
func (s *Stream) PeekTransactional() bool {
	return len(s.inHand) > 0 && s.inHand[0].Attrs.IsTransactional()
}

// Pop returns that record, or nil if it is a transaction's marker. It is valid
// until the next call, and what it points to is valid for ever.
func (s *Stream) Pop() *codec.Record {
	s.last, s.inHand[0], s.inHand = s.inHand[0], nil, s.inHand[1:]
	if s.last.Attrs.IsControl() {
		return nil
	}
	return s.converter.convert(s.last)
}

// Trail identifies the last record that was popped, or else what preceded the stream.
func (s *Stream) Trail() Trail {
	if r := s.last; r != nil {
		s.last, s.trail = nil, Trail{Anchor: anchorOf(r), Milli: r.Timestamp.UnixMilli()}
		if r.LeaderEpoch >= 0 {
			s.trail.Epoch = new(r.LeaderEpoch)
		}
	}
	return s.trail
}

// ReadBytes is about what the records that were popped take on the broker.
func (s *Stream) ReadBytes() int64 { return s.takenBytes - s.perRecord*int64(len(s.inHand)) }

// Saw tells the stream where its log ends. Fetches show that only with records.
// It may be called from any goroutine.
func (s *Stream) Saw(log Bounds) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if log.End <= s.end {
		return
	}
	if s.end = log.End; s.behind() && s.f.streams[s.p] == s {
		s.f.busy[s] = true
		s.signal()
	}
}

// Skip tells the stream that no offset below next holds a readable record.
func (s *Stream) Skip(next int64) {
	if s.Trail().Anchor.Next == 0 {
		s.trail.Epoch = nil // the log may have come this far only in a later one
	}
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.fetched = max(s.fetched, next)
}

// Dismiss tells the stream that a readable record follows what [Stats.Unlisted]
// counted, so it will move on by itself.
func (s *Stream) Dismiss(unlisted int) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if len(s.queue) == 0 { // or the count may include what followed that record
		s.unlisted = max(s.unlisted-unlisted, 0)
	}
}

// Close stops fetching and drops the queue.
func (s *Stream) Close() {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.finish(nil)
	s.f.queued -= s.queued
	s.queue, s.queued, s.takenBytes, s.inHand = nil, 0, s.ReadBytes(), nil
	s.f.interrupt()
}
