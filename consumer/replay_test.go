package consumer

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
	"github.com/milepost-cdc/milepost/codec/connectcdc"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/consumer/internal/pipeline"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
	"github.com/milepost-cdc/milepost/internal/testkit/ticdcwire"
)

// keepLetters returns what the rig's dead-letter file holds at each call.
func (r *rig) keepLetters() (file func() []byte) {
	path := filepath.Join(r.TempDir(), "dead.jsonl")
	r.cfg.DeadLetter = DeadLetterFile(path)
	return func() []byte {
		text, err := os.ReadFile(path)
		r.ok(err)
		return text
	}
}

func (r *rig) replay(file []byte, fn func(context.Context, codec.Event) error) error {
	return Replay(r.Context(), r.cfg, bytes.NewReader(file), Each(func(ctx context.Context, e codec.Event) error {
		err := fn(ctx, e)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.handled = append(r.handled, e)
		}
		return err
	}))
}

func succeed(context.Context, codec.Event) error { return nil }

func TestALetterComesBackAsTheEventThatFailed(t *testing.T) {
	table := &dtswire.Table{Database: "shop", Name: "orders", Columns: []dtswire.Column{{Name: "id", Type: "bigint", Key: true}, {Name: "note", Type: "longtext"}}}
	encoder := dtswire.NewEncoder(dtswire.Protobuf)
	encoder.PartSize = 60
	var split []codec.Record
	for _, messages := range [][]dtswire.Message{{table.Insert(0, "")}, {table.Insert(1, "a"), table.Insert(2, "b"), table.Insert(3, "c")}} {
		records, err := encoder.Encode(messages...)
		if split = append(split, records...); err != nil {
			t.Fatal(err)
		}
	}
	values := func(texts ...string) (records []codec.Record) {
		for _, text := range texts {
			records = append(records, codec.Record{Value: []byte(text), Headers: []codec.Header{{Key: "traceparent", Value: []byte("t")}}})
		}
		return records
	}
	orders := ticdcwire.Table{Database: "shop", Name: "orders", Version: 7, ID: 3}
	simpleRow := func(id int64) []byte {
		return ticdcwire.SimpleRow(100, orders, nil, ticdcwire.Row{ticdcwire.Key("id", id)})
	}
	bootstrap := ticdcwire.SimpleBootstrap(orders, ticdcwire.Row{ticdcwire.Key("id", 0)})
	compressed := func(values ...[]byte) (records []codec.Record) {
		for _, v := range values {
			records = append(records, codec.Record{Value: snappy.Encode(nil, v)})
		}
		return records
	}
	const envelope = `{"op":"c","after":{"id":1},"source":{"connector":"mysql","db":"shop","table":"orders"}}`
	for name, c := range map[string]struct {
		format  codec.Format
		records []codec.Record
	}{
		"one row of a split message": {dts.Protobuf(), split},
		"a split document": {dts.MongoDB(), values(
			`{"_id":{"_data":"82AA01"},"splitEvent":{"fragment":1,"of":2},"operationType":"insert","ns":{"db":"shop","coll":"orders"},"documentKey":{"_id":2}}`,
			`{"_id":{"_data":"82AA02"},"splitEvent":{"fragment":2,"of":2},"fullDocument":{"_id":2,"a":1}}`)},
		"a row after its schema":  {ticdc.Simple(ticdc.Compressed(ticdc.Snappy)), compressed(bootstrap, simpleRow(1), simpleRow(2))},
		"a row before its schema": {ticdc.Simple(ticdc.Compressed(ticdc.Snappy)), compressed(simpleRow(1), simpleRow(2), bootstrap)},
	} {
		t.Run(name, func(t *testing.T) { checkLetterComesBack(fake(t, 1), c.format, c.records, "") })
	}
	t.Run("a lone tombstone", func(t *testing.T) {
		checkLetterComesBack(fake(t, 1), debezium.JSON(), []codec.Record{{Key: []byte(`{"id":1}`), Value: []byte(envelope)}, {Key: []byte(`{"id":2}`)}}, "prod.shop.orders")
	})
}

// checkLetterComesBack has the event with the key 2 fail.
func checkLetterComesBack(r *rig, format codec.Format, records []codec.Record, topic string) {
	if topic != "" {
		testkafka.CreateNamedTopic(r, r.broker, topic, 1, nil)
		r.topic, r.cfg.Topics = topic, []string{topic}
	}
	r.use(format)
	r.cfg.CheckpointEvery = time.Hour
	r.produce(0, records...)
	file := r.keepLetters()
	var failed codec.Event
	r.ok(r.drain(Each(func(ctx context.Context, e codec.Event) error {
		if nameOf(e) == "2" {
			failed = e
		}
		return failOn("2")(ctx, e)
	})))
	if trace, _ := failed.Header("traceparent"); format.Name == "dts-mongodb" && string(trace) != "t" {
		r.Errorf("the event has the headers %v", failed.Headers)
	}

	// A letter that fails again is kept whole too. Each may come twice, after a restart.
	first, second := file(), r.keepLetters()
	r.ok(r.replay(first, failOn("2")))
	r.cfg.DeadLetter = nil
	for _, text := range [][]byte{first, second()} {
		r.ok(r.replay(slices.Concat([]byte("\ufeff"), text, bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n"))), succeed))
		spell := func(e codec.Event) string { return fmt.Sprint(e.Op, e.Table, e.Key, e.After, e.Pos, e.Headers) }
		if got := r.events(); len(got) != 1 || spell(got[0]) != spell(failed) {
			r.Fatalf("replayed %q, want %s\n%s", names(got), spell(failed), text)
		}
		r.expect("2")
	}
}

func TestALetterKeepsWhatItsDecoderHadLearned(t *testing.T) {
	const fields = `"fields":[{"type":"int32","name":"io.debezium.time.Date","field":"day"}]`
	const dated = `{"schema":{"type":"struct","fields":[{"type":"struct","field":"before",` + fields + `},{"type":"struct","field":"after",` + fields +
		`}]},"payload":{"op":"c","after":{"day":20000},"source":{"connector":"mysql","db":"shop","table":"orders"}}}`
	insert := func(image string) codec.Record {
		return codec.Record{Value: []byte(`{"sv_manip_type":"I","sv_sending_table":"t","after_image":` + image + `}`)}
	}
	orders := ticdcwire.Table{Database: "shop", Name: "orders"}
	row := ticdcwire.OpenRow(10, orders, nil, ticdcwire.Row{ticdcwire.Key("id", 1)})
	open := func(entries ...ticdcwire.Entry) codec.Record {
		key, value := ticdcwire.Open(entries...)
		return codec.Record{Key: key, Value: value}
	}
	for want, c := range map[string]struct {
		format  codec.Format
		records []codec.Record
	}{
		"2024-10-04":  {debezium.JSON(), []codec.Record{{Key: []byte(`{"day":20000}`), Value: []byte(dated)}, {Key: []byte(`{"day":20000}`)}}},
		"@alterTable": {connectcdc.JSON(), []codec.Record{insert(`{"id":1}`), insert(`{"id":2,"new":1}`)}},
		"1*":          {ticdc.Open(), []codec.Record{open(ticdcwire.OpenWatermark(20)), open(row)}},
		"?":           {ticdc.Open(), []codec.Record{open(ticdcwire.Entry{Key: []byte(`{"ts":9,"t":77}`), Value: []byte(`{}`)}, row)}},
	} {
		t.Run(want, func(t *testing.T) {
			r := fake(t, 1)
			r.use(c.format)
			r.cfg.CheckpointEvery = time.Hour
			r.produce(0, c.records...)
			file := r.keepLetters()
			r.ok(r.drain(Each(func(_ context.Context, e codec.Event) error {
				if e.Op == codec.Insert && !e.Flags.Has(codec.Repeat) {
					return nil
				}
				return errSink
			})))
			// Under the wrong format a letter is passed on as it is.
			first, second := file(), r.keepLetters()
			r.cfg.Format = dts.Protobuf()
			r.ok(r.replay(first, succeed))
			r.cfg.Format, r.cfg.DeadLetter, r.cfg.AcceptUnknown = c.format, nil, true
			r.ok(r.replay(second(), succeed))
			r.expect(want)
		})
	}
}

func TestARowThatWaitedForOtherPartitionsKeepsItsRecord(t *testing.T) {
	r := fake(t, 2)
	r.use(ticdc.Open())
	r.cfg.AlignDDL = true
	file := r.keepLetters()
	r.ticdc(1, "a10 b11")
	m := r.start(r.each(failOn("a10")))
	r.eventually("the rows to wait", func() bool { s := m.Status(); return len(s.Partitions) == 2 && s.Partitions[1].Position == 2 })
	r.ticdc(0, "w20")
	r.ticdc(1, "w20")
	r.await("b11")
	m.stop()
	r.cfg.DeadLetter = nil
	r.ok(r.replay(file(), succeed))
	r.expect("a10")
}

func TestReplayOfACaptureStopsAtARollback(t *testing.T) {
	r := fake(t, 1)
	r.use(dts.JSON())
	table := &dtswire.Table{Database: "shop", Name: "orders", Columns: []dtswire.Column{{Name: "id", Type: "bigint", Key: true}}}
	records, err := dtswire.NewEncoder(dtswire.JSON).Encode(dtswire.Begin(), dtswire.Rollback(), dtswire.Begin(), table.Insert(1), dtswire.Rollback())
	r.ok(err)
	var file []byte
	for i, rec := range records {
		rec.Offset = int64(i)
		file = append(capture.Append(file, capture.Line{Record: rec}), '\n')
	}
	_ = failsWith[*DataLossError](r, r.replay(file, succeed), "line 5")
}

func TestUndecodableLettersAreReplayedOnceTheyCanBe(t *testing.T) {
	r := fake(t, 1)
	r.use(dts.Protobuf())
	table := &dtswire.Table{Database: "shop", Name: "orders", Columns: []dtswire.Column{{Name: "id", Type: "bigint", Key: true}, {Name: "note", Type: "longtext"}}}
	encoder := dtswire.NewEncoder(dtswire.Protobuf)
	encoder.PartSize = 1000
	for id, size := range []int{1, 4500, 1, 4500, 1} {
		records, err := encoder.Encode(table.Insert(id, strings.Repeat("x", size)))
		r.ok(err)
		r.produce(0, records...)
	}
	r.cfg.Limits.MessageBytes = 2500
	file := r.keepLetters()
	r.ok(r.drain(r.each(nil)))
	r.expect("0 2 4")

	r.cfg.DeadLetter = nil
	_ = failsWith[*DecodeError](r, r.replay(file(), succeed), "line 3", "Limits.MessageBytes")
	r.cfg.Limits.MessageBytes = 0
	r.ok(r.replay(file(), succeed))
	r.expect("1 3")

	lines := slices.Collect(bytes.Lines(file()))
	_ = failsWith[*DecodeError](r, r.replay(slices.Concat(lines[:2]...), succeed), "the file ends")
	_ = failsWith[*DecodeError](r, r.replay(slices.Concat(lines[1:]...), succeed), "split message")
	r.handled = nil
	cut := slices.Concat(lines[0], slices.Concat(lines[5:]...))
	_ = failsWith[*DecodeError](r, r.replay(cut, succeed), "offset 1", "not all in the file")
	r.expect("3")
	rest := r.keepLetters()
	r.ok(r.replay(cut, succeed))
	if n := bytes.Count(rest(), []byte("\n")); n != 1 {
		t.Errorf("kept %d records of the cut message", n)
	}
}

func TestReplayFailsOnWhatItCannotDeliver(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "! a ? b c d e f !")
	file := r.keepLetters()
	r.ok(r.drain(r.each(func(context.Context, codec.Event) error { return Permanent(errSink) })))

	again := r.keepLetters() // a run of failures is no outage here
	r.ok(r.replay(file(), func(context.Context, codec.Event) error { return errSink }))
	r.cfg.DeadLetter = nil
	_ = failsWith[*DecodeError](r, r.replay(again(), succeed), "line 2", "not understood")
	r.expect("a")
	r.cfg.HeartbeatWhen = func(codec.Record) bool { return true }
	_ = failsWith[*HandlerError](r, r.replay(file(), failOn("c")), "line 4")
	r.expect("a b")
	if err := r.replay(file()[:30], succeed); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a line gave %v", err)
	}
	stored := Stored(func(context.Context, Partition) (Store, []byte, error) { panic("it would fence out the consumer") })
	_ = failsWith[*HandlerError](r, Replay(t.Context(), r.cfg, bytes.NewReader(file()), stored), "no position")
}

// Users keep these files, so these lines must always open.
func TestLetterFileIsStable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dead.jsonl")
	if err := os.WriteFile(path, []byte(`{"torn`), 0o600); err != nil {
		t.Fatal(err)
	}
	record := func(offset int64) codec.Record { return codec.Record{Topic: "t", Offset: offset, Key: []byte("k")} }
	event := &codec.Event{Op: codec.Insert, Flags: codec.Repeat, Table: codec.Name{Database: "d", Table: "x"}}
	err := DeadLetterFile(path)(t.Context(), newLetter(event, pipeline.Source{Record: record(8), Parts: []codec.Record{record(7)}, State: []byte{1}}, errSink))
	const want = `{"torn
{"topic":"t","partition":0,"offset":7,"key":"aw==","value":null,"letter":{"part":true}}
{"topic":"t","partition":0,"offset":8,"key":"aw==","value":null,"letter":{"parts":1,"cause":"the sink failed","event":{"index":0,"table":["d","","x"],"repeat":true,"state":"AQ=="}}}
`
	if got, _ := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("got %s%v", got, err)
	}
	if err := DeadLetterFile(os.DevNull)(t.Context(), Letter{}); err == nil {
		t.Error("a letter was thrown away")
	}
}

func FuzzReplay(f *testing.F) {
	f.Add([]byte(`{"offset":7,"value":"e30=","letter":{"part":true}}` + "\n" + `{"offset":8,"value":"e30=","letter":{"parts":1,"event":{"index":0}}}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		cfg := Config{Format: dts.MongoDB(), AcceptUnknown: true, Logger: slog.New(slog.DiscardHandler)}
		delivered := 0
		_ = Replay(t.Context(), cfg, bytes.NewReader(file), Each(func(context.Context, codec.Event) error {
			delivered++
			return nil
		}))
		if lines := bytes.Count(file, []byte("\n")) + 1; delivered > lines && !bytes.HasPrefix(file, []byte("\xff")) && !bytes.HasPrefix(file, []byte("\xfe")) {
			t.Errorf("%d events came from %d lines", delivered, lines)
		}
	})
}

func TestLettersAreCounted(t *testing.T) {
	r := fake(t, 1)
	r.send(0, "! a # b !")
	r.keepLetters()
	m := r.start(r.each(failOn("a")))
	r.await("b")
	if n := m.Status().Partitions[0].DeadLetters; n != 2 {
		t.Errorf("counted %d", n)
	}
}
