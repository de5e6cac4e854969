package consumer_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

// subscription stands for a real one. It holds two orders and a checkpoint.
func subscription() (cfg consumer.Config, stop func()) {
	sub, err := consumertest.Start(consumertest.Options{})
	if err == nil {
		err = sub.Send(0, consumertest.Insert("shop.orders", consumertest.Row{"_id": 1}),
			consumertest.Insert("shop.orders", consumertest.Row{"_id": 2}), consumertest.Checkpoint())
	}
	if err != nil {
		log.Fatal(err)
	}
	cfg = sub.Config()
	cfg.UntilEnd = true
	return cfg, sub.Close
}

func Example() {
	cfg, stop := subscription()
	defer stop()
	c, err := consumer.New(consumer.Config{Brokers: cfg.Brokers, Topics: cfg.Topics, Group: "billing", Format: dts.MongoDB(), UntilEnd: true})
	if err == nil {
		err = c.Run(context.Background(), consumer.Each(func(_ context.Context, e codec.Event) error {
			fmt.Println(e.Op, e.Table, e.Key)
			return nil
		}))
	}
	fmt.Println(err)
	// Output:
	// insert shop.orders {"_id":1}
	// insert shop.orders {"_id":2}
	// <nil>
}

func ExampleByKey() {
	cfg, stop := subscription()
	defer stop()
	c, _ := consumer.New(cfg)
	fmt.Println(c.Run(context.Background(), consumer.ByKey(16, consumer.Each(func(_ context.Context, e codec.Event) error {
		fmt.Println(e.Key)
		return nil
	}))))
	// Unordered output:
	// {"_id":1}
	// {"_id":2}
	// <nil>
}

// counter stands for a database, where Save would be one transaction.
type counter struct {
	total, pending int
	position       []byte
}

func (c *counter) Write(_ context.Context, events []codec.Event) error {
	c.pending += len(events)
	return nil
}

func (c *counter) Save(_ context.Context, position []byte) error {
	c.total, c.pending, c.position = c.total+c.pending, 0, position
	return nil
}

func (c *counter) Flush(context.Context) error { return nil }
func (c *counter) Close() error                { c.pending = 0; return nil }

func ExampleStored() {
	cfg, stop := subscription()
	defer stop()
	var db counter
	for _, cfg.Group = range []string{"first", "a group that would replay it all"} {
		c, _ := consumer.New(cfg)
		err := c.Run(context.Background(), consumer.Stored(func(context.Context, consumer.Partition) (consumer.Store, []byte, error) {
			return &db, db.position, nil
		}))
		fmt.Println(db.total, err)
	}
	// Output:
	// 2 <nil>
	// 2 <nil>
}

func ExampleWatch() {
	cfg, stop := subscription()
	defer stop()
	for report, err := range consumer.Watch(context.Background(), cfg, time.Minute) {
		if err == nil {
			fmt.Println(report[0].Partition, report[0].Lag, report[0].Forecast.Risk)
		}
		break
	}
	// Output: changes/0 3 none
}

// counted is middleware that counts the events on their way to another sink.
type counted struct {
	consumer.Sink
	events *atomic.Int64
}

func (c counted) Write(ctx context.Context, events []codec.Event) error {
	c.events.Add(int64(len(events)))
	return c.Sink.Write(ctx, events)
}

func (c counted) Unwrap() consumer.Sink { return c.Sink }

// Save is called only if there is a Store inside.
func (c counted) Save(ctx context.Context, position []byte) error {
	return c.Sink.(consumer.Store).Save(ctx, position)
}

func count(events *atomic.Int64, next consumer.Handler) consumer.Handler {
	return func(ctx context.Context, p consumer.Partition) (consumer.Sink, error) {
		sink, err := next(ctx, p)
		if err != nil {
			return nil, err
		}
		return counted{sink, events}, nil
	}
}

func ExampleWrapper() {
	cfg, stop := subscription()
	defer stop()
	var db counter
	each := consumer.Each(func(context.Context, codec.Event) error { return nil })
	stored := consumer.Stored(func(context.Context, consumer.Partition) (consumer.Store, []byte, error) {
		return &db, db.position, nil
	})
	for i, h := range []consumer.Handler{each, consumer.ByKey(4, each), stored} {
		cfg.Group = fmt.Sprint("group ", i)
		c, _ := consumer.New(cfg)
		var events atomic.Int64
		err := c.Run(context.Background(), count(&events, h))
		fmt.Println(events.Load(), err)
	}
	fmt.Println(db.total, "stored")
	// Output:
	// 2 <nil>
	// 2 <nil>
	// 2 <nil>
	// 2 stored
}
