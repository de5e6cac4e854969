package extjson

import (
	"reflect"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

var layouts sync.Map // from a struct's reflect.Type to its *layout, which is nil if it is not filled by fields

func layoutFor(t reflect.Type) *layout {
	for range 4 { // a pointer type can point to itself
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	var l *layout
	if !IsDriverType(t) && !hasUnmarshaler(t) {
		l, _ = planner{}.layout(t) // Unmarshal reports that error
	}
	layouts.Store(t, l)
	return l
}

// Fit compares a document with the struct type t. It returns the fields that no member fills, and the
// top-level members that no field takes. The first include those of nested structs, and none that is tagged omitempty.
func Fit(doc []byte, t reflect.Type) (unfilled, unused []string) {
	l := layoutFor(t)
	if l == nil || Parse(doc).Type != bson.TypeEmbeddedDocument {
		return nil, nil
	}
	filled := make([]bool, len(l.fields))
	for name, value := range jsonscan.Members(doc) {
		at, ok := l.find(name, 0)
		if !ok {
			if l.rest == nil {
				unused = append(unused, string(name))
			}
			continue
		}
		filled[at] = true
		inner, _ := Fit(value, l.fields[at].typ)
		for _, name := range inner {
			unfilled = append(unfilled, l.fields[at].goName+"."+name)
		}
	}
	for i, f := range l.fields {
		if !filled[i] && !f.optional {
			unfilled = append(unfilled, f.goName)
		}
	}
	return unfilled, unused
}
