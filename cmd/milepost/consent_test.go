package main

import (
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

func withUnknown(t *testing.T) (*consumertest.Subscription, string) {
	sub, at := subscribe(t, consumertest.MongoDB, checkpoint, consumertest.Raw([]byte(`{"kind":"tick"}`)), insert("a.x", 1), checkpoint)
	return sub, at + " --until-end"
}

func TestUnknownRecordNeedsConsent(t *testing.T) {
	sub, at := withUnknown(t)
	milepost(t, "", "consume --group test", at).expect(exitFailed, "offset 1", " --accept-unknown", " --heartbeat-when")
	milepost(t, "", "consume --group test --heartbeat-when kind=tock", at).expect(exitFailed, "offset 1")
	expectCommit(t, sub, 1)
	milepost(t, "", "consume --group test --accept-unknown", at).expect(exitOK, `"op":"unknown"`).lines(2)
	expectCommit(t, sub, 4)
}

func TestHeartbeatsAreNotPrinted(t *testing.T) {
	_, at := withUnknown(t)
	for _, command := range []string{"consume --group test", "tail"} {
		milepost(t, "", command, "--heartbeat-when kind=tick", at).expect(exitOK, `"op":"insert"`).lines(1)
	}
}

func TestAnyOfSeveralHeartbeatRulesMatches(t *testing.T) {
	const rules = "--heartbeat-when kind=tick --heartbeat-when kind=tock"
	sub, at := withUnknown(t)
	check(t, sub.Send(0, consumertest.Raw([]byte(`{"kind":"tock"}`)), checkpoint))
	milepost(t, "", "consume --group test", rules, at).expect(exitOK, `"op":"insert"`).lines(1)
	expectCommit(t, sub, 6)
	milepost(t, `{"kind":"tick"}{"kind":"tock"}{"kind":"other"}`, decodeMongo, rules).expect(exitOK, `"offset":2`).lines(1)
}

func TestReadersWithNoCommitKeepUnknownRecords(t *testing.T) {
	_, at := withUnknown(t)
	milepost(t, "", "tail --accept-unknown=false", at).expect(exitOK, `"op":"unknown"`).lines(2)
	milepost(t, "", "capture --accept-unknown --heartbeat-when kind=tick", at).expect(exitOK, "--heartbeat-when has no effect").lines(4)
}

func TestDecodeAppliesTheHeartbeatRuleToUnknownRecordsAlone(t *testing.T) {
	const file = `{"kind":"tick"}{"kind":"tock"}` + message
	milepost(t, file, decodeMongo, "--accept-unknown").expect(exitOK).lines(3)
	milepost(t, file, decodeMongo, "--heartbeat-when kind=tick").expect(exitOK, `"offset":1`).lines(2)
	milepost(t, file, decodeMongo, "--heartbeat-when operationType=insert").expect(exitOK).lines(3)
}

func TestVariablesThatAffectCommitsAreNamed(t *testing.T) {
	// The command gets as far as the note, and then fails on this address.
	const consume = "consume --group g --format dts-mongodb --brokers 127.0.0.1:1 --topic t --metrics-addr none"
	for _, c := range []struct {
		variable, value, flags string
		noted                  bool
	}{
		{"MILEPOST_ACCEPT_UNKNOWN", "true", "", true},
		{"MILEPOST_ACCEPT_UNKNOWN", "true", "--accept-unknown=false", false},
		{"MILEPOST_ACCEPT_UNKNOWN", "false", "", false},
		{"MILEPOST_ACCEPT_UNKNOWN", "0", "", false},
		{"MILEPOST_ACCEPT_UNKNOWN", " ", "", false},
		{"MILEPOST_ACCEPT_DATA_LOSS", "1", "", true},
		{"MILEPOST_HEARTBEAT_WHEN", "kind=tick", "", true},
		{"MILEPOST_FROM", "earliest", "", true},
		{"MILEPOST_FROM", "resume", "", false},
		{"MILEPOST_TABLE", "users", "", true},
		{"MILEPOST_TABLE", "users", "--table orders", false},
		{"MILEPOST_OP", "delete", "", true},
		{"MILEPOST_DROP_REPEATS", "true", "", true},
		{"MILEPOST_DROP_REPEATS", "false", "", false},
		{"MILEPOST_CHECKPOINT_WHEN", "kind=tick", "", true},
		{"MILEPOST_CHECKPOINT_WHEN", "kind=tick", "--format dts-avro", false},
		{"MILEPOST_SCOPE", "*", "", true},
		{"MILEPOST_EXEC", "load --password s3cret", "", true}, // expect fails if s3cret is printed
		{"MILEPOST_EXEC", "load", "--exec other", false},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if r := milepost(t, "", consume, c.flags).expect(exitUsage, "--metrics-addr"); strings.Contains(r.err, "note: "+c.variable) != c.noted || !c.noted && strings.Contains(r.err, "note") {
				t.Errorf("%+v: %s", c, r.err)
			}
		})
	}
	t.Setenv("MILEPOST_ACCEPT_UNKNOWN", "no")
	milepost(t, "", consume).expect(exitUsage, "MILEPOST_ACCEPT_UNKNOWN: want true or false")
}

func TestInheritedResumeIsExplained(t *testing.T) {
	t.Setenv("MILEPOST_FROM", "resume")
	for _, command := range []string{"tail", "capture"} {
		milepost(t, "", command).expect(exitUsage, "MILEPOST_FROM: resume is only for consume", "unset the variable, or override it with --from")
		milepost(t, "", command, "--from earliest --format canal").expect(exitUsage, "--brokers is empty")
	}
}

func TestPurgedLogNeedsFromEarliest(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), insert("a.x", 2), checkpoint)
	check(t, sub.Purge(0, 1))
	at += " --until-end"
	milepost(t, "", "tail", at).expect(exitOK).lines(1)
	milepost(t, "", "capture", at).expect(exitOK).lines(2)
	if r := milepost(t, "", "consume --group test", at); r.code == exitOK || r.out != "" || !strings.Contains(r.err, " --from earliest") {
		t.Fatalf("exit %d: %s%s", r.code, r.out, r.err)
	}
	milepost(t, "", "consume --group test --from earliest", at).expect(exitOK).lines(1)
}

func TestFromResumeNeedsACommit(t *testing.T) {
	sub, at := subscribe(t, consumertest.MongoDB, insert("a.x", 1), checkpoint)
	at += " --group test --until-end"
	milepost(t, "", "consume --from resume", at).expect(exitFailed, "no committed offset", "--from").lines(0)
	milepost(t, "", "consume", at).expect(exitOK).lines(1)
	check(t, sub.Send(0, insert("a.x", 2)))
	milepost(t, "", "consume --from resume", at).expect(exitOK).lines(1)
}

func TestScopeOfTheWholeInstanceOutlivesDrops(t *testing.T) {
	const drop = `{"operationType":"dropDatabase","ns":{"db":"d"}}`
	milepost(t, drop, decodeMongo).expect(exitOK, "--scope")
	milepost(t, drop, decodeMongo, "--scope d").expect(exitInvalidated)
	if r := milepost(t, drop, decodeMongo, "--scope *").expect(exitOK); r.err != "" {
		t.Error(r.err)
	}
}
