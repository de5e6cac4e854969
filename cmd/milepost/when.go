package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

// when is the value of --from, --until or --to.
type when struct {
	start consumer.Start
	place *place // in start's stead, until the topic is known
	local string // says how a time with no zone was read
}

const timeForms = "a time ago such as -2h or -1d12h, a local time such as '2026-05-01 08:30', or an RFC 3339 time such as 2026-05-01T08:30:00Z"

var errNoWhen = errors.New("want earliest, latest, " + timeForms)

func parseWhen(text string) (when, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return when{start: consumer.Earliest()}, nil
	case "latest":
		return when{start: consumer.Latest()}, nil
	}
	if strings.Contains(text, "@") {
		return when{}, fmt.Errorf("an offset is only for tail and capture, since a group moves only to a checkpoint; %w", errNoWhen)
	}
	if ago, ok := strings.CutPrefix(text, "-"); ok {
		if d, err := parseDuration(ago); err == nil {
			return when{start: consumer.At(time.Now().Add(-d))}, nil
		}
	}
	t, isLocal, err := parseTime(text, time.Local)
	w := when{start: consumer.At(t)}
	if isLocal {
		w.local = fmt.Sprintf("%s is read in the local zone, as %s (%s)", text, t.Format(time.RFC3339), t.Format("MST"))
	}
	return w, err
}

// parseGroupWhen also accepts resume, which means nothing without a group's commits.
func parseGroupWhen(text string) (when, error) {
	if strings.Contains(text, "://") { // an easy slip beside --to URL
		return when{}, errors.New("it is a place in the log; the database's URL goes with --source")
	}
	if strings.EqualFold(text, "resume") {
		return when{start: consumer.ResumeOnly()}, nil
	}
	w, err := parseWhen(text)
	if errors.Is(err, errNoWhen) {
		err = fmt.Errorf("%w; or resume", err)
	}
	return w, err
}

// parseTailWhen also accepts a place. It explains resume, which may have been exported for consume.
func parseTailWhen(text string) (when, error) {
	if strings.Contains(text, "@") {
		p, err := parsePlace(text)
		return when{place: p}, err
	}
	w, err := parseWhen(text)
	switch {
	case strings.EqualFold(text, "resume"):
		err = fmt.Errorf("resume is only for consume, as this command has no commits to resume from; %w", err)
	case errors.Is(err, errNoWhen):
		err = fmt.Errorf("%w; or partition@offset", err)
	}
	return w, err
}

// resolve returns the flag's place in these topics, and echoes a local time.
func (w when) resolve(c *console, flag string, cfg *consumer.Config) (consumer.Start, error) {
	if w.local != "" {
		c.report("note", faint, flag+" "+w.local)
	}
	if w.place == nil {
		return w.start, nil
	}
	p, err := w.place.partitionIn(flag, cfg)
	return consumer.AtOffset(p, w.place.offset), err
}

// typedTime matches a date, and perhaps a time and a zone.
var typedTime = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:T|\s+)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$`)

// parseTime reads a time as people type one. One that names no zone is in local.
func parseTime(text string, local *time.Location) (t time.Time, isLocal bool, err error) {
	m := typedTime.FindStringSubmatch(strings.ToUpper(text))
	if m == nil {
		return t, false, errNoWhen
	}
	wall, zone := fmt.Sprintf("%s-%s-%s %s%s", m[1], m[2], m[3], cmp.Or(m[4], "0:00"), cmp.Or(m[5], ":00")), m[6]
	const layout = "2006-1-2 15:04:05"
	if t, err = time.Parse(layout, wall); err != nil {
		return t, false, errors.New("there is no such date or time; a date is year, month, day")
	}
	switch {
	case zone == "":
		t, err = inZone(t, local)
		return t, true, err
	case zone[0] == '+' || zone[0] == '-':
		if t, err = time.Parse(layout+" -0700", wall+" "+(strings.Replace(zone, ":", "", 1) + "00")[:5]); err != nil {
			return t, false, errors.New("there is no such zone")
		}
	}
	return t, false, nil
}

// inZone returns the one instant at which the zone's clocks read as wall does in UTC.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found time.Time
	for _, near := range [...]time.Duration{-36 * time.Hour, 36 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		switch _, actual := t.Zone(); {
		case actual != offset:
		case found.IsZero() || found.Equal(t):
			found = t
		default:
			return t, fmt.Errorf("the local clocks read that twice, as they were put back; add %s or %s", found.Format("-07:00"), t.Format("-07:00"))
		}
	}
	if found.IsZero() {
		return found, errors.New("the local clocks never read that, as they were put forward; add a zone such as Z or +08:00")
	}
	return found, nil
}

// place is a record's, as in 2@37 or orders/2@37.
type place struct {
	partition consumer.Partition // its topic may be left out
	offset    int64
}

var typedPlace = regexp.MustCompile(`^(?:([\w.-]+)/)?(\d{1,9})\s*@\s*(\d{1,18})$`)

func parsePlace(text string) (*place, error) {
	m := typedPlace.FindStringSubmatch(text)
	if m == nil {
		return nil, errors.New("want partition@offset, such as 2@37, or topic/partition@offset")
	}
	id, _ := strconv.ParseInt(m[2], 10, 32) // both have few enough digits
	offset, _ := strconv.ParseInt(m[3], 10, 64)
	return &place{consumer.Partition{Topic: m[1], ID: int32(id)}, offset}, nil
}

// partitionIn supplies the topic, where there is only one.
func (p *place) partitionIn(flag string, cfg *consumer.Config) (consumer.Partition, error) {
	partition := p.partition
	switch {
	case partition.Topic != "":
	case len(cfg.Topics) == 1 && cfg.TopicPattern == "":
		partition.Topic = strings.TrimSpace(cfg.Topics[0])
	default:
		return partition, usagef("%s needs to know the topic; give one --topic, or write it as TOPIC/%d@%d", flag, partition.ID, p.offset)
	}
	return partition, nil
}

// noArguments explains a time that the shell has split from its date.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && typedTime.MatchString("2000-01-01 "+args[0]) {
		return fmt.Errorf("%q stands alone; put a date and its time in quotes, as in '2026-05-01 %s'", args[0], args[0])
	}
	if len(args) > 0 && strings.Contains(args[0], "://") {
		return fmt.Errorf("a URL stands alone, and %s takes no arguments; put its flag before it", cmd.Name())
	}
	return cobra.NoArgs(cmd, args)
}
