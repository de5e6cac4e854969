package main

import (
	"errors"
	"os"
)

// tornLineNote says why the first new line in f needs a newline before it, or is empty
// if it needs none. A full disk or a kill can leave half a line at a file's end, and
// an event that was joined to it would be committed, yet on no line that parses.
//
// The half line is never cut off, since another program may have written it.
func tornLineNote(f *os.File) string {
	switch last, err := lastByte(f); {
	case err != nil: // an empty line does less harm than a joined one
		return "cannot read standard output's file to see if its last line is whole, so a newline was added; that may leave an empty line"
	case last != '\n':
		return "the last line of standard output's file has no newline, and was probably cut short; it is kept, and new lines begin below it"
	}
	return ""
}

// lastByte gives a newline for an empty file.
func lastByte(f *os.File) (byte, error) {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return '\n', err
	}
	var last [1]byte
	if _, err := f.ReadAt(last[:], info.Size()-1); err == nil {
		return last[0], nil
	}

	// A shell opens the file for writing only, so open it again.
	path, err := pathOf(f)
	if err != nil {
		return 0, err
	}
	again, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = again.Close() }()
	if other, err := again.Stat(); err != nil || !os.SameFile(info, other) {
		return 0, errors.New("the file was replaced")
	}
	_, err = again.ReadAt(last[:], info.Size()-1)
	return last[0], err
}
