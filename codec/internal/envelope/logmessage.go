package envelope

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// logMessage reads what pg_logical_emit_message wrote. It leaves e Unknown if the
// exact content cannot be told.
func (d *Decoder) logMessage(e *codec.Event) error {
	message := d.value.get("message")
	prefix, raw := jsonscan.Member(message, "prefix"), jsonscan.Member(message, "content")
	if jsonscan.TypeOf(prefix) != jsonscan.String {
		return nil // not PostgreSQL's
	}
	var content []byte
	if typ := jsonscan.TypeOf(raw); typ > jsonscan.Null {
		s := d.value.schema.field("message").field("content")
		readings := binaryReadings(jsonscan.Text(raw), s != nil && s.meaning == asBytes)
		switch {
		case typ != jsonscan.String || len(readings) == 0:
			return errors.New("bad Debezium value: message.content is neither base64 nor hex")
		case len(readings) > 1:
			return nil
		}
		content = readings[0]
	}
	e.Op, e.Table = codec.Message, codec.Name{}
	e.Message = &codec.LogMessage{Prefix: string(jsonscan.Text(prefix)), Content: content}
	return nil
}

// binaryReadings returns each run of bytes that text may spell. Unless a schema
// says that it is bytes, the spelling is the connector's binary.handling.mode,
// which no message states.
func binaryReadings(text []byte, isBytes bool) (readings [][]byte) {
	if b, err := base64.StdEncoding.AppendDecode([]byte{}, text); err == nil {
		readings = append(readings, b)
	} else if b, err := base64.URLEncoding.AppendDecode([]byte{}, text); err == nil && !isBytes {
		readings = append(readings, b)
	}
	// Debezium writes hex in lower case.
	if !isBytes && len(text) > 0 && !bytes.ContainsAny(text, "ABCDEF") {
		if b, err := hex.AppendDecode(nil, text); err == nil {
			readings = append(readings, b)
		}
	}
	return readings
}
