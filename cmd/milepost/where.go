package main

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/milepost-cdc/milepost/codec"
)

// condition is one --where.
type condition struct {
	name, value string
	seen        atomic.Bool // some event has had such a column
}

// quotedValue matches a value as SQL, JSON or MongoDB's shell spells it.
var quotedValue = regexp.MustCompile(`^(?:(?:ObjectId|UUID)\()?(?:"(.*)"|'(.*)')\)?$`)

func parseCondition(text string) (*condition, error) {
	name, value, found := strings.Cut(text, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(strings.TrimPrefix(value, "="))
	if !found || name == "" || strings.ContainsAny(name[len(name)-1:], "!<>") {
		return nil, errors.New("want column=value, such as id=1001; there is no other comparison")
	}
	if m := quotedValue.FindStringSubmatch(value); m != nil {
		value = m[1] + m[2]
	}
	return &condition{name: name, value: value}, nil
}

// holds reports whether a key, a row or a patch of e has the value.
func (c *condition) holds(e *codec.Event) bool {
	for _, row := range [...]*codec.Row{&e.Key, &e.OldKey, &e.After, &e.Before} {
		if c.is(lookUp(*row, c.name)) {
			return true
		}
	}
	return slices.ContainsFunc(e.Patch.Edits(), func(edit codec.Edit) bool {
		if edit.Op == codec.Truncate {
			return false
		}
		rest, inside := strings.CutPrefix(c.name, edit.Path+".")
		return edit.Path == c.name && c.is(edit.Value) || inside && c.is(lookUp(edit.Value.Document(), rest))
	})
}

// lookUp takes a column's name, or a dotted path in a document.
func lookUp(row codec.Row, name string) codec.Value {
	v := row.Get(name)
	if first, rest, dotted := strings.Cut(name, "."); dotted && v.Kind() == codec.KindAbsent {
		return lookUp(row.Get(first).Document(), rest)
	}
	return v
}

var oneColumn = codec.NewColumns(make([]codec.Column, 1))

// is compares numbers and instants by value, and the rest as they are printed.
func (c *condition) is(v codec.Value) bool {
	if v.Kind() == codec.KindAbsent {
		return false
	}
	c.seen.Store(true)
	switch v.Kind() {
	case codec.KindNull:
		return strings.EqualFold(c.value, "null")
	case codec.KindInt, codec.KindUint, codec.KindFloat, codec.KindDecimal:
		return oneColumn.Row([]codec.Value{v}).Equal(oneColumn.Row([]codec.Value{codec.DecimalValue([]byte(c.value))}))
	case codec.KindInstant:
		want, _, unreadable := parseTime(c.value, time.UTC)
		got, err := v.Time()
		return unreadable == nil && err == nil && got.Equal(want)
	case codec.KindBytes:
		digits := strings.ReplaceAll(strings.TrimPrefix(c.value, "0x"), "-", "") // as in a UUID
		return c.value == base64.StdEncoding.EncodeToString(v.Bytes()) || strings.EqualFold(digits, hex.EncodeToString(v.Bytes()))
	case codec.KindDocument:
		if id, err := v.Document().Get("$oid").Text(); err == nil {
			return strings.EqualFold(c.value, id)
		}
	}
	text, err := v.Text()
	return err == nil && text == c.value
}

// whereFilter is all the --where flags, of which each must hold. All partitions share it.
type whereFilter struct {
	reminder
	conditions []*condition
	matched    atomic.Bool

	keysMu sync.Mutex
	keys   []string // the names of the first key that was seen
}

func newWhereFilter(conditions []*condition, note func(string)) *whereFilter {
	f := &whereFilter{conditions: conditions}
	f.reminder = reminder{describe: f.unmatched, note: note}
	return f
}

func (f *whereFilter) wants(e *codec.Event) bool {
	wanted := true
	for _, c := range f.conditions { // every one, so that each sees its column
		wanted = c.holds(e) && wanted
	}
	if wanted {
		f.matched.Store(true)
	} else if !f.matched.Load() {
		f.start()
		f.keysMu.Lock()
		defer f.keysMu.Unlock()
		if f.keys == nil {
			for name := range e.Key.All() {
				f.keys = append(f.keys, fmt.Sprintf("%.*s", maxSeenRunes, name))
			}
		}
	}
	return wanted
}

// unmatched leaves the values out, since they are row data.
func (f *whereFilter) unmatched(matchedNothing string) string {
	if f.matched.Load() {
		return ""
	}
	text := "--where" + matchedNothing
	at := slices.IndexFunc(f.conditions, func(c *condition) bool { return !c.seen.Load() })
	if at < 0 {
		return text
	}
	text += fmt.Sprintf("; no event had a column named %q", f.conditions[at].name)
	f.keysMu.Lock()
	defer f.keysMu.Unlock()
	if f.keys != nil {
		text += fmt.Sprintf(", and the first key had %q", f.keys)
	}
	return text
}
