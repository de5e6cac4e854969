package postgres

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// serverText returns a cell as the server reads it. Bytes stay as they are. It refuses what the server
// would cut or round without an error. A nil cell stays nil.
func serverText(c *target.Column, cell []byte) ([]byte, error) {
	switch t := &c.Type; t.Class {
	case target.Text:
		// The server drops the spaces that do not fit.
		if t.Size > 0 && len(cell) > t.Size && utf8.RuneCount(cell) > t.Size {
			return nil, refusedf("a value of the column %q is longer than its %d characters", c.Name, t.Size)
		}
		if bytes.IndexByte(cell, 0) >= 0 {
			return nil, refusedf("a value of the column %q has a NUL character, which PostgreSQL cannot store in text", c.Name)
		}
	case target.Decimal:
		if t.Size > 0 {
			return cell, checkScale(c, cell, max(t.Scale, 0))
		}
	case target.Time:
		return cell, checkScale(c, cell, min(t.Scale, maxTimeScale))
	case target.Date, target.DateTime, target.Instant:
		return withEra(cell), checkScale(c, cell, min(t.Scale, maxTimeScale))
	}
	return cell, nil
}

// checkScale refuses a cell with more digits after its point, apart from zeros.
func checkScale(c *target.Column, cell []byte, scale int) error {
	point := bytes.IndexByte(cell, '.')
	if point >= 0 && len(cell)-point-1 > scale && len(bytes.TrimRight(cell[point+1:], "0Z")) > scale {
		return refusedf("a value of the column %q has more than its %d digits after the point", c.Name, scale)
	}
	return nil
}

// withEra turns the years 0000 and before into the server's 0001 BC and before.
func withEra(cell []byte) []byte {
	if !bytes.HasPrefix(cell, []byte("-")) && !bytes.HasPrefix(cell, []byte("0000-")) {
		return cell
	}
	year, rest, ok := cutYear(cell)
	if !ok {
		return cell // -infinity
	}
	return fmt.Appendf(nil, "%04d-%s BC", 1-year, rest)
}

// withoutEra undoes [withEra].
func withoutEra(field []byte) []byte {
	date, isBC := bytes.CutSuffix(field, []byte(" BC"))
	if !isBC {
		return field
	}
	year, rest, _ := cutYear(date)
	return fmt.Appendf(nil, "%.4d-%s", 1-year, rest)
}

func cutYear(date []byte) (year int, rest []byte, ok bool) {
	unsigned, negative := bytes.CutPrefix(date, []byte("-"))
	digits, rest, _ := bytes.Cut(unsigned, []byte("-"))
	year, err := strconv.Atoi(string(digits))
	if negative {
		year = -year
	}
	return year, rest, err == nil
}

// cellOf turns a field that is not NULL into a cell, in the field's own memory where it can.
func cellOf(class target.Class, field []byte) []byte {
	switch class {
	case target.Bool:
		switch string(field) {
		case "t":
			field[0] = '1'
		case "f":
			field[0] = '0'
		}
	case target.Float:
		switch string(field) {
		case "Infinity":
			return append(field[:0], "+Inf"...)
		case "-Infinity":
			return field[:len("-Inf")]
		}
	case target.Date, target.DateTime:
		return withoutEra(field)
	case target.Instant:
		field = withoutEra(field)
		local, inUTC := bytes.CutSuffix(field, []byte("+00"))
		if space := bytes.IndexByte(local, ' '); inUTC && space >= 0 {
			local[space] = 'T'
			return append(local, 'Z')
		}
	}
	return field
}
