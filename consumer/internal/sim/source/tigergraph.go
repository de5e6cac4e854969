package source

import (
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/tigergraph"
)

// tigerGraphFormat sends rows as vertices, and a Truncate as the delete of a vertex type.
// Variant 0 has one engine partition, and 1 has one for each table. A restart is a
// failover, after which messages come again with the same mid.
//
// TigerGraph does not say how it chooses a Kafka partition, or how far a resend goes
// back. Routing by table keeps the delete of a type in order with its vertices.
func tigerGraphFormat() Format {
	return Format{
		Name:     "tigergraph",
		Codec:    tigergraph.JSON(),
		Variants: 2,
		Restarts: rewinds,
		New: func(db *Database, log Log, variant int) Producer {
			v := choices(variant)
			engines := 1 + v.next(2)
			return &orderedProducer{router: newRouter(log, false), db: db, encode: func(c Change) []codec.Record {
				return []codec.Record{tigerGraphRecord(c, 1+c.Key.Table%engines, len(db.transaction(c)) > 1)}
			}}
		},
		Read:  readTigerGraph,
		lacks: []Kind{Move, Alter},
	}
}

// tigerGraphBatch is the number of changes in each batch of a transaction.
const tigerGraphBatch = 2

// tigerGraphRecord numbers a message so that its mid shows the Seq. With two engine
// partitions that leaves gaps among a batch's indexes, which real ones are not said to have.
func tigerGraphRecord(c Change, engine int, inTransaction bool) codec.Record {
	millis, place := int64(epoch+c.Txn)*1000, c.Seq-c.Txn
	v := fmt.Appendf(make([]byte, 0, 256), `{"mid":"%d|%d|%d|`, engine, millis, c.Txn)
	if inTransaction {
		v = fmt.Appendf(v, "%d|", place/tigerGraphBatch)
	}
	v = fmt.Appendf(v, `%d","timestamp":%d,"graph":"%s","typename":"%s",`, place%tigerGraphBatch, millis, databaseName, c.table())
	if c.Kind == Truncate {
		return codec.Record{Value: append(v, `"type":"vertex-type","operator":"delete","content":{}}`...)}
	}
	v = fmt.Appendf(v, `"type":"vertex","vid":%d,"uid":"%[1]d",`, c.Key.ID)
	if c.Kind == Delete {
		return codec.Record{Value: append(v, `"operator":"delete","content":{}}`...)}
	}
	return codec.Record{Value: fmt.Appendf(v,
		`"operator":"insert","content":{"seq":{"op":"Overwrite","value":%d},"body":{"op":"Overwrite","value":"%s"}}}`, c.Seq, c.body())}
}

func readTigerGraph(e *codec.Event) (Effect, error) {
	id, err := tigergraph.ParseID(e.Source.Position)
	if err != nil {
		return Effect{}, fmt.Errorf("%v: %w", e.Pos, err)
	}
	return readEvent(e, "uid", int(id.TID+id.SplitIndex*tigerGraphBatch+id.Index))
}
