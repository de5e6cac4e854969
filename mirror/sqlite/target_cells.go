package sqlite

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// valueOf returns what to bind for a cell.
func valueOf(c target.Column, cell []byte) (any, error) {
	if cell == nil {
		return nil, nil
	}
	switch c.Type.Class {
	case target.Bytes:
		return cell, nil
	case target.Bool, target.Int:
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
			return n, nil
		}
	case target.Float:
		f, err := strconv.ParseFloat(string(cell), c.Type.Size)
		if math.IsNaN(f) {
			return "NaN", nil // SQLite would store NULL
		} else if err == nil {
			return f, nil
		}
	case target.Other:
		if c.Type.Native == "" || survivesNumericAffinity(cell) { // a column with no type converts nothing
			return string(cell), nil
		}
	default:
		return string(cell), nil
	}
	return nil, fmt.Errorf("%w: the column %q cannot hold a value exactly", target.ErrRefused, c.Name)
}

// keyValueOf is valueOf for a cell of a key, in which 1.5 and 1.50 must find the same row.
func keyValueOf(c target.Column, cell []byte) (any, error) {
	if cell == nil { // an INTEGER PRIMARY KEY would make up a number
		return nil, fmt.Errorf("%w: the key column %q cannot be NULL", target.ErrRefused, c.Name)
	}
	switch c.Type.Class {
	case target.Decimal, target.Time, target.DateTime:
		cell = trimFraction(cell)
	case target.Instant:
		if rest, ok := bytes.CutSuffix(cell, []byte("Z")); ok {
			return string(trimFraction(rest)) + "Z", nil
		}
	}
	return valueOf(c, cell)
}

// trimFraction drops the zeros that end a fraction, and the point if nothing follows it.
func trimFraction(cell []byte) []byte {
	if !bytes.ContainsRune(cell, '.') {
		return cell
	}
	return bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
}

var looksNumeric = regexp.MustCompile(`^[\s\v]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\s\v]*$`)

// survivesNumericAffinity reports whether text reads back the same from a column
// such as DECIMAL or DATE, in which SQLite stores as a number whatever looks like one.
func survivesNumericAffinity(text []byte) bool {
	if !looksNumeric.Match(text) {
		return true
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return strconv.FormatInt(n, 10) == string(text)
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return err == nil && math.Abs(f) < 1<<53 && strconv.FormatFloat(f, 'f', -1, 64) == string(trimFraction(text))
}

// cellOf spells a value that was read from a column of type t. It reuses the memory of buffer.
func cellOf(t target.Type, value any, buffer []byte) []byte {
	if buffer = buffer[:0]; buffer == nil {
		buffer = []byte{} // an empty value is not NULL
	}
	switch v := value.(type) {
	case int64:
		return strconv.AppendInt(buffer, v, 10)
	case float64:
		switch {
		case t.Class != target.Float:
			return strconv.AppendFloat(buffer, v, 'f', -1, 64)
		case t.Size == 32 && float64(float32(v)) == v:
			return strconv.AppendFloat(buffer, v, 'g', -1, 32)
		}
		return strconv.AppendFloat(buffer, v, 'g', -1, 64)
	case string:
		return append(buffer, v...)
	case []byte:
		return append(buffer, v...)
	}
	return nil
}
