package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/milepost-cdc/milepost/consumer"
)

func variableFor(flag string) string {
	return "MILEPOST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// inherited returns the value that f takes from its variable, or "" if it takes none.
func inherited(f *pflag.Flag) string {
	// Consent to a seek is given each time.
	if f.Changed || hasNoEffect(f) || f.Name == "yes" || f.Name == "help" {
		return ""
	}
	value := strings.TrimSpace(os.Getenv(variableFor(f.Name)))
	// The --to of seek is a time, and it shares its variable with that of mirror.
	if f.Name == "to" && f.Value.Type() == "when" && looksLikeDatabase(value) {
		return ""
	}
	return value
}

// applyEnvironment sets each flag that the command line left out from its variable.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		value := inherited(f)
		if value == "" {
			return
		}
		if bad := f.Value.Set(value); bad != nil {
			if f.Value.Type() == "bool" {
				bad = errors.New("want true or false")
			}
			err = fmt.Errorf("%s: %w. The value comes from the environment: unset the variable, or override it with --%s", variableFor(f.Name), bad, f.Name)
		}
	})
	return err
}

// noteInherited names each variable that lets a command go past something that it has not handled, or that is in doubt.
// It may have been exported for another command, and forgotten. Handled is what the command does with events, such as "printed".
func noteInherited(c *console, flags *pflag.FlagSet, cfg consumer.Config, loads bool, handled string) {
	unhandled := "without being " + handled
	leftOut := "other events are committed " + unhandled
	tableEffect, sourceEffect := leftOut, "changes that lack their whole row get it from that database"
	if loads {
		tableEffect, sourceEffect = "those are loaded from --source, and "+leftOut, "each --table is loaded from that database, and changes get their whole rows from it"
	}
	mongoDB := cfg.Format.Name == "dts-mongodb" // other formats ignore its variables
	for _, setting := range []struct {
		flag    string
		applies bool // false where the value changes nothing, as "false" does
		effect  string
	}{
		{"accept-data-loss", cfg.AcceptDataLoss, "lost data does not stop the run"},
		{"accept-unknown", cfg.AcceptUnknown, "unknown records do not stop the run, and are committed"},
		{"heartbeat-when", true, "unknown records that match are committed " + unhandled},
		{"checkpoint-when", mongoDB, "records that match are committed as checkpoints, " + unhandled},
		{"scope", mongoDB, "a drop or a rename of anything else raises no warning"},
		{"from", cfg.Start != consumer.ResumeOnly(), "a partition with no commit begins there"},
		{"source", true, sourceEffect},
		{"reload-on-loss", cfg.ReloadOnLoss, "lost data leads to a new load, and does not stop the run"},
		{"table", true, tableEffect},
		{"op", true, leftOut},
		{"drop-repeats", cfg.DropRepeats, "events flagged as repeats are committed " + unhandled},
		{"dead-letter", true, "what cannot be handled is kept there, and committed"},
		{"exec", true, "events go to that command instead of being printed, and are committed when it exits with 0"},
	} {
		if setting.applies {
			noteVariable(c, flags, setting.flag, setting.effect)
		}
	}
}

// noteVariable says what a flag does, if the command has it and takes it from the environment.
func noteVariable(c *console, flags *pflag.FlagSet, flag, effect string) {
	f := flags.Lookup(flag)
	if f == nil || inherited(f) == "" {
		return
	}
	given := "--" + flag
	if !holdsSecret(variableFor(flag)) && flag != "exec" { // a command line may hold a password too
		given += "=" + inherited(f)
	}
	c.report("note", faint, fmt.Sprintf("%s in the environment sets %s, so %s", variableFor(flag), given, effect))
}
