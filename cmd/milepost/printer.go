package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// printer writes the events that pass its filters.
type printer struct {
	tableChoice
	console    *console
	ops        []string
	conditions []*condition
	where      *whereFilter // of conditions, once prepared; nil if there are none
	json       bool
	topics     bool // there are several, so each line names its own
}

var opNames = []string{"insert", "update", "replace", "delete", "snapshot", "load-end", "ddl", "message", "unknown"}

func (p *printer) flags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&p.tables, "table", nil, "only tables like `pattern`, such as shop.*")
	cmd.Flags().StringSliceVar(&p.ops, "op", nil, "only these `ops`, such as insert,delete")
	cmd.Flags().BoolVar(&p.json, "json", false, "print JSON Lines on a terminal too")
	complete(cmd, "op", opNames...)
}

func (p *printer) whereFlag(cmd *cobra.Command) {
	parsedFlag(cmd, &p.conditions, "where", "column=value", "only events whose key or row has that", func(text string) ([]*condition, error) {
		c, err := parseCondition(text)
		return append(p.conditions, c), err
	})
}

func (p *printer) prepare(cfg *consumer.Config) (err error) {
	p.topics = len(cfg.Topics) > 1 || cfg.TopicPattern != ""
	for i, op := range p.ops {
		if p.ops[i], err = oneOf(opNames...)(strings.TrimSpace(op)); err != nil {
			return usagef("--op %q: %w", op, err)
		}
	}
	if len(p.conditions) > 0 {
		p.where = newWhereFilter(p.conditions, p.console.warn)
	}
	return p.prepareTables(p.console)
}

// finishFilters names those that have matched nothing, at the end of a run.
func (p *printer) finishFilters(failure error) {
	p.finishTables(failure)
	if p.where != nil {
		p.where.finish(failure)
	}
}

// wants asks --table first, so that it sees every table whatever --op leaves out.
func (p *printer) wants(e *codec.Event) bool {
	switch {
	case !p.wantsTable(e):
		return false
	case e.Op == codec.LoadEnd: // it goes with its rows, whether or not --op names it
		return p.allowsSweep()
	}
	return p.wantsOp(e.Op.String()) && (p.where == nil || p.where.wants(e))
}

func (p *printer) wantsOp(op string) bool { return len(p.ops) == 0 || slices.Contains(p.ops, op) }

// appendEvent appends e's line in the form that suits standard output.
func (p *printer) appendEvent(dst []byte, e *codec.Event) []byte {
	switch {
	case !p.console.out.terminal:
		return p.appendJSONLine(dst, e)
	case !p.wants(e):
		return dst
	case p.json:
		return append(dst, printableJSON(appendJSON(nil, e, p.topics))+"\n"...)
	}
	return append(dst, readable(p.console.out, e, p.topics)+"\n"...)
}

// appendJSONLine appends e's line for a program to read.
func (p *printer) appendJSONLine(dst []byte, e *codec.Event) []byte {
	if !p.wants(e) {
		return dst
	}
	return append(appendJSON(dst, e, p.topics), '\n')
}
