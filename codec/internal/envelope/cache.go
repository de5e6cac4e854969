package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
)

const (
	// maxColumns is above any database's own limit; SQL Server's is 30,000.
	maxColumns = 1 << 15

	cacheBytes  = 16 << 20
	entryBytes  = 512
	columnBytes = 64
)

var (
	errColumns   = fmt.Errorf("the message is over the limit of %d columns", maxColumns)
	errDuplicate = errors.New("a row names a column twice")
)

// member is one member of a JSON object.
type member struct{ name, raw []byte }

// layout is what the rows with one schema and one list of columns share. The
// list comes from the row, since rows may lack columns and schemas may be missing.
type layout struct {
	schema  *schema
	key     *layout // of the record's key
	names   []string
	types   []*schema
	keyAt   []int // where the key's columns are
	columns *codec.Columns
	// keyTypes is set in a key's own layout; see [spellKeyTypes].
	keyTypes string
}

// ownKey is the key of a key's layout: every column is a key column.
var ownKey = new(layout)

type layoutID struct {
	schema *schema
	key    *layout
	names  string
}

// cache holds what a decoder has worked out. It starts afresh when it is full.
type cache struct {
	schemas map[string]*schema // by their text
	avro    map[*AvroSchema]bool
	layouts map[layoutID]*layout
	spent   int
}

func (c *cache) spend(cost int) {
	if c.spent += cost + entryBytes; c.spent > cacheBytes || c.schemas == nil {
		*c = cache{map[string]*schema{}, map[*AvroSchema]bool{}, map[layoutID]*layout{}, cost + entryBytes}
	}
}

func (c *cache) schema(text []byte) (*schema, error) {
	if s := c.schemas[string(text)]; s != nil {
		return s, nil
	}
	s, err := parseSchema(text)
	if err == nil {
		c.spend(2 * len(text))
		c.schemas[string(text)] = s
	}
	return s, err
}

// charge counts an Avro schema, which layouts keep alive after the registry's cache drops it.
func (c *cache) charge(s *AvroSchema) {
	if !c.avro[s] {
		c.spend(s.size)
		c.avro[s] = true
	}
}

func (l *layout) fits(s *schema, key *layout, members []member) bool {
	if l == nil || l.schema != s || l.key != key || len(l.names) != len(members) {
		return false
	}
	for i, name := range l.names {
		if name != string(members[i].name) {
			return false
		}
	}
	return true
}

func (c *cache) layout(s *schema, key *layout, members []member) (*layout, error) {
	names := make([]byte, 0, 1024)
	for _, m := range members {
		names = append(binary.AppendUvarint(names, uint64(len(m.name))), m.name...)
	}
	if l := c.layouts[layoutID{s, key, string(names)}]; l != nil {
		return l, nil
	}
	l := &layout{schema: s, key: key, names: make([]string, len(members)), types: make([]*schema, len(members))}
	columns, at := make([]codec.Column, len(members)), make(map[string]int, len(members))
	for i, m := range members {
		name := string(m.name)
		if _, ok := at[name]; ok {
			return nil, errDuplicate
		}
		at[name], l.names[i], l.types[i] = i, name, s.field(name)
		columns[i] = codec.Column{Name: name, Key: key == ownKey}
		if l.types[i] != nil {
			columns[i].Type = l.types[i].declared
		}
	}
	if key != nil {
		for _, name := range key.names {
			if i, ok := at[name]; ok {
				columns[i].Key, l.keyAt = true, append(l.keyAt, i)
			}
		}
	}
	if key == ownKey {
		l.keyTypes = spellKeyTypes(l.types)
	}
	l.columns = codec.NewColumns(columns)
	c.spend(2*len(names) + columnBytes*len(members))
	c.layouts[layoutID{s, key, string(names)}] = l
	return l, nil
}
