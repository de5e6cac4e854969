package consumer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/connectcdc"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/codec/tigergraph"
	"github.com/milepost-cdc/milepost/internal/testkit/registrytest"
	"github.com/milepost-cdc/milepost/internal/testkit/ticdcwire"
)

// system writes the records of one format. checkpoint is nil where it has none.
type system struct {
	format          codec.Format
	row, checkpoint func(int) codec.Record
}

func systems(t *testing.T) []system {
	table := ticdcwire.Table{Database: "d", Name: "t", Version: 1}
	row := func(i int) ticdcwire.Row { return ticdcwire.Row{ticdcwire.Key("id", int64(i))} }
	text := func(format string) func(int) codec.Record {
		return func(i int) codec.Record { return codec.Record{Value: fmt.Appendf(nil, format, i+1)} }
	}
	open := func(e ticdcwire.Entry) codec.Record {
		key, value := ticdcwire.Open(e)
		return codec.Record{Key: key, Value: value}
	}
	const canal = `{"isDdl":false,"type":"INSERT","table":"t","pkNames":["id"],"mysqlType":{"id":"int"},"data":[{"id":"%d"}]`
	registry := registrytest.New(t)
	avroRow := registry.Register(`{"type":"record","name":"t","fields":[{"name":"id","type":{"type":"int","connect.parameters":{"tidb_type":"INT"}}}]}`)
	return []system{
		{ticdc.CanalJSON(), text(canal + `,"_tidb":{"commitTs":%[1]d}}`), text(`{"isDdl":false,"type":"TIDB_WATERMARK","_tidb":{"watermarkTs":%d}}`)},
		{ticdc.Canal(), text(canal + `}`), nil},
		{ticdc.Open(), func(i int) codec.Record { return open(ticdcwire.OpenRow(uint64(i+1), table, nil, row(i))) },
			func(i int) codec.Record { return open(ticdcwire.OpenWatermark(uint64(i + 1))) }},
		{ticdc.Simple(), func(i int) codec.Record {
			if i%10 == 9 { // so rows wait for it, across checkpoints
				return codec.Record{Value: ticdcwire.SimpleBootstrap(table, row(0))}
			}
			return codec.Record{Value: ticdcwire.SimpleRow(uint64(i+1), table, nil, row(i))}
		}, text(`{"version":1,"type":"WATERMARK","commitTs":%d}`)},
		{ticdc.Debezium(), text(`{"payload":{"op":"c","after":{"id":%d},"source":{"connector":"TiCDC","commit_ts":%[1]d}}}`),
			text(`{"payload":{"op":"m","source":{"connector":"TiCDC","commit_ts":%d}}}`)},
		{ticdc.Avro(registry.URL()), func(i int) codec.Record { return codec.Record{Value: avroRow.EncodeJSON(fmt.Sprintf(`{"id":%d}`, i))} },
			func(i int) codec.Record {
				return codec.Record{Value: binary.BigEndian.AppendUint64([]byte{2}, uint64(i+1))}
			}},
		{tigergraph.JSON(), text(`{"mid":"1|5|%d|0","operator":"insert","type":"vertex","typename":"P","uid":"u"}`), nil},
		{connectcdc.JSON(), text(`{"sv_manip_type":"I","sv_sending_table":"T","after_image":{"column%d":1}}`), nil},
		{debezium.JSON(), text(`{"op":"c","after":{"id":%d},"source":{"table":"t"}}`), nil},
	}
}

// Each stream has rows 0 to 29, and where the format has them a checkpoint after every fourth.
func TestEachSystemSurvivesACrash(t *testing.T) {
	t.Parallel()
	for _, c := range systems(t) {
		t.Run(c.format.Name, func(t *testing.T) {
			r := fake(t, 1)
			r.use(c.format)
			if r.cfg.BatchEvents = 3; c.checkpoint == nil {
				r.cfg.CheckpointEvery, r.judge.Timed = time.Millisecond, true
			}
			for i := range 30 {
				if r.produce(0, c.row(i)); c.checkpoint != nil && i%4 == 1 {
					r.produce(0, c.checkpoint(i))
				}
			}
			calls := 0
			crashing := r.buffered(func(string) error {
				time.Sleep(2 * time.Millisecond) // a slow sink, so that timed checkpoints fall due
				if calls++; calls == 9 {
					return errSink
				}
				return nil
			})
			_ = failsWith[*HandlerError](r, r.drain(crashing))
			before := r.committed(0)
			r.ok(r.drain(r.buffered(nil)))
			if r.validate(); before <= 0 || r.committed(0) <= before || len(r.events()) < 27 || strings.ContainsAny(names(r.events()), "*?") {
				t.Errorf("the crash at commit %d led to %s", before, names(r.events()))
			}
		})
	}
}

func TestBacklogWithNoCheckpointIsBoundedAndReported(t *testing.T) {
	r := fake(t, 1)
	r.cfg.BufferBytes, r.cfg.StallAfter = 1<<20, time.Second
	for range 200 {
		r.produce(0, codec.Record{Value: []byte(mongoInsert("a", 100_000))})
	}
	var running atomic.Pointer[member]
	running.Store(r.start(r.each(func(context.Context, codec.Event) error {
		if m := running.Load(); m != nil && m.Status().Partitions[0].QueuedBytes > r.cfg.BufferBytes {
			t.Error("the queue is over its budget")
		}
		return nil
	})))
	r.await(strings.TrimSpace(strings.Repeat("a ", 200)))
	r.awaitStall(running.Load(), NoCheckpoints)
}

func TestDeadLetterKeepsSpecialValues(t *testing.T) {
	r := fake(t, 1)
	const doc = `{"_id":{"$oid":"596e275826f08b2730779e1f"},"d":{"$numberDecimal":"0.10"},"n":{"$numberDouble":"NaN"},"b":{"$binary":{"base64":"AP8=","subType":"00"}}}`
	r.produce(0, codec.Record{Value: []byte(`{"operationType":"insert","fullDocument":` + doc + `}`)})
	var letter []byte
	r.cfg.DeadLetter = func(_ context.Context, l Letter) (err error) {
		letter, err = json.Marshal(l.Event)
		return err
	}
	r.ok(r.drain(Each(func(context.Context, codec.Event) error { return errSink })))
	r.mentions(string(letter), doc)
}
