package targettest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

var (
	text   = target.Type{Class: target.Text}
	int16s = target.Type{Class: target.Int, Size: 16}
	int64s = target.Type{Class: target.Int, Size: 64}
)

// edges lists cells of one type, of which no two are equal.
type edges struct {
	target.Type
	cells []string // every database holds these
	rare  []string // a database may refuse these; with no cells, it may refuse the type
}

var allEdges = []edges{
	{Type: target.Type{Class: target.Bool}, cells: []string{"0", "1"}},
	{Type: int16s, cells: []string{"-32768", "0", "32767"}},
	{Type: target.Type{Class: target.Int, Size: 32}, cells: []string{"-2147483648", "2147483647"}},
	{Type: int64s, cells: []string{"-9223372036854775808", "9007199254740992", "9007199254740993", "9223372036854775807"}},
	{Type: target.Type{Class: target.Float, Size: 32}, cells: []string{"-0", "0.1", "1", "1e-45", "3.4028235e+38", "NaN", "+Inf", "-Inf"}},
	{Type: target.Type{Class: target.Float, Size: 64}, cells: []string{
		"-0", "0.30000000000000004", "0.3", "1", "5e-324", "9.223372036854776e+18", "1.7976931348623157e+308", "NaN", "+Inf", "-Inf",
	}},
	{Type: target.Type{Class: target.Decimal, Size: 65, Scale: 30}, cells: []string{
		"0", "-12.50", "100", "0." + strings.Repeat("0", 29) + "1", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30),
	}},
	{Type: target.Type{Class: target.Decimal, Size: 20}, cells: []string{"18446744073709551614", "18446744073709551615"}},
	{Type: target.Type{Class: target.Decimal}, cells: []string{"0.1", strings.Repeat("7", 400), "NaN"}, rare: []string{"Infinity", "-Infinity"}},
	{
		Type:  text,
		cells: []string{"", " ", "a", "a ", "A", "007", "1e3", "NULL", `\N`, `\.`, `\x41`, "{a,b}", "'\"`\\", "\t\r\n", "é", "e\u0301", "😀", "\ufeffa", "2026-05-01"},
		rare:  []string{"a\x00b", "a\x00c", "\x00"},
	},
	{Type: target.Type{Class: target.Text, Size: 3}, cells: []string{"a", "a  ", "😀😀😀"}, rare: []string{"four", "abc "}},
	{Type: target.Type{Class: target.Text, Native: "uuid"}, cells: []string{"123e4567-e89b-12d3-a456-426614174000"}},
	{Type: target.Type{Class: target.Text, Native: "inet"}, cells: []string{"192.0.2.1", "192.0.2.1/24", "2001:db8::1"}},
	{Type: target.Type{Class: target.Bytes}, cells: []string{"", "\x00", "\x00\x00", "\xff\xfe", `\x41`, "12"}},
	{Type: target.Type{Class: target.JSON}, cells: []string{
		"null", "1.0", "1e400", "12345678901234567890123", `""`, `"\u0000"`, `{"b": 1,  "a": 2, "a": 3}`, "[\n]",
	}},
	{Type: target.Type{Class: target.JSON, Native: "jsonb"}, cells: []string{"null", `{"a":[1.50,"é"]}`}, rare: []string{`"\u0000"`}},
	{
		Type:  target.Type{Class: target.Date},
		cells: []string{"2026-05-01", "0001-01-01", "1582-10-10", "9999-12-31", "12026-05-01", "0000-02-29", "-0043-03-15", "infinity", "-infinity"},
		rare:  []string{"0000-00-00", "2026-05-00", "2026-02-30"},
	},
	{Type: target.Type{Class: target.Time, Scale: 6}, cells: []string{
		"00:00:00", "08:30:00.5", "23:59:59.999999", "24:00:00", "838:59:59", "-838:59:59", "-00:00:00.000001",
	}},
	{Type: target.Type{Class: target.Time, Scale: 6, Native: "time"}, cells: []string{"00:00:00", "08:30:00.5", "24:00:00"}},
	{
		Type:  target.Type{Class: target.DateTime, Scale: 6},
		cells: []string{"2026-05-01 08:30:00", "2026-05-01 08:30:00.5", "9999-12-31 23:59:59.999999", "-0043-03-15 12:00:00", "infinity", "-infinity"},
		rare:  []string{"0000-00-00 00:00:00", "2026-05-01 08:30:00.1234567"},
	},
	{Type: target.Type{Class: target.DateTime, Scale: 9}, rare: []string{"2026-05-01 08:30:00.123456789"}},
	{
		Type:  target.Type{Class: target.Instant, Scale: 6},
		cells: []string{"1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "1800-01-01T00:00:00Z", "-0043-03-15T12:00:00Z", "infinity", "-infinity"},
		rare:  []string{"0000-00-00T00:00:00Z"},
	},
}

// eachType runs a subtest for each type.
func (r *rig) eachType(test func(r *rig, name string, e edges)) {
	for _, e := range allEdges {
		name := fmt.Sprintf("%s_%d_%d%s", e.Class, e.Size, e.Scale, e.Native)
		r.Run(name, func(sub *testing.T) { test(r.in(sub), name, e) })
		// SQLite reads the definition of every table at each ALTER, which is slow with the race detector.
		r.drop(r.name(name))
		r.drop(r.name(name + "_filled"))
	}
}

// pairs returns a table of a number, which is its key, and a value.
func (r *rig) pairs(name string, value target.Type) *target.Table {
	return &target.Table{Name: r.name(name), Columns: []target.Column{{Name: "id", Type: int64s}, {Name: "v", Type: value}}, Key: []int{0}}
}

func numberCells(cells ...string) (rows []target.Row) {
	for i, cell := range cells {
		rows = append(rows, row(strconv.Itoa(i), cell))
	}
	return rows
}

// testCells checks that a cell comes back as it was written, by every way of writing it.
func testCells(r *rig) {
	r.eachType(func(r *rig, name string, e edges) {
		t := r.pairs(name, e.Type)
		err := r.tryCreate(t)
		if len(e.cells) == 0 && r.refused(err) {
			return
		}
		r.must(err)
		r.expectShape(t)
		cells := append([]string{null}, e.cells...)
		if e.Type == text || e.Class == target.Bytes {
			cells = append(cells, strings.Repeat("long", 1<<18))
		}
		r.must(r.tryWrite(t, target.Changes{Inserts: numberCells(cells...)}))
		r.expect(t, numberCells(cells...)...)
		slices.Reverse(cells)
		rows := numberCells(cells...)
		r.must(r.tryWrite(t, target.Changes{Upserts: rows}))
		for i, cell := range e.rare {
			if rare := row(strconv.Itoa(-1-i), cell); !r.refused(r.tryWrite(t, target.Changes{Inserts: []target.Row{rare}})) {
				rows = append(rows, rare)
			}
		}
		r.expect(t, rows...)

		filled := r.create(&target.Table{Name: r.name(name + "_filled"), Columns: t.Columns[:1:1], Key: t.Key}, row("0"))
		r.alter(func(ctx context.Context, tx target.SQLTx) error {
			for i, cell := range e.cells {
				c := target.Column{Name: "v" + strconv.Itoa(i), Type: e.Type}
				if err := tx.AddColumn(ctx, filled, c, row(cell)[0]); err != nil {
					return err
				}
				filled.Columns = append(filled.Columns, c)
			}
			return nil
		})
		r.expect(filled, row(append([]string{"0"}, e.cells...)...))
	})
}

func testKeys(r *rig) {
	r.eachType(func(r *rig, name string, e edges) {
		if e.Class == target.JSON || len(e.cells) == 0 {
			return
		}
		// The key's columns are not the first, nor in the table's order.
		t := r.pairs(name, e.Type)
		t.Columns, t.Key = append(t.Columns, target.Column{Name: "part", Type: int16s}), []int{2, 1}
		var rows, keys []target.Row
		for i, cell := range e.cells {
			for _, part := range []string{"1", "2"} {
				rows, keys = append(rows, row(strconv.Itoa(i), cell, part)), append(keys, row(part, cell))
			}
		}
		r.create(t, rows...)
		r.expectShape(t)
		r.checkKeys(t, rows, keys)
	})

	// A key that was read back may have other zeros than the one that was written.
	t := r.create(&target.Table{Name: r.name("zeros"), Key: []int{0, 1}, Columns: []target.Column{
		{Name: "d", Type: target.Type{Class: target.Decimal, Size: 6, Scale: 2}}, {Name: "t", Type: target.Type{Class: target.Instant, Scale: 3}},
	}}, row("10.00", "2026-05-01T08:30:00.500Z"))
	same := []target.Row{row("10", "2026-05-01T08:30:00.5Z")}
	r.checkKeys(t, same, same)

	t = r.create(r.pairs("order", text), row("10", "c"), row("-1", "a"), row("9", "b"))
	if got, err := scan(r.ctx, r.other, t, 2); err != nil || !slices.Equal(r.spell(t, got), []string{`"-1" "a" `, `"9" "b" `, `"10" "c" `}) {
		r.Errorf("a scan of numbers gives %q, %v", got, err)
	}
}

// testSomeColumns uses a Table that has only some of the database's columns, in another order.
func testSomeColumns(r *rig) {
	t := r.pairs("t", text)
	t.Columns = append(t.Columns, target.Column{Name: "w", Type: text})
	r.create(t, row("1", "v1", "w1"), row("2", "v2", "w2"), row("3", "v3", "w3"))
	some := &target.Table{Name: t.Name, Columns: []target.Column{t.Columns[2], t.Columns[0]}, Key: []int{1}}
	r.must(r.tryWrite(some, target.Changes{Inserts: []target.Row{row("new", "1")}, Upserts: []target.Row{row(null, "2"), row("w4", "4")}}))
	keyOnly := &target.Table{Name: t.Name, Columns: t.Columns[:1], Key: t.Key}
	r.must(r.tryWrite(keyOnly, target.Changes{Upserts: []target.Row{row("3"), row("5")}}))
	r.expect(t, row("1", "v1", "new"), row("2", "v2", null), row("3", "v3", "w3"), row("4", null, "w4"), row("5", null, null))
	r.sameRows(some, r.get(some, row("3")), []target.Row{row("w3", "3")})
}

func testErrors(r *rig) {
	const secret = "s3cret"
	t := r.create(r.pairs("t", int64s), row("1", "1"))
	for what, bad := range map[string]target.Row{"a NULL key": row(null, "1"), "text for a number": row("2", secret)} {
		err := r.tryWrite(t, target.Changes{Upserts: []target.Row{row("1", "2"), bad}})
		if !errors.Is(err, target.ErrRefused) || strings.Contains(err.Error(), secret) {
			r.Errorf("%s gives %v", what, err)
		}
	}
	r.expect(t, row("1", "1"))

	noColumn := r.pairs("t", int64s)
	noColumn.Columns[1].Name = "missing"
	for what, t := range map[string]*target.Table{"table": r.pairs("missing", int64s), "column": noColumn} {
		var got []target.Row
		_, scanned := scan(r.ctx, r.driver, t, 10)
		for call, err := range map[string]error{
			"Scan":    scanned,
			"Get":     r.driver.Get(r.ctx, t, []target.Row{row("1")}, collect(&got)),
			"Inserts": r.tryWrite(t, target.Changes{Inserts: []target.Row{row("2", "2")}}),
			"Upserts": r.tryWrite(t, target.Changes{Upserts: []target.Row{row("1", "2")}}),
		} {
			if !errors.Is(err, target.ErrReshaped) {
				r.Errorf("%s with a missing %s gives %v", call, what, err)
			}
		}
	}
}
