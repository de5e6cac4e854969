package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// doubler answers q with 2q. Broker 1 is silent, and leads the odd partitions.
type doubler struct {
	batcher[int32, int, int]
	requests []map[Partition]int // of broker 0
}

func newDoubler(t *testing.T) *doubler {
	c, d := &Client{}, &doubler{}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.wg.Wait)
	d.init(c, func(broker int32, request map[Partition]int) (map[Partition]Answer[int], error) {
		if broker == 1 {
			<-c.ctx.Done()
			return nil, c.ctx.Err()
		}
		d.requests = append(d.requests, request)
		answers := map[Partition]Answer[int]{}
		for p, q := range request {
			answers[p] = Answer[int]{Value: 2 * q}
		}
		return answers, nil
	})
	return d
}

func oddOrEven(p Partition) int32 { return p.ID % 2 }

func TestQuestionsShareRequestsAndKeepTheirAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(t)
		var wg sync.WaitGroup
		for i := range 600 {
			// Each partition gets two different questions, each of them three times.
			p, q := Partition{"t", int32(i % 100 * 2)}, i%200
			wg.Go(func() {
				if got := d.ask(t.Context(), oddOrEven, q, p)[p]; got != (Answer[int]{Value: 2 * q}) {
					t.Errorf("%d gave %+v", q, got)
				}
			})
		}
		if wg.Wait(); len(d.requests) != 2 {
			t.Errorf("%d requests", len(d.requests))
		}
	})
}

func TestSilentBrokerCostsOnlyItsOwnAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		got := newDoubler(t).ask(ctx, oddOrEven, 4, Partition{"t", 1}, Partition{"t", 2})
		if got[Partition{"t", 2}].Value != 8 || !errors.Is(got[Partition{"t", 1}].Err, context.DeadlineExceeded) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestRequestThatMeetsASilentBrokerIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		began := time.Now()
		resp, err := askAny(t.Context(), newDoubler(t).c, func(ctx context.Context) (*kmsg.MetadataResponse, error) {
			if tries.Add(1) == 1 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return &kmsg.MetadataResponse{ControllerID: 7}, nil
		})
		if err != nil || resp.ControllerID != 7 || time.Since(began) != askAnotherAfter {
			t.Errorf("got %+v and %v after %v", resp, err, time.Since(began))
		}
	})
}
