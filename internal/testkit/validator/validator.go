// Package validator states the consumer's guarantee, for every fault test:
//
//   - everything below a commit was durable before that commit;
//   - every commit is one past a checkpoint, and never moves back;
//   - the first deliveries of each key are in the log's order;
//   - in the end, every event is durable.
//
// It is told what happened and when, in any order, and judges afterwards. So
// several processes on one machine can report to it through files.
package validator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// Validator judges one topic and one group. It is safe for concurrent use.
type Validator struct {
	// Timed says that any offset is a checkpoint, as under CheckpointEvery.
	Timed bool

	format codec.Format
	mu     sync.Mutex
	logs   map[int32]*partition
}

type partition struct {
	reader      *codec.Reader
	next        int64
	events      map[place]*event
	order       []*event
	checkpoints map[int64]bool // by the offset after each
	commits     []commit
	strays      []place // delivered, and not in the log
}

type place struct {
	offset int64
	index  int32
}

type event struct {
	place
	from               int64 // the first record that it needs
	key                string
	delivered, durable int64 // the earliest of each, in Unix nanoseconds, or 0
}

type commit struct{ offset, at int64 }

// New returns a validator for a topic in that format.
func New(format codec.Format) *Validator {
	return &Validator{format: format, logs: map[int32]*partition{}}
}

func (v *Validator) partition(id int32) *partition {
	if v.logs[id] == nil {
		v.logs[id] = &partition{events: map[place]*event{}, checkpoints: map[int64]bool{}}
	}
	return v.logs[id]
}

// Append notes the next record of a partition, from offset 0 on. It must be
// called before any of its events is delivered.
func (v *Validator) Append(rec codec.Record) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.partition(rec.Partition)
	rec.Offset = p.next
	if p.next++; p.reader == nil {
		if p.reader, err = codec.NewReader(v.format, codec.Options{}); err != nil {
			return err
		}
	}
	before, held := p.reader.Held()
	var out codec.Output
	if err := p.reader.Read(context.Background(), rec, &out); err != nil {
		return err
	}
	after, _ := p.reader.Held()
	for i := range out.Events {
		e := &out.Events[i]
		ev := &event{place: place{e.Pos.Offset, e.Pos.Index}, from: e.Pos.Offset, key: e.Table.String() + e.Key.String()}
		if held && after.Offset != before.Offset {
			ev.from = before.Offset
		}
		p.events[ev.place], p.order = ev, append(p.order, ev)
	}
	if slices.ContainsFunc(out.Signals, func(s codec.Signal) bool { return s.Kind == codec.Checkpoint }) {
		p.checkpoints[rec.Offset+1] = true
	}
	return nil
}

// Delivered notes that the application was handed an event.
func (v *Validator) Delivered(pos codec.Position, at time.Time) {
	v.note(pos, at, func(e *event) *int64 { return &e.delivered })
}

// Durable notes that the application made an event durable.
func (v *Validator) Durable(pos codec.Position, at time.Time) {
	v.note(pos, at, func(e *event) *int64 { return &e.durable })
}

func (v *Validator) note(pos codec.Position, at time.Time, field func(*event) *int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p, where := v.partition(pos.Partition), place{pos.Offset, pos.Index}
	if e := p.events[where]; e == nil {
		p.strays = append(p.strays, where)
	} else if first := field(e); *first == 0 || at.UnixNano() < *first {
		*first = at.UnixNano()
	}
}

// Committed notes a commit, in the order in which the broker accepted them.
func (v *Validator) Committed(id int32, offset int64, at time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.partition(id)
	p.commits = append(p.commits, commit{offset, at.UnixNano()})
}

// Counts returns how many events were produced, and how many commits were seen.
func (v *Validator) Counts() (events, commits int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.logs {
		events, commits = events+len(p.order), commits+len(p.commits)
	}
	return events, commits
}

// Check returns the first breach of each rule in each partition.
func (v *Validator) Check() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var all []error
	for _, id := range slices.Sorted(maps.Keys(v.logs)) {
		p := v.logs[id]
		for _, err := range []error{p.checkCommits(v.Timed), p.checkOrder(), p.checkComplete()} {
			if err != nil {
				all = append(all, fmt.Errorf("partition %d: %w", id, err))
			}
		}
	}
	return errors.Join(all...)
}

func (p *partition) checkCommits(timed bool) error {
	owed := slices.SortedStableFunc(slices.Values(p.order), func(a, b *event) int { return cmp.Compare(a.from, b.from) })
	for i, c := range p.commits {
		if i > 0 && c.offset < p.commits[i-1].offset {
			return fmt.Errorf("the commit moved back from %d to %d", p.commits[i-1].offset, c.offset)
		}
		if !timed && !p.checkpoints[c.offset] {
			return fmt.Errorf("commit %d is not one past a checkpoint", c.offset)
		}
		for ; len(owed) > 0 && owed[0].from < c.offset; owed = owed[1:] {
			if e := owed[0]; e.durable == 0 || e.durable > c.at {
				return fmt.Errorf("commit %d passed the event at offset %d before it was durable", c.offset, e.offset)
			}
		}
	}
	return nil
}

func (p *partition) checkOrder() error {
	last := map[string]*event{}
	for _, e := range p.order {
		if before := last[e.key]; before != nil && e.delivered != 0 && (before.delivered == 0 || before.delivered > e.delivered) {
			return fmt.Errorf("offset %d was first delivered before offset %d, which has the same key", e.offset, before.offset)
		}
		last[e.key] = e
	}
	return nil
}

func (p *partition) checkComplete() error {
	if len(p.strays) > 0 {
		return fmt.Errorf("event %d of offset %d was delivered, and is not in the log", p.strays[0].index, p.strays[0].offset)
	}
	if i := slices.IndexFunc(p.order, func(e *event) bool { return e.durable == 0 }); i >= 0 {
		return fmt.Errorf("the event at offset %d never became durable", p.order[i].offset)
	}
	return nil
}
