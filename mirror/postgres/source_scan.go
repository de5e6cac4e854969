package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// Scan returns a table's next rows in the order of its key's index. It leaves out the rows of tables
// that inherit from it. A partitioned table and its partitions can be scanned only under the
// names that a publication sends their changes under.
func (s *Source) Scan(ctx context.Context, scan source.Scan) (source.Chunk, error) {
	var chunk source.Chunk
	now, err := s.read(ctx, scan.Read, func(r *reader) (err error) {
		if scan.Cursor == nil {
			if err := checkLoadable(ctx, r.tx, r.layout.table); err != nil {
				return err
			}
		}
		chunk, err = r.scan(ctx, scan.Cursor, max(scan.Rows, 1))
		chunk.Columns = r.layout.described
		return err
	})
	if err != nil {
		return source.Chunk{}, err
	}
	chunk.Time = now
	return chunk, nil
}

func (r *reader) scan(ctx context.Context, cursor []byte, maxRows int) (source.Chunk, error) {
	l := r.layout
	sql, lastKey := l.queries.first, make([][]byte, len(l.key))
	var after [][]byte
	if cursor != nil {
		var err error
		if after, err = decodeCursor(cursor, l.keyFingerprint(), len(l.key)); err != nil {
			return source.Chunk{}, err
		}
		sql = l.queries.after
	}
	var rows []source.Row
	for !r.full() && len(rows) < maxRows {
		limit, had := r.batchRows(maxRows-len(rows)), len(rows)
		rows = slices.Grow(rows, limit)
		params := append([][]byte{strconv.AppendInt(nil, int64(limit), 10)}, after...)
		err := r.query(ctx, sql, params, l.formats, limit, func(row source.Row, fields [][]byte) error {
			rows = append(rows, row)
			for n, i := range l.key {
				lastKey[n] = append(lastKey[n][:0], fields[i]...)
			}
			return nil
		})
		switch {
		case isBadParameter(err) && cursor != nil && len(rows) == 0: // as when an enum's label was renamed
			return source.Chunk{}, source.ErrStaleCursor
		case err != nil:
			return source.Chunk{}, err
		case !r.full() && len(rows)-had < limit:
			return source.Chunk{Rows: rows}, nil
		}
		sql, after = l.queries.after, nil
		for _, text := range lastKey {
			after = append(after, append([]byte{}, text...)) // never nil, which would be NULL
		}
	}
	return source.Chunk{Rows: rows, Next: encodeCursor(l.keyFingerprint(), after)}, nil
}
