package mirror

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// state is what a partition stores beside its position.
type state struct {
	Format    int  `json:"v"`
	HasSource bool `json:"hasSource,omitempty"`
	// CarriedOver reports a position of the first release's examples, until the next change. They made a DDL before they stored its position.
	CarriedOver bool `json:"carriedOver,omitempty"`
	// Seen is the newest change that it has written, which a repair's reads must be as new as.
	Seen codec.Source `json:"seen,omitzero"`
	// SourceTime is the newest time that the producer has sent. It shows [Verify] how far the stream has come.
	SourceTime time.Time `json:"sourceTime,omitzero"`

	// Without a source, patches are applied. That must not happen twice, and the position does not cover what a producer sends again. So Tokens has
	// the newest resume token of each collection that was lately changed, and Floors that of each database's
	// other collections. They are kept apart since several connectors, each at its own pace, may share a topic.
	Tokens map[string]string `json:"tokens,omitempty"`
	Floors map[string]string `json:"floors,omitempty"`
	Floor  string            `json:"floor,omitempty"` // of all, as the first release's example stored it
}

// maxTokens bounds what each transaction stores.
const maxTokens = 64

func parseState(p target.Progress) (state, error) {
	s := state{Format: formatVersion, Floor: p.Token}
	if p.State == nil {
		s.CarriedOver = p.Position != nil
		return s, nil
	}
	switch err := json.Unmarshal(p.State, &s); {
	case s.Format > formatVersion:
		return s, errNewer
	case err != nil:
		return s, errors.New("the state beside the stored position is damaged; restore it from a backup")
	}
	return s, nil
}

func (s *state) bytes() []byte {
	text, _ := json.Marshal(s) // see keeps out the only values that could fail
	return text
}

func (s *state) see(e *codec.Event) {
	if e.Pos.Offset >= 0 && e.Source != (codec.Source{}) && e.Source.Time.Year() <= 9999 && e.Source.Time.Year() > 0 {
		s.Seen, s.SourceTime = e.Source, later(s.SourceTime, e.Source.Time)
	}
}

// isResent reports a change of MongoDB's that has come before, and remembers any other.
func (s *state) isResent(e *codec.Event) bool {
	const tokenStart = "82" // since MongoDB 4.0.7. Such tokens rise, as text
	token, database := e.Source.Position, e.Table.Database
	switch {
	case !strings.HasPrefix(token, tokenStart):
		return false
	case token <= s.Floor, token <= s.Floors[database], token <= s.Tokens[database+"."+e.Table.Table]:
		return true
	case s.Tokens == nil:
		s.Tokens = map[string]string{}
	}
	if s.Tokens[database+"."+e.Table.Table] = token; len(s.Tokens) > maxTokens {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(s.Tokens)), func(a, b string) int { return strings.Compare(s.Tokens[a], s.Tokens[b]) })
		if s.Floors == nil {
			s.Floors = map[string]string{}
		}
		database, _, _ = strings.Cut(oldest, ".")
		s.Floors[database] = max(s.Floors[database], s.Tokens[oldest])
		delete(s.Tokens, oldest)
	}
	return false
}
