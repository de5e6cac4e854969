package targettest

import (
	"fmt"
	"strings"

	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// bsonValues are in canonical Extended JSON, and no two are equal as an _id.
var bsonValues = []string{
	`null`, `true`, `""`, `"a"`, `"A"`, `"$a"`, `"a\u0000b"`, `"507f1f77bcf86cd799439011"`, `{"$oid":"507f1f77bcf86cd799439011"}`,
	`{"$numberInt":"1"}`, `{"$numberLong":"2"}`, `{"$numberLong":"9223372036854775807"}`, `{"$numberDouble":"2.5"}`,
	`{"$numberDouble":"-0.0"}`, `{"$numberDouble":"NaN"}`, `{"$numberDouble":"-Infinity"}`, `{"$numberDecimal":"3.10"}`,
	`{"$date":{"$numberLong":"-1"}}`, `{"$timestamp":{"t":1,"i":2}}`, `{"$binary":{"base64":"","subType":"00"}}`,
	`{"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"04"}}`, `{"$minKey":1}`, `{"$maxKey":1}`,
	`{}`, `{"a":"1","b":"2"}`, `{"b":"2","a":"1"}`,
}

// testDocuments checks that a document keeps its types and the order of its members, and is replaced whole.
func testDocuments(r *rig) {
	var rows []target.Row
	for i, value := range append([]string{
		`[]`, `[null,["a"]]`, `{"a.b":"dot","$c":"dollar","":"empty"}`, `{"$regularExpression":{"pattern":"^a","options":"i"}}`,
		`"` + strings.Repeat("x", 1<<20) + `"`,
	}, bsonValues...) {
		rows = append(rows, row(fmt.Sprintf(`{"_id":"%d"}`, i), fmt.Sprintf(`{"_id":"%d","z":%s,"a":"last"}`, i, value)))
	}
	t := r.create(target.Documents(r.name("t")), rows...)
	r.expect(t, rows...)

	// The whole document may stand for its key.
	whole := document("0", 1)[1]
	r.must(r.tryWrite(t, target.Changes{Deletes: []target.Row{{rows[1][1]}}, Upserts: []target.Row{{whole, whole}}}))
	r.expect(t, append(rows[2:], document("0", 1))...)
}

// testDocumentIDs checks that ids of every type are kept apart, found, paged over and deleted.
func testDocumentIDs(r *rig) {
	var rows, keys []target.Row
	for _, value := range bsonValues {
		rows, keys = append(rows, row(`{"_id":`+value+`}`, `{"_id":`+value+`,"v":"1"}`)), append(keys, row(`{"_id":`+value+`}`))
	}
	r.checkKeys(r.create(target.Documents(r.name("t")), rows...), rows, keys)
}

// checkKeys checks that each of a table's rows is reached by its own key, and by no other. It empties the table.
func (r *rig) checkKeys(t *target.Table, rows, keys []target.Row) {
	r.Helper()
	r.must(r.tryWrite(t, target.Changes{Upserts: rows}))
	got, err := scan(r.ctx, r.other, t, 1)
	r.must(err)
	r.sameRows(t, got, rows)
	r.sameRows(t, r.get(t, keys...), rows)
	for i, key := range keys {
		r.sameRows(t, r.get(t, key), rows[i:i+1])
	}
	half := len(keys) / 2
	r.must(r.tryWrite(t, target.Changes{Deletes: keys[:half]}))
	r.expect(t, rows[half:]...)
	r.must(r.tryWrite(t, target.Changes{Deletes: keys[half:]}))
	r.expect(t)
}

// testFollow checks that changes can be repeated, and that a unique index of the source's refuses nothing in the copy.
func testFollow(r *rig) {
	d := r.driver.(target.DocumentDriver)
	t := r.create(target.Documents(r.name("t")), document("a", 1))
	follow := func(kind ddl.Kind, indexes ...ddl.Index) {
		for range 2 {
			if fits, err := d.Follow(r.ctx, &ddl.Change{Kind: kind, Target: ddl.Target{Object: t.Name}, Indexes: indexes}); !fits || err != nil {
				r.Errorf("following %s = %v, %v", kind, fits, err)
			}
		}
	}
	follow(ddl.CreateCollection)
	follow(ddl.CreateIndexes, ddl.Index{
		Name: "value_1", Keys: ddl.Members{{Name: "value", Value: []byte("1")}}, Options: ddl.Members{{Name: "unique", Value: []byte("true")}},
	})
	r.must(r.tryWrite(t, target.Changes{Inserts: []target.Row{document("b", 1)}}))
	follow(ddl.DropIndexes, ddl.Index{Name: "value_1"})
	r.expect(t, document("a", 1), document("b", 1))
}
