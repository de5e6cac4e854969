package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// askAnotherAfter is how long a request that any broker can answer waits for one of them.
	askAnotherAfter = time.Second
	brokersAsked    = 3
)

// askAny makes a request that any broker can answer. franz-go takes them in turn,
// a silent one included, so a request that is slow is made again beside the first.
func askAny[R kmsg.Response](ctx context.Context, c *Client, request func(context.Context) (R, error)) (resp R, err error) {
	answers := make(chan Answer[R], brokersAsked)
	for asked := 0; ; {
		if asked++; asked <= brokersAsked {
			c.spawn(func() {
				// Not ctx, since cancelling a request closes its connection.
				try, cancel := context.WithTimeout(c.ctx, RequestTimeout)
				defer cancel()
				resp, err := request(try)
				answers <- Answer[R]{resp, err}
			})
		}
		select {
		case a := <-answers:
			return a.Value, a.Err
		case <-ctx.Done():
			return resp, ctx.Err()
		case <-c.ctx.Done():
			return resp, kgo.ErrClientClosed
		case <-time.After(askAnotherAfter):
		}
	}
}

// askLeader makes one try of a request to the broker that [Client.Leader] named.
func askLeader[R kmsg.Response](c *Client, broker int32, request func(context.Context, kmsg.Requestor) (R, error)) (resp R, err error) {
	if broker < 0 {
		return resp, kerr.LeaderNotAvailable
	}
	ctx, cancel := context.WithTimeout(c.ctx, RequestTimeout)
	defer cancel()
	return request(ctx, c.Broker(int(broker)))
}

// answerOrRefresh returns a leader's answer. After a failure it refreshes, since the
// leader may have moved and the caller will ask again.
func answerOrRefresh[A any](ctx context.Context, c *Client, p Partition, answers map[Partition]Answer[A]) (A, error) {
	a := answers[p]
	if a.Err != nil && !errors.Is(a.Err, ErrEmpty) {
		_ = c.Refresh(ctx, p.Topic) // the first failure is the one to report
	}
	return a.Value, a.Err
}
