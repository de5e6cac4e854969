package pipeline

import (
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
)

// marks is where the partition stands with the commit rule.
type marks struct {
	tracker    *checkpoint.Tracker
	resume     checkpoint.Mark // the newest mark that the rule has given
	excused    checkpoint.Excused
	hasCommit  bool    // one was found, or has been offered
	fromCommit bool    // reading began at the group's commit, with no store
	stored     History // by the position that the store was opened at

	// commitLags reports a stored position at a checkpoint that a crash kept from being committed. No other may ever follow.
	commitLags bool

	purgedToCheckpoint bool // the place that a purge last moved it to may be committed

	newest  int64     // the offset of the newest checkpoint
	timedAt time.Time // when the next timed one is due
	// checkpointed reports a commit or a checkpoint. Until then, running counts towards a NoCheckpointError.
	checkpointed bool
	running      RunningTime
}

const (
	// CheckpointWithin is how long a stream with checkpoints may go without one.
	CheckpointWithin = 10 * time.Minute
	// longestPause is the most that the time between two records counts towards that. A producer
	// that was stopped sent no checkpoints either, and that says nothing of their shape.
	longestPause = time.Minute
)

// RunningTime adds up how long a producer ran, from the timestamps of its records in order.
type RunningTime struct {
	Last  time.Time
	Total time.Duration
}

// Add takes a record's timestamp, and returns the total.
func (t *RunningTime) Add(stamp time.Time) time.Duration {
	if stamp.After(t.Last) && stamp.UnixMilli() > 0 {
		if !t.Last.IsZero() {
			t.Total += min(stamp.Sub(t.Last), longestPause)
		}
		t.Last = stamp
	}
	return t.Total
}

func (p *Pipeline) checkpointMessage(watermark uint64, at time.Time) error {
	p.progress.Checkpoints++
	p.unknown.recent = UnknownRecords{}
	if p.txns != nil {
		if err := p.txns.CheckpointMessage(at); err != nil {
			return p.placed(err)
		}
	}
	if p.align != nil {
		return p.alignedCheckpoint(watermark)
	}
	return p.checkpoint()
}

// TimedMarkAt returns when the next timed mark is due. It reports false if none is to be made before more is read.
func (p *Pipeline) TimedMarkAt() (time.Time, bool) {
	if a := p.align; a != nil && a.joining {
		return a.joinBy, p.opts.CheckpointEvery > 0 && len(a.early) > 0
	}
	return p.marks.timedAt, p.opts.CheckpointEvery > 0 && p.next > p.marks.newest
}

// MarkIfDue makes a timed mark once its time has come.
func (p *Pipeline) MarkIfDue() error {
	if at, ok := p.TimedMarkAt(); !ok || p.env.Host.Now().Before(at) {
		return nil
	}
	if p.align != nil {
		if err := p.goAlone(); err != nil {
			return err
		}
	}
	return p.checkpoint()
}

// checkpoint makes p.next a place to resume. It must be called between two
// records, so that the decoder's state is as of that place.
func (p *Pipeline) checkpoint() error {
	if err := p.write(); err != nil {
		return err
	}
	if p.unknown.first != nil {
		return p.unknown.first
	}
	p.marks.tracker.Checkpoint(p.newMark())
	p.env.Host.Marked(p.next)
	p.marks.newest, p.marks.checkpointed, p.progress.Position = p.next, true, p.next
	err := p.commitIfDue(p.opts.Stored)
	p.marks.timedAt = p.env.Host.Now().Add(p.opts.CheckpointEvery)
	return err
}

// newMark gathers what a restart at p.next needs to know.
func (p *Pipeline) newMark() checkpoint.Mark {
	if p.drops.drop != nil {
		p.drops.drop = StandingDrop(&p.opts.Format, p.drops.drop, p.env.Host.LastChange())
	}
	p.holes.seen = p.seenAt(p.next)
	trail := p.env.Log.Trail()
	mark := checkpoint.Mark{
		Offset: p.next, TopicID: trail.TopicID, Anchor: trail.Anchor, Epoch: trail.Epoch,
		Seen: p.holes.seen, Changed: p.drops.changed, Drop: p.drops.drop,
	}
	if p.inHole(p.next) {
		mark.Hole = p.holes.hole
	}
	if mark.Decoder = slices.Clone(p.reader.State()); mark.Decoder != nil {
		mark.Format = p.opts.Format.Name
	}
	if p.txns != nil {
		p.txns.Record(&mark)
	}
	if p.align != nil {
		p.align.place.Record(&mark)
	}
	return mark
}

// commitIfDue flushes and commits if the tracker has a mark. With always, it
// flushes even if not. Nothing may be pending.
func (p *Pipeline) commitIfDue(always bool) error {
	mark, due := p.marks.tracker.Due()
	if !due && !always {
		return nil
	}
	if due {
		if p.txns != nil {
			p.txns.Complete(&mark)
		}
		if p.align != nil {
			p.align.place.Complete(&mark)
		}
		p.marks.resume = mark
	}
	p.batch.unflushed = true // a commit always follows a Flush
	if err := p.makeDurable(); err != nil {
		return err
	}
	if due {
		p.marks.tracker.Flushed()
		p.offer()
	}
	return nil
}

// offer asks for the resume mark to be committed. It must be durable.
func (p *Pipeline) offer() {
	p.marks.hasCommit = true
	p.env.Commits.Offer(p.marks.resume)
}

// makeDurable flushes what was written, with the resume mark as its position. Nothing may be pending.
func (p *Pipeline) makeDurable() error {
	resume, excused := &p.marks.resume, p.marks.excused
	if resume.Excused = excused.From(resume.Offset); resume.Offset >= excused.Holes {
		resume.Seen = max(resume.Seen, excused.Since)
	}
	resume.Load = p.loadRecord()
	if err := p.save(); err != nil {
		return err
	}
	if p.batch.unflushed {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.progress.Resume = new(*resume)
	return nil
}
