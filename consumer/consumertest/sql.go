package consumertest

import (
	"fmt"
	"maps"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/testkit/dtswire"
)

func dtsEncoder(format dtswire.Format) func(*uint64) encoder {
	return func(*uint64) encoder {
		enc := dtswire.NewEncoder(format)
		enc.PartSize = splitAt
		return func(m Message) ([]codec.Record, error) {
			wire, err := sqlMessage(m)
			if err != nil {
				return nil, err
			}
			return enc.Encode(wire.At(m.at))
		}
	}
}

func sqlMessage(m Message) (dtswire.Message, error) {
	switch m.kind {
	case kindBegin:
		return dtswire.Begin(), nil
	case kindCommit:
		return dtswire.Commit(), nil
	case kindCheckpoint:
		return dtswire.Checkpoint(), nil
	case kindSQL:
		return dtswire.DDL(m.table, m.text), nil
	case kindMongoDDL, kindInvalidate:
		return dtswire.Message{}, errOtherSource
	}
	if m.partial {
		return dtswire.Message{}, errOtherSource
	}
	table, err := sqlTable(m)
	if err != nil {
		return dtswire.Message{}, err
	}
	// Neither fails, since the table has a column for every member.
	before, _ := table.Row(m.before)
	after, _ := table.Row(m.after)
	switch m.kind {
	case kindInsert:
		return table.Insert(after...), nil
	case kindDelete:
		return table.Delete(before...), nil
	}
	return table.Update(before, after), nil
}

// sqlTable makes up the columns that hold a message's rows.
func sqlTable(m Message) (*dtswire.Table, error) {
	database, name, err := m.name()
	if err != nil {
		return nil, err
	}
	sample := Row{}
	maps.Copy(sample, m.before)
	for column, value := range m.after {
		if value != nil || sample[column] == nil {
			sample[column] = value
		}
	}
	table := &dtswire.Table{Database: database, Name: name}
	for _, column := range sample.names(m.keyNames(sample)...) {
		typ := dtswire.TypeOf(sample[column])
		if typ == "" {
			return nil, fmt.Errorf("column %q is a %T, which no SQL type holds", column, sample[column])
		}
		table.Columns = append(table.Columns, dtswire.Column{Name: column, Type: typ, Key: m.isKey(column)})
	}
	return table, nil
}
