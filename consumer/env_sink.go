package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
)

// workerSink is the application, as a pipeline calls it. See [pipeline.Sink].
type workerSink struct{ *worker }

func (w workerSink) Write(events []codec.Event) error {
	err := w.call("", func() error { return w.sink.Write(w.ctx, events) })
	if failure, ok := errors.AsType[*HandlerError](err); ok {
		if _, bare := failure.Err.(*PanicError); bare { //nolint:errorlint // one that is wrapped has its place
			failure.Err = fmt.Errorf("the sink failed on offsets %d-%d: %w", events[0].Pos.Offset, events[len(events)-1].Pos.Offset, failure.Err)
		}
	}
	return err
}

func (w workerSink) Save(position []byte) error {
	return w.call("saving the position", func() error { return w.sink.(Store).Save(w.ctx, position) })
}

func (w workerSink) Flush() error {
	return w.call("flushing the sink", func() error { return w.sink.Flush(w.ctx) })
}

func (w workerSink) DeadLetter(rec codec.Record, e *codec.Event, cause error) error {
	return w.call("", func() error { return w.deadLetter(w.ctx, Letter{Record: rec, Event: e, Err: cause}) })
}

// call runs the application's code. It starts none once the partition is lost.
func (w *worker) call(doing string, fn func() error) error {
	if w.ctx.Err() != nil {
		return errStopped
	}
	w.publish(monitor.InSink)
	err := guard(fn)
	w.publish(monitor.Decoding)
	switch {
	case err != nil && doing != "":
		return &HandlerError{w.id, fmt.Errorf("%s: %w", doing, err)}
	case err != nil:
		return &HandlerError{w.id, err}
	}
	return nil
}

// The rest is also called by the adapters, during a Write and perhaps from several lanes.

func (w *worker) retrying(e *codec.Event, err error, upTo time.Duration) {
	limit := "for up to " + upTo.String()
	if upTo == Forever {
		limit = "until it succeeds"
	}
	n := w.id.notice(Retrying, e.Pos.Offset, fmt.Sprintf("the handler failed on %s, and is retried %s", pipeline.Describe(e), limit))
	n.Err = err
	w.r.notices.raise(n)
}

func (w *worker) deadLetterEvent(ctx context.Context, e *codec.Event, err error) error {
	return w.deadLetter(ctx, Letter{Record: w.pipe.RecordOf(e), Event: new(*e), Err: err})
}

func (w *worker) deadLetter(ctx context.Context, l Letter) error {
	if err := guard(func() error { return w.cfg.DeadLetter(ctx, l) }); err != nil {
		return fmt.Errorf("the dead-letter hook failed on offset %d: %w", l.Record.Offset, err)
	}
	what := "could not be decoded"
	switch {
	case errors.Is(l.Err, ErrUnknownRecord):
		what = "is not understood"
	case l.Event != nil:
		what = "kept failing in the handler"
	}
	n := w.id.notice(DeadLettered, l.Record.Offset, fmt.Sprintf("offset %d %s, and went to the dead-letter hook", l.Record.Offset, what))
	n.Err = l.Err
	w.r.notices.raise(n)
	return nil
}
