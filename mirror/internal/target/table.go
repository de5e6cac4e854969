package target

import "github.com/milepost-cdc/milepost/codec"

// Table is a table of the copy, or those of its columns that a call concerns.
type Table struct {
	Name    codec.Name // as the stream has it
	Columns []Column
	Key     []int // indexes into Columns, in the key's order
}

// Column is a column of the copy.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Row has a cell for each of its table's Columns, or as a key one for each of its Key.
// A nil cell is NULL, so an empty value is never nil. Each [Class] says how its cells are spelled.
type Row [][]byte

// Documents returns the table that holds a collection.
//
// In a SQL database its _id is the text of [codec.Row.Canonical]. In a [DocumentDriver] that cell is a
// document in Extended JSON whose member _id is the id; one that is written may have other members too.
func Documents(name codec.Name) *Table {
	return &Table{Name: name, Columns: []Column{{"_id", Type{Class: Text}}, {"doc", Type{Class: JSON}}}, Key: []int{0}}
}

// Type is what a column holds. Types are stored in the catalog.
type Type struct {
	Class Class `json:"class"`
	// Size is the bits of an Int or a Float, the digits of a Decimal, or the characters of a Text. For the last two, 0 is no limit.
	Size int `json:"size,omitempty"`
	// Scale is the digits after the point, of a Decimal that has a Size, or of a time's seconds.
	Scale int `json:"scale,omitempty"`
	// Native is a PostgreSQL type that holds the cells better than the class's own: uuid, inet, cidr
	// or macaddr for Text, jsonb for JSON, and time for Time. With Other, it is the driver's name for the type.
	Native string `json:"native,omitempty"`
}

// Class is a family of types.
type Class string

// The classes, with the spelling of their cells. A cell that is read back may differ from the one that was written in
// the zeros that end a fraction, in how a Float is spelled, and as jsonb in all but its meaning.
//
// A year has at least four digits, and is counted as in package time: 44 BC is -0043. A Date, a DateTime
// or an Instant may be infinity or -infinity, and may have MySQL's zero month or day. A database that cannot hold a cell
// exactly refuses it, or refuses its type, as PostgreSQL does a Scale above 6 for a time.
const (
	Bool     Class = "bool"     // 0 or 1
	Int      Class = "int"      // -12; signed, of 16, 32 or 64 bits
	Float    Class = "float"    // as strconv spells it, with NaN, +Inf and -Inf; of 32 or 64 bits
	Decimal  Class = "decimal"  // -12.50, with no exponent; NaN, Infinity or -Infinity
	Text     Class = "text"     // UTF-8
	Bytes    Class = "bytes"    // as they are
	JSON     Class = "json"     // its text, which is kept as it is
	Date     Class = "date"     // 2026-05-01
	Time     Class = "time"     // 08:30:00.5, or a span such as -838:59:59
	DateTime Class = "datetime" // 2026-05-01 08:30:00.5
	Instant  Class = "instant"  // 2026-05-01T08:30:00.5Z
	// Other is a type that Describe found in a table which the mirror did not create. The database
	// reads its cells as text, and the mirror never changes the type.
	Other Class = "other"
)
