package codec_test

import (
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/connectcdc"
	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/codec/mongodb"
	"github.com/milepost-cdc/milepost/codec/ticdc"
	"github.com/milepost-cdc/milepost/codec/tigergraph"
)

func TestOnlyFormatsKeyedByRowLackSharedKeys(t *testing.T) {
	for want, formats := range map[bool][]codec.Format{
		false: {debezium.JSON(), debezium.Avro(""), mongodb.ChangeEvents(), ticdc.Avro(""), ticdc.Debezium()},
		true: {
			dts.MongoDB(), dts.Protobuf(), dts.Avro(), dts.JSON(), ticdc.Open(), ticdc.Simple(), ticdc.CanalJSON(), ticdc.Canal(),
			tigergraph.JSON(), connectcdc.JSON(),
		},
	} {
		for _, f := range formats {
			if f.SharedKeys != want {
				t.Errorf("%s has SharedKeys %t", f.Name, f.SharedKeys)
			}
		}
	}
}
