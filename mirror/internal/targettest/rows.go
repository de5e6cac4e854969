package targettest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// id returns the key of a document, in a form that suits every driver.
func id(name string) target.Row { return row(`{"_id":"` + name + `"}`) }

// document returns a row of [target.Documents].
func document(name string, value int) target.Row {
	return append(id(name), fmt.Appendf(nil, `{"_id":"%s","value":"%d"}`, name, value))
}

// numbered returns n documents in the order of their keys, and those keys.
func numbered(n int) (rows, keys []target.Row) {
	for i := range n {
		name := fmt.Sprintf("%05d", i)
		rows, keys = append(rows, document(name, i)), append(keys, id(name))
	}
	return rows, keys
}

func testWrites(r *rig) {
	t := r.create(target.Documents(r.name("t")), document("deleted", 1), document("updated", 1), document("inserted again", 1), document("Updated", 1))
	want := []target.Row{document("updated", 2), document("inserted again", 2), document("Updated", 1), document("new", 2), document("new too", 2)}
	r.must(r.transact(r.driver, target.Lock{Claim: r.claim(r.driver, 0)}, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
		if err := errors.Join(tx.Write(ctx, t, target.Changes{}), tx.Write(ctx, t, target.Changes{
			Deletes: []target.Row{id("deleted"), id("never there")},
			Inserts: []target.Row{document("new", 1), document("inserted again", 2)},
			Upserts: []target.Row{document("updated", 2), document("new too", 2)},
		}), tx.Write(ctx, t, target.Changes{Inserts: []target.Row{document("new", 2)}})); err != nil {
			return err
		}
		var got []target.Row
		if err := tx.Get(ctx, t, []target.Row{id("deleted"), id("new")}, collect(&got)); err != nil {
			return err
		}
		r.sameRows(t, got, []target.Row{document("new", 2)})
		got, err := scan(ctx, tx, t, 2)
		r.sameRows(t, got, want)
		// Nobody else sees the writes yet, or waits for them.
		r.expect(t, document("deleted", 1), document("updated", 1), document("inserted again", 1), document("Updated", 1))
		return err
	}))
	r.expect(t, want...)
}

func testPaging(r *rig) {
	rows, keys := numbered(12)
	t := r.create(target.Documents(r.name("t")))
	r.expect(t)
	r.must(r.tryWrite(t, target.Changes{Inserts: slices.Concat(rows[6:], rows[:6])}))
	for _, limit := range []int{1, 5, 6, 12, 13} {
		got, err := scan(r.ctx, r.other, t, limit)
		if err != nil || !slices.Equal(r.spell(t, got), r.spell(t, rows)) {
			r.Errorf("pages of %d give %q, %v", limit, got, err)
		}
	}

	// A cursor outlasts its row and its driver.
	var got []target.Row
	cursor, err := r.driver.Scan(r.ctx, t, nil, 4, func(target.Row) error { return nil })
	r.must(err)
	r.must(r.tryWrite(t, target.Changes{Deletes: keys[2:4]}))
	_, err = r.other.Scan(r.ctx, t, cursor, 100, collect(&got))
	r.must(err)
	r.sameRows(t, got, rows[4:])

	r.checkStop(func(yield func(target.Row) error) error {
		_, err := r.driver.Scan(r.ctx, t, nil, 100, yield)
		return err
	})
}

// checkStop checks that an error from yield ends a read of several rows.
func (r *rig) checkStop(read func(yield func(target.Row) error) error) {
	r.Helper()
	stop, calls := errors.New("stop"), 0
	if err := read(func(target.Row) error { calls++; return stop }); err != stop || calls != 1 { //nolint:errorlint // it must not be wrapped
		r.Errorf("a yield that fails was called %d times, and gave %v", calls, err)
	}
}

func testGet(r *rig) {
	rows, keys := numbered(3000)
	t := r.create(target.Documents(r.name("t")), rows[:2500]...)
	r.sameRows(t, r.get(t), nil)
	r.sameRows(t, r.get(t, keys[2999], keys[7], id("")), rows[7:8])
	r.sameRows(t, r.get(t, keys[100:]...), rows[100:2500])
	r.checkStop(func(yield func(target.Row) error) error { return r.driver.Get(r.ctx, t, keys[:5], yield) })
	r.must(r.tryWrite(t, target.Changes{Deletes: keys[3:]}))
	r.expect(t, rows[:3]...)
}

func (r *rig) rename(from, to codec.Name) {
	r.Helper()
	r.must(r.try(func(ctx context.Context, tx target.Tx) error { return tx.Rename(ctx, from, to) }))
}

func (r *rig) drop(name codec.Name) {
	r.Helper()
	r.must(r.try(func(ctx context.Context, tx target.Tx) error { return tx.Drop(ctx, name) }))
}

// settle lets a driver do what it has put off.
func (r *rig) settle() {
	r.Helper()
	r.must(r.try(func(context.Context, target.Tx) error { return nil }))
}

func testTables(r *rig) {
	a := r.create(target.Documents(r.name("a")), document("a", 1))
	b := r.create(target.Documents(r.name("b")), document("b", 1))
	r.expectShape(a)

	// Two tables swap their names by way of a database that does not exist yet.
	far := codec.Name{Database: "targettest_far", Table: "a"}
	r.must(r.try(func(ctx context.Context, tx target.Tx) error {
		return errors.Join(tx.Rename(ctx, a.Name, far), tx.Rename(ctx, b.Name, a.Name), tx.Rename(ctx, far, b.Name))
	}))
	r.settle()
	r.expect(a, document("b", 1))
	r.expect(b, document("a", 1))
	if r.describe(far) != nil {
		r.Errorf("%q outlasts its rename", far)
	}

	// A name that a rename or a drop has freed can be used again.
	r.rename(a.Name, r.name("c"))
	r.expect(r.create(a, document("again", 1)), document("again", 1))
	r.must(r.try(func(ctx context.Context, tx target.Tx) error {
		return errors.Join(tx.Drop(ctx, b.Name), tx.Create(ctx, b, target.Model{}), tx.Drop(ctx, a.Name), tx.Drop(ctx, r.name("never there")))
	}))
	r.settle()
	r.expectShape(b)
	r.expect(b)
	r.expect(target.Documents(r.name("c")), document("b", 1))
	if r.describe(a.Name) != nil {
		r.Errorf("%q outlasts its drop", a.Name)
	}

	keys := target.Documents(codec.Name{Database: target.OwnDatabase, Table: "keys_of_a_test"})
	r.expect(r.create(keys, document("k", 1)), document("k", 1))
}

// expectShape checks a table's columns, their classes and its key. A database may give a type more room than was asked for.
func (r *rig) expectShape(want *target.Table) {
	r.Helper()
	got := r.describe(want.Name)
	if got == nil || got.Name != want.Name || !slices.Equal(got.Key, want.Key) ||
		!slices.EqualFunc(got.Columns, want.Columns, func(g, w target.Column) bool {
			return g.Name == w.Name && g.Type.Class == w.Type.Class && (g.Type.Size == 0 || g.Type.Size >= w.Type.Size && w.Type.Size > 0)
		}) {
		r.Errorf("Describe = %+v, want %+v", got, want)
	}
}
