package mongodb

import (
	"context"
	"fmt"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer/source"
)

// Source reads the collections of a replica set or a sharded cluster. Set it as
// consumer.Config.Source. It is safe for concurrent use.
//
// It reads from the primary with majority read concern, whatever its URL says. Its user
// needs the actions find and listCollections, which the role "read" has.
type Source struct {
	url    serverURL
	client *lazyClient
}

var _ source.Source = (*Source)(nil)

// NewSource returns the source for a mongodb:// or mongodb+srv:// URL. It does not
// use the network, so it fails only for a bad URL.
//
// The server has 10 seconds to answer each request, or as long as the URL's timeoutMS says.
// The URL's database, if it has one, is that of a collection whose name has none.
func NewSource(url string) (*Source, error) {
	parsed, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return &Source{url: parsed, client: &lazyClient{url: parsed}}, nil
}

// Close closes the source's connections. Later calls of its other methods fail.
func (s *Source) Close() error { return s.client.close() }

// ParseName reads "database.collection". The first dot ends the database, so the
// collection may have more. A name with no dot is a collection of the URL's database.
func (s *Source) ParseName(text string) (codec.Name, error) {
	text = strings.TrimSpace(text)
	database, collection, dotted := strings.Cut(text, ".")
	if !dotted {
		database, collection = "", text
	} else if database == "" {
		return codec.Name{}, fmt.Errorf("MongoDB collection %q: the name begins with a dot; write database.collection", text)
	}
	name, err := s.url.qualify(codec.Name{Database: database, Table: collection})
	if err != nil {
		return codec.Name{}, fmt.Errorf("MongoDB collection %q: %w", text, err)
	}
	return name, nil
}

// Estimate returns the number of documents that a collection's metadata records.
// A view or a time series is a [source.ErrNoKey].
func (s *Source) Estimate(ctx context.Context, table codec.Name) (count int64, err error) {
	err = s.read(ctx, source.Read{Table: table}, func(ctx context.Context, r *collectionRead) error {
		request, cancel := r.request(ctx)
		defer cancel()
		if count, err = r.collection.EstimatedDocumentCount(request); err != nil {
			return driverError(err)
		}
		if count == 0 {
			return r.confirmCollection(ctx)
		}
		return nil
	})
	return count, err
}
