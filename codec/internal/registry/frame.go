package registry

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/milepost-cdc/milepost/codec"
)

// Ref names a schema: by GUID if that is set, and otherwise by ID.
type Ref struct {
	ID   int
	GUID string
}

func (r Ref) String() string {
	if r.GUID != "" {
		return r.GUID
	}
	return strconv.Itoa(r.ID)
}

// ErrNotFramed reports a key or value that does not name a schema.
var ErrNotFramed = errors.New("it does not begin with a schema registry's header")

// Value returns the schema and the Avro datum of a record's value. The schema
// is named by the __value_schema_id header, or else by a prefix: 0x00 and a
// four-byte id, or 0x01 and a GUID. The only error is [ErrNotFramed].
func Value(r codec.Record) (Ref, []byte, error) { return split(r, "__value_schema_id", r.Value) }

// Key does for a record's key what [Value] does for its value.
func Key(r codec.Record) (Ref, []byte, error) { return split(r, "__key_schema_id", r.Key) }

func split(r codec.Record, header string, data []byte) (Ref, []byte, error) {
	prefix, inHeader := r.Header(header)
	if !inHeader {
		prefix = data
	}
	id, guid, datum, err := new(sr.ConfluentHeader).DecodeIDOrGUID(prefix)
	if err != nil {
		return Ref{}, nil, ErrNotFramed
	}
	if inHeader {
		datum = data
	}
	return Ref{ID: id, GUID: guid}, datum, nil
}
