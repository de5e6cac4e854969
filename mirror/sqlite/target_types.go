package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// declaredType spells a type. The package's documentation says why some end in _TEXT or _BLOB.
func declaredType(t target.Type) string {
	switch t.Class {
	case target.Bool:
		return "BOOLEAN"
	case target.Int:
		switch t.Size {
		case 16:
			return "SMALLINT"
		case 32:
			return "INT"
		}
		return "BIGINT"
	case target.Float:
		if t.Size == 32 {
			return "FLOAT_BLOB"
		}
		return "DOUBLE_BLOB"
	case target.Decimal:
		if t.Size > 0 {
			return fmt.Sprintf("DECIMAL_TEXT(%d,%d)", t.Size, t.Scale)
		}
		return "DECIMAL_TEXT"
	case target.Bytes:
		return "BLOB"
	case target.JSON:
		return "JSON_TEXT"
	case target.Date:
		return "DATE_TEXT"
	case target.Time:
		return fmt.Sprintf("TIME_TEXT(%d)", t.Scale)
	case target.DateTime:
		return fmt.Sprintf("DATETIME_TEXT(%d)", t.Scale)
	case target.Instant:
		return fmt.Sprintf("INSTANT_TEXT(%d)", t.Scale)
	case target.Text:
		if t.Size > 0 {
			return fmt.Sprintf("VARCHAR(%d)", t.Size)
		}
	}
	return "TEXT"
}

// typeOf undoes declaredType. It takes any other type for what SQLite lets a column of that type hold.
func typeOf(declared string) target.Type {
	spelled := strings.ToUpper(strings.ReplaceAll(declared, " ", ""))
	var first, second int
	if _, numbers, ok := strings.Cut(spelled, "("); ok {
		_, _ = fmt.Sscanf(numbers, "%d,%d", &first, &second) // what is missing stays 0
	}
	for _, t := range []target.Type{
		{Class: target.Bool}, {Class: target.Bytes}, {Class: target.JSON}, {Class: target.Date},
		{Class: target.Int, Size: 16}, {Class: target.Int, Size: 32},
		{Class: target.Float, Size: 32}, {Class: target.Float, Size: 64},
		{Class: target.Decimal, Size: first, Scale: second}, {Class: target.Text, Size: first},
		{Class: target.Time, Scale: first}, {Class: target.DateTime, Scale: first}, {Class: target.Instant, Scale: first},
	} {
		if declaredType(t) == spelled {
			return t
		}
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToUpper(declared), w) })
	}
	switch { // SQLite's rules of affinity, in their order
	case has("INT"):
		return target.Type{Class: target.Int, Size: 64}
	case has("CHAR", "CLOB", "TEXT"):
		return target.Type{Class: target.Text}
	case has("BLOB"):
		return target.Type{Class: target.Bytes}
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // as SQLite looks for it
		return target.Type{Class: target.Float, Size: 64}
	}
	return target.Type{Class: target.Other, Native: declared}
}
