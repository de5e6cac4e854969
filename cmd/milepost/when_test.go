package main

import (
	"strings"
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	check(t, err)
	for text, want := range map[string]string{
		"2026-12-31 08:00":            "2026-12-31T07:00:00Z",
		"2026-07-01  8:00:05.5":       "2026-07-01T06:00:05.5Z",
		"2026/7/1":                    "2026-06-30T22:00:00Z",
		"2026-12-31t08:00z":           "2026-12-31T08:00:00Z",
		"2026-12-31 08:00 UTC":        "2026-12-31T08:00:00Z",
		"2026-12-31 08:00:00 +0800":   "2026-12-31T00:00:00Z",
		"2026-12-31 08:00:00+08":      "2026-12-31T00:00:00Z",
		"2026-12-31T08:00:00.1-03:30": "2026-12-31T11:30:00.1Z",
		"2026-10-25 03:00":            "2026-10-25T02:00:00Z",
		"2026-10-25 02:30":            "add +02:00 or +01:00",
		"2026-03-29 02:30":            "never read that",
		"2026-31-12":                  "no such date",
		"2026-12-31 08:00 CST":        "RFC 3339",
		"2026-12-31-08":               "RFC 3339",
		"08:00":                       "RFC 3339",
	} {
		parsed, _, err := parseTime(text, berlin)
		got := parsed.UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]time.Duration{"1d12h": 36 * time.Hour, "7d": 168 * time.Hour, "0d5s": 5 * time.Second, "1d-1h": 0, "1d2": 0, "d": 0, "65535d2000000h": 0} {
		if got, _ := parseDuration(text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func FuzzTypedValues(f *testing.F) {
	for _, seed := range []string{"2026-12-31 08:00 +08", "-1d12h", "orders/2@37", `id="7"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := parseTailWhen(text); err == nil && w.place != nil && (w.place.offset < 0 || w.place.partition.ID < 0) {
			t.Error("a place is negative")
		}
		if at, _, err := parseTime(text, time.UTC); err == nil {
			if again, _, err := parseTime(at.Format(time.RFC3339Nano), time.UTC); err != nil || !again.Equal(at) {
				t.Errorf("%v is read back as %v, %v", at, again, err)
			}
		}
		if c, err := parseCondition(text); err == nil && c.name == "" {
			t.Error("a condition names no column")
		}
	})
}

func TestWhere(t *testing.T) {
	const ns = `"ns":{"db":"a","coll":"x"},`
	const file = `{"operationType":"insert",` + ns + `"fullDocument":{"_id":1001,"ship":{"zip":"518057"},"ref":{"$oid":"642ad66b0000000100000abc"},"gone":null}}
{"operationType":"update",` + ns + `"documentKey":{"_id":2},"updateDescription":{"updatedFields":{"ship":{"zip":"518057"},"at":{"$date":"2026-05-01T08:30:00Z"}}}}
{"operationType":"insert",` + ns + `"fullDocument":{"_id":3,"price":{"$numberDecimal":"1001.50"},"uuid":{"$binary":{"base64":"AP8=","subType":"00"}}}}
{"operationType":"delete",` + ns + `"documentKey":{"_id":1001}}
{"operationType":"drop","ns":{"db":"a","coll":"x"}}`
	for where, want := range map[string]string{
		"_id=1001": "1001 1001", "_id==1001.0": "1001 1001", "ship.zip='518057'": "1001 2", "ship.zip=518057 --where _id=2": "2", "gone=NULL": "1001",
		`ref=ObjectId("642AD66B0000000100000ABC")`: "1001", "price=1001.5": "3", "uuid=00-ff": "3", "uuid=AP8=": "3", "at=2026-05-01T16:30+08:00": "2",
	} {
		if r := milepost(t, file, decodeMongo, "--where", where).expect(exitOK); strings.Contains(r.err, "matched nothing") {
			t.Errorf("%s: %s", where, r.err)
		} else {
			r.keys(want)
		}
	}
	milepost(t, file, decodeMongo, "--where _id=s3cret").expect(exitOK, "--where matched nothing\n").keys("")
	milepost(t, file, decodeMongo, "--where id=1001").expect(exitOK, `no event had a column named "id", and the first key had ["_id"]`)
	milepost(t, file, decodeMongo, "--where id>=1").expect(exitUsage, "no other comparison")
}
