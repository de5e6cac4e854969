package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

type result struct {
	*testing.T
	code     int
	out, err string
}

func milepost(t *testing.T, stdin string, args ...string) result {
	var out, err strings.Builder
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	code := run(ctx, strings.Fields(strings.Join(args, " ")), strings.NewReader(stdin), &out, &err)
	return result{t, code, out.String(), err.String()}
}

// expect checks the exit code, and what the two streams mention.
func (r result) expect(code int, mentions ...string) result {
	r.Helper()
	if r.code != code || strings.Contains(r.err, "s3cret") || slices.ContainsFunc(mentions, func(m string) bool { return !strings.Contains(r.out+r.err, m) }) {
		r.Errorf("exit %d, want %d and %q\n%.2000s%s", r.code, code, mentions, r.out, r.err)
	}
	return r
}

func (r result) lines(want int) {
	r.Helper()
	if strings.Count(r.out, "\n") != want {
		r.Errorf("want %d lines:\n%s", want, r.out)
	}
}

func TestDemo(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	r := milepost(t, "", "demo").expect(exitOK, "committed offset: none", "createIndexes", "crashed", "(replay)", "[oversized]", "retention-risk",
		`missing shop.users {"_id":3}`, "1 different, 1 repaired")
	if before, after, _ := strings.Cut(r.out, "--repair"); strings.Count(before, `"Bo"`) != 2 || strings.Contains(before, `"Cy"`) || !strings.Contains(after, `"Cy"`) {
		t.Errorf("the copy is to lack one row until it is repaired:\n%s", r.out)
	}
	if left, err := os.ReadDir(temporary); len(left) > 0 || err != nil {
		t.Errorf("it has left %v behind; %v", left, err)
	}
	for line := range strings.Lines(r.out) {
		if len(line) > 81 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	for command := range strings.FieldsSeq("demo consume mirror verify tail decode replay capture status seek") {
		for line := range strings.Lines(milepost(t, "", command, "--help").expect(exitOK, "Examples:").out) {
			if len(line) > 81 {
				t.Errorf("too wide: %s", line)
			}
		}
	}
	milepost(t, "", "__complete tail --format ticdc").expect(exitOK, "ticdc-open")
}

func TestWrongUsageNamesWhatIsAccepted(t *testing.T) {
	const to = " --brokers 127.0.0.1:1 --topic t "
	for args, want := range map[string]string{
		"consum":                           "Did you mean this? consume",
		"tail --borkers x":                 "--brokers",
		"tail --password s3cret":           "MILEPOST_PASSWORD",
		"tail --format mongo":              "dts-mongodb",
		"tail" + to:                        "dts-mongodb",
		"tail --format canal":              "--brokers",
		"tail --format canal --op drop":    "insert, update",
		"tail --format canal --scope shop": "does not apply",
		"tail --format debezium-avro":      "--schema-registry",
		"tail --format debezium-avro --schema-registry u:s3cret@host": "URL",
		"tail --format canal --user u" + to:                           "MILEPOST_PASSWORD",
		"consume --checkpoint-every 5":                                "5s",
		"consume --checkpoint-when tick":                              "member=value",
		"consume --format debezium --group g" + to:                    "--checkpoint-every",
		"consume --format dts-avro --align-ddl --group g" + to:        "every partition",
		"consume --heartbeat-when tick":                               "member=value",
		"consume --from yesterday":                                    "or resume",
		"tail --from resume":                                          "earliest, latest",
		"seek --to resume":                                            "earliest, latest",
		"consume --exec=":                                             "want a command",
		"consume --retry-for -1s":                                     "forever",
		"consume --format dts-avro --retry-for 0":                     "only to --exec",
		"status --tombstone-retention 1":                              "24h",
		"status --retention-bytes lots":                               "500GB",
		"seek --to yesterday":                                         "RFC 3339",
		"seek --format canal --group g" + to:                          "--to",
		"decode --format canal":                                       "one file",
		"decode --format dts-avro -":                                  "--capture",
	} {
		milepost(t, "", args).expect(exitUsage, want)
	}
	t.Setenv("MILEPOST_RETENTION", "soon")
	milepost(t, "", "status").expect(exitUsage, "MILEPOST_RETENTION", "24h")
}

func subscribe(t *testing.T, format consumertest.Format, messages ...consumertest.Message) (*consumertest.Subscription, string) {
	t.Parallel()
	sub, err := consumertest.Start(consumertest.Options{Format: format})
	if err == nil {
		t.Cleanup(sub.Close)
		err = sub.Send(0, messages...)
	}
	if err != nil {
		t.Fatal(err)
	}
	cfg := sub.Config()
	return sub, fmt.Sprintf("--brokers %s --topic %s --format %s", cfg.Brokers[0], cfg.Topics[0], cfg.Format.Name)
}

func insert(table string, id int) consumertest.Message {
	return consumertest.Insert(table, consumertest.Row{"_id": id})
}

var checkpoint = consumertest.Checkpoint()

func TestConsumeSeekAndTail(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint, insert("a.y", 2), consumertest.Delete("b.x", consumertest.Row{"_id": 3}))
	milepost(t, "", "consume --until-end --group test", at).expect(exitOK, `{"op":"insert","db":"a","table":"x","key":{"_id":1},"after":{"_id":1},`).lines(3)
	milepost(t, "", "seek --to earliest --group test", at).expect(exitOK, "replays 2", "Nothing was changed")
	milepost(t, "", "consume --until-end --group test", at).expect(exitOK).lines(2)
	milepost(t, "", "seek --to -2h --yes --group test", at).expect(exitOK)
	milepost(t, "", "consume --until-end --group test", at).expect(exitOK).lines(3)
	milepost(t, "", "tail --until-end --group test", at).expect(exitOK, "--group has no effect").lines(3)
	for filter, want := range map[string]int{"": 3, "--table x": 2, "--table a.*": 2, "--table x --op INSERT": 1, "--from latest": 2, "--limit 1": 1} {
		milepost(t, "", "tail --until-end", filter, at).expect(exitOK).lines(want)
	}
}

func TestExitCodes(t *testing.T) {
	old := time.Now().Add(-20 * time.Hour)
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint, insert("a.x", 1).At(old), insert("a.x", 2), consumertest.Invalidate(), checkpoint)
	at += " --group test"
	milepost(t, "", "consume", at).expect(exitInvalidated, "reset the DTS task").lines(2)
	milepost(t, "", "status", at).expect(exitAtRisk, "20h00m  [...|#################]  3h59m, by age")
	milepost(t, "", "status --json", at).expect(exitAtRisk, `"committed":1,"logEnd":5,"lag":4`, `"risk":"warning"`)
	milepost(t, "", "status --retention 7d", at).expect(exitOK)
	if err := sub.Purge(0, 4); err != nil {
		t.Fatal(err)
	}
	milepost(t, "", "status", at).expect(exitDataLost, "LOST", "offsets 1-3")
	milepost(t, "", "consume", at).expect(exitDataLost, "offsets 1-3", "--accept-data-loss")
	milepost(t, "", "consume --until-end --accept-data-loss", at).expect(exitOK, "offsets 1-3")
}

func TestClosedPipeCommitsNothingUnwritten(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint, insert("a.x", 1), checkpoint)
	r, w, err := os.Pipe()
	if err = cmp.Or(err, r.Close()); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]int{"consume --group test ": exitFailed, "tail ": exitOK} {
		if code := run(t.Context(), strings.Fields(command+at), nil, w, io.Discard); code != want {
			t.Errorf("%s exited with %d", command, code)
		}
	}
	if committed, err := sub.Committed(0); committed != 1 {
		t.Errorf("committed %d, %v", committed, err)
	}
}

func TestCaptureDecodesLikeTheTopic(t *testing.T) {
	_, at := subscribe(t, consumertest.Protobuf, consumertest.Insert("a.x", consumertest.Row{"id": 1, "split": strings.Repeat("x", 1<<20)}),
		consumertest.SQL("a", "RENAME TABLE x TO y, z TO x"), checkpoint)
	capture := milepost(t, "", "capture --until-end", at).expect(exitOK, `"key":null`, `"headers":[{"key":"ps","value":"MQ=="}]`).out
	want := milepost(t, "", "tail --until-end", at).expect(exitOK, `"to":{"db":"a","table":"y"},"more":[{"db":"a","table":"z","to":{"db":"a","table":"x"}}]`).out
	const decode = "decode --capture --format dts-protobuf -"
	if got := milepost(t, strings.ReplaceAll(capture, "\n", "\r\n\r\n"), decode).expect(exitOK); got.out != want {
		t.Errorf("%.300s", got.out)
	}
	lines := slices.Collect(strings.Lines(capture))
	milepost(t, lines[0], decode).expect(exitFailed, "line 1", "the file ends")
	milepost(t, lines[0]+lines[3], decode).expect(exitDataLost, "line 2")
	milepost(t, "\n"+`{"value":"s3cret!"}`, decode).expect(exitFailed, "line 2", "base64")
	milepost(t, `{"offset":1}`, decode).expect(exitFailed, `no "value"`)
	milepost(t, capture, "decode --format dts-json -").expect(exitFailed, "add --capture")
}

// Users keep capture files, so this line must always open.
func TestCaptureFormatIsStable(t *testing.T) {
	const line = `{"topic":"t","partition":2,"offset":7,"timestamp":"2026-05-01T08:30:00Z","key":null,"value":"e30=","headers":[{"key":"ps","value":"OA=="}]}`
	milepost(t, line, "decode --capture --format dts-mongodb -").expect(exitOK, `{"op":"unknown","raw":"e30=","partition":2,"offset":7}`)
	milepost(t, line, "decode --capture --format dts-mongodb --checkpoint-when header:ps=8 -").expect(exitOK).lines(0)
}

func TestMetrics(t *testing.T) {
	_, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	free := httptest.NewServer(nil)
	free.Close()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	done := make(chan int)
	go func() {
		done <- run(ctx, strings.Fields("consume --group g --metrics-addr "+free.Listener.Addr().String()+" "+at), nil, io.Discard, io.Discard)
	}()
	for path, want := range map[string]string{"/healthz": "ok", "/metrics": `milepost_committed_offset{group="g",partition="0",topic="changes"} 2`} {
		eventually(t, path+" shows "+want, func() bool {
			resp, err := http.Get(free.URL + path)
			if err != nil {
				return false
			}
			defer func() { _ = resp.Body.Close() }()
			body, _ := io.ReadAll(resp.Body)
			return bytes.Contains(body, []byte(want))
		})
	}
	if stop(); <-done != exitOK {
		t.Error("a stop is no failure")
	}
}

func TestUncheckedPartitionIsNeverCalledSafe(t *testing.T) {
	report := []consumer.PartitionStatus{{
		Partition: consumer.Partition{Topic: "orders", ID: 3}, LogStart: -1, Committed: 7, LogEnd: -1,
		Forecast: consumer.Forecast{TimeLeft: consumer.Unknown, CatchUp: consumer.Unknown},
		Stall:    consumer.Stall{Cause: consumer.NoLeader, Detail: "it has no leader"},
	}}
	text := statusTable(stream{}, report) + statusJSON(report, nil)
	if !strings.Contains(text, "orders/3: it has no leader") || !strings.Contains(text, `"stall":"no-leader"`) || strings.Contains(text, "beyond") || strings.Contains(text, "--retention") {
		t.Error(text)
	}
	if err := verdict(report); err == nil || !strings.Contains(err.Error(), "could not be checked") {
		t.Errorf("the verdict is %v", err)
	}
}
