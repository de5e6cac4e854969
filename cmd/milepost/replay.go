package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec/capture"
	"github.com/milepost-cdc/milepost/consumer"
)

func replayCommand(c *console) *cobra.Command {
	var s settings
	d := delivery{printer: printer{console: c}}
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Deliver the dead letters in a file again, with no broker",
		Long: `Deliver the events of a file from --dead-letter, as consume would: printed, or
given to --exec. Each letter comes once, and of a record with several events
only the one that failed. Exit 0 means that the whole file was handled.

A letter is older than what has been delivered since. Whatever applies it must
compare its "version", or, as always for a patch, read the row from the source.
--source does that for each change that lacks its whole row. It loads nothing.`,
		Example: `  mv dead.jsonl replaying.jsonl
  milepost replay --format debezium --exec ./index.sh replaying.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("replay wants one file")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := s.formatted(cmd, c)
			if err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			if isFile(file, d.letterFile) {
				return usagef("--dead-letter is the file that is being replayed; name another, for what fails again")
			}
			closeSource, err := d.useSource(&cfg)
			if err != nil {
				return err
			}
			defer closeSource()
			handler, err := d.handler(cmd, &cfg)
			if err != nil {
				return err
			}
			noteInherited(c, cmd.Flags(), cfg, false, "printed")
			d.topics = true
			err = consumer.Replay(cmd.Context(), cfg, file, handler)
			switch d.finishFilters(err); {
			case err != nil && cmd.Context().Err() != nil:
				return errors.New("a signal stopped the replay before the end of the file")
			case errors.Is(err, capture.ErrNotRecord):
				return fmt.Errorf("%w; give a file from --dead-letter or 'milepost capture'", err)
			}
			return err
		},
	}
	s.format.flags(cmd)
	s.lossFlag(cmd)
	s.unknownFlags(cmd, "deliver unknown records")
	d.flags(cmd, &s.cfg)
	sourceFlag(cmd, &d.sourceURL, "`URL` of the database, to complete rows")
	return cmd
}
