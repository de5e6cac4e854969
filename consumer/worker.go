package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// worker is the goroutine of one assignment. Records pass from its stream through
// its reader to its sink, and checkpoints through its tracker to its committer.
type worker struct {
	*partition
	cfg    *Config
	ctx    context.Context // of the application's calls
	cancel context.CancelFunc
	view   live // copied to partition.live by publish

	stream  *kafka.Stream
	reader  *codec.Reader
	txns    *transactions // nil unless they are to be whole
	sink    Sink
	store   Store // the sink again, if there is a store inside it
	tracker *checkpoint.Tracker

	position []byte // what that store was opened at

	topicID string        // of the log that is being read, or empty
	stored  kafka.History // how far a store's position says that the log was read

	next int64 // every record before it has been decoded
	out  codec.Output
	// expecting is true until a record follows the newest place in firsts.
	expecting  bool
	forecasted bool // the first record of all has been given to the monitor

	// The next Write.
	pending      []codec.Event
	pendingBytes int
	records      []codec.Record // its sources, kept only for the dead-letter hook
	unflushed    bool

	// last is the end of the events that are pending, written or passed over.
	// Events up to covered were delivered before this assignment.
	last, covered checkpoint.Point
	resume        checkpoint.Mark // the newest mark that the commit rule has given

	marked int64     // the offset of the newest checkpoint
	markAt time.Time // when the next timed one is due
	// checkpointed reports a commit or a checkpoint. Until then, running counts towards ErrNoCheckpoint,
	// and firstUnknown is the error that an unknown record will be if it proves to be no checkpoint.
	checkpointed bool
	running      runningTime
	firstUnknown error

	intact int64 // no hole lies between next and this
	// admitted counts events, and admittedAt is that count at each shard's last transaction marker.
	admitted   uint64
	admittedAt map[string]uint64

	// As in a mark.
	seen    checkpoint.Millis
	hole    checkpoint.Hole
	excused checkpoint.Excused

	heldBytes int // this partition's part of run.held
}

func newWorker(p *partition) *worker {
	w := &worker{partition: p, cfg: p.r.cfg, view: live{position: -1, resume: noRestart}}
	w.ctx, w.cancel = context.WithCancel(context.WithValue(p.owner, hostKey{}, &p.host))
	return w
}

func (w *worker) work() error {
	if err := w.open(); err != nil {
		return err
	}
	err := w.consume()
	dead, isDead := errors.AsType[*InvalidatedError](err)
	switch {
	case err == nil:
		err = w.settle(w.cfg.CheckpointEvery > 0)
	case isDead:
		err = w.settle(false)
	case errors.Is(err, errNeverAligned):
		w.r.fallShort(w.id, err)
		err = w.settle(false)
	}
	if err != nil {
		return err
	}
	if isDead {
		w.r.invalidate(w.stopping, dead)
	}
	if w.stopped() {
		return nil
	}
	if w.txns != nil && !isDead {
		if err := w.txns.checkBegun(); err != nil {
			return err
		}
	}
	w.stream.Close()
	if w.aligner != nil {
		w.aligner.leave(w.id.ID)
	}
	w.publish(atEnd)
	if w.cfg.UntilEnd {
		w.noteDrained()
	}
	if w.commits.await(w.stopping) {
		w.finished.Store(true)
		w.r.checkFinished()
	}
	<-w.stopping.Done()
	return nil
}

// consume returns nil, between two records, at a stop or at the partition's end.
func (w *worker) consume() error {
	for !w.over(w.next) {
		if w.end.Load() == endUnknown {
			log, err := w.bounds()
			if err != nil {
				return err
			}
			w.end.Store(log.End)
			continue
		}
		ok, err := w.stream.Take()
		switch {
		case err != nil:
			err = w.streamFailed(err)
		case ok:
			var more bool
			if more, err = w.readTaken(); !more && err == nil {
				return nil
			}
		default:
			err = w.idle()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// over reports whether the record at offset is not to be read. Decoded events are
// written first, since the decoder's state has moved past them.
func (w *worker) over(offset int64) bool {
	return offset >= w.end.Load() || len(w.pending) == 0 && w.stopped()
}

// readTaken reports whether it read all the records in the stream's hand.
func (w *worker) readTaken() (bool, error) {
	if w.pending == nil {
		w.pending = *spareEvents.Get().(*[]codec.Event)
	}
	w.view.denial = nil
	w.publish(reading)
	taken, checked := w.view.since, w.view.since
	for offset, ok := w.stream.Peek(); ok; offset, ok = w.stream.Peek() {
		if offset > w.next && !w.over(w.next) {
			if err := w.passGap(min(offset, w.end.Load())); err != nil {
				return false, err
			}
		}
		if w.over(offset) {
			return false, nil
		}
		if rec := w.stream.Pop(); rec != nil {
			if w.view.lastRecord, w.view.backlogTime = taken, rec.Time; w.expecting {
				w.noteFirst(rec)
			}
			if err := w.read(rec); err != nil {
				return false, err
			}
		}
		// Time goes by in the sink's calls, each of which moves view.since.
		if w.next = offset + 1; !w.view.since.Equal(checked) {
			if err := w.markIfDue(); err != nil {
				return false, err
			}
			checked = w.view.since
		}
	}
	return true, w.markIfDue()
}

// spareEvents holds the empty buffers of idle partitions, for the busy ones to use.
var spareEvents = sync.Pool{New: func() any { return new([]codec.Event) }}

// idle delivers what is decoded, and waits for more.
func (w *worker) idle() error {
	if err := w.write(); err != nil {
		return err
	}
	if err := w.markIfDue(); err != nil {
		return err
	}
	if cap(w.pending) > 0 {
		spareEvents.Put(new(w.pending))
	}
	w.pending, w.records, w.out = nil, nil, codec.Output{} // each could keep a whole fetch alive

	var due, quiet <-chan time.Time
	if w.cfg.CheckpointEvery > 0 && w.next > w.marked {
		due = time.After(time.Until(w.markAt))
	}
	short := w.short()
	if !short {
		w.view.backlogTime = time.Time{}
	}
	if short || w.view.denial != nil {
		quiet = time.After(quietFor)
	}
	w.view.position = w.next
	w.publish(waiting)
	select {
	case <-w.stream.Ready():
	case <-w.stopping.Done():
	case <-w.poked:
	case <-due:
	case <-quiet:
		w.view.denial = nil
		return w.passUnreadable()
	}
	return nil
}

// settle makes everything read so far durable, and offers what may be committed.
func (w *worker) settle(timedMark bool) error {
	if timedMark && w.next > w.marked {
		return w.checkpoint()
	}
	if err := w.write(); err != nil {
		return err
	}
	return w.commitIfDue(w.unflushed)
}

func (w *worker) close() error {
	w.r.held.Add(int64(-w.heldBytes))
	w.closeStream()
	if w.sink == nil {
		return nil
	}
	w.publish(inSink)
	return guard(w.sink.Close)
}

// publish shows the monitor what the worker is about to do.
func (w *worker) publish(a activity) {
	now := time.Now()
	if w.view.activity == inSink {
		w.view.sinkTime += now.Sub(w.view.since)
	}
	w.view.activity, w.view.since = a, now
	w.show()
}

func (w *worker) show() {
	w.mu.Lock()
	w.live = w.view
	w.mu.Unlock()
}

// call runs the application's code. It starts none once the partition is lost.
func (w *worker) call(doing string, fn func() error) error {
	if w.ctx.Err() != nil {
		return errStopped
	}
	w.publish(inSink)
	err := guard(fn)
	w.publish(reading)
	switch {
	case err != nil && doing != "":
		return &HandlerError{w.id, fmt.Errorf("%s: %w", doing, err)}
	case err != nil:
		return &HandlerError{w.id, err}
	}
	return nil
}

func (w *worker) notify(kind codec.NoticeKind, offset int64, text string) {
	w.r.notices.raise(w.id.notice(kind, offset, text))
}
