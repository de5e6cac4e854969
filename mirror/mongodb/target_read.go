package mongodb

import (
	"context"
	"fmt"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// targetReader reads the copy, in a transaction or outside one.
type targetReader struct {
	client *lazyClient

	// These are zero outside a transaction.
	session *mongo.Session
	pending []pendingStep                  // what the transaction has put off
	opened  map[codec.Name]*collectionRead // the collections whose documents it has used
}

// inTransaction returns the context for a request that belongs to the transaction, if there is one.
func (r *targetReader) inTransaction(ctx context.Context) context.Context {
	if r.session == nil {
		return ctx
	}
	return mongo.NewSessionContext(ctx, r.session)
}

// collection returns a collection that may not exist, without its info.
func (c *lazyClient) collection(ctx context.Context, name codec.Name) (*collectionRead, error) {
	client, err := c.get(ctx)
	if err != nil {
		return nil, err
	}
	return &collectionRead{collection: client.Database(name.Database).Collection(name.Table), timeout: c.url.timeout}, nil
}

// existing returns a collection with its info, or nil if there is none.
func (c *lazyClient) existing(ctx context.Context, name codec.Name) (*collectionRead, error) {
	found, err := c.collection(ctx, name)
	if err != nil {
		return nil, err
	}
	var exists bool
	if found.info, exists, err = found.lookUp(ctx); !exists {
		return nil, err
	}
	return found, nil
}

// own returns one of [ownCollections].
func (r *targetReader) own(ctx context.Context, name string) (*collectionRead, error) {
	return r.client.collection(ctx, codec.Name{Database: target.OwnDatabase, Table: name})
}

// findAll decodes every document that matches.
func findAll[T any](ctx context.Context, c *collectionRead, filter bson.D) ([]T, error) {
	var all []T
	for document, err := range c.find(ctx, filter, options.Find(), 0) {
		if err != nil {
			return nil, err
		}
		var one T
		if err := bson.Unmarshal(slices.Clone(document), &one); err != nil {
			return nil, fmt.Errorf("%s.%s has a document that is not the mirror's: %w", target.OwnDatabase, c.collection.Name(), err)
		}
		all = append(all, one)
	}
	return all, nil
}

// open returns a collection whose documents are to be read or written.
func (r *targetReader) open(ctx context.Context, name codec.Name) (*collectionRead, error) {
	name, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	if c := r.opened[name]; c != nil {
		return c, nil
	}
	c, err := r.client.existing(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case c == nil: // a write would create it, without its options
		return nil, fmt.Errorf("%w: MongoDB collection %q", target.ErrReshaped, name)
	case c.info.Type != "collection":
		return nil, fmt.Errorf("%w: MongoDB collection %q is a %s in the target", target.ErrRefused, name, c.info.Type)
	case r.opened != nil:
		r.opened[name] = c
	}
	return c, nil
}

func (r *targetReader) Describe(ctx context.Context, name codec.Name) (*target.Table, error) {
	resolved, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	if exists, err := r.exists(ctx, resolved); !exists {
		return nil, err
	}
	return target.Documents(name), nil
}

// exists reports whether there is such a collection, once the transaction's pending steps are done.
func (r *targetReader) exists(ctx context.Context, name codec.Name) (bool, error) {
	for _, step := range slices.Backward(r.pending) {
		switch name {
		case step.Name:
			return step.Action == createAction, nil
		case step.To:
			return true, nil
		}
	}
	c, err := r.client.existing(ctx, name)
	return c != nil, err
}

func (r *targetReader) Scan(ctx context.Context, t *target.Table, cursor []byte, limit int, yield func(target.Row) error) ([]byte, error) {
	c, err := r.open(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	var last bson.RawValue
	if cursor != nil {
		if last, err = decodeCursor(cursor, nil); err != nil {
			return nil, err
		}
	}
	cells, count := cellMaker{table: t}, 0
	// One more than the limit, since the first may be the previous call's last.
	for document, err := range c.documentsFrom(r.inTransaction(ctx), last, int64(min(limit, math.MaxInt32-1))+1, 0) {
		if err != nil {
			return nil, err
		}
		id := document.Lookup("_id")
		if count == 0 && sameValue(id, last) {
			continue
		}
		if err := cells.yield(document, yield); err != nil {
			return nil, err
		}
		if count++; count >= limit {
			return encodeCursor(id, nil), nil
		}
	}
	return nil, nil
}

// sameValue compares numbers by value, whatever their type. The zero value is the same as no other.
func sameValue(a, b bson.RawValue) bool {
	if a.IsZero() || b.IsZero() {
		return a.IsZero() == b.IsZero()
	}
	textA, errA := comparableID(a)
	textB, errB := comparableID(b)
	return errA == nil && errB == nil && textA == textB
}

func (r *targetReader) Get(ctx context.Context, t *target.Table, keys []target.Row, yield func(target.Row) error) error {
	c, err := r.open(ctx, t.Name)
	if err != nil {
		return err
	}
	ids, err := appendIDs(nil, keys, 0)
	if err != nil {
		return err
	}
	cells := cellMaker{table: t}
	for filter := range c.idFilters(ids) {
		for document, err := range c.find(r.inTransaction(ctx), filter, options.Find(), 0) {
			if err == nil {
				err = cells.yield(document, yield)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// cellMaker turns documents into rows of a table that has some of the columns of [target.Documents].
type cellMaker struct {
	table *target.Table
	maker rowMaker
	row   target.Row
}

func (m *cellMaker) yield(document bson.Raw, to func(target.Row) error) error {
	id, err := documentID(document)
	if err != nil {
		return err
	}
	key, whole, err := m.maker.text(document, id)
	if err != nil {
		return err
	}
	m.row = m.row[:0]
	for i := range m.table.Columns {
		if i == m.table.Key[0] {
			m.row = append(m.row, key)
		} else {
			m.row = append(m.row, whole)
		}
	}
	return to(m.row)
}
