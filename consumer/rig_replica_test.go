package consumer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/milepost-cdc/milepost/codec"
)

// replica is a copy of the source that outlives the consumer's runs. It keeps a Write
// once that is flushed or, as a store, once a position is saved with it.
type replica struct {
	r *rig
	// before, if set, is called ahead of each Write, Save and Flush, and can delay or fail it.
	// Only a Write has events. afterSave, if set, is called once a Save is durable.
	// Change them only between runs.
	before    func(ctx context.Context, p int32, events []codec.Event) error
	afterSave func(p int32) error

	mu        sync.Mutex
	writes    [][]codec.Event
	positions map[int32][]byte
}

func (r *rig) replica() *replica { return &replica{r: r, positions: map[int32][]byte{}} }

// plain returns a handler that resumes at the group's commits.
func (c *replica) plain() Handler {
	return func(_ context.Context, p Partition) (Sink, error) { return &replicaSink{replica: c, id: p.ID}, nil }
}

// stored returns a handler that resumes at the replica's own positions.
func (c *replica) stored() Handler {
	return Stored(func(_ context.Context, p Partition) (Store, []byte, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return &replicaStore{replicaSink{replica: c, id: p.ID}}, c.positions[p.ID], nil
	})
}

// beforeEvent shows fn each event that is about to be written.
func (c *replica) beforeEvent(fn func(context.Context, codec.Event) error) {
	c.before = func(ctx context.Context, _ int32, events []codec.Event) error {
		for _, e := range events {
			if err := fn(ctx, e); err != nil {
				return err
			}
		}
		return nil
	}
}

// expect checks what was kept since its last call. Partitions have no order between two DDLs,
// so there the lowest is listed first. Under WholeTransactions, each Write of rows is in brackets.
func (c *replica) expect(want string) {
	c.r.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	isDDL := func(write []codec.Event) bool { return write[0].Op == codec.DDL }
	from := 0
	for i := range len(c.writes) + 1 {
		if i == len(c.writes) || isDDL(c.writes[i]) {
			slices.SortStableFunc(c.writes[from:i], func(a, b []codec.Event) int { return cmp.Compare(a[0].Pos.Partition, b[0].Pos.Partition) })
			from = i + 1
		}
	}
	var words []string
	for _, write := range c.writes {
		word := names(write)
		if c.r.cfg.WholeTransactions && !isDDL(write) {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	if got := strings.Join(words, " "); got != want {
		c.r.Fatalf("the replica got %q, want %q", got, want)
	}
	c.writes = nil
}

type replicaSink struct {
	*replica
	id      int32
	pending [][]codec.Event
}

func (s *replicaSink) callBefore(ctx context.Context, events []codec.Event) error {
	if s.before == nil {
		return nil
	}
	return s.before(ctx, s.id, events)
}

func (s *replicaSink) Write(ctx context.Context, events []codec.Event) error {
	if err := s.callBefore(ctx, events); err != nil {
		return err
	}
	s.pending = append(s.pending, events)
	return nil
}

func (s *replicaSink) Flush(ctx context.Context) error { return s.makeDurable(ctx, nil) }

func (*replicaSink) Close() error { return nil }

// makeDurable keeps the pending writes, and the position unless it is nil.
func (s *replicaSink) makeDurable(ctx context.Context, position []byte) error {
	if err := s.callBefore(ctx, nil); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes, s.pending = append(s.writes, s.pending...), nil
	if position != nil {
		s.positions[s.id] = position
	}
	return nil
}

type replicaStore struct{ replicaSink }

func (s *replicaStore) Save(ctx context.Context, position []byte) error {
	if err := s.makeDurable(ctx, position); err != nil || s.afterSave == nil {
		return err
	}
	return s.afterSave(s.id)
}

// Flush has nothing to do, since only Save may make a store's writes durable.
func (s *replicaStore) Flush(ctx context.Context) error { return s.callBefore(ctx, nil) }

// ended reports whether Run has returned.
func (m *member) ended() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// awaitsDDL reports whether partition p is stalled until the others catch up.
func (m *member) awaitsDDL(p int32) bool {
	return slices.ContainsFunc(m.Status().Partitions, func(s PartitionStatus) bool {
		return s.Partition.ID == p && s.Stall.Cause == AwaitingDDL
	})
}
