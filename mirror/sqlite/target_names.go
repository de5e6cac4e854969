package sqlite

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// quote spells a name in SQL. It uses backticks, because SQLite takes
// a name in double quotes for a string if there is no such column.
func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// checkName refuses a name that a statement cannot hold.
func checkName(name string) error {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%w: the name %q is not valid text", target.ErrRefused, name)
	}
	return nil
}

// foldCase returns the same for two names if SQLite takes them for one. It ignores the case of ASCII letters only.
func foldCase(name string) string {
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' {
			return c + 'a' - 'A'
		}
		return c
	}, name)
}

// checkColumns refuses names that SQLite cannot hold or tell apart. An INSERT that named a column twice would drop a value.
func checkColumns(columns []target.Column) error {
	seen := make(map[string]string, len(columns))
	for _, c := range columns {
		if err := checkName(c.Name); err != nil {
			return err
		}
		if other, ok := seen[foldCase(c.Name)]; ok {
			return fmt.Errorf("%w: SQLite cannot tell the columns %q and %q apart", target.ErrRefused, other, c.Name)
		}
		seen[foldCase(c.Name)] = c.Name
	}
	return nil
}

func keyColumns(t *target.Table) []target.Column {
	key := make([]target.Column, len(t.Key))
	for i, at := range t.Key {
		key[i] = t.Columns[at]
	}
	return key
}

// nameList returns the columns' quoted names, with commas between them.
func nameList(columns []target.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = quote(c.Name)
	}
	return strings.Join(names, ", ")
}

// parameters returns n question marks in parentheses.
func parameters(n int) string { return "(" + strings.TrimSuffix(strings.Repeat("?, ", n), ", ") + ")" }

// whereKey compares a table's key with as many parameters.
func whereKey(t *target.Table, operator string) string {
	return " WHERE (" + nameList(keyColumns(t)) + ") " + operator + " " + parameters(len(t.Key))
}
