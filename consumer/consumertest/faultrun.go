package consumertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/consumer"
)

// FaultRun tests a sink of your own. It feeds a script to the real consumer
// through crashes, replays, a producer's resends and rebalances, and then has the final state checked.
type FaultRun struct {
	Format Format
	// Script holds the messages of each partition. The run adds checkpoints.
	// Keep all changes of one row in one partition.
	Script [][]Message
	// Handler is called for each simulated process. What the handler keeps in
	// memory should begin empty there, and what it stores should last.
	Handler func() consumer.Handler
	// Check compares what the sink stored with want: for each table, the rows that
	// the script's inserts, updates and deletes leave, in the order of their keys' text.
	// It is called at the script's end, and again once the whole script has been resent.
	Check func(want map[string][]Row) error

	// Seed chooses the faults. Zero picks one, which a failure prints. A seed
	// repeats the faults and their places, though not the goroutines' timing.
	Seed uint64
	// Faults is how many there are. Default 20.
	Faults int
	// FullDocuments keeps the document in each MongoDB [Update]. By default about half come
	// as a [Patch], and always a row's last, since a producer need not look documents up.
	FullDocuments bool
	// NoResends leaves out the resends. A sink that counts or appends can survive those
	// only by [codec.Event.Version] or [codec.Repeat], which some formats lack.
	NoResends bool
	// Configure may change each consumer's settings.
	Configure func(*consumer.Config)
}

// Run returns nil if the script was consumed to its end and Check passed.
func (f FaultRun) Run(ctx context.Context) error {
	if len(f.Script) == 0 || f.Handler == nil || f.Check == nil || f.Faults < 0 {
		return errors.New("consumertest: a FaultRun needs Script, Handler and Check, and no negative Faults")
	}
	sub, err := Start(Options{Format: f.Format, Partitions: len(f.Script)})
	if err != nil {
		return err
	}
	defer sub.Close()
	f.Seed, f.Faults = cmp.Or(f.Seed, rand.Uint64N(1e9)+1), cmp.Or(f.Faults, 20)
	t := &trial{FaultRun: f, sub: sub, cfg: sub.Config(), rand: rand.New(rand.NewPCG(f.Seed, 0))}
	t.sent, t.lastChange = make([][]kind, len(f.Script)), map[string]int{}
	for _, script := range f.Script {
		for i, m := range script {
			t.lastChange[m.rowID()] = i
		}
	}
	t.cfg.Logger = slog.New(slog.DiscardHandler)
	if f.Configure != nil {
		f.Configure(&t.cfg)
	}
	if err := t.run(ctx); err != nil {
		return fmt.Errorf("fault run with Seed %d: %w", f.Seed, err)
	}
	return nil
}

type trial struct {
	FaultRun
	sub        *Subscription
	cfg        consumer.Config
	rand       *rand.Rand
	lastChange map[string]int // of each row, as an index in its script
	sent       [][]kind       // of each partition's messages so far, but for resends
}

func (t *trial) run(ctx context.Context) error {
	faults := []func(context.Context, int) error{t.crash, t.replay, t.rebalance, t.crash}
	for p := range t.Script {
		// No resend goes back over this, since DTS's first number would show a new task, and not a resend.
		if err := t.sub.Send(int32(p), Checkpoint()); err != nil {
			return err
		}
	}
	for round := range t.Faults {
		sent, err := t.send(round)
		if err == nil {
			err = faults[t.rand.IntN(len(faults))](ctx, t.rand.IntN(sent+1))
		}
		if err != nil {
			return fmt.Errorf("at fault %d: %w", round+1, err)
		}
	}
	if err := t.settle(ctx); err != nil || t.NoResends {
		return err
	}
	// This comes after a check, since it would also repair what a sink had lost.
	for p, sent := range t.sent {
		if err := t.sub.Send(int32(p), Resend(len(sent))); err != nil {
			return err
		}
	}
	if err := t.settle(ctx); err != nil {
		return fmt.Errorf("after the producer sent everything again: %w", err)
	}
	return nil
}

// settle reads all that was sent, and has the sink checked.
func (t *trial) settle(ctx context.Context) error {
	for p := range t.Script {
		if err := t.sub.Send(int32(p), Checkpoint()); err != nil {
			return err
		}
		t.sent[p] = append(t.sent[p], kindCheckpoint)
	}
	if err := t.toEnd(ctx, t.Handler()); err != nil {
		return err
	}
	return t.Check(finalRows(t.Script))
}

// send produces a round's share of the script, and returns its length.
func (t *trial) send(round int) (sent int, err error) {
	for p, script := range t.Script {
		from, to := len(script)*round/t.Faults, len(script)*(round+1)/t.Faults
		share := script[from:to]
		var messages []Message
		for i, m := range share {
			if m.kind == kindUpdate && t.Format == MongoDB && !t.FullDocuments {
				m.partial = m.partial || t.rand.IntN(2) == 0 || t.lastChange[m.rowID()] == from+i
			}
			if messages = append(messages, m); t.rand.IntN(max(len(share)/2, 3)) == 0 {
				messages = append(messages, Checkpoint())
			}
		}
		for _, m := range messages {
			if m.kind != kindResend {
				t.sent[p] = append(t.sent[p], m.kind)
			}
		}
		if !t.NoResends && t.rand.IntN(4) == 0 {
			messages = append(messages, resendOf(t.sent[p], t.rand.IntN(len(messages)+1)))
		}
		if err := t.sub.Send(int32(p), messages...); err != nil {
			return 0, err
		}
		sent += len(share)
	}
	return sent, nil
}

// resendOf goes back over at least n of the messages that were sent, to a place between transactions.
func resendOf(sent []kind, n int) Message {
	for i, k := range slices.Backward(sent[:max(len(sent)-n, 0)]) {
		if k == kindBegin {
			n = len(sent) - i
		}
		if k == kindBegin || k == kindCommit {
			break
		}
	}
	return Resend(n)
}

func (t *trial) toEnd(ctx context.Context, h consumer.Handler) error {
	cfg := t.cfg
	cfg.UntilEnd = true
	c, err := consumer.New(cfg)
	if err != nil {
		return err
	}
	return cmp.Or(c.Run(ctx, h), ctx.Err())
}

// crash ends a process after about that many events, with nothing more flushed.
func (t *trial) crash(ctx context.Context, after int) error {
	f := newFuse(after, t.cfg.WholeTransactions, func() error { return errCrash })
	if err := t.toEnd(ctx, f.wrap(t.Handler())); !errors.Is(err, errCrash) {
		return err
	}
	return nil
}

// replay moves the group back to the start, as an operator might.
func (t *trial) replay(ctx context.Context, _ int) error {
	if err := t.toEnd(ctx, t.Handler()); err != nil {
		return err
	}
	return consumer.Seek(ctx, t.cfg, consumer.Earliest(), func([]consumer.Move) bool { return true })
}

// rebalance has a second member join while the first is inside a Write, and then the first leave.
func (t *trial) rebalance(ctx context.Context, after int) error {
	// Each wait only makes the overlap likely, so it may run out.
	const patience = 300 * time.Millisecond
	reached, joined := make(chan struct{}), make(chan struct{})
	f := newFuse(after, true, func() error {
		close(reached)
		<-joined
		return nil
	})
	first, err := t.member(ctx, f.wrap(t.Handler()))
	if err != nil {
		return err
	}
	select {
	case <-reached:
	case <-time.After(patience):
	}
	second, err := t.member(ctx, t.Handler())
	if err != nil {
		close(joined)
		return errors.Join(err, first.stop())
	}
	second.await(patience, 0)
	close(joined)
	second.await(patience, min(len(t.Script)-1, 1))
	err = first.stop()
	second.await(patience, len(t.Script))
	return errors.Join(err, second.stop())
}

func finalRows(script [][]Message) map[string][]Row {
	tables := map[string]map[string]Row{}
	for i, m := range slices.Concat(script...) {
		if m.kind < kindInsert || m.kind > kindDelete {
			continue
		}
		if tables[m.table] == nil {
			tables[m.table] = map[string]Row{}
		}
		key := func(r Row) string {
			if r != nil && len(m.keyNames(r)) > 0 {
				return m.keyText(r)
			}
			return fmt.Sprintf("%09d", i)
		}
		if delete(tables[m.table], key(m.before)); m.after != nil {
			tables[m.table][key(m.after)] = m.after
		}
	}
	final := map[string][]Row{}
	for name, rows := range tables {
		final[name] = []Row{}
		for _, key := range slices.Sorted(maps.Keys(rows)) {
			final[name] = append(final[name], rows[key])
		}
	}
	return final
}
