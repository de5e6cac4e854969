package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

// delivery is where consume and replay put their events, and those that fail.
type delivery struct {
	printer
	command, letterFile string
	sourceURL           string
}

func (d *delivery) flags(cmd *cobra.Command, cfg *consumer.Config) {
	d.printer.flags(cmd)
	parsedFlag(cmd, &d.command, "exec", "command", "give each batch to this shell command", parseCommand)
	parsedFlag(cmd, &cfg.RetryFor, "retry-for", "duration", "to retry a failed --exec; 0 for no\nretries, or forever (default 30s)", parseRetryFor)
	parsedFlag(cmd, &cfg.CallTimeout, "exec-timeout", "duration", "kill an --exec that takes longer", parseDuration)
	letterFlag(cmd, &d.letterFile)
}

// useSource sets cfg.Source if there is a --source. Call done at the end of the run.
func (d *delivery) useSource(cfg *consumer.Config) (done func(), err error) {
	if strings.TrimSpace(d.sourceURL) == "" {
		return func() {}, nil
	}
	db, err := openSource(d.sourceURL, cfg.Format)
	if err != nil {
		return nil, err
	}
	cfg.Source = shownOnly{db, d.showsTable}
	return func() { _ = db.Close() }, nil // it was only read
}

// handler also sets cfg's dead-letter hook.
func (d *delivery) handler(cmd *cobra.Command, cfg *consumer.Config) (consumer.Handler, error) {
	if err := d.prepare(cfg); err != nil {
		return nil, err
	}
	for _, flag := range []string{"retry-for", "exec-timeout"} {
		if d.command == "" && cmd.Flags().Changed(flag) {
			return nil, usagef("--%s applies only to --exec", flag)
		}
	}
	if err := keepLetters(d.console, cfg, d.letterFile); err != nil {
		return nil, err
	}
	handler := durableLines(d.console, d.appendEvent)
	if d.command != "" {
		handler = execHandler(d.console, d.command, d.appendJSONLine)
	}
	if d.loaded != nil {
		handler = d.loaded.refusingRespelled(handler, cfg.Format.Name)
	}
	return handler, nil
}
