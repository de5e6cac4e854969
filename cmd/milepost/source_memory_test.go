package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/mirror/mongodb"
)

// memorySource stands for a MongoDB. Each document is {"_id":N,"from":"source"}.
type memorySource struct {
	*mongodb.Source                  // only for ParseName, so it never connects
	ids             map[string][]int // by table; reading any other is refused
}

// memorySources holds the ids of each memory:// URL.
var memorySources sync.Map

func init() {
	sourceKinds = append(sourceKinds, sourceKind{"memory", []string{"memory"}, []string{"dts-mongodb", "debezium-flat"}, false, func(url string, _ codec.Format) (database, error) {
		ids, _ := memorySources.Load(url)
		names, err := mongodb.NewSource("mongodb://127.0.0.1:1/a")
		return memorySource{names, ids.(map[string][]int)}, err
	}})
}

// sourceWith returns the URL of a source that has these documents from now on.
func sourceWith(t *testing.T, ids map[string][]int) string {
	url := "memory://user:s3cret@host/" + t.Name()
	memorySources.Store(url, ids)
	return url
}

func (s memorySource) Estimate(_ context.Context, table codec.Name) (int64, error) {
	ids, ok := s.ids[table.String()]
	if !ok {
		return 0, errors.New("the user may not read it")
	}
	return int64(len(ids)), nil
}

func (s memorySource) Scan(ctx context.Context, scan source.Scan) (source.Chunk, error) {
	if _, err := s.Estimate(ctx, scan.Table); err != nil {
		return source.Chunk{}, err
	}
	ids, chunk := s.ids[scan.Table.String()], source.Chunk{Time: time.Now()}
	from, _ := strconv.Atoi(string(scan.Cursor)) // 0 for none
	to := min(from+scan.Rows, len(ids))
	for _, id := range ids[from:to] {
		chunk.Rows = append(chunk.Rows, memoryRow(id))
	}
	if to < len(ids) {
		chunk.Next = []byte(strconv.Itoa(to))
	}
	return chunk, nil
}

func (s memorySource) Get(ctx context.Context, l source.Lookup) (source.Found, error) {
	if _, err := s.Estimate(ctx, l.Table); err != nil {
		return source.Found{}, err
	}
	found := source.Found{Rows: make([]source.Row, len(l.Keys)), Time: time.Now()}
	for _, id := range s.ids[l.Table.String()] {
		if at := slices.IndexFunc(l.Keys, memoryRow(id).Key.Equal); at >= 0 {
			found.Rows[at] = memoryRow(id)
		}
	}
	return found, nil
}

func memoryRow(id int) source.Row {
	key, _ := codec.ParseDocument(fmt.Appendf(nil, `{"_id":%d}`, id), codec.Limits{}) // both are valid
	row, _ := codec.ParseDocument(fmt.Appendf(nil, `{"_id":%d,"from":"source"}`, id), codec.Limits{})
	return source.Row{Key: key, Row: row, Size: 30}
}
