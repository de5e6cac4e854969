package consumertest

import (
	"errors"
	"fmt"
	"reflect"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
)

// tokenEnd follows the time in the resume token of an event that is first in its transaction.
const tokenEnd = "2B022C0100296E04"

func mongoEncoder(clock *uint64) encoder {
	var txn, txns int64
	return func(m Message) ([]codec.Record, error) {
		switch m.kind {
		case kindBegin:
			txns++
			txn = txns
			return nil, nil
		case kindCommit:
			txn = 0
			return nil, nil
		}
		operation, members, err := mongoChange(m)
		if err != nil {
			return nil, err
		}
		*clock++
		count := uint32(*clock)
		event := append(bson.D{
			{Key: "operationType", Value: operation},
			{Key: "clusterTime", Value: bson.Timestamp{T: uint32(m.at.Unix()), I: count}},
		}, members...)
		if m.kind != kindCheckpoint {
			event = append(bson.D{{Key: "_id", Value: bson.M{"_data": fmt.Sprintf("82%08X%08X"+tokenEnd, uint32(m.at.Unix()), count)}}}, event...)
		}
		if txn > 0 && m.kind <= kindDelete {
			event = append(event, bson.E{Key: "txnNumber", Value: txn},
				bson.E{Key: "lsid", Value: bson.M{"id": bson.Binary{Subtype: bson.TypeBinaryUUID, Data: make([]byte, 16)}}})
		}
		value, err := bson.MarshalExtJSON(event, true, false)
		return []codec.Record{{Value: value}}, err
	}
}

func mongoChange(m Message) (operation string, members bson.D, err error) {
	switch m.kind {
	case kindCheckpoint:
		return "checkpoint", nil, nil
	case kindInvalidate:
		return "invalidate", nil, nil
	case kindSQL:
		return "", nil, errOtherSource
	}
	database, collection, err := m.name()
	if err != nil {
		return "", nil, err
	}
	ns := bson.D{{Key: "db", Value: database}}
	if collection != "" {
		ns = append(ns, bson.E{Key: "coll", Value: collection})
	}
	add := func(name string, value bson.D) { members = append(members, bson.E{Key: name, Value: value}) }
	add("ns", ns)
	if m.kind == kindMongoDDL {
		if m.after != nil {
			add("operationDescription", m.after.document())
		}
		return m.text, members, nil
	}

	row := m.after
	if m.kind == kindDelete {
		row = m.before
	}
	if _, ok := row["_id"]; !ok {
		return "", nil, errors.New("the document has no _id")
	}
	var key bson.D
	for _, name := range m.keyNames(row) {
		key = append(key, bson.E{Key: name, Value: row[name]})
	}
	add("documentKey", key)
	switch m.kind {
	case kindDelete:
		return "delete", members, nil
	case kindInsert:
		add("fullDocument", row.document())
		return "insert", members, nil
	}
	add("updateDescription", difference(m.before, m.after))
	if !m.partial {
		add("fullDocument", row.document())
	}
	return "update", members, nil
}

func (r Row) document() bson.D {
	doc := bson.D{}
	for _, name := range r.names(Message{}.keyNames(r)...) {
		doc = append(doc, bson.E{Key: name, Value: r[name]})
	}
	return doc
}

func difference(before, after Row) bson.D {
	updated, removed := Row{}, []string{}
	for name, value := range after {
		if old, ok := before[name]; name != "_id" && (!ok || !reflect.DeepEqual(old, value)) {
			updated[name] = value
		}
	}
	for _, name := range before.names() {
		if _, ok := after[name]; !ok {
			removed = append(removed, name)
		}
	}
	return bson.D{{Key: "updatedFields", Value: updated.document()}, {Key: "removedFields", Value: removed}}
}
