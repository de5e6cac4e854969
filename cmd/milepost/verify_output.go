package main

import (
	"fmt"

	"github.com/milepost-cdc/milepost/mirror"
)

// differenceLine returns a line of JSON, without the members that do not apply. Table and key are spelled as an event's are.
// It is escaped for a terminal even in a pipe, which may lead to one.
func differenceLine(d mirror.Difference) []byte {
	line := appendRow(appendName(nil, d.Table), `,"key":`, &d.Key)
	line = appendText(line, `,"verdict":`, string(d.Verdict))
	if len(d.Columns) > 0 {
		line = append(line, `,"columns":[`...)
		for _, column := range d.Columns {
			line = append(appendQuoted(line, column), ',')
		}
		line[len(line)-1] = ']'
	}
	if d.Repaired {
		line = append(line, `,"repaired":true`...)
	}
	line = braced(appendText(line, `,"reason":`, d.Reason), 0)
	return []byte(printableJSON(line) + "\n")
}

func summaryText(s mirror.Summary, repair bool) string {
	text := fmt.Sprintf("%s in the source, %d different", rowCount(s.Rows), s.Differ)
	if repair {
		text += fmt.Sprintf(", %d repaired", s.Repaired)
	}
	if s.Unsettled > 0 {
		text += fmt.Sprintf(", %d unsettled", s.Unsettled)
	}
	return text
}

func rowCount(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}

// verifyProgress is the line that a terminal shows. p is nil until the first rows are compared.
func verifyProgress(p *mirror.Progress) string {
	if p == nil {
		return "connecting..."
	}
	line := fmt.Sprintf("%s, %d different", rowCount(p.Rows), p.Differ)
	if p.Waiting > 0 {
		return fmt.Sprintf("%s; %d waiting for the copy to catch up", line, p.Waiting)
	}
	if p.Estimate > 0 {
		line = progressBar(p.Rows, max(p.Estimate, p.Rows+1)) + "  " + line // it is only an estimate, so 100% is never shown
	}
	return line + "; " + p.Table.String()
}
