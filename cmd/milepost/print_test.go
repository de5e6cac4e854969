package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

func TestMessageIsPrinted(t *testing.T) {
	p := printer{console: newConsole(io.Discard, io.Discard), ops: []string{"message"}, tableChoice: tableChoice{tables: []string{"orders"}}}
	check(t, p.prepare(new(consumer.Config)))
	for _, c := range []struct{ prefix, content, json, terminal string }{
		{"outbox", "hi\x1b", `{"prefix":"outbox","content":"aGkb"}`, `outbox: hi\x1b`},
		{"\n", "\xff", `{"prefix":"\n","content":"/w=="}`, `\n: (1 bytes, not text)`},
		{"", "", `{"prefix":"","content":""}`, ": "},
	} {
		e := &codec.Event{Op: codec.Message, Message: &codec.LogMessage{Prefix: c.prefix, Content: []byte(c.content)}}
		if got := string(p.appendEvent(nil, e)); got != `{"op":"message","message":`+c.json+`,"partition":0,"offset":0}`+"\n" {
			t.Error(got)
		}
		if got := readable(stream{}, e, false); got != "0@0    message "+c.terminal {
			t.Error(got)
		}
	}
}

func TestStackKeepsItsLines(t *testing.T) {
	var said strings.Builder
	newConsole(io.Discard, &said).fail(errors.New("one\npanic: two\ngoroutine 7 [running]:\nmain.f(\x1b)\n\tf.go:3" + "\n"))
	if want := "error: one panic: two\n  goroutine 7 [running]:\n  main.f(\\x1b)\n      f.go:3\n"; said.String() != want {
		t.Error(said.String())
	}
}

func TestStatusNamesCompaction(t *testing.T) {
	report := []consumer.PartitionStatus{{Forecast: consumer.Forecast{Risk: consumer.RiskNone, TimeLeft: time.Hour, ByCompaction: true}}}
	if text := statusTable(stream{}, report) + statusJSON(report, nil); !strings.Contains(text, "1h00m, by compaction") || !strings.Contains(text, `"limit":"compaction"`) {
		t.Error(text)
	}
}

func TestStatusSaysThatTheSubscriptionMayBeDead(t *testing.T) {
	report := []consumer.PartitionStatus{{
		Partition: consumer.Partition{Topic: "orders"}, Forecast: consumer.Forecast{Risk: consumer.RiskNone, TimeLeft: consumer.Never},
		Stall: consumer.Stall{Cause: consumer.SourceDropped, Detail: "a drop; set dts.Scope"},
	}}
	text := statusTable(stream{}, report) + statusJSON(report, nil)
	if !strings.Contains(text, "orders/0: a drop; set --scope") || !strings.Contains(text, `"stall":"source-dropped"`) || strings.ContainsAny(text, "?") {
		t.Error(text)
	}
	if err := verdict(report); err == nil || exitCode(err) != exitFailed || !strings.Contains(err.Error(), "may be dead") {
		t.Errorf("the verdict is %v", err)
	}
}
