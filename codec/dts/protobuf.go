package dts

import (
	"context"
	"errors"
	"fmt"

	"github.com/milepost-cdc/milepost/codec"
)

// Protobuf returns the format "dts-protobuf", the default for SQL sources.
//
// It reassembles split messages for each ShardId, and no commit passes an
// unfinished one. It follows the ps header, also across restarts: a gap is data
// loss, and what is sent again under an old number is flagged [codec.Repeat]. A
// split message that the producer leaves unfinished is data loss too.
func Protobuf() codec.Format {
	return sqlFormat("dts-protobuf", func(o codec.Options) codec.Decoder {
		d := &protobufDecoder{limits: o.Limits, resumed: o.Resumed}
		d.restore(o.State)
		return d
	})
}

type protobufDecoder struct {
	stream
	limits   codec.Limits
	resumed  bool
	fromZero bool // reading began at offset 0, in this run or an earlier one, so a new shard is not inside a message

	splitting []*shard // those with an unfinished message, oldest first
	awaiting  []*shard // those with an awaited one
	// losses are yet to be reported, since the record that showed them may fail.
	losses []string
}

// envelope is one record: a message, or one part of it.
type envelope struct {
	total, index uint32
	data         []byte
}

func parseEnvelope(value []byte) (env envelope, err error) {
	var version int32
	f := fields{rest: value}
	for f.next() {
		switch f.number {
		case 1:
			version = int32(f.varint())
		case 2:
			env.total = uint32(f.varint())
		case 3:
			env.index = uint32(f.varint())
		case 4:
			env.data = f.bytes()
		}
	}
	switch {
	case f.err != nil:
		return env, f.err
	case version != 1:
		return env, fmt.Errorf("the envelope has version %d, and only 1 is known", version)
	case env.index >= env.total:
		return env, fmt.Errorf("the envelope is part %d of %d", env.index, env.total)
	case len(env.data) == 0 && env.total == 1:
		return env, errNoEntry
	}
	return env, nil
}

func (d *protobufDecoder) Decode(_ context.Context, r codec.Record, out *codec.Output) error {
	d.fromZero = d.fromZero || r.Offset == 0
	if err := d.enter(&r); err != nil {
		return err
	}
	err := d.decode(&r, out)
	if d.raw = nil; err == nil {
		d.losses = nil
	}
	return err
}

func (d *protobufDecoder) decode(r *codec.Record, out *codec.Output) error {
	for _, text := range d.losses {
		out.Signal(codec.Signal{Kind: codec.Loss, Text: text})
	}
	step, err := d.follow(r, out)
	if err != nil {
		return err
	}
	env, err := parseEnvelope(r.Value)
	if err != nil {
		return wrongFormat("dts-protobuf", r.Value, err)
	}
	message, parts, err := d.assemble(r, env, step, out)
	if err == nil && message != nil {
		d.raw = message
		err = d.entries(message, out)
	}
	if err != nil && len(parts) > 0 {
		return &codec.HeldError{Records: parts, Err: err}
	}
	return err
}

// lose reports a loss, and keeps it for the next record in case this one fails.
func (d *protobufDecoder) lose(out *codec.Output, text string) {
	if len(d.losses) < maxShards {
		d.losses = append(d.losses, text)
	}
	out.Signal(codec.Signal{Kind: codec.Loss, Text: text})
}

var errNoEntry = errors.New("the message holds no entry")

func (d *protobufDecoder) entries(message []byte, out *codec.Output) error {
	found := false
	f := fields{rest: message}
	for f.next() {
		if f.number != 1 {
			continue
		}
		item, size := f.bytes(), len(f.data)
		if !found && len(f.rest) == 0 {
			size = len(message)
		}
		if found = true; f.err == nil {
			f.fail(d.entry(item, size, out))
		}
	}
	switch {
	case f.err != nil || found:
		return f.err
	case len(message) == 0:
		return errNoEntry
	}
	return d.other(&entry{kind: kindUnknown}, len(message), out)
}
