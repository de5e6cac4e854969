package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/source"
)

func loadFlags(cmd *cobra.Command, cfg *consumer.Config) {
	cmd.Flags().BoolVar(&cfg.ReloadOnLoss, "reload-on-loss", false, "after lost data, load each --table again")
	parsedFlag(cmd, &cfg.LoadRate, "load-rate", "rows", "the most that a load reads in a second", parseLoadRate)
}

// prepareLoads has cfg load the tables of --table from cfg.Source, if there are both.
// It must come before [tableChoice.prepareTables].
func prepareLoads(cmd *cobra.Command, cfg *consumer.Config, t *tableChoice) error {
	if cfg.Source == nil || len(t.tables) == 0 {
		switch {
		case cfg.ReloadOnLoss:
			return usagef("--reload-on-loss needs --source, and a --table for each table to load")
		case cmd.Flags().Changed("load-rate"):
			return usagef("--load-rate needs --source, and a --table for each table to load")
		}
		return nil
	}
	t.loaded = &loadedTables{}
	for _, pattern := range t.tables {
		text, name, err := wholeTableName(cfg.Source, strings.TrimSpace(pattern))
		if err != nil {
			return err
		}
		cfg.Tables, t.loaded.names = append(cfg.Tables, text), append(t.loaded.names, name)
	}
	// With ReloadOnLoss, every loss loads the listed tables again. AcceptDataLoss then adds only
	// consent for the tables that are not listed, and those are the ones that --table leaves out.
	cfg.AcceptDataLoss = cfg.AcceptDataLoss || cfg.ReloadOnLoss
	cfg.Start = cmp.Or(cfg.Start, consumer.Latest()) // which is that consent for a first start
	return nil
}

// wholeTableName reads a --table that is to be loaded. It refuses one that as a filter
// could match several tables, since all but one would be left out without a word.
func wholeTableName(db source.Source, pattern string) (text string, name codec.Name, err error) {
	const (
		cause = "with --source (or MILEPOST_SOURCE) each --table is loaded, so name it in full, as in shop.orders, or public.orders for PostgreSQL"
		other = "to filter without loading, give --source ''"
	)
	text, isLiteral := literalOf(pattern)
	if !isLiteral {
		return "", name, usagef(`--table %q is a pattern; %s. Put a \ before a *, ? or [ that is in the name; %s`, pattern, cause, other)
	}
	name, err = db.ParseName(text)
	switch {
	case !strings.Contains(text, "."), err == nil && name.Table == strings.Trim(text, "`\""):
		return "", name, usagef("--table %q is only a part of a name; %s; %s", pattern, cause, other)
	case err != nil:
		return "", name, usagef("--table %q: %w", pattern, err)
	}
	return text, name, nil
}

// literalOf returns the one text that a pattern matches, or false if it has a wildcard.
func literalOf(pattern string) (string, bool) {
	var text []byte
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '*', c == '?', c == '[':
			return "", false
		case c == '\\' && i+1 < len(pattern):
			i++
		}
		text = append(text, pattern[i])
	}
	return string(text), true
}

// writingOps are the ops that write a row, and so give it a load's id. A sweep
// would delete rows that the source still has, if its reader had missed any of them.
var writingOps = []string{"insert", "update", "replace", "snapshot"}

// allowsSweep reports whether the filters show every write of the tables that they show.
func (p *printer) allowsSweep() bool {
	return p.where == nil && !slices.ContainsFunc(writingOps, func(op string) bool { return !p.wantsOp(op) })
}

// checkLoadOps refuses an --op that would show a part of a load. A source may cause
// a load even with no --table, after a DDL that a look-up has run ahead of.
func (p *printer) checkLoadOps() error {
	showsLoads := p.loaded != nil || p.wantsOp(codec.Snapshot.String()) || p.wantsOp(codec.LoadEnd.String())
	if showsLoads && !p.allowsSweep() {
		return usagef("--op leaves out rows that a load needs, so the sweep at its load-end would delete them; include all of %s", strings.Join(writingOps, ","))
	}
	return nil
}
