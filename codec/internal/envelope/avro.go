package envelope

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// AvroSchema is an Avro schema that Connect's Avro converter wrote. It is immutable.
type AvroSchema struct {
	root *avroType
	size int
}

type avroType struct {
	name     string  // of a union's branch, in goavro's data
	schema   *schema // nil for a union of several types
	depth    int
	fields   []avroField
	items    *avroType // of an array or map
	branches []*avroType
}

type avroField struct {
	name string
	typ  *avroType
}

var avroWireTypes = map[string]meaning{
	"null": asSent, "boolean": asBool, "int": asInt, "long": asInt, "float": asFloat32, "double": asFloat64,
	"string": asText, "enum": asText, "bytes": asBytes, "fixed": asBytes,
	"record": asStruct, "array": asArray, "map": asMap,
}

var errAvroSchema = errors.New("the Avro schema is not one that Kafka Connect writes")

// ParseAvro recovers the Connect schema from the annotations in an Avro schema
// that avroguard has accepted. It serves as a registry client's plan function.
func ParseAvro(text string) (*AvroSchema, error) {
	data := []byte(strings.TrimSpace(text))
	if (jsonscan.Syntax{MaxDepth: 8 * maxSchemaDepth}).Check(data) != nil {
		return nil, errAvroSchema
	}
	root, err := avroNames{}.parse(data, "")
	if err != nil {
		return nil, err
	}
	return &AvroSchema{root: root, size: len(text)}, nil
}

// avroNames holds the named types that are complete, so a recursive one is not found.
type avroNames map[string]*avroType

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (names avroNames) parse(raw []byte, namespace string) (*avroType, error) {
	switch jsonscan.TypeOf(raw) {
	case jsonscan.Array:
		return names.parseUnion(raw, namespace)
	case jsonscan.Object:
		return names.parseObject(raw, namespace)
	}
	name := string(jsonscan.Text(raw))
	if t := cmp.Or(names[qualify(name, namespace)], names[name]); t != nil {
		return t, nil
	}
	if wire, ok := avroWireTypes[name]; ok {
		return &avroType{name: name, schema: &schema{meaning: wire}}, nil
	}
	return nil, errAvroSchema
}

func (names avroNames) parseUnion(raw []byte, namespace string) (*avroType, error) {
	union := &avroType{branches: []*avroType{}}
	for branch := range jsonscan.Elements(raw) {
		t, err := names.parse(branch, namespace)
		if err != nil {
			return nil, err
		}
		if t.name != "null" {
			union.branches, union.depth = append(union.branches, t), max(union.depth, t.depth)
		}
	}
	if len(union.branches) > 16 { // each value searches them
		return nil, errAvroSchema
	}
	if len(union.branches) == 1 && union.branches[0].schema != nil {
		optional := *union.branches[0].schema
		optional.optional, union.schema = true, &optional
	}
	return union, nil
}

func (names avroNames) parseObject(raw []byte, namespace string) (*avroType, error) {
	m := map[string][]byte{}
	for name, value := range jsonscan.Members(raw) {
		m[string(name)] = value
	}
	text := func(member string) string { return string(jsonscan.Text(m[member])) }
	kind := text("type")
	wire, ok := avroWireTypes[kind]
	if !ok {
		return names.parse(m["type"], namespace)
	}
	t := &avroType{name: kind, schema: &schema{name: text("connect.name"), fallback: m["connect.default"]}}
	named := kind == "record" || kind == "enum" || kind == "fixed"
	if named {
		t.name = qualify(text("name"), cmp.Or(text("namespace"), namespace))
		t.schema.name = cmp.Or(t.schema.name, t.name)
	}
	var err error
	switch kind {
	case "record":
		err = names.parseFields(t, m["fields"])
	case "array":
		err = names.parseItems(t, m["items"], namespace)
	case "map":
		err = names.parseItems(t, m["values"], namespace)
	}
	if err != nil {
		return nil, err
	}
	if t.depth > maxSchemaDepth {
		return nil, errSchemaDepth
	}
	if named {
		names[t.name] = t
	}
	parameters := map[string]json.RawMessage{}
	if text("logicalType") == "decimal" {
		t.schema.name, parameters["scale"] = kafkaData+"Decimal", []byte(cmp.Or(text("scale"), "0"))
	}
	for name, value := range jsonscan.Members(m["connect.parameters"]) {
		parameters[string(name)] = value
	}
	return t, t.schema.settle(wire, parameters)
}

func (names avroNames) parseItems(t *avroType, raw []byte, namespace string) (err error) {
	if t.items, err = names.parse(raw, namespace); err == nil {
		t.schema.items, t.depth = t.items.schema, t.items.depth+1
	}
	return err
}

func (names avroNames) parseFields(t *avroType, raw []byte) error {
	namespace := t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]
	t.schema.fields = map[string]*schema{}
	for field := range jsonscan.Elements(raw) {
		typ, err := names.parse(jsonscan.Member(field, "type"), namespace)
		if err != nil {
			return err
		}
		name := string(jsonscan.Text(jsonscan.Member(field, "name")))
		t.fields, t.schema.fields[name] = append(t.fields, avroField{name, typ}), typ.schema
		t.depth = max(t.depth, typ.depth+1)
	}
	return nil
}

var errAvroText = errors.New("bad Avro datum: a string is not UTF-8")

// appendJSON writes goavro's native data as Connect's JSON converter would.
func (t *avroType) appendJSON(dst []byte, native any, limits codec.Limits) (_ []byte, err error) {
	if err := limits.CheckMessage(len(dst) / 4); err != nil { // field names repeat in every array item
		return nil, err
	}
	switch v := native.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int32:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float32:
		return appendFloat(dst, float64(v), 32), nil
	case float64:
		return appendFloat(dst, v, 64), nil
	case string:
		if dst, err = jsontext.AppendQuote(dst, v); err != nil {
			return nil, errAvroText
		}
		return dst, nil
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"'), nil
	case []any:
		if t.items == nil {
			break
		}
		dst = append(dst, '[')
		for _, item := range v {
			if dst, err = t.items.appendJSON(dst, item, limits); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closeList(dst, ']'), nil
	case map[string]any:
		if t.branches == nil {
			return t.appendObject(dst, v, limits)
		}
		for _, branch := range t.branches {
			if inner, ok := v[branch.name]; ok {
				return branch.appendJSON(dst, inner, limits)
			}
		}
	}
	return nil, errAvroSchema
}

// appendObject sorts a map's keys, since goavro does not keep their order.
func (t *avroType) appendObject(dst []byte, members map[string]any, limits codec.Limits) (_ []byte, err error) {
	fields := t.fields
	if t.items != nil {
		for _, key := range slices.Sorted(maps.Keys(members)) {
			fields = append(fields, avroField{key, t.items})
		}
	}
	dst = append(dst, '{')
	for _, f := range fields {
		if dst, err = jsontext.AppendQuote(dst, f.name); err != nil {
			return nil, errAvroText
		}
		if dst, err = f.typ.appendJSON(append(dst, ':'), members[f.name], limits); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return closeList(dst, '}'), nil
}

func appendFloat(dst []byte, f float64, bitSize int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	return strconv.AppendFloat(dst, f, 'g', -1, bitSize)
}
