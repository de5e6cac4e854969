package mirror

import (
	"cmp"
	"context"
	"errors"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// consumerSource is the source as the mirror's consumer sees it. It hides the
// tables that are not copied, which the source's user may have no right to read.
type consumerSource struct {
	source.Source
	mirror *Mirror
}

// Estimate and Scan give ErrNoKey, by which the consumer passes over the load of a table that is not listed.
func (s consumerSource) Estimate(ctx context.Context, table codec.Name) (int64, error) {
	if copied, err := s.mirror.options.copies(table); !copied || err != nil {
		return 0, cmp.Or(err, source.ErrNoKey)
	}
	rows, err := s.Source.Estimate(ctx, table)
	if errors.Is(err, source.ErrNoTable) && s.mirror.hasLoaded(table) { // no mistake in its name: it has been dropped or renamed since
		return 0, nil
	}
	return rows, err
}

func (s consumerSource) Scan(ctx context.Context, scan source.Scan) (source.Chunk, error) {
	if copied, err := s.mirror.options.copies(scan.Table); !copied || err != nil {
		return source.Chunk{}, cmp.Or(err, source.ErrNoKey)
	}
	return s.Source.Scan(ctx, scan)
}

func (s consumerSource) Get(ctx context.Context, l source.Lookup) (source.Found, error) {
	if copied, err := s.mirror.options.copies(l.Table); !copied || err != nil {
		return source.Found{Rows: make([]source.Row, len(l.Keys))}, err
	}
	return s.Source.Get(ctx, l)
}

func (m *Mirror) hasLoaded(name codec.Name) bool {
	place, err := m.driver.Place(name)
	t := m.catalog.Load().tables[place]
	return err == nil && t != nil && t.Load != 0 && t.Name == name
}
