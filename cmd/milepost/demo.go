package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/consumertest"
)

func demoCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Run a simulated subscription through the real consumer",
		Long:    "Run a simulated Tencent DTS MongoDB subscription on an in-process broker,\nthrough the real consumer. Then mirror one into a temporary SQLite file, and\nverify and repair that copy. It needs no set-up.",
		Example: "  milepost demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sub, err := consumertest.Start(consumertest.Options{Topic: "orders"})
			if err != nil {
				return err
			}
			defer sub.Close()
			d := demo{ctx: cmd.Context(), console: c, sub: sub}
			d.play()
			d.playCopy()
			d.printf("\nNext: milepost tail --help, milepost mirror --help, or examples/basic for Go.\n")
			return unlessPipeClosed(d.err)
		},
	}
}

// demo keeps its first error, and then does nothing more.
type demo struct {
	ctx     context.Context
	console *console
	sub     *consumertest.Subscription
	err     error
	steps   int

	crashAt int64 // the offset whose handler is to die, if above 0
	highest int64 // one past the last offset delivered
}

var errDemoCrash = errors.New("crash")

func (d *demo) play() {
	const orders = "shop.orders"
	type row = consumertest.Row
	order := func(id int, status string) row { return row{"_id": id, "status": status} }
	insert := func(id int) consumertest.Message { return consumertest.Insert(orders, order(id, "new")) }

	d.step("Changes are delivered at once. With no checkpoint yet, nothing is committed.")
	d.consume(insert(1), insert(2), consumertest.Update(orders, order(1, "new"), order(1, "paid")), consumertest.Delete(orders, order(2, "new")))

	d.step("DTS sends a checkpoint about every 10 s, and only that moves the commit. What was not committed comes again first.")
	d.consume(consumertest.Checkpoint())

	d.step("A schema change comes in order, as a typed event.")
	d.consume(consumertest.MongoDDL(orders, "createIndexes", row{"indexes": []row{{"name": "by_status", "key": row{"status": 1}}}}), consumertest.Checkpoint())

	d.step("The consumer crashes in the middle of its work...")
	d.crashAt = 8
	d.consume(insert(3), insert(4), consumertest.Checkpoint())
	d.step("...and starts again from its last commit, so no change is lost.")
	d.consume()

	d.step("An 11 MB document arrives whole, and flagged.")
	d.consume(consumertest.Insert("shop.invoices", row{"_id": 1, "pdf": strings.Repeat("x", 11e6)}), consumertest.Checkpoint())

	d.step("The consumer has been down for 22 hours, and DTS keeps one day. It is warned as it starts.")
	d.consume(insert(5).At(time.Now().Add(-22*time.Hour)), consumertest.Checkpoint())
}

func (d *demo) printf(format string, args ...any) {
	if d.err == nil {
		_, d.err = fmt.Fprintf(d.console, format, args...)
	}
}

func (d *demo) step(text string) {
	if d.steps++; d.steps > 1 {
		d.printf("\n")
	}
	if d.console.out.terminal && d.steps > 1 && d.err == nil {
		select { // time to read
		case <-time.After(time.Second):
		case <-d.ctx.Done():
		}
	}
	d.printf("%s\n", d.console.out.paint(bold, wrap(fmt.Sprintf("%d. %s", d.steps, text), 79, "   ")))
}

// consume sends messages, runs a consumer to their end, and reads its commit back from the broker.
func (d *demo) consume(messages ...consumertest.Message) {
	if d.err = cmp.Or(d.err, d.ctx.Err(), d.sub.Send(0, messages...)); d.err != nil {
		return
	}
	out := d.console.out
	var notices []consumer.Notice
	cfg := d.sub.Config()
	cfg.UntilEnd, cfg.Logger = true, slog.New(slog.DiscardHandler)
	cfg.OnNotice = func(n consumer.Notice) { notices = append(notices, n) }
	c, err := consumer.New(cfg)
	if err == nil {
		err = c.Run(d.ctx, consumer.Each(d.handle))
	}
	if errors.Is(err, errDemoCrash) {
		d.printf("   %s\n", out.paint(red, "crashed"))
		err = nil
	}
	for _, n := range notices {
		d.printf("   %s\n", out.paint(yellow, wrap(fmt.Sprintf("warning (%s): %s", n.Kind, n.Message), 76, "     ")))
	}
	committed, unread := d.sub.Committed(0)
	d.err = cmp.Or(d.err, err, unread)
	d.printf("   %s\n", out.paint(faint, "committed offset: "+offsetText(committed)))
}

func (d *demo) handle(_ context.Context, e codec.Event) error {
	if d.crashAt > 0 && e.Pos.Offset == d.crashAt {
		d.crashAt = 0
		return consumer.Permanent(errDemoCrash)
	}
	var note string
	if e.Pos.Offset < d.highest {
		note = " (replay)"
	}
	if e.Flags.Has(codec.Oversized) {
		note, e.After = fmt.Sprintf(" (%d bytes)", e.Size), codec.Row{}
	}
	d.highest = max(d.highest, e.Pos.Offset+1)
	d.printf("   %s%s\n", readable(d.console.out, &e, false), d.console.out.paint(yellow, note))
	return nil
}
