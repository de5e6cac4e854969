// Basic prints the orders of a Tencent DTS MongoDB subscription.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/consumer"
)

type order struct {
	Status string `bson:"status"`
}

func main() {
	brokers := flag.String("brokers", "localhost:9092", "the subscription's address")
	topic := flag.String("topic", "orders", "its topic")
	group := flag.String("group", "billing", "its consumer group")
	user := flag.String("user", "", "its account; the password comes from MILEPOST_PASSWORD")
	flag.Parse()

	if err := run(consumer.Config{
		Brokers: strings.Split(*brokers, ","), Topics: []string{*topic}, Group: *group,
		User: *user, Password: consumer.Secret(os.Getenv("MILEPOST_PASSWORD")),
		Format: dts.MongoDB(),
	}); err != nil {
		log.Fatal(err)
	}
}

func run(cfg consumer.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := consumer.New(cfg)
	if err != nil {
		return err
	}
	return c.Run(ctx, consumer.Each(handle))
}

// handle is called concurrently for different partitions, and may see an event again.
func handle(_ context.Context, e codec.Event) error {
	switch {
	case e.Op == codec.DDL:
		fmt.Printf("%s on %q\n", e.DDL.Kind, e.Table)
	case e.Op == codec.Delete:
		fmt.Printf("order %s is gone\n", e.Key)
	case e.Op == codec.Unknown: // only while the shape of the checkpoint is in doubt
		fmt.Printf("the record at %s is not understood\n", e.Pos)
	case !e.After.IsZero():
		var o order
		if err := e.After.Decode(&o); err != nil {
			return consumer.Permanent(err) // no retry would help
		}
		fmt.Printf("order %s is %q\n", e.Key, o.Status)
	case e.Patch.Touches("status"):
		fmt.Printf("order %s changed its status\n", e.Key)
	}
	return nil
}
