package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/consumer"
)

func letterFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "dead-letter", "", "append what cannot be handled to `file`")
}

// keepLetters sets cfg's dead-letter hook, if there is a path.
func keepLetters(c *console, cfg *consumer.Config, path string) error {
	if path == "" {
		return nil
	}
	if err := checkLetterFile(c, path); err != nil {
		return usagef("--dead-letter: %w", err)
	}
	cfg.DeadLetter = consumer.DeadLetterFile(path)
	return nil
}

// checkLetterFile fails now on what would otherwise fail at the first letter.
func checkLetterFile(c *console, path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	switch info, err := f.Stat(); {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file, so it cannot be synced")
	case isFile(c.output.file, path):
		return errors.New("it is standard output too; give it a file of its own")
	}
	return nil
}

// isFile reports whether path names f, which may be nil.
func isFile(f *os.File, path string) bool {
	open, openErr := f.Stat()
	named, err := os.Stat(path)
	return openErr == nil && err == nil && os.SameFile(open, named)
}
