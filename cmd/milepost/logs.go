package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// consoleLog is a [slog.Handler] that reports what a mirror logs, as plain lines. It leaves
// out the consumer's notices, which [console.notice] has already been given.
type consoleLog struct {
	console *console
	attrs   []slog.Attr
}

func (consoleLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h consoleLog) Handle(_ context.Context, r slog.Record) error {
	attrs := slices.AppendSeq(slices.Clone(h.attrs), r.Attrs)
	parts := []string{r.Message}
	for _, a := range attrs {
		if a.Key == "notice" {
			return nil
		}
		parts = append(parts, a.Key+": "+a.Value.Resolve().String())
	}
	if text := strings.Join(parts, "; "); r.Level >= slog.LevelWarn {
		h.console.report("warning", yellow, text)
	} else {
		h.console.report("note", faint, text)
	}
	return nil
}

func (h consoleLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return consoleLog{h.console, slices.Concat(h.attrs, attrs)}
}

func (h consoleLog) WithGroup(string) slog.Handler { return h }
