package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

func order(id int, note string) consumertest.Message {
	return consumertest.Insert("shop.orders", consumertest.Row{"id": id, "note": note})
}

// keys checks which ids were printed.
func (r result) keys(want string) {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.out) {
		_, rest, _ := strings.Cut(line, `id":`)
		id, _, _ := strings.Cut(rest, "}")
		got = append(got, id)
	}
	if strings.Join(got, " ") != want {
		r.Errorf("printed the keys %q, want %s\n%s", got, want, r.err)
	}
}

func TestOnCallGetsPastABadRecord(t *testing.T) {
	sub, at := subscribe(t, consumertest.Debezium, order(1, ""), order(2, strings.Repeat("s3cret", 2000)), order(3, ""), order(4, strings.Repeat("s3cret", 2000)), order(5, ""))
	at += " --max-message 10KB --checkpoint-every 1h"
	const consume = "consume --until-end --group test"

	milepost(t, "", consume, at).expect(exitFailed, "offset 1", "milepost seek --skip changes/0@1", "tail --skip-bad --from changes/0@1").keys("1")
	milepost(t, "", "tail --until-end", at).expect(exitFailed, "Add --skip-bad").keys("1")
	milepost(t, "", "tail --from 0@0 --until 0@2 --skip-bad", at).expect(exitFailed, "bad-record: changes/0: cannot decode the record at offset 1", "left out: 1").keys("1 3")

	milepost(t, "", "seek --group test --skip 0@1", at).expect(exitOK, "Nothing was changed")
	milepost(t, "", consume, at).expect(exitFailed, "offset 1").keys("1")
	milepost(t, "", "seek --group test --skip 0@1 --yes", at).expect(exitOK, "commit stays at 0")
	expectCommit(t, sub, 0)
	milepost(t, "", consume, at).expect(exitFailed, "skipped: changes/0: the record at offset 1", "cannot decode the record at offset 3").keys("1 3")

	letters := filepath.Join(t.TempDir(), "dead.jsonl")
	milepost(t, "", consume, at, "--dead-letter", letters).expect(exitOK, "offset 3 could not be decoded, and went to the --dead-letter file").keys("1 3 5")
	expectCommit(t, sub, 5)
	milepost(t, "", "seek --group test --skip 0@1 --yes", at).expect(exitFailed, "has passed that already")
	milepost(t, "", "seek --group test --skip 0@5 --yes", at).expect(exitFailed, "ends before 5")
	milepost(t, "", "seek --group test --skip 1@0 --yes", at).expect(exitFailed, "no partition changes/1")

	const replay = "replay --format debezium"
	milepost(t, "", replay, "--max-message 10KB", letters).expect(exitFailed, "line 1", "--max-message").keys("")
	milepost(t, "", replay, "--dead-letter", letters, letters).expect(exitUsage, "name another")
	milepost(t, "", replay, letters).expect(exitOK, `"key":{"id":4}`, `"version":"`, `"offset":3`).keys("4")
	milepost(t, "", "decode --capture --format debezium", letters).expect(exitOK).keys("4")
}

func TestDecodeSkipsBadRecords(t *testing.T) {
	line := func(id int) string {
		return fmt.Sprintf(`{"operationType":"insert","ns":{"db":"a","coll":"x"},"fullDocument":{"_id":%d}}`+"\n", id)
	}
	file := line(1) + `{"operationType":"insert","fullDocument":{"s3cret":` + "\"\n" + line(3)
	milepost(t, file, decodeMongo).expect(exitFailed, "line 2").keys("1")
	milepost(t, file, decodeMongo, "--skip-bad").expect(exitFailed, "bad-record: line 2", "left out: 1").keys("1 3")
	milepost(t, line(1), decodeMongo, "--skip-bad").expect(exitOK).keys("1")
}

func TestTailStopsWhereItIsTold(t *testing.T) {
	ago := func(hours time.Duration) time.Time { return time.Now().Add(-hours * time.Hour) }
	_, at := subscribe(t, consumertest.Debezium, order(1, "").At(ago(40)), order(2, "").At(ago(30)), order(3, "").At(ago(1)))
	for span, want := range map[string]string{
		"--until -1d12h": "1", "--from -1d12h --until -2h": "2", "--until latest": "1 2 3", "--until -3d": "",
		"--from 0@1 --until-end": "2 3", "--until changes/0@1": "1 2", "--from 0@2 --until 0@99": "3", "--from 0@3 --until-end": "",
	} {
		milepost(t, "", "tail", span, at).expect(exitOK).keys(want)
	}
	milepost(t, "", "tail --until", time.Now().Add(300*time.Millisecond).Format(time.RFC3339Nano), at).expect(exitOK).keys("1 2 3")
	milepost(t, "", "tail --until-end --from", ago(35).Format("2006-01-02T15:04"), at).expect(exitOK, "is read in the local zone").keys("2 3")
	milepost(t, "", "capture --from 0@1 --until 0@1", at).expect(exitOK, `"offset":1`).lines(1)
	milepost(t, "", "tail --from 0@4", at).expect(exitFailed, "no offset 4")
	milepost(t, "", "tail --from 3@0", at).expect(exitFailed, "no partition changes/3")
	for span, want := range map[string]string{
		"--from 0@2 --until 0@1": "--until is before", "--from 0@0 --until 1@1": "only changes/0 is read", "--until earliest": "neither",
		"--from 0@1 --topic other": "TOPIC/0@1", "--from 2026-05-01 08:00": "in quotes", "--from 0@x": "2@37",
	} {
		milepost(t, "", "tail", span, at).expect(exitUsage, want)
	}
	milepost(t, "", "consume --group g --from 0@1", at).expect(exitUsage, "only for tail")
}

func TestStatusOfAGroupAlone(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	brokers := "--brokers PLAINTEXT://" + sub.Config().Brokers[0]
	milepost(t, "", "status --group test", brokers).expect(exitFailed, `group "test" has no commits and no members`)
	milepost(t, "", "status --group test", at).expect(exitOK, "check its name")

	member := start(t, new(sharedText), "consume --group test --instance-id pod-0 --topic-pattern chan.* --format dts-mongodb "+brokers)
	eventually(t, "the commit", func() bool { committed, _ := sub.Committed(0); return committed == 2 })
	milepost(t, "", "status --group test", brokers).expect(exitOK, "changes\n", "pod-0 on ", ": changes/0")
	milepost(t, "", "status --group test --json", brokers).expect(exitOK, `"topic":"changes"`, `"instanceId":"pod-0"`).lines(1)
	member.signal()
	member.wait().expect(exitOK)
	milepost(t, "", "tail --until-end --format dts-mongodb --topic-pattern chan", brokers).expect(exitFailed, "must match a whole name")
	milepost(t, "", "tail --format dts-mongodb --topic-pattern *.x", brokers).expect(exitUsage, "--topic-pattern is no regular expression")
}

func TestLoginFlags(t *testing.T) {
	dir := t.TempDir()
	encrypted := filepath.Join(dir, "key.pem")
	check(t, os.WriteFile(encrypted, []byte("-----BEGIN ENCRYPTED PRIVATE KEY-----\ns3cret"), 0o600))
	for args, want := range map[string]string{
		"--token s3cret":                         "--token-file",
		"--token-file s3cret":                    "no such file",
		"--mechanism oauthbearer":                "--token-file (or --token-command) is not set",
		"--token-file a --token-command b":       "not both",
		"--token-command b --mechanism PLAIN":    "needs OAUTHBEARER",
		"--tls-key a":                            "needs --tls-cert",
		"--tls-cert " + encrypted:                "passphrase",
		"--brokers SASL_SSL://127.0.0.1:1":       "add --tls",
		"--brokers kafka://u:s3cret@localhost:1": "not one host:port",
	} {
		milepost(t, "", "tail --format canal --topic t --brokers 127.0.0.1:1", args).expect(exitUsage, want)
	}
}
