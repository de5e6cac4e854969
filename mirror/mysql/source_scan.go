package mysql

import (
	"context"
	"database/sql/driver"
	"math"
	"strconv"
	"strings"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// maxWastedBytes is how much of a result is received and dropped to keep the connection, once a chunk is full.
const maxWastedBytes = 4 << 20

// Scan returns a table's next rows, in the order of its key's index.
func (s *Source) Scan(ctx context.Context, request source.Scan) (source.Chunk, error) {
	scan := scanner{maxRows: max(request.Rows, 1), maxBytes: byteLimit(request.Read), cursor: request.Cursor}
	now, err := s.read(ctx, request.Read, func(c session, t *table) error {
		scan.builder.table = t
		return scan.fill(ctx, c)
	})
	if err != nil {
		return source.Chunk{}, err
	}
	return source.Chunk{Columns: scan.builder.table.declared, Rows: scan.rows, Next: scan.cursor, Time: now}, nil
}

// byteLimit takes a read with no Bytes to have no bound.
func byteLimit(r source.Read) int {
	if r.Bytes <= 0 {
		return math.MaxInt / 2
	}
	return r.Bytes
}

// scanner reads one chunk.
type scanner struct {
	maxRows, maxBytes int
	builder           rowBuilder
	rows              []source.Row
	cursor            []byte // where the next query begins; nil before the first row and after the last
}

func (s *scanner) isFull() bool { return len(s.rows) >= s.maxRows || s.builder.builtSize >= s.maxBytes }

// fill may take several queries, since a LIMIT counts rows and their size is only guessed.
func (s *scanner) fill(ctx context.Context, c session) error {
	t := s.builder.table
	if t.unscannable != nil {
		return t.unscannable
	}
	for {
		limit := min(s.maxRows-len(s.rows), t.rowsToAskFor(s.maxBytes-s.builder.builtSize))
		err := s.query(ctx, c, limit)
		s.builder.noteRowSize()
		if err != nil || s.cursor == nil || s.isFull() {
			return err
		}
	}
}

// query adds up to limit rows, and moves the cursor past them.
func (s *scanner) query(ctx context.Context, c session, limit int) error {
	t := s.builder.table
	query, err := t.scanQuery(s.cursor, limit)
	if err != nil {
		return err
	}
	if s.rows == nil {
		const maxReserved = 1 << 14
		s.rows = make([]source.Row, 0, min(limit, maxReserved))
	}
	s.cursor = nil
	received, wasted := 0, 0
	err = c.eachRow(ctx, query, func(cells []driver.Value) error {
		if received++; s.isFull() {
			if wasted += sizeOf(cells); wasted > maxWastedBytes {
				return errAbandon
			}
			return nil
		}
		row, err := s.builder.build(cells)
		if err != nil {
			return err
		}
		if s.rows = append(s.rows, row); received == limit || s.isFull() {
			s.cursor = t.makeCursor(cells)
		}
		return nil
	})
	if err == nil && received < limit && wasted == 0 {
		s.cursor = nil // the table ended with the row that filled the chunk
	}
	return err
}

func (t *table) scanQuery(cursor []byte, limit int) (string, error) {
	query := "SELECT " + t.selectList()
	var order []string
	for _, part := range t.key {
		if operand := part.cursorOperand(); operand != "" {
			query += ", " + operand
		}
		if part.descending {
			order = append(order, quoteName(part.name)+" DESC")
		} else {
			order = append(order, quoteName(part.name))
		}
	}
	query += " FROM " + t.sqlName + " FORCE INDEX (" + quoteName(t.index) + ")"
	if len(cursor) > 0 {
		last, err := t.readCursor(cursor)
		if err != nil {
			return "", err
		}
		query += " WHERE " + t.keyAfter(last)
	}
	return query + " ORDER BY " + strings.Join(order, ", ") + " LIMIT " + strconv.Itoa(limit), nil
}

// keyAfter is the condition (a > 1) OR (a = 1 AND b > 2). For the shorter (a, b) > (1, 2), MySQL reads the index from its start.
func (t *table) keyAfter(last []string) string {
	var alternatives []string
	samePrefix := ""
	for i, part := range t.key {
		alternatives = append(alternatives, "("+samePrefix+part.after(last[i])+")")
		samePrefix += part.operand() + " = " + last[i] + " AND "
	}
	return strings.Join(alternatives, " OR ")
}

// after is the condition that the column comes after a literal in the index.
func (p keyPart) after(literal string) string {
	if numbers, ok := p.numbersAfter(literal); ok && len(numbers) == 0 {
		return "FALSE"
	} else if ok {
		return p.operand() + " IN (" + strings.Join(numbers, ",") + ")"
	}
	if p.descending {
		return p.operand() + " < " + literal
	}
	return p.operand() + " > " + literal
}

// numbersAfter lists the later values of an ENUM or a SET, whose index the server can seek in only
// for equality. It reports false for other types, and for a SET with too many values to list.
func (p keyPart) numbersAfter(literal string) (numbers []string, ok bool) {
	const maxSetLabels = 12
	var highest int
	switch {
	case p.class == classEnum:
		highest = len(p.labels)
	case p.class == classSet && len(p.labels) <= maxSetLabels:
		highest = 1<<len(p.labels) - 1
	default:
		return nil, false
	}
	last, err := strconv.Atoi(literal)
	for n := range highest + 1 {
		if p.descending && n < last || !p.descending && n > last {
			numbers = append(numbers, strconv.Itoa(n))
		}
	}
	return numbers, err == nil
}
