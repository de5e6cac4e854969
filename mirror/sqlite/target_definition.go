package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// sqlToken matches a comment, a quoted name or string, a word, or any other character but a space.
var sqlToken = regexp.MustCompile(`--[^\n]*|/\*(?s:.*?)\*/|"(?:[^"]|"")*"|'(?:[^']|'')*'|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$\x{80}-\x{10FFFF}]+|\S`)

// afterType lists the words that can follow the type in a column's definition.
var afterType = []string{"constraint", "primary", "not", "null", "unique", "check", "default", "collate", "references", "generated", "as"}

// replaceType returns a CREATE TABLE statement with another type for one column, or false if that is not there.
func replaceType(create, column, declared string) (string, bool) {
	var (
		depth      int  // of parentheses; the columns are at 1
		atName     bool // the next token begins a definition
		start, end int  // of the type and the space before it, once the column is found
	)
	for _, span := range sqlToken.FindAllStringIndex(create, -1) {
		token := create[span[0]:span[1]]
		switch {
		case strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*"):
			continue
		case start > 0 && depth == 1 && (token == "," || token == ")" || slices.Contains(afterType, foldCase(token))):
			if token != "," && token != ")" && end == span[0] {
				declared += " " // the old type needed no space after its parenthesis
			}
			return create[:start] + " " + declared + create[end:], true
		case start > 0:
			end = span[1]
		case atName && foldCase(unquote(token)) == foldCase(column):
			start, end = span[1], span[1]
		}
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		atName = depth == 1 && (token == "(" || token == ",")
	}
	return "", false
}

// unquote returns the name that a token spells.
func unquote(token string) string {
	switch mark := token[:1]; {
	case len(token) < 2:
	case mark == "[":
		return token[1 : len(token)-1]
	case strings.ContainsAny(mark, "\"'`"):
		return strings.ReplaceAll(token[1:len(token)-1], mark+mark, mark)
	}
	return token
}
