package consumer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/capture"
)

// Letter is what [Config.DeadLetter] receives.
type Letter struct {
	// Record is the Kafka record. For an event that spanned several it is the last.
	Record codec.Record
	// Parts are the other records that Event is decoded from: the earlier parts
	// of a split message, or the record that held its table's schema.
	Parts []codec.Record
	// Event is the event that the handler failed on, or that is not understood. It is
	// nil for a record that could not be decoded.
	Event *codec.Event
	Err   error
}

// DeadLetterFile returns a [Config.DeadLetter] hook that appends each letter to a
// capture file, and syncs it. [Replay] delivers them later.
//
// The file holds row data, so it is created for its owner alone. It is opened anew for each
// letter, so it can be renamed away while the consumer runs. Give each process a file of its own.
func DeadLetterFile(path string) func(context.Context, Letter) error {
	var mu sync.Mutex
	return func(_ context.Context, l Letter) error {
		lines := l.lines()
		mu.Lock()
		defer mu.Unlock()
		return appendSynced(path, lines)
	}
}

func (l Letter) lines() (text []byte) {
	for _, part := range l.Parts {
		text = append(capture.Append(text, capture.Line{Record: part, Letter: &capture.Letter{Part: true}}), '\n')
	}
	letter := &capture.Letter{Parts: len(l.Parts), Cause: fmt.Sprint(l.Err)}
	// A record that is not understood may prove to be many events, under another format.
	if e := l.Event; e != nil && (e.Op != codec.Unknown || e.Pos.Index > 0) {
		letter.Index, letter.Table = &e.Pos.Index, [3]string{e.Table.Database, e.Table.Schema, e.Table.Table}
	}
	return append(capture.Append(text, capture.Line{Record: l.Record, Letter: letter}), '\n')
}

// appendSynced returns once the lines, and the file's name, are on disk.
func appendSynced(path string, lines []byte) (err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot keep a letter", path)
	}
	if info.Size() > 0 { // a crash may have left half a line, which must not swallow this one
		var last [1]byte
		if _, err := f.ReadAt(last[:], info.Size()-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	if _, err := f.Write(lines); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(path))
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" { // it cannot open one for that
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// deadLetter gives a letter of p to the hook, and reports that.
func (n *notifier) deadLetter(ctx context.Context, p Partition, l Letter) error {
	if err := guard(func() error { return n.cfg.DeadLetter(ctx, l) }); err != nil {
		return fmt.Errorf("the dead-letter hook failed on offset %d: %w", l.Record.Offset, err)
	}
	what := "could not be decoded"
	switch {
	case errors.Is(l.Err, ErrUnknownRecord):
		what = "is not understood"
	case l.Event != nil:
		what = "kept failing in the handler"
	}
	notice := p.notice(DeadLettered, l.Record.Offset, fmt.Sprintf("offset %d %s, and went to the dead-letter hook", l.Record.Offset, what))
	notice.Err = l.Err
	n.raise(notice)
	return nil
}
