package consumertest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

var errCrash = errors.New("simulated crash")

// fuse calls blow once, when so many events have been written over all
// partitions. If that fails, so does every later Write and Flush.
type fuse struct {
	left   atomic.Int64
	whole  bool // a Write must not be cut short
	blow   func() error
	failed atomic.Bool
}

func newFuse(events int, whole bool, blow func() error) *fuse {
	f := &fuse{whole: whole, blow: sync.OnceValue(blow)}
	f.left.Store(int64(events))
	return f
}

func (f *fuse) wrap(h consumer.Handler) consumer.Handler {
	return func(ctx context.Context, p consumer.Partition) (consumer.Sink, error) {
		sink, err := h(ctx, p)
		return fusedSink{sink, f}, err
	}
}

type fusedSink struct {
	consumer.Sink
	*fuse
}

func (s fusedSink) Write(ctx context.Context, events []codec.Event) error {
	if s.failed.Load() {
		return errCrash
	}
	left := int(s.left.Add(-int64(len(events))))
	if left < 0 && !s.whole {
		events = events[:max(len(events)+left, 0)]
	}
	if len(events) > 0 {
		if err := s.Sink.Write(ctx, events); err != nil {
			return err
		}
	}
	if left >= 0 {
		return nil
	}
	err := s.blow()
	s.failed.Store(err != nil)
	return err
}

func (s fusedSink) Unwrap() consumer.Sink { return s.Sink }

func (s fusedSink) Save(ctx context.Context, position []byte) error {
	return s.Sink.(consumer.Store).Save(ctx, position)
}

func (s fusedSink) Flush(ctx context.Context) error {
	if s.failed.Load() {
		return errCrash
	}
	return s.Sink.Flush(ctx)
}

// member is a consumer that runs until it is stopped.
type member struct {
	*consumer.Consumer
	cancel context.CancelFunc
	done   chan error
}

func (t *trial) member(ctx context.Context, h consumer.Handler) (*member, error) {
	c, err := consumer.New(t.cfg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	m := &member{c, cancel, make(chan error, 1)}
	go func() { m.done <- c.Run(ctx, h) }()
	return m, nil
}

// await waits, for a while, until m is in the group with that many partitions.
func (m *member) await(patience time.Duration, partitions int) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if s := m.Status(); s.Member && len(s.Partitions) >= partitions {
			return
		}
	}
}

func (m *member) stop() error {
	m.cancel()
	return <-m.done
}
