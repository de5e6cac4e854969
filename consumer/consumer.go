package consumer

import (
	"context"
	"errors"
	"sync/atomic"
)

// Consumer is a member of a consumer group. Its methods are safe for concurrent use.
type Consumer struct {
	cfg *Config
	run atomic.Pointer[run]
}

// New checks cfg and returns a consumer. It connects to nothing, and its error
// is a [*ConfigError].
func New(cfg Config) (*Consumer, error) {
	prepared, err := cfg.prepare(asMember)
	if err != nil {
		return nil, err
	}
	return &Consumer{cfg: prepared}, nil
}

// Run joins the group and delivers events to h until ctx ends, which is a clean
// stop and returns nil, or until something fails. Either way it lets the calls in
// progress finish, commits the checkpoints that are ready, and leaves the group.
// Under [Config.UntilEnd], it returns nil only at the end.
//
// It fails within 30 s if it cannot connect, with [ErrUnreachable], [ErrTLS],
// [ErrAuthentication], [ErrNotAuthorized] or [ErrUnknownTopic]. After that it
// outlasts any broker outage. Run may be called again once it has returned.
func (c *Consumer) Run(ctx context.Context, h Handler) error {
	r := newRun(ctx, c.cfg, h, true)
	if !c.run.CompareAndSwap(nil, r) {
		r.end(nil)
		return errors.New("the consumer is already running")
	}
	defer c.run.Store(nil)
	return r.run()
}

// Tail is like [Consumer.Run], but reads every partition from cfg.Start without
// joining a group or committing, so it is safe beside production. It ignores cfg.Group.
// With [AtOffset] as its Start or Until, it reads that partition alone.
func Tail(ctx context.Context, cfg Config, h Handler) error {
	if only, ok := cfg.onlyPartition(); ok {
		cfg.Topics, cfg.TopicPattern = []string{only.Topic}, ""
	}
	prepared, err := cfg.prepare(asTail)
	if err != nil {
		return err
	}
	return newRun(ctx, prepared, h, false).run()
}
