package consumer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/checkpoint"
	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// A drop can end a stream whose checkpoints go on, so that it looks idle. This
// file keeps that doubt, in the marks too, until a change shows that it is alive.

// maxDroppedBytes bounds the names in a commit's metadata.
const maxDroppedBytes = 512

// watchDrops sees each event of a format that has EndsOnDrop.
func (w *worker) watchDrops(rec *codec.Record, e *codec.Event) {
	v, at := &w.view, millis(cmp.Or(e.Source.Time, rec.Time))
	if e.Op != codec.DDL {
		if e.Op == codec.Unknown {
			return
		}
		if v.changed = max(v.changed, at); v.drop != nil && at >= v.drop.Time { // an older one may be a resend
			v.drop = nil
		}
		return
	}
	if kind := e.DDL.Kind; kind != ddl.Drop && kind != ddl.DropDatabase && kind != ddl.RenameCollection {
		return
	}
	for _, name := range [...]codec.Name{e.DDL.Object, e.DDL.To} {
		if name == (codec.Name{}) || !w.cfg.Format.EndsOnDrop(name) {
			continue
		}
		if v.drop == nil {
			v.drop, v.dropSince = new(checkpoint.Drop), time.Now()
		}
		v.drop = withDropped(*v.drop, name)
		v.drop.Offset, v.drop.Time = e.Pos.Offset, max(v.drop.Time, at)
	}
}

// withDropped returns a copy of drop, which marks share, with one more name. A database stands for its tables.
func withDropped(drop checkpoint.Drop, name codec.Name) *checkpoint.Drop {
	object := [2]string{name.Database, name.Table}
	drop.Objects = slices.DeleteFunc(slices.Clone(drop.Objects), func(o [2]string) bool {
		return o == object || name.Table == "" && o[0] == name.Database
	})
	drop.Objects = append(drop.Objects, object)
	for len(drop.Objects) > 1 && len(fmt.Sprintf("%q", drop.Objects)) > maxDroppedBytes {
		drop.Objects, drop.Partial = drop.Objects[1:], true
	}
	return &drop
}

// standing returns drop, unless the format now knows better or the topic has had a later change.
func (c *Config) standing(drop *checkpoint.Drop, lastChange checkpoint.Millis) *checkpoint.Drop {
	if drop == nil || lastChange > drop.Time {
		return nil
	}
	if c.Format.NewDecoder == nil { // Watch may be given no format
		return drop
	}
	ends := c.Format.EndsOnDrop
	if ends != nil && (drop.Partial || slices.ContainsFunc(drop.Objects, func(o [2]string) bool { return ends(nameOfObject(o)) })) {
		return drop
	}
	return nil
}

func nameOfObject(o [2]string) codec.Name { return codec.Name{Database: o[0], Table: o[1]} }

// lastChange returns the time of the newest change that the commits show in a topic.
func (marks groupMarks) lastChange(topic string) (at checkpoint.Millis) {
	for p, mark := range marks {
		if p.Topic == topic {
			at = max(at, mark.Changed)
		}
	}
	return at
}

// lastChange returns the time of the newest change that any member is known to have read in a topic.
func (r *run) lastChange(topic string) checkpoint.Millis {
	r.mu.Lock()
	at := r.others.lastChange(topic)
	r.mu.Unlock()
	for _, p := range r.partitions() {
		if p.id.Topic == topic {
			p.mu.Lock()
			at = max(at, p.live.changed)
			p.mu.Unlock()
		}
	}
	return at
}

// refreshChanges reads the other members' commits while a drop is in doubt.
func (r *run) refreshChanges(partitions []*partition) {
	inDoubt := func(p *partition) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.live.drop != nil
	}
	if !r.grouped || !slices.ContainsFunc(partitions, inDoubt) {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, surveyTimeout)
	defer cancel()
	if marks, err := r.groupMarks(ctx, time.Now()); err == nil { // otherwise the doubt stays
		r.mu.Lock()
		r.others = marks
		r.mu.Unlock()
	}
}
