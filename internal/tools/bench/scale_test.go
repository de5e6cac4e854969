//go:build integration

package bench

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

const (
	// settle lets the work of starting end. It outlasts franz-go's first automatic commit.
	settle = 6 * time.Second
	// steadyWindow is a whole number of checkpoint intervals.
	steadyWindow = 20 * time.Second
)

// BenchmarkScale measures what thousands of partitions cost.
func BenchmarkScale(b *testing.B) {
	broker := wideBroker(b)
	small := shared(func(b *testing.B) *wideTopic { return newWideTopic(b, broker, 200) })
	large := shared(func(b *testing.B) *wideTopic { return newWideTopic(b, broker, 2000) })

	// This one goes first, because it reads from the beginning and the others add rows.
	b.Run("start_new", func(b *testing.B) {
		compareStarts(b, small(b), large(b), func(w *wideTopic, _ string) (string, int) { return testkafka.Name(b), w.rows })
	})
	b.Run("start_resumed", func(b *testing.B) {
		saved := map[*wideTopic]map[string]kadm.Offsets{}
		for _, w := range []*wideTopic{small(b), large(b)} {
			saved[w] = map[string]kadm.Offsets{}
			for side, read := range readersByName {
				saved[w][side] = commitsAtEnd(b, w, read)
			}
			w.addRows(b)
		}
		compareStarts(b, small(b), large(b), func(w *wideTopic, side string) (string, int) {
			group := testkafka.Name(b)
			check(b, w.admin().CommitAllOffsets(b.Context(), group, saved[w][side]))
			return group, w.partitions
		})
	})
	b.Run("2000_idle", func(b *testing.B) {
		sideBySide(b, 1, undecoded, func(read reader) figures { return idleCost(b, large(b), read) })
	})
	b.Run("2000_active", func(b *testing.B) {
		sideBySide(b, 1, undecoded, func(read reader) figures { return activeCost(b, large(b), read) })
	})
	b.Run("2000_rebalance", func(b *testing.B) {
		sideBySide(b, 1, undecoded, func(read reader) figures { return silence(b, large(b), read) })
	})
}

// readersByName tells a child process which side it is.
var readersByName = map[string]reader{"ours": undecoded, "theirs": bareClient}

// compareStarts starts each side on both topics. prepare returns the group for one
// start, and how many events it will find.
func compareStarts(b *testing.B, small, large *wideTopic, prepare func(w *wideTopic, side string) (group string, events int)) {
	measure := func(side string) figures {
		f := figures{}
		for _, w := range []*wideTopic{small, large} {
			group, events := prepare(w, side)
			seconds, requests, kilobytes := startProcess(b, w, side, group, events)
			n := strconv.Itoa(w.partitions)
			f[n+"-s"], f[n+"-requests"], f[n+"-MiB"] = seconds, requests, kilobytes/1024
		}
		f["time-growth"] = f[fmt.Sprint(large.partitions, "-s")] / f[fmt.Sprint(small.partitions, "-s")]
		return f
	}
	compareFigures(b, shortTurns, func() figures { return measure("ours") }, func() figures { return measure("theirs") })
}

func startProcess(b *testing.B, w *wideTopic, side, group string, events int) (seconds, requests, kilobytes float64) {
	ctx, cancel := context.WithTimeout(b.Context(), trialLimit+stopLimit)
	defer cancel()
	args := testenv.SelfArgs("TestStart", w.broker.Addrs()[0], w.name, group, side, fmt.Sprint(w.partitions), fmt.Sprint(events))
	out, err := exec.CommandContext(ctx, args[0], args[1:]...).Output()
	_, unread := fmt.Sscanf(string(out), "%f s, %f requests, VmHWM: %f kB", &seconds, &requests, &kilobytes)
	if err = errors.Join(err, unread); err != nil {
		b.Fatalf("starting %s on %d partitions: %v\n%s", side, w.partitions, err, out)
	}
	return seconds, requests, kilobytes
}

// TestStart is the process whose start is measured. The time and the requests run
// to the first event of the last partition, and the memory to the end of the stop.
func TestStart(t *testing.T) {
	_, args := testenv.Child(t)
	partitions, _ := strconv.Atoi(args[4])
	events, _ := strconv.Atoi(args[5])
	run := newTrial(t, args[:1], args[1])
	run.group = args[2]
	run.useLink()
	start := time.Now()
	run.join(readersByName[args[3]])
	started := run.awaitPartitions(partitions).firstEvent
	run.finish(events)
	fmt.Printf("%f s, %d requests, %s\n", started.Sub(start).Seconds(), started.requests, peakMemory(t))
}

// commitsAtEnd reads all of a topic, and returns what the reader committed, with its metadata.
func commitsAtEnd(b *testing.B, w *wideTopic, read reader) kadm.Offsets {
	t, ends := newTrial(b, w.broker.Addrs(), w.name), w.ends(b)
	t.join(read)
	for {
		t.runFor(250 * time.Millisecond)
		t.await("commits at the end of every partition", func() bool { return t.events >= w.rows })
		fetched, err := w.admin().FetchOffsets(b.Context(), t.group)
		check(b, err)
		commits, atEnd := fetched.Offsets(), 0
		commits.Each(func(o kadm.Offset) {
			if end, _ := ends.Lookup(o.Topic, o.Partition); o.At == end.At {
				atEnd++
			}
		})
		if atEnd == w.partitions {
			t.finish(w.rows)
			return commits
		}
	}
}

// steadyTraffic waits until all partitions have started, and then measures the link.
func steadyTraffic(t *trial, partitions int) figures {
	t.awaitPartitions(partitions)
	t.runFor(settle)
	from := t.now()
	t.runFor(steadyWindow)
	to := t.now()
	seconds := to.Sub(from.Time).Seconds()
	return figures{"requests/s": float64(to.requests-from.requests) / seconds, "B/s": float64(to.received-from.received) / seconds}
}

// idleCost measures a member whose partitions have each delivered one row, and
// get no more. Its goroutines include the link's, which are four for each connection.
func idleCost(b *testing.B, w *wideTopic, read reader) figures {
	t := w.trialFromEnd(b)
	t.useLink()
	w.addRows(b)
	before := runtime.NumGoroutine()
	t.join(read)
	f := steadyTraffic(t, w.partitions)
	f["goroutines"] = float64(runtime.NumGoroutine() - before)
	t.finish(w.partitions)
	return f
}

// activeCost measures a member whose partitions are all being fed. It also returns
// the feed's writes a second: a busy broker bunches them, which spares a member fetches.
func activeCost(b *testing.B, w *wideTopic, read reader) figures {
	t := w.trialFromEnd(b)
	t.useLink()
	t.join(read)
	start, before := time.Now(), w.writes.Load()
	stop := w.feed(b)
	f := steadyTraffic(t, w.partitions)
	f["writes/s"] = float64(w.writes.Load()-before) / time.Since(start).Seconds()
	t.finish(stop())
	return f
}

// silence returns the longest gap between two deliveries of one partition, while a
// second member joins and while it leaves. Rows come a second apart, so that is the least.
func silence(b *testing.B, w *wideTopic, read reader) figures {
	t := w.trialFromEnd(b)
	first := t.join(read)
	stop := w.feed(b)
	// longestGap waits until m has n partitions, and then for a delivery from
	// every partition, so that no gap is still open. It begins a new measurement.
	longestGap := func(m *member, n int) float64 {
		t.await(fmt.Sprintf("a member to take %d partitions", n), func() bool {
			return t.countPartitions(func(p *partitionTally) bool { return p.by == m }) >= n
		})
		t.runFor(settle)
		since := time.Now()
		t.await("another delivery from every partition", func() bool {
			return t.countPartitions(func(p *partitionTally) bool { return p.at.After(since) }) == w.partitions
		})
		t.mu.Lock()
		defer t.mu.Unlock()
		gap := t.longestGap
		t.longestGap = 0
		return gap.Seconds()
	}
	longestGap(first, w.partitions) // the start does not count
	second := t.join(read)
	joining := longestGap(second, w.partitions/2)
	t.leave(second)
	leaving := longestGap(first, w.partitions)
	t.finish(stop())
	return figures{"join-s": joining, "leave-s": leaving, "longest-s": max(joining, leaving)}
}

// countPartitions needs t.mu.
func (t *trial) countPartitions(match func(*partitionTally) bool) (n int) {
	for _, p := range t.partitions {
		if match(p) {
			n++
		}
	}
	return n
}
