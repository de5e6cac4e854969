package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// demoSource is a MongoDB with one collection, in memory. Rows are added in
// the order of their keys, and only while nothing reads them.
type demoSource struct{ rows []source.Row }

// add stores a document as the stream would send it.
func (s *demoSource) add(doc consumertest.Row) error {
	events, err := consumertest.Events(consumertest.MongoDB, consumertest.Insert(demoTable, doc))
	for _, e := range events {
		s.rows = append(s.rows, source.Row{Key: e.Key, Row: e.After, Size: e.Size})
	}
	return err
}

func (s *demoSource) ParseName(text string) (codec.Name, error) {
	database, table, _ := strings.Cut(text, ".")
	return codec.Name{Database: database, Table: table}, nil
}

func (s *demoSource) Estimate(context.Context, codec.Name) (int64, error) {
	return int64(len(s.rows)), nil
}

// Scan returns one row at a time, which is within any bounds. A cursor is the next one's index.
func (s *demoSource) Scan(_ context.Context, scan source.Scan) (source.Chunk, error) {
	at, _ := strconv.Atoi(string(scan.Cursor)) // 0 for none
	chunk := source.Chunk{Rows: s.rows[at:min(at+1, len(s.rows))], Time: time.Now()}
	if at+1 < len(s.rows) {
		chunk.Next = []byte(strconv.Itoa(at + 1))
	}
	return chunk, nil
}

func (s *demoSource) Get(_ context.Context, l source.Lookup) (source.Found, error) {
	found := source.Found{Rows: make([]source.Row, len(l.Keys)), Time: time.Now()}
	for i, key := range l.Keys {
		if at := slices.IndexFunc(s.rows, func(r source.Row) bool { return r.Key.Equal(key) }); at >= 0 {
			found.Rows[i] = s.rows[at]
		}
	}
	return found, nil
}
