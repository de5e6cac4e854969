package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// parsed is a flag whose text a function reads.
type parsed struct {
	kind, text string
	set        func(string) error
}

func (p *parsed) Type() string   { return p.kind }
func (p *parsed) String() string { return p.text }

func (p *parsed) Set(text string) error {
	p.text = strings.TrimSpace(text)
	return p.set(p.text)
}

func parsedFlag[T any](cmd *cobra.Command, into *T, name, kind, usage string, parse func(string) (T, error)) {
	cmd.Flags().Var(&parsed{kind: kind, set: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}, name, usage)
}

// complete offers a flag's values to the shell.
func complete(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // fails only on a wrong name
}

// flagError lists the flags that there are, after one that there is not.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
		return err
	case unknown.GetSpecifiedName() == "password":
		return errors.New("there is no --password, since others can read a command line; use MILEPOST_PASSWORD or --password-file")
	case unknown.GetSpecifiedName() == "token":
		return errors.New("there is no --token, since others can read a command line; use --token-file or --token-command")
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, "--"+f.Name)
		}
	})
	return fmt.Errorf("%w; %s accepts %s", err, cmd.Name(), strings.Join(names, ", "))
}

// flagFor names the flag behind a field of consumer.Config.
func flagFor(field string) string {
	return cmp.Or(map[string]string{
		"Brokers": "--brokers", "Topics": "--topic", "Group": "--group", "Format": "--format", "User": "--user",
		"Password": "MILEPOST_PASSWORD (or --password-file)", "Mechanism": "--mechanism", "CheckpointEvery": "--checkpoint-every",
		"AlignDDL": "--align-ddl", "SessionTimeout": "--session-timeout", "Retention.Age": "--retention",
		"Retention.Tombstones": "--tombstone-retention", "RetryFor": "--retry-for", "CallTimeout": "--exec-timeout",
		"TopicPattern": "--topic-pattern", "InstanceID": "--instance-id", "Token": "--token-file (or --token-command)", "Start": "--from", "Until": "--until",
		"Source": "--source", "Tables": "--table", "ReloadOnLoss": "--reload-on-loss", "LoadRate": "--load-rate",
		"WholeTransactions": "--whole-transactions",
	}[field], field)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if days, rest, ok := strings.Cut(text, "d"); ok && !strings.ContainsAny(rest, "+-") {
		n, notDays := strconv.ParseUint(days, 10, 16)
		d, err = time.ParseDuration(cmp.Or(rest, "0"))
		d, err = d+time.Duration(n)*24*time.Hour, cmp.Or(notDays, err)
	}
	if err != nil || d <= 0 {
		return 0, errors.New("want a duration with its unit, such as 500ms, 5s, 10m, 24h, 7d or 1d12h")
	}
	return d, nil
}

var sizeUnits = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}

func parseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	if n *= sizeUnits[strings.ToLower(strings.TrimSpace(unit))]; err != nil || n < 1 || n > 1<<62 {
		return 0, errors.New("want a size such as 1048576, 64MiB or 500GB")
	}
	return int64(n), nil
}

func parseZone(text string) (*time.Location, error) {
	if t, err := time.Parse("Z07:00", text); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(text, offset), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, errors.New("want a zone such as Asia/Shanghai, UTC or +08:00")
	}
	return zone, nil
}

// oneOf returns a parser that accepts these words, in any letter case.
func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, text) }); i >= 0 {
			return words[i], nil
		}
		return "", errors.New("want one of " + strings.Join(words, ", "))
	}
}

// sharedFlags are those that a script may pass to every command.
var sharedFlags = []string{
	"group", "until-end", "checkpoint-every", "retention", "tombstone-retention", "session-timeout",
	"accept-data-loss", "accept-unknown", "heartbeat-when", "align-ddl", "metrics-addr",
}

const noEffect = "no-effect"

// flagNamesOf returns the names of all of a command's flags.
func flagNamesOf(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// tolerate lets cmd take these flags of full, where they mean nothing to it.
func tolerate(cmd, full *cobra.Command, names []string) {
	for _, name := range names {
		if cmd.Flags().Lookup(name) == nil {
			f := *full.Flags().Lookup(name)
			f.Hidden, f.Annotations = true, map[string][]string{noEffect: nil}
			cmd.Flags().AddFlag(&f)
		}
	}
}

func hasNoEffect(f *pflag.Flag) bool {
	_, ok := f.Annotations[noEffect]
	return ok
}
