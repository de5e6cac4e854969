// Package dtswire writes the records of a Tencent DTS SQL subscription, in each
// of its three formats, for tests and simulations.
//
// Describe a [Table], state what happens to it as [Message] values, and hand
// them to the [Encoder] of one partition:
//
//	orders := &dtswire.Table{Database: "shop", Name: "orders", Columns: []dtswire.Column{
//		{Name: "id", Type: "bigint", Key: true},
//		{Name: "total", Type: "decimal(10,2)"},
//	}}
//	enc := dtswire.NewEncoder(dtswire.Protobuf)
//	records, err := enc.Encode(dtswire.Begin(), orders.Insert(7, "12.50"), dtswire.Commit())
//
// A [Row] is plain Go values, one for each column. [TypeOf] picks a column type
// for a Go value, and [Table.Row] takes values by name.
//
// The encoder numbers the messages, and makes up their binlog positions and
// GTIDs. These come out the same in the three formats. [Message.On] and
// [Message.At] set the shard and the source time. To interleave the parts of
// split messages, set [Encoder.PartSize], encode each shard's messages, and
// merge the records, keeping each shard's order.
//
// The encodings follow Tencent's documentation. Where that is silent they are
// guesses, so a round trip through this package proves nothing about the service.
package dtswire
