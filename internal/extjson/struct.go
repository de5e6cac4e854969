package extjson

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// layout says which field of a struct takes each member, by the driver's rules.
type layout struct {
	fields []field
	byName map[string]int
	rest   *field // the inline map, which takes the other members; plan is for its values
}

type field struct {
	name  string
	index []int // longer than one inside an inline struct
	plan  *plan

	// For Fit.
	goName   string
	typ      reflect.Type
	optional bool
}

func (ps planner) structure(t reflect.Type) filler {
	l, err := ps.layout(t)
	if err != nil {
		return func(*decoder, reflect.Value) error { return err }
	}
	return l.fill
}

func (ps planner) layout(t reflect.Type) (*layout, error) {
	l := &layout{byName: map[string]int{}}
	if err := ps.addFields(l, t, nil, []reflect.Type{t}); err != nil {
		return nil, err
	}
	// The shallowest field of a name hides the others.
	all := l.fields
	slices.SortStableFunc(all, func(a, b field) int { return cmp.Compare(len(a.index), len(b.index)) })
	l.fields = nil
	for _, f := range all {
		if at, seen := l.byName[f.name]; !seen {
			l.byName[f.name] = len(l.fields)
			l.fields = append(l.fields, f)
		} else if len(l.fields[at].index) == len(f.index) {
			return nil, fmt.Errorf("%s has two fields named %q", t, f.name)
		}
	}
	return l, nil
}

func (ps planner) addFields(l *layout, t reflect.Type, index []int, within []reflect.Type) error {
	for sf := range t.Fields() {
		tag, ok := sf.Tag.Lookup("bson")
		if !ok && !strings.Contains(string(sf.Tag), ":") {
			tag = string(sf.Tag)
		}
		// The driver takes the first part as a flag too, so "inline" needs no comma.
		options := strings.Split(tag, ",")
		inline := slices.Contains(options, "inline")
		// The exported fields of an unexported embedded struct can still be set.
		if tag == "-" || !sf.IsExported() && (!inline || !sf.Anonymous || sf.Type.Kind() != reflect.Struct) {
			continue
		}
		f := field{
			name: cmp.Or(options[0], strings.ToLower(sf.Name)), index: slices.Concat(index, sf.Index),
			goName: sf.Name, typ: sf.Type, optional: slices.Contains(options, "omitempty"),
		}
		inner := sf.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case !inline:
			if f.plan = ps.plan(sf.Type); slices.Contains(options, "truncate") {
				f.plan = truncating(f.plan)
			}
			l.fields = append(l.fields, f)
		case sf.Type.Kind() == reflect.Map && sf.Type.Key() == reflect.TypeFor[string]() && (l.rest == nil || len(l.rest.index) != len(f.index)):
			if l.rest == nil || len(f.index) < len(l.rest.index) { // the shallowest hides the others
				f.plan = ps.plan(sf.Type.Elem())
				l.rest = &f
			}
		case inner.Kind() == reflect.Struct && !slices.Contains(within, inner):
			if err := ps.addFields(l, inner, f.index, append(within, inner)); err != nil {
				return err
			}
		default:
			return fmt.Errorf("field %s of %s cannot be inline; want another struct, or one map with string keys", sf.Name, t)
		}
	}
	return nil
}

func (l *layout) fill(d *decoder, v reflect.Value) error {
	if d.Type != bson.TypeEmbeddedDocument {
		return fillNull(d, v)
	}
	i, guess := enter(d.data, d.at), 0
	for ; d.data[i] == '"'; i = next(d.data, d.at) {
		name, start := member(d.data, i)
		at, ok := l.find(name, guess)
		switch {
		case ok:
			f := &l.fields[at]
			if err := d.fill(f.plan, start, f.in(v)); err != nil {
				return inField(f.name, err)
			}
			guess = at + 1
		case l.rest != nil:
			if err := l.fillRest(d, name, start, l.rest.in(v)); err != nil {
				return inField(l.rest.name, err)
			}
		default:
			d.at = jsonscan.End(d.data, start)
		}
	}
	d.at = i + 1
	return nil
}

// find tries guess first, since members mostly come in the order of the fields.
func (l *layout) find(name []byte, guess int) (int, bool) {
	if guess < len(l.fields) && l.fields[guess].name == string(name) {
		return guess, true
	}
	at, ok := l.byName[string(name)]
	if !ok && slices.ContainsFunc(name, func(b byte) bool { return b-'A' < 26 || b >= 0x80 }) {
		at, ok = l.byName[string(bytes.ToLower(name))]
	}
	return at, ok
}

func (l *layout) fillRest(d *decoder, name []byte, start int, m reflect.Value) error {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	value := reflect.New(m.Type().Elem()).Elem()
	if err := d.fill(l.rest.plan, start, value); err != nil {
		return err
	}
	m.SetMapIndex(reflect.ValueOf(string(name)), value)
	return nil
}

// in returns the field of v, and allocates the inline structs on the way to it.
func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
