package codectest

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
)

// checkEvent uses e in every way that an application may. Values are converted only when
// they are read, so nothing else would find the faults in them.
func checkEvent(e codec.Event) error {
	switch {
	case e.Op > codec.Message:
		return fmt.Errorf("an event has the Op %d, which is not defined", e.Op)
	case (e.Op == codec.DDL) != (e.DDL != nil):
		return fmt.Errorf("an event's Op is %s; set Event.DDL when the Op is codec.DDL, and only then", e.Op)
	case (e.Op == codec.Message) != (e.Message != nil):
		return fmt.Errorf("an event's Op is %s; set Event.Message when the Op is codec.Message, and only then", e.Op)
	case spell(e.Clone()) != spell(e):
		return errors.New("an event differs from its clone")
	case !json.Valid(e.Patch.AppendJSON(nil)):
		return errors.New("a patch does not print as JSON")
	}
	e.Patch.Touches("a.0.b")
	for _, row := range []codec.Row{e.Key, e.OldKey, e.Before, e.After} {
		if err := checkRow(row); err != nil {
			return err
		}
		if patched, err := e.Patch.Apply(row); err == nil && !json.Valid(patched.AppendJSON(nil)) {
			return errors.New("a patched row does not print as JSON")
		}
	}
	return nil
}

func checkRow(row codec.Row) error {
	if !json.Valid(row.AppendJSON(nil)) {
		return errors.New("a row does not print as JSON")
	}
	if !row.Equal(codec.Event{Key: row}.Clone().Key) {
		return errors.New("a row differs from its clone")
	}
	row.Hash(new(maphash.Hash))
	if !utf8.ValidString(row.Canonical()) {
		return errors.New("a row's canonical form is not UTF-8")
	}
	// What follows may fail, and must not panic.
	_ = row.Decode(new(bson.D))
	for _, v := range row.All() {
		for _, target := range []any{
			new(int64), new(float32), new(string), new(time.Time), new(time.Duration), new(any), new([]int), new(bson.RawValue),
		} {
			_ = v.Decode(target)
		}
	}
	return nil
}

// spell prints all that e points to.
func spell(e codec.Event) string {
	return fmt.Sprintln(e.Table, e.Key, e.OldKey, e.Before, e.After, string(e.Patch.AppendJSON(nil)), e.DDL, e.Message, e.Source, string(e.Raw))
}
