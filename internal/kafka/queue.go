package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/checkpoint"
)

// This file is the fetcher's side of a stream. Its methods need f.mu.

// pieceBytes is about how much a reader takes from its queue at a time.
const pieceBytes = 256 << 10

// piece is a run of records in a queue.
type piece struct {
	records []*kgo.Record
	size    int   // in memory
	stored  int64 // about what they take on the broker
	recheck error // [ErrRecheck] or [ErrMoved], if either precedes them
}

// arrival is what one response brought for one partition.
type arrival struct {
	p       Partition
	records []*kgo.Record
	end     int64 // the log's readable end
}

// newArrival copies the records that would keep much more than themselves alive.
// Uncompressed ones point into their response, which may be shared with other
// partitions or hold the records of a paused one.
func newArrival(p kgo.FetchTopicPartition, shared bool) arrival {
	records := p.Records
	if (shared || memoryOf(records...) < pieceBytes) && slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Attrs.CompressionType() == 0 }) {
		detach(records)
	}
	return arrival{Partition{p.Topic, p.Partition}, records, max(p.LastStableOffset, records[len(records)-1].Offset+1)}
}

// recordsFrom returns the records at or after offset.
func recordsFrom(records []*kgo.Record, offset int64) []*kgo.Record {
	i, _ := slices.BinarySearchFunc(records, offset, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return records[i:]
}

func (s *Stream) push(a arrival) {
	s.end, s.health, s.unlisted = max(s.end, a.end), health{}, max(s.unlisted-len(a.records), 0)
	s.passedOver, s.turns = 0, 0
	s.f.endTurn(s)
	for _, anchor := range s.anchors {
		if r := recordsFrom(a.records, anchor.Next-1); len(r) > 0 && r[0].Offset == anchor.Next-1 && anchorOf(r[0]) != anchor {
			s.finish(&ChangedError{Reason: recordChanged(anchor)})
			return
		}
	}
	if s.mayHaveMoved && a.records[0].Offset != s.first.EpochOffset().Offset {
		s.recheck = ErrMoved
	}
	s.mayHaveMoved = false

	if s.arriving.memory > 0 {
		if s.arriving.memory > s.batch/2 { // a lone checkpoint says nothing of the rows around it
			s.batch = s.arriving.largestWire
		}
		s.storedPerByte, s.arriving = float64(s.arriving.wire)/float64(s.arriving.memory), batchSizes{}
	}
	for records := recordsFrom(a.records, s.fetched); len(records) > 0; {
		next := piece{recheck: s.recheck}
		n := 0
		for ; n < len(records) && next.size < pieceBytes; n++ {
			next.size += memoryOf(records[n])
		}
		next.records, records = records[:n], records[n:]
		next.stored = int64(float64(next.size) * s.storedPerByte)
		s.fetchedBytes += next.stored
		s.queue, s.recheck, s.fetched = append(s.queue, next), nil, next.records[n-1].Offset+1
		s.queued, s.f.queued = s.queued+next.size, s.f.queued+next.size
	}
	s.anchors = slices.DeleteFunc(s.anchors, func(anchor checkpoint.Anchor) bool { return anchor.Next <= a.records[len(a.records)-1].Offset+1 })
	s.f.busy[s] = true
	s.signal()
}

// finish stops fetching. The reader gets err after what is queued.
func (s *Stream) finish(err error) {
	if s.finished {
		return
	}
	s.finished, s.err = true, err
	if f := s.f; f.streams[s.p] == s {
		s.pause(time.Now())
		delete(f.streams, s.p)
		delete(f.busy, s)
	}
	s.signal()
}

// behind reports whether the log is known to hold more than was fetched.
func (s *Stream) behind() bool { return s.fetched < s.end }

// requireRecheck follows a time without fetches, in which the log may have been replaced.
func (s *Stream) requireRecheck() {
	if !s.fetchShowsChanges {
		s.recheck = cmp.Or(s.recheck, ErrRecheck)
	}
}

func (s *Stream) noteBatch(broker int32, m kgo.FetchBatchMetrics) {
	s.arriving.add(m)
	s.unlisted += max(m.NumRecords, 1)
	s.servedBy, s.f.serving[broker] = broker, true
}

func (s *Stream) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
