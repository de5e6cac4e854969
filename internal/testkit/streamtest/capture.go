package streamtest

import (
	"bytes"
	"os"
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
)

// Capture reads a file of records, in the form that milepost decode --capture takes.
func Capture(tb testing.TB, path string) (records []codec.Record) {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	for text := range bytes.Lines(data) {
		line, err := capture.Parse(text)
		if err != nil {
			tb.Fatalf("%s: %v", path, err)
		}
		records = append(records, line.Record)
	}
	return records
}
