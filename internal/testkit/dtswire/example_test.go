package dtswire_test

import (
	"fmt"
	"log"

	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

func ExampleEncoder() {
	orders := &dtswire.Table{Database: "shop", Name: "orders", Columns: []dtswire.Column{
		{Name: "id", Type: "bigint", Key: true},
		{Name: "total", Type: "decimal(10,2)"},
	}}
	for _, format := range []dtswire.Format{dtswire.Protobuf, dtswire.Avro, dtswire.JSON} {
		records, err := dtswire.NewEncoder(format).Encode(dtswire.Begin(), orders.Insert(7, "12.50"), dtswire.Commit())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(format, len(records))
	}
	// Output:
	// dts-protobuf 1
	// dts-avro 3
	// dts-json 3
}
