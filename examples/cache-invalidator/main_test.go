package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

type row = consumertest.Row

func TestEachChangePurgesItsPage(t *testing.T) {
	events, err := consumertest.Events(consumertest.Debezium,
		consumertest.Patch("shop.orders", row{"id": 1, "note": "long", "paid": false}, row{"id": 1, "note": "long", "paid": true}),
		consumertest.Update("shop.lines", row{"order_id": 2, "number": 1}, row{"order_id": 3, "number": 1}).KeyedBy("order_id", "number"),
		consumertest.Insert("shop.visits", row{"id": 9}),
		consumertest.Delete("shop.products", row{"sku": "a/b"}).KeyedBy("sku"),
	)
	if err != nil {
		t.Fatal(err)
	}
	var purged []string
	mux := routes(func(_ context.Context, path string) error {
		purged = append(purged, path)
		return nil
	})
	for _, e := range events {
		if err := mux.Handle(t.Context(), e); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"/orders/1", "/orders/2", "/orders/3", "/products/a%2Fb"}; !slices.Equal(purged, want) {
		t.Errorf("purged %q, want %q", purged, want)
	}
}

func TestNoPageStaysStaleThroughFaults(t *testing.T) {
	var stale sync.Map // the pages that have yet to be purged
	script := make([][]consumertest.Message, 2)
	for id := range 50 {
		sku := fmt.Sprint("sku-", id)
		script[id%2] = append(script[id%2],
			consumertest.Insert("shop.orders", row{"id": id}),
			consumertest.Insert("shop.lines", row{"order_id": 100 + id, "number": 1}).KeyedBy("order_id", "number"),
			consumertest.Delete("shop.products", row{"sku": sku}).KeyedBy("sku"),
		)
		for _, page := range []string{fmt.Sprint("/orders/", id), fmt.Sprint("/orders/", 100+id), "/products/" + sku} {
			stale.Store(page, true)
		}
	}
	cache := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { stale.Delete(r.URL.Path) }))
	defer cache.Close()

	err := consumertest.FaultRun{
		Format: consumertest.Debezium, Script: script, Seed: 1, Faults: 8,
		Handler: func() consumer.Handler { return consumer.ByKey(4, consumer.Each(routes(purgeFrom(cache.URL)).Handle)) },
		Check: func(map[string][]row) error {
			for page := range stale.Range {
				return fmt.Errorf("%s was never purged", page)
			}
			return nil
		},
	}.Run(t.Context())
	if err != nil {
		t.Error(err)
	}
}
