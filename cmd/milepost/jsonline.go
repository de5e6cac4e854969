package main

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// appendJSON appends an event as one JSON object, without the members that do not apply.
func appendJSON(dst []byte, e *codec.Event, topic bool) []byte {
	dst = append(append(append(dst, `{"op":"`...), e.Op.String()...), '"')
	dst = appendName(dst, e.Table)
	dst = appendRow(dst, `,"key":`, &e.Key)
	dst = appendRow(dst, `,"oldKey":`, &e.OldKey)
	dst = appendRow(dst, `,"before":`, &e.Before)
	dst = appendRow(dst, `,"after":`, &e.After)
	if e.Patch != nil {
		dst = e.Patch.AppendJSON(append(dst, `,"patch":`...))
	}
	if e.DDL != nil {
		dst = appendDDL(append(dst, `,"ddl":`...), e.DDL)
	}
	if m := e.Message; m != nil {
		dst = appendQuoted(append(dst, `,"message":{"prefix":`...), m.Prefix)
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"content":"`...), m.Content), `"}`...)
	}
	if e.Op == codec.Unknown {
		dst = codec.BytesValue(e.Raw).AppendJSON(append(dst, `,"raw":`...))
	}
	if e.Source != (codec.Source{}) {
		dst = appendSource(append(dst, `,"source":`...), &e.Source)
	}
	for _, f := range flagNames {
		if e.Flags.Has(f.flag) {
			dst = append(append(append(dst, `,"`...), f.name...), `":true`...)
		}
	}
	if topic {
		dst = appendText(dst, `,"topic":`, e.Pos.Topic)
	}
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(e.Pos.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), e.Pos.Offset, 10)
	if e.Pos.Index != 0 {
		dst = strconv.AppendInt(append(dst, `,"index":`...), int64(e.Pos.Index), 10)
	}
	return append(dst, '}')
}

var flagNames = [...]struct {
	flag codec.Flags
	name string
}{{codec.Oversized, "oversized"}, {codec.KeyOnly, "keyOnly"}, {codec.Repeat, "repeat"}, {codec.IfMissing, "ifMissing"}}

func appendRow(dst []byte, member string, r *codec.Row) []byte {
	if r.IsZero() {
		return dst
	}
	return r.AppendJSON(append(dst, member...))
}

func appendText(dst []byte, member, text string) []byte {
	if text == "" {
		return dst
	}
	dst = appendQuoted(append(dst, member...), text)
	return dst
}

func appendName(dst []byte, n codec.Name) []byte {
	return appendText(appendText(appendText(dst, `,"db":`, n.Database), `,"schema":`, n.Schema), `,"table":`, n.Table)
}

// braced makes an object of the members from start on, each of which begins with a comma.
func braced(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}

func appendSource(dst []byte, s *codec.Source) []byte {
	start := len(dst)
	if !s.Time.IsZero() {
		dst = append(s.Time.AppendFormat(append(dst, `,"time":"`...), time.RFC3339Nano), '"')
	}
	dst = appendText(appendText(appendText(dst, `,"txn":`, s.Txn), `,"shard":`, s.Shard), `,"position":`, s.Position)
	if s.Sequence != 0 {
		dst = strconv.AppendUint(append(dst, `,"sequence":`...), s.Sequence, 10)
	}
	return braced(appendText(dst, `,"location":`, s.Location), start)
}

func appendDDL(dst []byte, c *ddl.Change) []byte {
	start := len(dst)
	dst = appendTo(appendText(appendText(dst, `,"kind":`, string(c.Kind)), `,"sql":`, c.SQL), c.To)
	if c.ReplacesTo {
		dst = append(dst, `,"replacesTo":true`...)
	}
	dst = appendList(dst, `,"more":`, c.More, func(dst []byte, t ddl.Target) []byte {
		return braced(appendTo(appendName(dst, t.Object), t.To), len(dst))
	})
	dst = appendList(dst, `,"indexes":`, c.Indexes, func(dst []byte, x ddl.Index) []byte {
		return braced(appendMembers(appendMembers(appendText(dst, `,"name":`, x.Name), `,"key":`, x.Keys), `,"options":`, x.Options), len(dst))
	})
	dst = appendList(dst, `,"newColumns":`, c.NewColumns, appendQuoted)
	if dst = appendMembers(dst, `,"options":`, c.Options); c.Raw != nil {
		dst = codec.BytesValue(c.Raw).AppendJSON(append(dst, `,"raw":`...))
	}
	return braced(dst, start)
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it replaces what is not UTF-8
	return dst
}

func appendTo(dst []byte, to codec.Name) []byte {
	if to == (codec.Name{}) {
		return dst
	}
	dst = append(dst, `,"to":`...)
	return braced(appendName(dst, to), len(dst))
}

func appendList[T any](dst []byte, member string, list []T, appendItem func([]byte, T) []byte) []byte {
	if len(list) == 0 {
		return dst
	}
	dst = append(append(dst, member...), '[')
	for _, item := range list {
		dst = append(appendItem(dst, item), ',')
	}
	return append(dst[:len(dst)-1], ']')
}

func appendMembers(dst []byte, member string, members ddl.Members) []byte {
	if len(members) == 0 {
		return dst
	}
	var object []byte
	for _, m := range members {
		object = append(append(appendQuoted(append(object, ','), m.Name), ':'), m.Value...)
	}
	return codec.Document(braced(object, 0)).AppendJSON(append(dst, member...))
}

// printableJSON escapes what JSON allows in a string and a terminal may act on.
func printableJSON(line []byte) string {
	var b strings.Builder
	for _, r := range string(line) {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
