package dtswire

import (
	_ "embed" // for AvroSchema
	"strconv"
	"strings"
	"sync"

	"github.com/linkedin/goavro/v2"
)

// AvroSchema is the schema of an Avro record.
//
//go:embed record.avsc
var AvroSchema string

var avroCodec = sync.OnceValues(func() (*goavro.Codec, error) { return goavro.NewCodec(AvroSchema) })

type object = map[string]any

func avroRecord(en *entry, row images) ([]byte, error) {
	c, err := avroCodec()
	if err != nil {
		return nil, err
	}
	fields := en.flatFields()
	fields["columns"] = avroArray(en.flatColumns())
	fields["oldColumns"] = en.avroImage(row.before)
	fields["newColumns"] = en.avroImage(row.after)
	return c.BinaryFromNative(nil, fields)
}

func avroArray(list []any) any {
	if list == nil {
		return nil
	}
	return goavro.Union("array", list)
}

func (en *entry) avroImage(image []cell) any {
	var list []any
	for i := range image {
		name, value := en.columns[i].avroValue(&image[i])
		list = append(list, goavro.Union("com.tencent.subscribe.avro."+name, value))
	}
	return avroArray(list)
}

func (c *column) avroValue(v *cell) (branch string, value any) {
	switch {
	case v.null:
		return "EmptyObject", "NULL"
	case v.absent:
		return "EmptyObject", "NONE"
	}
	switch c.class {
	case classInt, classBit:
		return "Integer", object{"precision": c.width, "value": v.text}
	case classFloat:
		return "Float", object{"value": v.float, "precision": c.precision, "scale": c.scale}
	case classDecimal:
		return "Decimal", object{"value": v.text, "precision": c.precision, "scale": c.scale}
	case classChar:
		return "Character", object{"charset": c.Charset, "value": []byte(v.stored)}
	case classLabel, classJSON:
		return "TextObject", object{"type": strings.ToUpper(c.base), "value": v.text}
	case classBinary:
		return "BinaryObject", object{"type": strings.ToUpper(c.base), "value": []byte(v.text)}
	case classTimestamp:
		return "Timestamp", object{"timestamp": v.millis() / 1000, "millis": v.millis() % 1000}
	case classYear:
		year, _ := strconv.Atoi(v.text)
		return "DateTime", object{"year": goavro.Union("int", year)}
	}
	parts := object{"precision": c.precision}
	set := func(name string, n int) { parts[name] = goavro.Union("int", n) }
	if c.class != classTime {
		set("year", v.clock.year)
		set("month", v.clock.month)
		set("day", v.clock.day)
	}
	if c.class != classDate {
		set("hour", v.clock.hour)
		set("minute", v.clock.minute)
		set("second", v.clock.second)
		set("millis", v.clock.micros/1000)
		set("micros", v.clock.micros%1000)
	}
	return "DateTime", parts
}
