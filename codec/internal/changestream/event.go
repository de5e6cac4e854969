package changestream

import (
	"errors"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/internal/cache"
	"github.com/milepost-cdc/milepost/codec/internal/checked"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/internal/extjson"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// deliver appends the event of a whole message.
func (s *Stream) deliver(m *Message, token string, out *codec.Output) (Outcome, error) {
	e := codec.Event{Raw: m.Raw, Size: len(m.Raw)}
	var err error
	switch operation := jsonscan.Text(m.OperationType); string(operation) {
	case "insert":
		if e.Op = codec.Insert; m.clusterTime == nil && isCopy(m.ID) {
			e.Op = codec.Snapshot
		}
	case "update":
		e.Op = codec.Update
	case "replace":
		e.Op = codec.Replace
	case "delete":
		e.Op = codec.Delete
	case "invalidate":
		return Outcome{Invalidated: true}, nil
	case "":
	default:
		readDDL(m, &e)
	}
	if e.Op != codec.Unknown && e.Op != codec.DDL {
		if e.Table, err = s.names.get(m.ns); err != nil {
			return Outcome{}, err
		}
		if err := readRows(m, &e); err != nil {
			return Outcome{}, err
		}
	}
	if m.OperationType != nil {
		e.Source.Position = token
		s.source.read(m, &e.Source)
		e.Source.Order = orderOf(token)
	}
	if err := out.Add(&e); err != nil {
		return Outcome{}, err
	}
	return Outcome{Event: &out.Events[len(out.Events)-1]}, nil
}

// readDDL leaves e Unknown unless the message looks like a schema change.
func readDDL(m *Message, e *codec.Event) {
	c := ddl.ParseMongo(extjson.AppendJSON(nil, m.Raw))
	e.Table = c.Object
	if ddl.MongoKind(string(jsonscan.Text(m.OperationType))) != ddl.Unknown || m.description != nil && m.ns != nil {
		e.Op, e.DDL = codec.DDL, c
	}
}

// readRows allows for any member being absent, since a pipeline may have removed it.
func readRows(m *Message, e *codec.Event) (err error) {
	for _, raw := range [...][]byte{m.key, m.before, m.after} {
		if raw != nil && raw[0] != '{' {
			return errors.New("documentKey, fullDocument or fullDocumentBeforeChange is not a document")
		}
	}
	key := m.key
	if jsonscan.Member(key, "_id") == nil { // a shard key alone names no document
		key = keyOf(m.after, m.before)
	}
	e.Key, e.Before, e.After = checked.Document(key), checked.Document(m.before), checked.Document(m.after)
	switch {
	case key == nil && (m.update != nil || m.after == nil || e.Op == codec.Delete):
		e.Op, e.Before, e.After = codec.Unknown, codec.Row{}, codec.Row{} // nothing says which document to apply it to
	case m.update != nil:
		e.Patch, err = checked.Patch(m.update)
	case m.after != nil:
	case e.Op != codec.Delete:
		e.Flags, e.Before = codec.KeyOnly, codec.Row{}
	}
	return err
}

func keyOf(images ...[]byte) []byte {
	for _, doc := range images {
		if id := jsonscan.Member(doc, "_id"); id != nil {
			return slices.Concat([]byte(`{"_id":`), id, []byte("}"))
		}
	}
	return nil
}

// nameCache spares each event the parsing of ns, and two strings.
type nameCache struct{ cache.Cache[codec.Name] }

func (c *nameCache) get(ns []byte) (codec.Name, error) {
	name, ok := c.Get(ns)
	if ok || ns == nil {
		return name, nil
	}
	db, coll := jsonscan.Member(ns, "db"), jsonscan.Member(ns, "coll")
	if jsonscan.TypeOf(db) != jsonscan.String && jsonscan.TypeOf(coll) != jsonscan.String {
		return name, errors.New("ns is not a document that names a database or a collection")
	}
	name = codec.Name{Database: string(jsonscan.Text(db)), Table: string(jsonscan.Text(coll))}
	c.Put(ns, name, 64+len(name.Database)+len(name.Table))
	return name, nil
}
