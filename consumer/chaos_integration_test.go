//go:build integration

package consumer

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/dts"
	"github.com/milepost-cdc/milepost/internal/testkafka"
	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

var (
	chaosEvents = flag.Int("chaos.events", 60_000, "events in the chaos test")
	chaosFaults = flag.Int("chaos.faults", 15, "faults in the chaos test")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seed of the chaos test")
)

const (
	chaosPartitions = 8
	chaosSession    = 1500 * time.Millisecond
)

func TestIntegrationChaos(t *testing.T) {
	b := testkafka.Kafka(t, testkafka.Options{})
	c := chaos{rig: newRig(t, b, chaosPartitions, nil), random: rand.New(rand.NewPCG(*chaosSeed, 0)), dir: t.TempDir()}
	for i := range c.members {
		c.launch(i)
	}
	counts := map[string]int{}
	for fault := range *chaosFaults {
		c.write(*chaosEvents / *chaosFaults)
		time.Sleep(time.Duration(c.random.IntN(150)) * time.Millisecond)
		i := c.random.IntN(len(c.members))
		kind := [...]string{"kill", "leave", "pause", "kill", "leave", "pause", "kill", "leave", "kill", "broker"}[fault%10]
		switch counts[kind]++; kind {
		case "kill":
			c.members[i].Kill()
			c.launch(i)
		case "leave":
			c.members[i].Stop()
			time.Sleep(200 * time.Millisecond)
			c.launch(i)
		case "pause":
			c.members[i].Pause(2 * chaosSession)
		case "broker":
			if counts[kind]%2 == 0 {
				b.Stop()
			} else {
				b.Kill()
			}
			b.Start(t)
		}
		c.awaitProgress()
	}
	for p := range int32(chaosPartitions) {
		c.send(p, "!")
		c.awaitCommit(p, c.ends[p]+1)
	}
	for _, m := range c.members {
		m.Stop()
	}
	deliveries := c.readJournals()
	c.readCommits(c.ends[:])
	events, commits := c.judge.Counts()
	t.Logf("seed %d: %d events, %d of them delivered again, %d commits, faults %v", *chaosSeed, events, deliveries-events, commits, counts)
	if c.validate(); commits < *chaosFaults || deliveries == events {
		t.Error("the faults disturbed nothing")
	}
}

type chaos struct {
	*rig
	random  *rand.Rand
	dir     string
	members [3]*testenv.Process
	ends    [chaosPartitions]int64
}

func (c *chaos) launch(i int) {
	c.members[i] = testenv.Self(c, "TestChaosMember", c.cfg.Brokers[0], c.topic, c.cfg.Group, c.dir)
}

func (c *chaos) write(events int) {
	for p := range int32(chaosPartitions) {
		var script strings.Builder
		for range events / chaosPartitions {
			if fmt.Fprint(&script, c.random.IntN(500), " "); c.random.IntN(100) == 0 {
				script.WriteString("! ")
			}
		}
		c.send(p, script.String())
		c.ends[p] += int64(strings.Count(script.String(), " "))
	}
}

// awaitProgress lets the group recover, so that the next fault finds it at work.
func (c *chaos) awaitProgress() {
	for p := range int32(chaosPartitions) {
		c.eventually("the group to recover", func() bool { return c.ends[p]-c.committed(p) < 1000 })
	}
}

// entry is a line of a member's journal.
type entry struct {
	Durable    bool
	Partition  int32
	Offset, At int64
}

func (c *chaos) readJournals() (deliveries int) {
	files, err := filepath.Glob(filepath.Join(c.dir, "*"))
	c.ok(err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		c.ok(err)
		entries := make([]entry, len(data)/binary.Size(entry{}))
		_, err = binary.Decode(data, binary.LittleEndian, entries)
		c.ok(err)
		for _, e := range entries {
			if pos := (codec.Position{Partition: e.Partition, Offset: e.Offset}); e.Durable {
				c.judge.Durable(pos, time.Unix(0, e.At))
			} else {
				c.judge.Delivered(pos, time.Unix(0, e.At))
				deliveries++
			}
		}
	}
	return deliveries
}

// readCommits takes every commit that the broker accepted from its own log of them.
// It reads until each partition is committed past its offset in last.
func (r *rig) readCommits(last []int64) {
	client, err := kgo.NewClient(append(r.broker.ClientOpts(), kgo.ConsumeTopics("__consumer_offsets"))...)
	r.ok(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for final := map[int32]bool{}; len(final) < len(last); {
		fetches := client.PollFetches(ctx)
		r.ok(fetches.Err())
		for _, rec := range fetches.Records() {
			var key kmsg.OffsetCommitKey
			var value kmsg.OffsetCommitValue
			if rec.Key[1] > 1 || key.ReadFrom(rec.Key) != nil || key.Group != r.cfg.Group {
				continue
			}
			r.ok(value.ReadFrom(rec.Value))
			r.judge.Committed(key.Partition, value.Offset, time.UnixMilli(value.CommitTimestamp+1)) // it is rounded down
			if value.Offset > last[key.Partition] {
				final[key.Partition] = true
			}
		}
	}
}

// TestChaosMember is a consumer process of the chaos test.
func TestChaosMember(t *testing.T) {
	ctx, args := testenv.Child(t)
	file, err := os.CreateTemp(args[3], "journal")
	r := &rig{T: t}
	r.ok(err)
	c, err := New(Config{
		Brokers: args[:1], Topics: args[1:2], Group: args[2], Format: dts.MongoDB(), SessionTimeout: chaosSession, BatchEvents: 50,
		KafkaOptions: []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)},
	})
	r.ok(err)
	r.ok(c.Run(ctx, ByKey(4, func(context.Context, Partition) (Sink, error) { return &journal{file: file}, nil })))
}

// journal is a sink that loses what it has not flushed.
type journal struct {
	file      *os.File
	unflushed []codec.Event
}

func (j *journal) note(durable bool, events []codec.Event) error {
	entries := make([]entry, len(events))
	for i, e := range events {
		entries[i] = entry{durable, e.Pos.Partition, e.Pos.Offset, time.Now().UnixNano()}
	}
	return binary.Write(j.file, binary.LittleEndian, entries)
}

func (j *journal) Write(_ context.Context, events []codec.Event) error {
	j.unflushed = append(j.unflushed, events...)
	time.Sleep(10 * time.Millisecond)
	return j.note(false, events)
}

func (j *journal) Flush(context.Context) error {
	time.Sleep(10 * time.Millisecond)
	defer func() { j.unflushed = nil }()
	return j.note(true, j.unflushed)
}

func (*journal) Close() error { return nil }
