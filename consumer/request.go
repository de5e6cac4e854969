package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// This file repeats requests to the brokers: after a failure, or to keep an answer fresh.

// retryForAWhile repeats a request for as long as a start may take, and gives its last failure.
func (c *Config) retryForAWhile(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var cause error
	if retry(limited, func(ctx context.Context) error {
		err := request(ctx)
		if cause == nil || limited.Err() == nil {
			cause = err
		}
		return err
	}) == nil {
		return nil
	}
	if ctx.Err() == nil {
		cause = withKind(cause)
	}
	if c.Group == "" {
		return cause
	}
	return fmt.Errorf("group %q: %w", c.Group, cause)
}

// retry repeats a request until it succeeds, is refused for good, or ctx ends.
func retry(ctx context.Context, request func(context.Context) error) error {
	return retryWithoutTimeout(ctx, func(ctx context.Context) error {
		try, cancel := context.WithTimeout(ctx, kafka.RequestTimeout)
		defer cancel()
		return request(try)
	})
}

// retryWithoutTimeout is for a request that may fetch records, and so takes as long as the link needs.
func retryWithoutTimeout(ctx context.Context, request func(context.Context) error) error {
	return backoff.Retry(func() error {
		err := request(ctx)
		if kafka.Fatal(err) {
			return backoff.Permanent(err)
		}
		return err
	}, newBackoff(ctx, 2*time.Second, 0))
}

// newBackoff gives up after total, or never if that is 0.
func newBackoff(ctx context.Context, longest, total time.Duration) backoff.BackOff {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(50*time.Millisecond, longest)), backoff.WithMaxInterval(longest), backoff.WithMaxElapsedTime(total),
	), ctx)
}

// pollInterval spaces the requests that keep a run's knowledge of its topics fresh.
func (c *Config) pollInterval() time.Duration { return min(5*time.Second, c.StallAfter/4) }

// every calls fn at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, fn func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			fn()
		}
	}
}
