package mongodb

import (
	"bytes"
	"fmt"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/internal/extjson"
)

// storedLimits let through any document that MongoDB can store. Type wrappers add to its depth.
var storedLimits = codec.Limits{MessageBytes: math.MaxInt, Depth: 2*extjson.MaxBSONDepth + 3}

var errDuplicateID = fmt.Errorf("%w: two of its documents have the same _id, as they can on different shards", source.ErrNoKey)

// documentID returns a document's _id, which shares its memory.
func documentID(document bson.Raw) (bson.RawValue, error) {
	id, err := document.LookupErr("_id")
	if err != nil {
		return id, fmt.Errorf("%w: a document has no _id", source.ErrNoKey)
	}
	return id, nil
}

// rowMaker turns documents into rows. Its zero value is ready to use.
type rowMaker struct{ scratch []byte }

// text spells a document's key and the document in Extended JSON. Both are valid until the next call.
func (m *rowMaker) text(document bson.Raw, id bson.RawValue) (key, whole []byte, err error) {
	text, err := extjson.AppendFromBSON(append(m.scratch[:0], `{"_id":`...), id)
	if err != nil {
		return nil, nil, err
	}
	text = append(text, '}')
	keyEnd := len(text)
	if m.scratch, err = extjson.AppendFromBSON(text, bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: document}); err != nil {
		return nil, nil, err
	}
	return m.scratch[:keyEnd:keyEnd], m.scratch[keyEnd:], nil
}

// row returns a row that shares no memory with the document. Its size is that of the BSON.
func (m *rowMaker) row(document bson.Raw, id bson.RawValue) (source.Row, error) {
	key, whole, err := m.text(document, id)
	if err != nil {
		return source.Row{}, err
	}

	// The key has memory of its own, so that whoever keeps it does not keep the document.
	row := source.Row{Size: len(document)}
	if row.Key, err = codec.ParseDocument(bytes.Clone(key), storedLimits); err != nil {
		return source.Row{}, fmt.Errorf("a document's _id: %w", err)
	}
	if row.Row, err = codec.ParseDocument(bytes.Clone(whole), storedLimits); err != nil {
		return source.Row{}, fmt.Errorf("a document: %w", err)
	}
	return row, nil
}

// comparableID returns text that is the same for ids that MongoDB takes as equal, collation
// aside: numbers compare by value, whatever their type.
func comparableID(id bson.RawValue) (string, error) {
	text, err := extjson.AppendFromBSON(nil, id)
	return string(extjson.AppendKey(nil, text)), err
}
