package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/ddl"
)

// layout says how to read a table for as long as the catalog describes it the same way.
type layout struct {
	description string // the JSON that table was read from
	table       *tableInfo
	columns     []column // those that the stream sends
	key         []int    // indexes into columns, in the key's order
	formats     []int16  // in which the server is to send each column
	queries     queries

	described  []codec.Column // as the stream has them
	rowColumns *codec.Columns
	// keyColumns is nil where the key has its columns in the row's order, and so can share its values.
	keyColumns *codec.Columns

	// rowSize is the mean size of the rows last read, or 0. It tells how many to ask for.
	rowSize atomic.Int64
}

type column struct {
	columnInfo
	mapping
}

func newLayout(description string) (*layout, error) {
	l := &layout{description: description}
	if err := json.Unmarshal([]byte(description), &l.table); err != nil {
		return nil, fmt.Errorf("reading the table's definition: %w", err)
	}
	if l.table.IsUnlogged && l.table.Kind == ordinaryTable { // of a partitioned table, only the partitions' setting counts
		return nil, errUnlogged
	}
	for _, info := range l.table.Columns {
		// The server's log leaves out generated columns, though Debezium's own snapshot has them.
		if m, sent := mappingOf(info); sent && !info.Generated {
			l.columns = append(l.columns, column{info, m})
		}
	}
	if err := l.findKey(); err != nil {
		return nil, err
	}

	described := make([]codec.Column, len(l.columns))
	l.formats = make([]int16, len(l.columns))
	for i := range l.columns {
		c, isKey := &l.columns[i], slices.Contains(l.key, i)
		described[i] = codec.Column{Name: c.Name, Type: streamTypeName(c.columnInfo), Kind: c.kind, Null: ddl.Nullable, Key: isKey}
		if c.NotNull {
			described[i].Null = ddl.NotNull
		}
		if c.convertBinary != nil && !isKey { // a cursor holds the key as text
			c.convert, l.formats[i] = c.convertBinary, pgx.BinaryFormatCode
		}
	}
	l.described, l.rowColumns = described, codec.NewColumns(described)
	if !slices.IsSorted(l.key) {
		var key []codec.Column
		for _, i := range l.key {
			key = append(key, described[i])
		}
		l.keyColumns = codec.NewColumns(key)
	}
	l.queries = newQueries(l)
	return l, nil
}

func (l *layout) findKey() error {
	const advice = "give the table a primary key"
	index := l.table.Key
	switch {
	case l.table.Kind != ordinaryTable && l.table.Kind != partitionedTable:
		return fmt.Errorf("%w: it is a view or the like, which has no stream; name the tables beneath it", source.ErrNoKey)
	case index == nil:
		return fmt.Errorf("%w; add one", source.ErrNoKey)
	case !index.Plain:
		return fmt.Errorf("%w: the stream takes its key from the index %q, which is partial or invalid, or has INCLUDE "+
			"or an ordering of its own; %s", source.ErrNoKey, index.Name, advice)
	}
	for _, number := range index.Columns {
		i := slices.IndexFunc(l.columns, func(c column) bool { return c.Number == number })
		switch {
		case i < 0:
			return fmt.Errorf("%w that the stream sends: a column of %q is generated, or has a type that Debezium leaves out", source.ErrNoKey, index.Name)
		case !l.columns[i].NotNull:
			return fmt.Errorf("%w: the stream takes its key from the index %q, whose column %q may be NULL; %s",
				source.ErrNoKey, index.Name, l.columns[i].Name, advice)
		}
		l.key = append(l.key, i)
	}
	return nil
}

// layoutCache keeps each table's latest layout, since its [codec.Columns] remember how to fill structs.
type layoutCache struct {
	mu      sync.Mutex
	byTable map[codec.Name]*layout
}

func (c *layoutCache) get(table codec.Name, description string) (*layout, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.byTable[table]; l != nil && l.description == description {
		return l, nil
	}
	l, err := newLayout(description)
	if err != nil {
		return nil, err
	}
	if c.byTable == nil {
		c.byTable = map[codec.Name]*layout{}
	}
	c.byTable[table] = l
	return l, nil
}
