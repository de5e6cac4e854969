package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSpellingsOfASQLiteURL(t *testing.T) {
	home, err := os.UserHomeDir()
	check(t, err)
	for url, want := range map[string]string{
		"sqlite:copy.db": "copy.db", "SQLite3:./a b.db\n": "./a b.db", "sqlite://copy.db": "copy.db", "sqlite://data/copy.db": "data/copy.db",
		"sqlite:/var/copy.db": "/var/copy.db", "sqlite:///var/copy.db": "/var/copy.db", "sqlite:////var/copy.db": "/var/copy.db",
		"sqlite:~/copy.db": filepath.Join(home, "copy.db"), "sqlite:50%25#?.db": "50%25#?.db",
	} {
		if got, ok := sqlitePath(url); !ok || filepath.Clean(got) != filepath.Clean(want) {
			t.Errorf("%q is the file %q, want %q", url, got, want)
		}
	}
}

func TestSameDatabase(t *testing.T) {
	t.Setenv("PGPORT", "")
	t.Setenv("PGDATABASE", "")
	for _, c := range []struct {
		source, to string
		same       bool
	}{
		{"postgres://reader:a@db/shop", "POSTGRESQL://writer:b@DB:5432/shop?sslmode=disable", true},
		{"postgres://shop@localhost", "postgres://u@127.0.0.1/shop", true},
		{"postgres://u@a,b/shop", "postgres://u@/?host=b&dbname=shop", true},
		{"postgres://u@db/shop", "postgres://u@db/copy", false},
		{"postgres://u@db/shop", "postgres://u@db:5433/shop", false},
		{"mongodb://reader:a@db/admin", "mongodb://db:27017/copy?w=1", true},
		{"mongodb://a:1,b:2/?replicaSet=r", "mongodb://b:2", true},
		{"mongodb://[::1]", "mongodb://localhost:27017?directConnection=true", true},
		{"mongodb+srv://u:a@c.example.com/", "mongodb+srv://v:b@c.example.com/copy", true},
		{"mongodb://db", "mongodb://db:27018", false},
		{"mongodb://db:5432", "postgres://u@db:5432/u", false},
		{"", "sqlite:copy.db", false},
	} {
		if sameDatabase(c.source, c.to) != c.same {
			t.Errorf("%s and %s: want %v", c.source, c.to, c.same)
		}
	}
}

func TestWrongUsageOfATarget(t *testing.T) {
	for args, want := range map[string]string{
		"":                                         "--to (or MILEPOST_TO) is required",
		"--from mongodb://u:s3cret@127.0.0.1:1":    "goes with --source",
		"--to copy.db":                             "sqlite:FILE",
		"--to u:s3cret@127.0.0.1:1":                "sqlite:FILE",
		"--to s3cret://127.0.0.1:1":                "sqlite:FILE",
		"--to mysql://u:s3cret@127.0.0.1:1":        "only a source",
		"--to sqlite:":                             "names no file",
		"--to sqlite::memory:":                     "names no file",
		"--to sqlite:copy.db?mode=ro":              "no options",
		"--to postgres://u:s3cret/@127.0.0.1:1":    "%2F",
		"--to mongodb://u:s3cret@x@127.0.0.1:2":    "not valid",
		"--to mongodb://writer:s3cret@127.0.0.1:1": "same database as --source",
		"-to=postgres://u:s3cret@127.0.0.1:1":      "--to",
		"postgres://u:s3cret@127.0.0.1:1":          "put its flag before it",
	} {
		for _, command := range []string{"mirror", "verify"} {
			milepost(t, "", command, "--brokers 127.0.0.1:1 --topic t --group g --format dts-mongodb --table a.x --source mongodb://127.0.0.1:1", args).expect(exitUsage, want)
		}
	}
}

func TestTargetVariableIsKeptFromSeekAndFromChildren(t *testing.T) {
	for _, url := range []string{"sqlite:copy.db", "postgres://u:s3cret@127.0.0.1:1/copy"} {
		t.Setenv("MILEPOST_TO", url)
		milepost(t, "", "seek --group g").expect(exitUsage, "--to or --skip is required")
	}
	t.Setenv("MILEPOST_TO", "earliest")
	milepost(t, "", "seek --group g --skip 0@1").expect(exitUsage, "not both")
	if !holdsSecret("MILEPOST_TO=postgres://u:s3cret@host") {
		t.Error("a child would inherit the URL")
	}
}
