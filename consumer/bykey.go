package consumer

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/milepost-cdc/milepost/codec"
)

var errWholeByKey = errors.New("a ByKey handler cannot go with WholeTransactions: the lanes would split each transaction")

// ByKey returns a handler that spreads each partition over lanes, which run
// concurrently. It opens a sink from h for each lane. Events with the same table
// and key share a lane and keep their order; other events do not.
//
// A DDL, the end of a load, a change of key and an event with no key each run alone, with every
// lane flushed before and after. A Write ends when its slowest lane does, so one
// blocked key holds up its partition.
func ByKey(lanes int, h Handler) Handler {
	return byHash(lanes, h, func(hash *maphash.Hash, e *codec.Event) bool {
		// The database is left out, since a delete that comes from a tombstone may not name it.
		n, _ := hash.WriteString(e.Table.Table)
		e.Key.Hash(hash)
		return n > 0 && !e.Key.IsZero()
	})
}

// ByKeyFunc is [ByKey] with a key of your own, such as the customer that rows of
// several tables belong to. It must be the same for every change of a row,
// deletes included. An event whose key is "" runs alone.
func ByKeyFunc(lanes int, key func(codec.Event) string, h Handler) Handler {
	return byHash(lanes, h, func(hash *maphash.Hash, e *codec.Event) bool {
		n, _ := hash.WriteString(key(*e))
		return n > 0
	})
}

func byHash(lanes int, h Handler, key func(*maphash.Hash, *codec.Event) bool) Handler {
	return func(ctx context.Context, p Partition) (Sink, error) {
		if lanes < 1 {
			return nil, fmt.Errorf("ByKey has %d lanes; give it 1 or more", lanes)
		}
		s := &laneSink{key: key}
		if err := s.attach(ctx); err != nil {
			return nil, err
		}
		for range lanes {
			sink, err := openSink(ctx, h, p)
			if err != nil {
				return nil, errors.Join(err, s.Close())
			}
			s.mu.Lock()
			s.lanes = append(s.lanes, &lane{sink: sink})
			s.mu.Unlock()
			if store, err := findStore(sink, 0); store != nil || err != nil {
				return nil, errors.Join(errStoredByKey, s.Close())
			}
			if findReloader(sink) != nil {
				return nil, errors.Join(errReloaderByKey, s.Close())
			}
		}
		return s, nil
	}
}

// attach shows the lanes to the partition of ctx, unless that cannot have any.
func (s *laneSink) attach(ctx context.Context) error {
	env := sinkEnvOf(ctx, nil)
	if env.whole {
		return errWholeByKey
	}
	env.lanes.CompareAndSwap(nil, s)
	return nil
}

type laneSink struct {
	key  func(*maphash.Hash, *codec.Event) bool
	hash maphash.Hash

	mu    sync.Mutex // lets the monitor read lanes, and each one's busy and events
	lanes []*lane
}

type lane struct {
	sink   Sink
	events []codec.Event
	busy   bool // inside a call
	dirty  bool // written to since its last flush
}

func (s *laneSink) Write(ctx context.Context, events []codec.Event) error {
	if err := s.attach(ctx); err != nil { // it may have been opened under another context
		return err
	}
	alone := false // what is queued must run alone
	for i := range events {
		e := &events[i]
		s.hash.Reset()
		keyed := e.Op != codec.DDL && e.Op != codec.Unknown && e.Op != codec.Message && e.Op != codec.LoadEnd && e.OldKey.IsZero() && s.key(&s.hash, e)
		// A run of keyless rows shares one barrier, since one lane keeps their order.
		if alone == keyed || e.Op == codec.DDL || i > 0 && events[i-1].Op == codec.DDL {
			if err := s.drain(ctx, true); err != nil {
				return err
			}
		}
		l := s.lanes[0]
		if alone = !keyed; keyed {
			l = s.lanes[s.hash.Sum64()%uint64(len(s.lanes))]
		}
		l.events = append(l.events, *e)
	}
	return s.drain(ctx, alone)
}

func (s *laneSink) Flush(ctx context.Context) error { return s.drain(ctx, true) }

// drain writes what is queued in every lane at once, and waits for them all.
func (s *laneSink) drain(ctx context.Context, flush bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var wg sync.WaitGroup
	var first error
	s.mu.Lock()
	for _, l := range s.lanes {
		if l.busy = len(l.events) > 0 || flush && l.dirty; !l.busy {
			continue
		}
		wg.Add(1)
		go catch(func() error { return l.run(ctx, flush) }, func(err error) {
			defer wg.Done()
			s.mu.Lock()
			defer s.mu.Unlock()
			l.busy, l.events = false, emptied(l.events, l.sink)
			if err != nil && (first == nil || errors.Is(first, errStopped)) {
				if first = err; !errors.Is(err, errStopped) {
					cancel()
				}
			}
		})
	}
	s.mu.Unlock()
	wg.Wait()
	return first
}

func (l *lane) run(ctx context.Context, flush bool) error {
	if len(l.events) > 0 {
		l.dirty = true
		if err := l.sink.Write(ctx, l.events); err != nil {
			return err
		}
	}
	if !flush {
		return nil
	}
	l.dirty = false
	return l.sink.Flush(ctx)
}

// emptied returns an empty slice for the next write to s, reusing events if it may.
func emptied(events []codec.Event, s Sink) []codec.Event {
	if !borrows(s) {
		return nil
	}
	clear(events)
	return events[:0]
}

func (s *laneSink) Close() error {
	var errs []error
	for _, l := range s.lanes {
		errs = append(errs, guard(l.sink.Close))
	}
	return errors.Join(errs...)
}

// blockers names the lanes that are inside a call. Positions stand in for keys, which are row data.
func (s *laneSink) blockers() string {
	const most = 8
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for i, l := range s.lanes {
		if l.busy {
			names = append(names, fmt.Sprintf("lane %d (%s)", i, l.doing()))
		}
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func (l *lane) doing() string {
	if len(l.events) == 0 {
		return "flushing"
	}
	if each, ok := l.sink.(*eachSink); ok {
		offset := each.offset.Load()
		e := &l.events[max(slices.IndexFunc(l.events, func(e codec.Event) bool { return e.Pos.Offset == offset }), 0)]
		return fmt.Sprintf("%q at offset %d", e.Table, e.Pos.Offset)
	}
	var tables []string
	for i := range l.events {
		if name := fmt.Sprintf("%q", l.events[i].Table); len(tables) < 4 && !slices.Contains(tables, name) {
			tables = append(tables, name)
		}
	}
	return fmt.Sprintf("%s from offset %d", strings.Join(tables, ", "), l.events[0].Pos.Offset)
}
