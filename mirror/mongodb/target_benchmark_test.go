//go:build integration

package mongodb

import (
	"context"
	"fmt"
	"testing"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// BenchmarkTargetWrite commits batches in which every other document is new.
func BenchmarkTargetWrite(b *testing.B) {
	uri := testenv.Mongo(b)
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint("batch", size), func(b *testing.B) {
			f := newCopy(b, uri)
			f.create("c", target.Model{})
			lock, next := target.Lock{Claim: f.claim(0)}, 0
			for b.Loop() {
				rows := make([]target.Row, size)
				for i := range rows {
					id := next/2 + i
					rows[i] = target.Row{fmt.Appendf(nil, `{"_id":%d}`, id), fmt.Appendf(nil,
						`{"_id":%d,"name":"customer %[1]d","total":{"$numberDecimal":"12.50"},"at":{"$date":{"$numberLong":"1700000000000"}},"items":[{"sku":"a","n":1},{"sku":"b","n":2}]}`, id)}
				}
				next += size
				check(b, f.try(lock, func(ctx context.Context, tx target.Tx) error {
					if err := tx.Write(ctx, f.table("c"), target.Changes{Upserts: rows}); err != nil {
						return err
					}
					return tx.Save(ctx, target.Progress{Position: []byte("at")}, size)
				}))
			}
			b.ReportMetric(float64(next)/b.Elapsed().Seconds(), "documents/s")
		})
	}
}
