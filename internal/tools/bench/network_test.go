//go:build integration

package bench

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/internal/testkafka"
)

const (
	// shortTurns is how often each side runs where a run takes seconds.
	shortTurns = 3
	// narrowRate is 20 Mbit/s in bytes, for both the quota and the slow link.
	narrowRate = 2_500_000
	// slowSinkRate is in bytes a second, for all partitions together.
	slowSinkRate = 60_000_000
)

// BenchmarkNetwork measures fetching where loopback and a few partitions would flatter it.
func BenchmarkNetwork(b *testing.B) {
	broker := wideBroker(b)
	plain := func(b *testing.B, partitions, perPartition int, samples [][]byte) *loadedTopic {
		return load(b, broker, partitions, perPartition, samples, kgo.NoCompression())
	}
	idle := shared(func(b *testing.B) *wideTopic { return newWideTopic(b, broker, 500) })
	moreIdle := shared(func(b *testing.B) *wideTopic { return newWideTopic(b, broker, 500) })
	orders := shared(func(b *testing.B) *loadedTopic { return plain(b, 1, 400_000, mongoRows()) })

	besideThousand := func(b *testing.B, ours reader) {
		topics := []string{orders(b).name, idle(b).name, moreIdle(b).name}
		sideBySide(b, shortTurns, ours, func(read reader) figures {
			return figures{"events/s": catchUp(newTrial(b, broker.Addrs(), topics...), read, orders(b), 1000)}
		})
	}
	b.Run("1000_idle", func(b *testing.B) { besideThousand(b, undecoded) })
	b.Run("1000_idle_MongoDB", func(b *testing.B) { besideThousand(b, mongoKeys) })

	distant := func(b *testing.B, l *loadedTopic) {
		sideBySide(b, shortTurns, undecoded, func(read reader) figures {
			t := newTrial(b, broker.Addrs(), l.name, idle(b).name)
			t.useLink().SetRoundTrip(40 * time.Millisecond)
			return figures{"events/s": catchUp(t, read, l, 500)}
		})
	}
	b.Run("500_idle_40ms_plain", func(b *testing.B) { distant(b, plain(b, 1, 120_000, variedRows())) })
	b.Run("500_idle_40ms_zstd", func(b *testing.B) {
		l := load(b, broker, 1, 750_000, variedRows(), kgo.ZstdCompression())
		distant(b, l)
		report(b, figures{"compression": float64(l.raw.Load()) / float64(l.stored.Load())})
	})

	// A new client may use 10 s of its quota at once, so it gets more rows than the link.
	b.Run("3MB_quota", func(b *testing.B) {
		l := plain(b, 2, 12, largeRows())
		sideBySide(b, 1, undecoded, func(read reader) figures {
			t := newTrial(b, broker.Addrs(), l.name)
			t.useLink()
			t.opts = append(t.opts, kgo.ClientID(clientWithQuota(t, broker)))
			f := drain(t, read, l)
			if f["MB/s"] > 2*narrowRate/1e6 {
				b.Fatalf("read %.1f MB/s: the broker did not apply the quota", f["MB/s"])
			}
			return f
		})
	})
	b.Run("3MB_20Mbit", func(b *testing.B) {
		l := plain(b, 2, 9, largeRows())
		sideBySide(b, 1, undecoded, func(read reader) figures {
			t := newTrial(b, broker.Addrs(), l.name)
			t.useLink().SetRate(narrowRate)
			return drain(t, read, l)
		})
	})

	b.Run("beside_blocked", func(b *testing.B) {
		fast, blocked := plain(b, 1, 1_200_000, mongoRows()), orders(b)
		sideBySide(b, shortTurns, undecoded, func(read reader) figures {
			alone := catchUp(newTrial(b, broker.Addrs(), fast.name), read, fast, 0)
			t := newTrial(b, broker.Addrs(), fast.name, blocked.name)
			t.blocked = blocked.name
			beside := catchUp(t, read, fast, 1)
			return figures{"alone/s": alone, "beside/s": beside, "beside/alone": beside / alone}
		})
	})

	// Each backlog has 600 MB, over four times the default buffer.
	slowSink := func(b *testing.B, l *loadedTopic) {
		sideBySide(b, 1, undecoded, func(read reader) figures {
			t := newTrial(b, broker.Addrs(), l.name)
			t.useLink()
			t.sink = pacedSink(slowSinkRate)
			return drain(t, read, l)
		})
	}
	b.Run("slow_sink_8x3MB", func(b *testing.B) { slowSink(b, plain(b, 8, 25, largeRows())) })
	b.Run("slow_sink_64xsmall", func(b *testing.B) { slowSink(b, plain(b, 64, 12_500, mongoRows())) })
}

// catchUp returns events a second through a backlog in one partition. The trial has
// a number of other partitions, which deliver one event each. The clock starts when
// all those have, which shows that they are being fetched, and a tenth of the backlog is read.
func catchUp(t *trial, read reader, l *loadedTopic, others int) float64 {
	t.join(read)
	from := t.await("every partition to start", func() bool { return len(t.partitions) > others && t.events > others+l.events/10 })
	to := t.finish(l.events + others)
	timed := to.events - from.events
	if timed < l.events/3 {
		t.tb.Fatalf("only %d of %d events were left when the other partitions had started; use a longer backlog", timed, l.events)
	}
	return float64(timed) / to.newEvent.Sub(from.newEvent.Time).Seconds()
}

// drain reads a backlog through the trial's link. From the start to the last row,
// it returns the backlog's megabytes a second, and the bytes received for each of its bytes.
func drain(t *trial, read reader, l *loadedTopic) figures {
	start := time.Now()
	t.join(read)
	end, size := t.finish(l.events).newEvent, float64(l.stored.Load())
	return figures{"MB/s": size / 1e6 / end.Sub(start).Seconds(), "received/byte": float64(end.received) / size}
}

// clientWithQuota returns a new client id, which the broker holds to narrowRate.
func clientWithQuota(t *trial, broker testkafka.Broker) string {
	id, admin := testkafka.Name(t.tb), kadm.NewClient(broker.Client())
	altered, err := admin.AlterClientQuotas(t.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &id}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: narrowRate}},
	}})
	check(t.tb, err)
	check(t.tb, altered[0].Err)
	// The controller answers before the broker has heard.
	t.await("the quota", func() bool {
		quotas, err := admin.DescribeClientQuotas(t.ctx, true, []kadm.DescribeClientQuotaComponent{{Type: "client-id", MatchName: &id}})
		return err == nil && len(quotas) > 0
	})
	return id
}

// pacedSink returns a sink that takes bytesPerSecond, however many call it at once.
func pacedSink(bytesPerSecond int) func(delivery) {
	var mu sync.Mutex
	var busyUntil time.Time
	return func(d delivery) {
		mu.Lock()
		// Work may start a little in the past, or every late wake-up would lower the rate.
		if earliest := time.Now().Add(-10 * time.Millisecond); busyUntil.Before(earliest) {
			busyUntil = earliest
		}
		busyUntil = busyUntil.Add(time.Duration(d.bytes) * time.Second / time.Duration(bytesPerSecond))
		wait := time.Until(busyUntil)
		mu.Unlock()
		time.Sleep(wait)
	}
}
