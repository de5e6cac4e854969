package targettest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

func (r *rig) alter(fn func(context.Context, target.SQLTx) error) {
	r.Helper()
	r.must(r.try(func(ctx context.Context, tx target.Tx) error { return fn(ctx, tx.(target.SQLTx)) }))
}

// The next four change a table in the database, and then t to match.

func (r *rig) addColumn(t *target.Table, c target.Column, fill []byte) {
	r.Helper()
	r.alter(func(ctx context.Context, tx target.SQLTx) error { return tx.AddColumn(ctx, t, c, fill) })
	t.Columns = append(t.Columns, c)
}

// dropColumn takes a column that follows the key's.
func (r *rig) dropColumn(t *target.Table, at int) {
	r.Helper()
	r.alter(func(ctx context.Context, tx target.SQLTx) error { return tx.DropColumn(ctx, t, t.Columns[at].Name) })
	t.Columns = slices.Delete(t.Columns, at, at+1)
}

func (r *rig) renameColumn(t *target.Table, at int, to string) {
	r.Helper()
	r.alter(func(ctx context.Context, tx target.SQLTx) error {
		return tx.RenameColumn(ctx, t, t.Columns[at].Name, to)
	})
	t.Columns[at].Name = to
}

func (r *rig) retype(t *target.Table, at int, to target.Type, keep bool) {
	r.Helper()
	r.alter(func(ctx context.Context, tx target.SQLTx) error {
		return tx.Retype(ctx, t, target.Column{Name: t.Columns[at].Name, Type: to}, keep)
	})
	t.Columns[at].Type = to
}

func testColumns(r *rig) {
	t := r.pairs("t", text)
	r.alter(func(ctx context.Context, tx target.SQLTx) error { // a SQL database writes to a table as soon as it is created
		return errors.Join(tx.Create(ctx, t, target.Model{}), tx.Write(ctx, t, target.Changes{Inserts: []target.Row{row("1", "a"), row("2", null)}}))
	})
	narrow := r.pairs("t", text)
	r.addColumn(t, target.Column{Name: "filled", Type: text}, []byte("it's"))
	r.addColumn(t, target.Column{Name: "empty", Type: int16s}, nil)
	r.must(r.tryWrite(narrow, target.Changes{Inserts: []target.Row{row("3", "")}})) // shows that no default stayed
	r.expect(t, row("1", "a", "it's", null), row("2", null, "it's", null), row("3", "", null, null))

	r.alter(func(ctx context.Context, tx target.SQLTx) error { return tx.Fill(ctx, t, "v", []byte("b")) })
	r.renameColumn(t, 0, "key")
	r.renameColumn(t, 1, "V")
	r.dropColumn(t, 2)
	r.expectShape(t)
	r.expect(t, row("1", "a", null), row("2", "b", null), row("3", "", null))

	// A column that comes back has none of its old values.
	r.addColumn(t, target.Column{Name: "filled", Type: int64s}, nil)
	r.sameRows(t, r.get(t, row("1")), []target.Row{row("1", "a", null, null)})

	r.alter(func(ctx context.Context, tx target.SQLTx) error {
		return errors.Join(tx.Empty(ctx, t.Name), tx.Write(ctx, t, target.Changes{Inserts: []target.Row{row("2", "c", "1", "1")}}))
	})
	r.expect(t, row("2", "c", "1", "1"))
}

// testWidening widens a value and a key, in one transaction with writes before and after.
func testWidening(r *rig) {
	sized := func(class target.Class, size, scale int) target.Type {
		return target.Type{Class: class, Size: size, Scale: scale}
	}
	for i, c := range []struct {
		from, to      target.Type
		before, after string // one value, as each type spells it
		wide          string // a value that only the new type holds
	}{
		{sized(target.Bool, 0, 0), int16s, "1", "1", "2"},
		{int16s, sized(target.Float, 32, 0), "-32767", "-32767", "0.5"},
		{int16s, int64s, "-32768", "-32768", "9223372036854775807"},
		{int64s, sized(target.Decimal, 20, 0), "-9223372036854775807", "-9223372036854775807", "18446744073709551615"},
		{sized(target.Float, 32, 0), sized(target.Float, 64, 0), "0.1", "0.10000000149011612", "0.1"},
		{sized(target.Float, 32, 0), sized(target.Float, 64, 0), "NaN", "NaN", "1e300"},
		{sized(target.Float, 32, 0), sized(target.Float, 64, 0), "-0", "-0", "5e-324"},
		{sized(target.Decimal, 4, 2), sized(target.Decimal, 30, 4), "-12.50", "-12.5000", "12345678901234567890.1234"},
		{sized(target.Decimal, 4, 2), sized(target.Decimal, 0, 0), "0.10", "0.1", "0.000000000000000000001"},
		{sized(target.Text, 3, 0), sized(target.Text, 5, 0), "007", "007", "abcde"},
		{sized(target.Text, 3, 0), text, "a ", "a ", "a longer text"},
		{sized(target.Time, 0, 0), sized(target.Time, 0, 6), "-838:59:59", "-838:59:59.000000", "00:00:00.000001"},
		{sized(target.DateTime, 0, 1), sized(target.DateTime, 0, 6), "2026-05-01 08:30:00.5", "2026-05-01 08:30:00.500000", "2026-05-01 08:30:00.000001"},
		{sized(target.Instant, 0, 0), sized(target.Instant, 0, 3), "2026-05-01T08:30:00Z", "2026-05-01T08:30:00.000Z", "2026-05-01T08:30:00.001Z"},
		{text, text, "same", "same", "other"},
	} {
		r.Run(fmt.Sprint(i, "_", c.from.Class), func(sub *testing.T) {
			r := r.in(sub)
			table := func(key, value target.Type) *target.Table {
				t := r.pairs(strconv.Itoa(i), value)
				t.Columns[0].Type = key
				return t
			}
			narrow, wide := r.create(table(c.from, c.from)), table(c.to, c.to)
			r.alter(func(ctx context.Context, tx target.SQLTx) error {
				return errors.Join(
					tx.Write(ctx, narrow, target.Changes{Upserts: []target.Row{row(c.before, c.before)}}),
					tx.Retype(ctx, narrow, wide.Columns[1], true),
					tx.Retype(ctx, table(c.from, c.to), wide.Columns[0], true),
					tx.Write(ctx, wide, target.Changes{Upserts: []target.Row{row(c.wide, c.wide)}}),
				)
			})
			rows := []target.Row{row(c.after, c.after), row(c.wide, c.wide)}
			r.expectShape(wide)
			r.expect(wide, rows...)
			r.checkKeys(wide, rows, []target.Row{row(c.after), row(c.wide)})
			r.drop(wide.Name)
		})
	}
}

// testRetyping gives columns types that cannot hold their values.
func testRetyping(r *rig) {
	t := r.create(r.pairs("t", text), row("1", "not a number"), row("2", "5"))
	r.retype(t, 1, int16s, false)
	r.expect(t, row("1", null), row("2", null))
	r.alter(func(ctx context.Context, tx target.SQLTx) error { return tx.Empty(ctx, t.Name) })
	r.retype(t, 0, target.Type{Class: target.Bytes}, false)
	r.expectShape(t)
	r.checkKeys(t, []target.Row{row("007", "1"), row("7", "2")}, []target.Row{row("007"), row("7")})
}

func testShapeRollback(r *rig) {
	t := r.create(r.pairs("t", int16s), row("1", "1"))
	failure := errors.New("the function failed")
	err := r.try(func(ctx context.Context, tx target.Tx) error {
		sql, wide := tx.(target.SQLTx), r.pairs("t", int64s)
		if err := errors.Join(sql.Retype(ctx, t, wide.Columns[1], true), sql.Empty(ctx, t.Name), sql.DropColumn(ctx, wide, "v")); err != nil {
			return err
		}
		if seen, err := tx.Describe(ctx, t.Name); err != nil || seen == nil || len(seen.Columns) != 1 {
			return fmt.Errorf("the transaction's own Describe = %+v, %w", seen, err)
		}
		if err := tx.Drop(ctx, t.Name); err != nil {
			return err
		}
		return failure
	})
	if !errors.Is(err, failure) {
		r.Fatal(err)
	}
	r.expectShape(t)
	r.expect(t, row("1", "1"))
}
