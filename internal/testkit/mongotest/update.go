package mongotest

import (
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// place is a value inside a document.
type place struct {
	path    string
	value   any
	inArray bool
}

func places(prefix string, value any, inArray bool) (all []place) {
	add := func(name string, child any, inArray bool) {
		all = append(all, place{prefix + name, child, inArray})
		all = append(all, places(prefix+name+".", child, inArray)...)
	}
	switch value := value.(type) {
	case bson.D:
		for _, e := range value {
			if e.Key != "_id" {
				add(e.Key, e.Value, inArray)
			}
		}
	case bson.A:
		for i, element := range value {
			add(strconv.Itoa(i), element, true)
		}
	}
	return all
}

// Update returns an update document or a pipeline that fits the shape of doc.
func (v Values) Update(doc bson.D) any {
	all := places("", doc, false)
	if len(all) == 0 {
		return operator("$set", pick(v, names...), v.Value(3))
	}
	p := pick(v, all...)
	for range 2 { // most places are scalars, and arrays have the most kinds of update
		if _, ok := p.value.(bson.A); !ok {
			p = pick(v, all...)
		}
	}
	if v.IntN(4) > 0 {
		switch value := p.value.(type) {
		case bson.A:
			return v.updateArray(p, value)
		case bson.D:
			return operator("$set", p.path+"."+pick(v, names...), v.Value(2))
		case int32:
			return operator(pick(v, "$inc", "$mul", "$max"), p.path, 1+v.Int32N(9))
		}
	}
	fresh := "f" + strconv.Itoa(v.IntN(1000))
	switch v.IntN(7) {
	case 0:
		return operator("$unset", p.path, "")
	case 1:
		if !p.inArray {
			return operator("$rename", p.path, fresh+"r")
		}
	case 2:
		return operator("$set", fresh+"n."+pick(v, names...)+"."+pick(v, names...), v.Value(1))
	case 3:
		return append(operator("$unset", p.path, ""), operator("$set", fresh+"s", v.Value(2))...)
	case 4: // a pipeline can change the order of members
		return bson.A{bson.M{"$replaceWith": bson.M{"$mergeObjects": bson.A{bson.M{"_id": "$_id"}, "$$ROOT", literal(v.Document(1))}}}}
	}
	return operator("$set", p.path, v.Value(2))
}

func (v Values) updateArray(p place, array bson.A) any {
	index := func(n int) string { return p.path + "." + strconv.Itoa(n) }
	switch v.IntN(11) {
	case 0:
		return operator("$push", p.path, bson.M{"$each": bson.A{v.Value(1), v.Value(1)}})
	case 1:
		return operator("$push", p.path, bson.M{"$each": bson.A{v.Value(1)}, "$position": 0, "$slice": 4})
	case 2:
		return operator("$pop", p.path, pick(v, 1, -1))
	case 3:
		return operator("$pull", p.path, v.Int32N(5))
	case 4:
		return operator("$addToSet", p.path, v.Scalar())
	case 5:
		return operator("$set", index(len(array)+v.IntN(3)), v.Value(1))
	case 6:
		return operator("$set", p.path+".$[]", v.Scalar())
	}
	if p.inArray || len(array) < 2 {
		return operator("$push", p.path, v.Value(2))
	}
	// Only a pipeline is reported as a truncation, perhaps with a change to what is left.
	kept := append(bson.A{}, array[:1+v.IntN(len(array)-1)]...)
	if v.IntN(2) == 0 {
		kept[v.IntN(len(kept))] = v.Value(1)
	}
	return bson.A{operator("$set", p.path, literal(kept))}
}

func operator(name, path string, operand any) bson.D {
	return bson.D{{Key: name, Value: bson.D{{Key: path, Value: operand}}}}
}

func literal(value any) bson.M { return bson.M{"$literal": value} }
