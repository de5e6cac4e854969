package codec_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/milepost-cdc/milepost/codec"
)

// lines is a format of one's own: "table,id" is an insert, and "-" a checkpoint.
type lines struct{ columns *codec.Columns }

func (d lines) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	e := codec.Event{Raw: r.Value, Size: len(r.Value)} // Unknown, until it is understood
	if string(r.Value) == "-" {
		out.Signal(codec.Signal{Kind: codec.Checkpoint})
		return nil
	}
	if table, id, ok := bytes.Cut(r.Value, []byte(",")); ok {
		e.Op, e.Table = codec.Insert, codec.Name{Table: string(table)}
		e.SetImages(d.columns, nil, []codec.Value{codec.TextValue(id)})
	}
	return out.Add(&e)
}

func ExampleFormat() {
	format := codec.Format{Name: "lines", Checkpoints: true, SharedKeys: true, NewDecoder: func(codec.Options) (codec.Decoder, error) {
		return lines{codec.NewColumns([]codec.Column{{Name: "id", Key: true}})}, nil
	}}
	reader, err := codec.NewReader(format, codec.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var out codec.Output
	if err := reader.Read(context.Background(), codec.Record{Value: []byte("orders,7")}, &out); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Events[0].Op, out.Events[0].Table, out.Events[0].Key)
	// Output: insert orders {"id":"7"}
}

func ExampleRow_Decode() {
	row := codec.NewColumns([]codec.Column{{Name: "id"}, {Name: "total_due"}, {Name: "note"}}).
		Row([]codec.Value{codec.IntValue(7), codec.DecimalValue([]byte("19.90")), codec.NullValue()})
	var order struct {
		ID    int64
		Total string `db:"total_due"`
		Note  *string
	}
	err := row.Decode(&order)
	fmt.Println(order, err)
	// Output: {7 19.90 <nil>} <nil>
}
