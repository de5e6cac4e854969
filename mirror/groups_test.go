package mirror_test

import (
	"testing"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
)

func TestEachOfTwoGroupsDropsItsOwnTablesOfADatabase(t *testing.T) {
	t.Parallel()
	first := newRig(t, 1)
	second := newRigOn(t, first.copy, 2)
	second.database, second.config.Group, second.route = first.database, "second", func(codec.Event) int { return 1 }
	for name, r := range map[string]*rig{"t": first, "u": second} {
		r.options.Only = func(n codec.Name) (bool, error) { return n.Table == name, nil }
		r.create(name, "qty int")
		r.put(name, row{"id": 1, "qty": 1})
	}
	check(t, first.finish())
	second.expectEqual()
	first.run("DROP DATABASE shop", func() { clear(first.tables) })
	check(t, first.finish())
	expectLines(t, first.copy.dump(t)["u"], "id=1 qty=1")
	second.expectEqual()
}

func TestNewGroupDropsTheTablesOfTheOneBefore(t *testing.T) {
	t.Parallel()
	r := streamed(t, 1)
	r.config.Group, r.config.Start = "next", consumer.Latest()
	check(t, r.finish())
	r.run("DROP DATABASE shop", func() { clear(r.tables) })
	r.expectEqual()
}

func TestNewGroupFillsAClearedCopyFromTheStart(t *testing.T) {
	t.Parallel()
	r := streamed(t, 1)
	r.redefine("t", "note", "remark varchar(8)", nil)
	r.expectEqual()
	r.copy.exec(t, `DROP TABLE "shop.t"`)
	r.config.Group = "next"
	r.expectEqual()
}

func TestRowFromBeforeALoadNeedsTheSourceStill(t *testing.T) {
	t.Parallel()
	r := loaded(t, 2)
	r.put("t", row{"id": 2, "qty": 2})
	r.truncate("t")
	r.expectEqualWithoutFirst()
	r.config.Source, r.config.Tables = nil, nil
	expectChangeError(t, r.finish(), "before its last load")
}
