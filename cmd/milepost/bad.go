package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

// badRecords is --skip-bad, for the commands that commit nothing.
type badRecords struct {
	console *console
	skip    bool
	count   atomic.Int64
}

func (b *badRecords) flag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&b.skip, "skip-bad", false, "report an undecodable record, and go on")
}

func (b *badRecords) report(err error) {
	b.count.Add(1)
	b.console.report("bad-record", red, err.Error())
}

// takeFrom has a Tail give its undecodable records to b.
func (b *badRecords) takeFrom(cfg *consumer.Config) {
	if !b.skip {
		return
	}
	cfg.DeadLetter = func(_ context.Context, l consumer.Letter) error {
		b.report(&consumer.DecodeError{Record: l.Record, Err: l.Err})
		return nil
	}
	cfg.OnNotice = func(n consumer.Notice) {
		if n.Kind != consumer.DeadLettered {
			b.console.notice(n)
		}
	}
}

// outcome makes a failure of a run that ended well but for its bad records.
func (b *badRecords) outcome(err error) error {
	if n := b.count.Load(); n > 0 && (err == nil || errors.Is(err, context.Canceled) && exitCode(err) == exitFailed) {
		return fmt.Errorf("records that could not be decoded, and were left out: %d", n)
	}
	return err
}

// badRecordOf returns the place of the record that ended a run, or "". A whole
// batch that cannot be opened has none, since nothing can pass over it.
func badRecordOf(err error) string {
	bad, ok := errors.AsType[*consumer.DecodeError](err)
	if !ok || bad.Record.Key == nil && bad.Record.Value == nil {
		return ""
	}
	return codec.Position{Topic: bad.Record.Topic, Partition: bad.Record.Partition, Offset: bad.Record.Offset}.String()
}

// withRemedies adds the ways on to the error of a group that has met a bad record.
func withRemedies(err error) error {
	place := badRecordOf(err)
	if place == "" {
		return err
	}
	it := "it"
	if held, ok := errors.AsType[*codec.HeldError](err); ok {
		it = fmt.Sprintf("it and the %d records that fail with it", len(held.Records))
	}
	return fmt.Errorf("%w. To see what follows it, use 'milepost tail --skip-bad --from %s'. "+
		"To go on, keep %s with --dead-letter FILE, or give that up with 'milepost seek --skip %[2]s'", err, place, it)
}

// badRecordError is the fault of one record in a file, which the next need not share.
type badRecordError struct{ error }

func (e badRecordError) Unwrap() error { return e.error }

// badRecord marks err, unless it is nil or the fault of a schema registry.
func badRecord(err error) error {
	if err == nil || errors.Is(err, codec.ErrUnavailable) {
		return err
	}
	return badRecordError{err}
}
