package consumer

import (
	"context"
	"fmt"
	"slices"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/internal/kafka"
)

// maxSkips keeps a commit's metadata small.
const maxSkips = 32

// Skip lets an idle group pass over one record, whose changes are then never delivered. The
// commit stays where it is, and carries the skip until it has passed the record. Each run
// that comes to the record raises a [Skipped] notice. A [Seek] clears the skips.
//
// Like Seek, it changes nothing unless confirm returns true, and fails with
// [ErrGroupActive] if the group has live members. It needs neither cfg.Topics nor cfg.Format.
func Skip(ctx context.Context, cfg Config, p Partition, offset int64, confirm func(Move) bool) error {
	cfg.Topics, cfg.TopicPattern = []string{p.Topic}, ""
	c, err := cfg.prepare(asObserver)
	if err != nil {
		return err
	}
	client, _, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := checkPartition(client, p); err != nil {
		return err
	}
	commits, err := c.idleCommits(ctx, client)
	if err != nil {
		return err
	}
	log, err := c.boundsOf(ctx, client, p)
	if err != nil {
		return err
	}
	mark, err := markWithSkip(marksOf(commits), p, offset, log)
	if err != nil {
		return fmt.Errorf("%v: cannot skip offset %d for group %q: %w", p, offset, c.Group, err)
	}
	if !confirm(Move{Partition: p, From: commits[kafka.Partition(p)].Offset, To: mark.Offset, Skipped: 1}) {
		return nil
	}
	return c.commitAsOutsider(ctx, client, map[kafka.Partition]kafka.Commit{kafka.Partition(p): kafka.CommitOf(mark)})
}

// markWithSkip returns p's commit with one more skip. Where there is none, it makes one that skips nothing else.
func markWithSkip(marks groupMarks, p Partition, offset int64, log kafka.Bounds) (checkpoint.Mark, error) {
	mark, committed := marks[p]
	switch {
	case offset < log.Start || offset >= log.Written:
		return mark, fmt.Errorf("the log begins at %d, and ends before %d", log.Start, log.Written)
	case !committed && log.Start > 0:
		return mark, fmt.Errorf("%w here, and offsets 0-%d are purged; choose where it begins with seek first", ErrNoCommit, log.Start-1)
	case !committed:
		mark.Fresh = true
		mark.Origin, _, _, _ = marks.oldestOrigins(p.Topic)
	case offset < mark.Offset && !mark.Stored: // a store may be behind its commit
		return mark, fmt.Errorf("its commit, %d, has passed that already", mark.Offset)
	}
	if !slices.Contains(mark.Skips, offset) {
		mark.Skips = append(mark.Skips, offset)
	}
	if len(mark.Skips) > maxSkips {
		return mark, fmt.Errorf("a commit holds at most %d skips; set DeadLetter to get past more", maxSkips)
	}
	return mark, nil
}

// onlyCarriesSkips reports a commit that [markWithSkip] made for a group that had none. It says nothing of where other partitions begin.
func onlyCarriesSkips(m checkpoint.Mark) bool {
	return len(m.Skips) > 0 && m.Offset == 0 && m.Origin.Began == 0
}

// checkPartition fails if the topic has no such partition.
func checkPartition(client *kafka.Client, p Partition) error {
	if count := len(client.Topic(p.Topic).Leaders); p.ID < 0 || int(p.ID) >= count {
		return errorOfKind(ErrUnknownTopic, "there is no partition %v; the topic has %d, numbered from 0", p, count)
	}
	return nil
}
