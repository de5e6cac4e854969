package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"golang.org/x/sync/singleflight"

	"github.com/milepost-cdc/milepost/codec"
)

// cleanupTimeout bounds the closing of a cursor or a client, which a server that is down would hold up.
const cleanupTimeout = time.Second

var errClosed = errors.New("the connection to MongoDB is closed")

// lazyClient makes the driver's client at first use. For a mongodb+srv URL the driver
// asks DNS as it does so, which may fail for a while, and takes no context.
type lazyClient struct {
	url      serverURL
	attempts singleflight.Group

	mu     sync.Mutex
	client *mongo.Client // nil until an attempt succeeds, and once closed
	closed bool
}

func (c *lazyClient) get(ctx context.Context) (*mongo.Client, error) {
	if client, err := c.current(); client != nil || err != nil {
		return client, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.url.timeout)
	defer cancel()
	select {
	case attempt := <-c.attempts.DoChan("", func() (any, error) { return nil, c.connect() }):
		if attempt.Err != nil {
			return nil, attempt.Err
		}
		return c.current()
	case <-ctx.Done():
		return nil, fmt.Errorf("looking up the servers: %w", driverError(ctx.Err()))
	}
}

func (c *lazyClient) current() (*mongo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}
	return c.client, nil
}

func (c *lazyClient) connect() error {
	settings := options.Client().SetAppName("milepost").ApplyURI(c.url.text).
		SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Majority()).SetWriteConcern(writeconcern.Majority())
	if err := settings.Validate(); err != nil {
		if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			return fmt.Errorf("%w: %w", codec.ErrUnavailable, lookup)
		}
		// The rest of the URL has been checked.
		return errors.New("the DNS records of the URL's host, or its options that begin with srv, are not valid for MongoDB")
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.client != nil {
		return nil
	}
	client, err := mongo.Connect(settings) // it does not wait for a server
	if err != nil {
		return errBadURL
	}
	c.client = client
	return nil
}

func (c *lazyClient) close() error {
	c.mu.Lock()
	client := c.client
	c.client, c.closed = nil, true
	c.mu.Unlock()
	if client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	return driverError(client.Disconnect(ctx))
}
