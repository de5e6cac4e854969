// Cache-invalidator purges a shop's pages from an HTTP cache, as Debezium reports changes to three tables.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/milepost-cdc/milepost/codec/debezium"
	"github.com/milepost-cdc/milepost/consumer"
)

type (
	order   struct{ ID int64 }
	line    struct{ OrderID, Number int64 } // its key is both
	product struct{ SKU string }
)

// routes needs only keys, which every change has. A purge that comes twice does no harm.
func routes(purge func(ctx context.Context, path string) error) *consumer.Mux {
	mux := &consumer.Mux{Strict: true, Other: consumer.Ignore}
	consumer.On(mux, "shop.orders", purging(purge, func(o *order) string { return fmt.Sprint("/orders/", o.ID) }))
	consumer.On(mux, "shop.lines", purging(purge, func(l *line) string { return fmt.Sprint("/orders/", l.OrderID) }))
	consumer.On(mux, "shop.products", purging(purge, func(p *product) string { return "/products/" + url.PathEscape(p.SKU) }))
	return mux
}

// purging purges the page of a row's key. Debezium sends a change of key as a delete and an insert.
func purging[T any](purge func(context.Context, string) error, page func(key *T) string) func(context.Context, consumer.Change[T]) error {
	return func(ctx context.Context, c consumer.Change[T]) error { return purge(ctx, page(c.Key)) }
}

// purgeFrom sends the PURGE requests that Varnish and others take.
func purgeFrom(cache string) func(context.Context, string) error {
	return func(ctx context.Context, path string) error {
		request, err := http.NewRequestWithContext(ctx, "PURGE", cache+path, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode >= 300 && response.StatusCode != http.StatusNotFound {
			err = fmt.Errorf("the cache answered %s", response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
}

func main() {
	broker := flag.String("broker", "localhost:9092", "a Kafka broker")
	cache := flag.String("cache", "http://localhost:6081", "the cache's URL")
	flag.Parse()
	c, err := consumer.New(consumer.Config{
		Brokers: []string{*broker}, TopicPattern: `prod\.shop\..*`, Group: "cache-invalidator", Format: debezium.JSON(),
		CheckpointEvery: 5 * time.Second, CallTimeout: 5 * time.Second, RetryFor: consumer.Forever,
	})
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = c.Run(ctx, consumer.ByKey(16, consumer.Each(routes(purgeFrom(*cache)).Handle)))
		stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}
