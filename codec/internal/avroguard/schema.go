// Package avroguard makes goavro safe on untrusted input.
//
// goavro allocates whatever a block count asks for, recurses as deep as the
// data goes, and raises ten to any decimal scale; recover catches none of
// these. [Compile] checks a schema, [Schema.Check] walks one datum without
// allocating, and [Schema.Decode] hands goavro only what passed.
package avroguard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/linkedin/goavro/v2"
)

const (
	// MaxDecimalDigits bounds a decimal's precision and scale. It is the most
	// that PostgreSQL lets a column declare.
	MaxDecimalDigits = 1000

	maxSchemaBytes = 8 << 20
	maxSchemaDepth = 200
	maxNameBytes   = 1024
)

type kind uint8

const (
	kindFixed kind = iota // also null, float and double
	kindBoolean
	kindInt
	kindLong
	kindBytes // also string
	kindEnum
	kindArray
	kindMap
	kindUnion
	kindRecord
)

type node struct {
	kind     kind
	size     int     // a fixed's bytes, or an enum's symbols
	children []*node // fields, branches, or the one item type
}

var primitives = map[string]*node{
	"null": {kind: kindFixed}, "float": {kind: kindFixed, size: 4}, "double": {kind: kindFixed, size: 8},
	"boolean": {kind: kindBoolean}, "int": {kind: kindInt}, "long": {kind: kindLong},
	"bytes": {kind: kindBytes}, "string": {kind: kindBytes},
}

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root  *node
	codec *goavro.Codec
}

// Compile checks and compiles a schema in Avro's JSON form.
func Compile(schema string) (*Schema, error) {
	if len(schema) > maxSchemaBytes {
		return nil, fmt.Errorf("the Avro schema is over the limit of %d bytes", maxSchemaBytes)
	}
	var tree any
	if err := json.Unmarshal([]byte(schema), &tree); err != nil {
		return nil, fmt.Errorf("the Avro schema is not JSON: %w", err)
	}
	c := compiler{named: map[string]*node{}}
	root, plain, err := c.compile(tree, "", 0)
	if err != nil {
		return nil, fmt.Errorf("bad Avro schema: %w", err)
	}
	// goavro gets the schema as it was understood here, with full names and no
	// annotations, so that the two cannot disagree on where a value ends.
	text, err := json.Marshal(plain)
	if err != nil {
		return nil, fmt.Errorf("bad Avro schema: %w", err)
	}
	codec, err := goavro.NewCodec(string(text))
	if err != nil {
		return nil, fmt.Errorf("bad Avro schema: %.300q", err.Error())
	}
	return &Schema{root: root, codec: codec}, nil
}

type object = map[string]any

type compiler struct {
	named map[string]*node
}

// compile returns the type that a JSON tree describes, and its plain form.
func (c *compiler) compile(tree any, namespace string, depth int) (*node, any, error) {
	if depth > maxSchemaDepth {
		return nil, nil, fmt.Errorf("types nest more than %d deep", maxSchemaDepth)
	}
	switch t := tree.(type) {
	case string:
		return c.lookUp(t, namespace)
	case []any:
		union, plain := &node{kind: kindUnion}, make([]any, len(t))
		for i, branch := range t {
			n, p, err := c.compile(branch, namespace, depth+1)
			if err != nil {
				return nil, nil, err
			}
			if n.kind == kindUnion {
				return nil, nil, errors.New("a union holds a union")
			}
			union.children, plain[i] = append(union.children, n), p
		}
		return union, plain, nil
	case object:
		return c.compileObject(t, namespace, depth)
	}
	return nil, nil, errors.New("a type is missing, or is not a name, a union or an object")
}

func (c *compiler) lookUp(name, namespace string) (*node, any, error) {
	if n := primitives[name]; n != nil {
		return n, name, nil
	}
	for _, full := range [...]string{fullName(name, namespace), name} {
		if n := c.named[full]; n != nil {
			return n, full, nil
		}
	}
	return nil, nil, fmt.Errorf("type %.100q is not defined", name)
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (c *compiler) compileObject(o object, namespace string, depth int) (*node, any, error) {
	if err := checkDecimal(o); err != nil {
		return nil, nil, err
	}
	typ, _ := o["type"].(string)
	switch typ {
	case "array", "map", "record", "enum", "fixed":
		// goavro would take the keyword for a reference to that type.
		if c.named[typ] != nil || c.named[fullName(typ, namespace)] != nil {
			return nil, nil, fmt.Errorf("a type named %q hides the keyword", typ)
		}
	default:
		return c.compile(o["type"], namespace, depth+1)
	}
	if typ != "array" && typ != "map" {
		return c.compileNamed(o, typ, namespace, depth)
	}
	k, member := kindArray, "items"
	if typ == "map" {
		k, member = kindMap, "values"
	}
	item, plain, err := c.compile(o[member], namespace, depth+1)
	return &node{kind: k, children: []*node{item}}, object{"type": typ, member: plain}, err
}

func checkDecimal(o object) error {
	if o["logicalType"] != "decimal" {
		return nil
	}
	for _, member := range [...]string{"precision", "scale"} {
		if digits, _ := o[member].(float64); math.Abs(digits) > MaxDecimalDigits {
			return fmt.Errorf("a decimal's %s is over the limit of %d", member, MaxDecimalDigits)
		}
	}
	return nil
}

func (c *compiler) compileNamed(o object, typ, namespace string, depth int) (*node, any, error) {
	name, _ := o["name"].(string)
	own, _ := o["namespace"].(string)
	name = fullName(name, cmp.Or(own, namespace))
	switch {
	case name == "" || len(name) > maxNameBytes:
		return nil, nil, fmt.Errorf("a %s needs a name of 1 to %d bytes", typ, maxNameBytes)
	case c.named[name] != nil || primitives[name] != nil || name == "int.date" || name == "bytes.decimal":
		// The last two are goavro's own.
		return nil, nil, fmt.Errorf("type %.100q is already defined", name)
	}
	n, plain := &node{}, object{"type": typ, "name": name}
	c.named[name] = n
	switch typ {
	case "fixed":
		size, _ := o["size"].(float64)
		if size < 1 || size > math.MaxInt32 || size != math.Trunc(size) {
			return nil, nil, fmt.Errorf("fixed %.100q has no valid size", name)
		}
		n.kind, n.size, plain["size"] = kindFixed, int(size), int(size)
	case "enum":
		symbols, _ := o["symbols"].([]any)
		n.kind, n.size, plain["symbols"] = kindEnum, len(symbols), symbols
	default:
		fields, ok := o["fields"].([]any)
		if !ok {
			return nil, nil, fmt.Errorf("record %.100q has no list of fields", name)
		}
		n.kind, namespace = kindRecord, name[:max(strings.LastIndexByte(name, '.'), 0)]
		plainFields := make([]object, len(fields))
		for i, f := range fields {
			field, _ := f.(object)
			if err := checkDecimal(field); err != nil {
				return nil, nil, err
			}
			child, p, err := c.compile(field["type"], namespace, depth+1)
			if err != nil {
				return nil, nil, err
			}
			fieldName, _ := field["name"].(string)
			n.children, plainFields[i] = append(n.children, child), object{"name": fieldName, "type": p}
		}
		plain["fields"] = plainFields
	}
	return n, plain, nil
}
