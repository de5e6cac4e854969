package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/debezium"
)

func TestNoCommitPassesAnUnknownRecord(t *testing.T) {
	t.Parallel()
	tick := func(r codec.Record) bool { return bytes.Contains(r.Value, []byte("tick")) }
	for name, c := range map[string]struct {
		consent func(*rig)
		want    string
		notice  codec.NoticeKind
	}{
		"AcceptUnknown": {func(r *rig) { r.cfg.AcceptUnknown = true }, "b ? c", UnknownRecord},
		"HeartbeatWhen": {func(r *rig) { r.cfg.HeartbeatWhen = tick }, "b c", ""},
		"a rule that takes all": {func(r *rig) { // it never sees a change
			r.cfg.HeartbeatWhen = func(codec.Record) bool { return true }
		}, "b c", ""},
		"DeadLetter": {func(r *rig) {
			r.cfg.DeadLetter = func(_ context.Context, l Letter) error {
				if !tick(l.Record) || !errors.Is(l.Err, ErrUnknownRecord) {
					return errSink
				}
				return nil
			}
		}, "b c", DeadLettered},
	} {
		t.Run(name, func(t *testing.T) {
			r := fake(t, 1)
			r.send(0, "a ! b ? c !")
			r.cfg.HeartbeatWhen = func(codec.Record) bool { return false }
			err := r.drain(r.each(nil))
			r.is(err, ErrUnknownRecord, `"kind"`, "HeartbeatWhen", "AcceptUnknown")
			if bad := failsWith[*DecodeError](r, err, "offset 3"); !tick(bad.Record) {
				t.Error("the error lacks the record")
			}
			r.expect("a b")
			r.expectCommit(0, 2)
			c.consent(r)
			r.ok(r.drain(r.each(nil)))
			r.expect(c.want)
			r.expectCommit(0, 6)
			if c.notice == "" {
				r.expectQuiet()
			} else {
				r.awaitNotice(c.notice, "offset 3")
			}
		})
	}
}

// Until a checkpoint has shown its shape, an unknown record may be one.
func TestUnknownRecordFailsAtTheFirstCheckpoint(t *testing.T) {
	t.Parallel()
	for _, stored := range []bool{false, true} {
		t.Run(fmt.Sprint("stored ", stored), func(t *testing.T) {
			r := fake(t, 1)
			h := r.each(nil)
			if stored {
				h = r.stored(new([]byte), 0)
			}
			r.send(0, "a ? b")
			r.ok(r.drain(h))
			r.expect("a ? b")
			r.send(0, "! c !")
			r.is(r.drain(h), ErrUnknownRecord, "offset 1", "CheckpointWhen")
			r.expectCommit(0, -1)
		})
	}
}

func TestTailDeliversAnUnknownRecord(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "! ? a !")
	r.cfg.UntilEnd = true
	r.ok(Tail(t.Context(), r.cfg, r.each(nil)))
	r.expect("? a")
	r.is(Tail(t.Context(), r.cfg, r.stored(new([]byte), 0)), ErrUnknownRecord) // a position would pass it
}

func TestBareRowsAndChangesOfNoRowEndTheRun(t *testing.T) {
	t.Parallel()
	for want, value := range map[string]string{
		`members ["id" "note"]`: `{"id":1,"note":"s3cret"}`,
		"which row":             `{"before":null,"after":null,"source":{"connector":"postgresql","db":"shop","table":"orders"},"op":"d"}`,
	} {
		t.Run(want, func(t *testing.T) {
			r := fake(t, 1)
			r.use(debezium.JSON())
			r.cfg.CheckpointEvery = time.Millisecond
			r.produce(0, codec.Record{Value: []byte(value)})
			r.is(r.drain(r.each(nil)), ErrUnknownRecord, want, "AcceptUnknown")
			r.expectCommit(0, 0)
		})
	}
}
