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

// maxDropped bounds the names in a commit's metadata.
const maxDropped = 3

// watchDrops sees each event of a format that has EndsOnDrop.
func (w *worker) watchDrops(rec *codec.Record, e *codec.Event) {
	v, at := &w.view, millis(cmp.Or(e.Source.Time, rec.Time))
	if e.Op != codec.DDL {
		if e.Op != codec.Unknown {
			v.changed, v.drop = max(v.changed, at), nil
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
		drop := checkpoint.Drop{Offset: e.Pos.Offset, Time: at} // marks share the former one
		if v.drop != nil {
			drop.Objects, drop.Partial = slices.Clone(v.drop.Objects), v.drop.Partial
		} else {
			v.dropSince = time.Now()
		}
		switch object := [2]string{name.Database, name.Table}; {
		case slices.Contains(drop.Objects, object):
		case len(drop.Objects) < maxDropped:
			drop.Objects = append(drop.Objects, object)
		default:
			drop.Partial = true
		}
		v.drop = &drop
	}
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
	switch {
	case ends == nil:
		return nil
	case drop.Partial && ends(codec.Name{}): // there is no scope to tell the unnamed ones by
		return drop
	case slices.ContainsFunc(drop.Objects, func(o [2]string) bool { return ends(codec.Name{Database: o[0], Table: o[1]}) }):
		return drop
	}
	return nil
}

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
	ctx, cancel := context.WithTimeout(r.ctx, surveyStep)
	defer cancel()
	if marks, err := r.groupMarks(ctx, time.Now()); err == nil { // otherwise the doubt stays
		r.mu.Lock()
		r.others = marks
		r.mu.Unlock()
	}
}

func droppedStall(drop *checkpoint.Drop) Stall {
	var name codec.Name
	if len(drop.Objects) > 0 {
		name = codec.Name{Database: drop.Objects[0][0], Table: drop.Objects[0][1]}
	}
	return Stall{SourceDropped, fmt.Sprintf("%q was dropped or renamed, by offset %d, and no change has come since, so the subscription may be dead; "+
		"if it is, reset its task. If it subscribes to more than that, say so with dts.Scope, which may be dts.WholeInstance()", name, drop.Offset)}
}
