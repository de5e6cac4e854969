package main

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// Topics and Avro schemas allow few characters in a name, so producers respell the others. Two tables can then have one
// name in the stream, so a change cannot be put down to the listed table. Nor can it be left out, as it may be that table's.

// maySpell reports whether sent is name, or what a producer may make of it: with _ for
// any character but A-Z, a-z and 0-9, and with _ before a leading digit or in its place.
func maySpell(sent, name string) bool {
	if rest, ok := strings.CutPrefix(sent, "_"); ok && name != "" && isDigit(rune(name[0])) {
		return maySpellCharacters(rest, name, false) || maySpellCharacters(rest, name, true) ||
			maySpellCharacters(rest, name[1:], false) || maySpellCharacters(rest, name[1:], true)
	}
	return maySpellCharacters(sent, name, false) || maySpellCharacters(sent, name, true)
}

// maySpellCharacters compares each character. A producer written in Java counts in UTF-16, and so puts two _ for an emoji.
func maySpellCharacters(sent, name string, inUTF16 bool) bool {
	for _, r := range name {
		rest, ok := strings.CutPrefix(sent, string(r))
		if !ok && !isAlphanumeric(r) {
			replacement := "_"
			if inUTF16 && utf16.RuneLen(r) == 2 {
				replacement = "__"
			}
			rest, ok = strings.CutPrefix(sent, replacement)
		}
		if !ok {
			return false
		}
		sent = rest
	}
	return sent == ""
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isAlphanumeric(r rune) bool { return isDigit(r) || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// respellsRows reports whether a format may name the table of any row after a topic or an Avro schema.
func respellsRows(format string) bool { return format == "debezium-flat" || format == "ticdc-avro" }

// mayBeRespelled reports whether e's table may be named after a topic or an Avro schema. Other events have the real name.
func mayBeRespelled(e *codec.Event, format string) bool {
	switch format {
	case "debezium", "debezium-avro", "ticdc-debezium": // an envelope has the real name, but a tombstone has no envelope
		return e.Op == codec.Delete && e.Source.Time.IsZero()
	}
	return respellsRows(format) && e.DDL == nil
}

// checkSpelling fails on a name that would be left out, though it may be that of a listed table. Its error reads on from "the change".
func (t *loadedTables) checkSpelling(n codec.Name, format string) error {
	if n.Table == "" || t.wants(n) {
		return nil
	}
	for _, listed := range t.names {
		if standsFor(n, listed, maySpell) {
			return fmt.Errorf("is of %s, which is how --format %s may spell %s, so leaving it out could lose a change of that table. "+
				"If they are one table, rename it or have the producer send its real name, or give --source '' and the stream's spelling to filter without loading. "+
				"If they are two, add the other to --table", shortName(n), format, shortName(listed))
		}
	}
	return nil
}

// refusingRespelled returns a handler that ends the run, with nothing committed past it, at a change that fails
// [loadedTables.checkSpelling]. As that is a sink's own error, it is not retried and makes no dead letter.
func (t *loadedTables) refusingRespelled(handler consumer.Handler, format string) consumer.Handler {
	return func(ctx context.Context, p consumer.Partition) (consumer.Sink, error) {
		sink, err := handler(ctx, p)
		if err != nil {
			return nil, err
		}
		return spellingSink{sink, t, format}, nil
	}
}

type spellingSink struct {
	consumer.Sink
	tables *loadedTables
	format string
}

func (s spellingSink) Write(ctx context.Context, events []codec.Event) error {
	for i := range events {
		if e := &events[i]; mayBeRespelled(e, s.format) {
			if err := s.tables.checkSpelling(e.Table, s.format); err != nil {
				return fmt.Errorf("the change at offset %d %w", e.Pos.Offset, err)
			}
		}
	}
	return s.Sink.Write(ctx, events)
}
