package targettest

import (
	"context"
	"errors"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// oddNames mean something in a statement, or are alike in ways that some databases ignore.
var oddNames = []string{
	"select", "excluded", "position", "Case", "case", "É", "é", "a b", "a b ", "a.b", `a"b`, "a'b", "a`b", "[a]", `a\`, "a%s", "?", "$1", ":a",
	"a\nb", "a,b)", "/*", `x"; DROP TABLE y; --`, "注文😀", strings.Repeat("n", 70) + "1", strings.Repeat("n", 70) + "2",
}

// testTableNames checks that a name is refused by Place, or is a table that no name with another place shares.
func testTableNames(r *rig) {
	names := []codec.Name{
		{Database: "targettest_names.a", Table: "b"},
		{Database: "targettest_names", Schema: "a", Table: "b"},
		{Database: "targettest_names", Table: "b"},
		{Database: `targettest'";--`, Table: "b"},
	}
	for _, table := range oddNames {
		names = append(names, codec.Name{Database: "targettest_names", Table: table})
	}
	first := map[string]int{} // of each place, as an index in names
	for i, name := range names {
		place, err := r.driver.Place(name)
		if r.refused(err) {
			continue
		}
		if _, taken := first[place]; !taken {
			first[place] = i
			r.create(target.Documents(name), document("a", i))
		}
	}
	for _, name := range names {
		if place, err := r.other.Place(name); err == nil {
			r.expect(target.Documents(name), document("a", first[place]))
		}
	}
	for _, i := range first {
		r.rename(names[i], r.name("plain"))
		r.rename(r.name("plain"), names[i])
		r.settle()
		r.expectShape(target.Documents(names[i]))
		r.drop(names[i])
	}
	if len(first) < len(oddNames)/2 {
		r.Errorf("only %d of %d names have a place", len(first), len(names))
	}
	if _, err := r.driver.Place(r.name("a\x00b")); !errors.Is(err, target.ErrRefused) {
		r.Errorf("a name with NUL gives %v", err)
	}
}

// testColumnNames takes each name through every statement, as a key and as a value.
func testColumnNames(r *rig) {
	for i, name := range oddNames {
		t := &target.Table{Name: r.name(string(rune('a' + i))), Columns: []target.Column{{Name: name, Type: text}, {Name: "v", Type: int16s}}, Key: []int{0}}
		if r.refused(r.tryCreate(t)) {
			continue
		}
		r.must(r.tryWrite(t, target.Changes{Deletes: []target.Row{row("x")}, Inserts: []target.Row{row("a", "1")}, Upserts: []target.Row{row("b", "2")}}))
		r.sameRows(t, r.get(t, row("b")), []target.Row{row("b", "2")})
		r.expectShape(t)
		r.renameColumn(t, 0, "k")
		r.renameColumn(t, 1, name)
		r.retype(t, 1, int64s, true)
		r.must(r.tryWrite(t, target.Changes{Upserts: []target.Row{row("b", null)}}))
		r.alter(func(ctx context.Context, tx target.SQLTx) error { return tx.Fill(ctx, t, name, []byte("3")) })
		r.expect(t, row("a", "1"), row("b", "3"))
		r.dropColumn(t, 1)
		r.addColumn(t, target.Column{Name: name, Type: text}, []byte(name))
		r.expect(t, row("a", name), row("b", name))
		r.drop(t.Name)
	}

	// Names that differ only in case are two columns, or are refused.
	t := &target.Table{Name: r.name("case"), Columns: []target.Column{{Name: "id", Type: text}, {Name: "ID", Type: text}}, Key: []int{0}}
	if err := r.tryCreate(t); !errors.Is(err, target.ErrRefused) {
		r.must(err)
		r.must(r.tryWrite(t, target.Changes{Inserts: []target.Row{row("a", "b")}}))
		r.expect(t, row("a", "b"))
	}
}
