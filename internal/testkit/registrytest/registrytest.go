// Package registrytest runs a mock schema registry on loopback, and encodes
// Avro messages that refer to it.
package registrytest

import (
	"context"
	"encoding/binary"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/milepost-cdc/milepost/codec"
)

// Server is franz-go's fake registry, with a request count and a switch for outages.
type Server struct {
	*srfake.Registry

	tb                         testing.TB
	subjects, requests, status atomic.Int64
}

// New starts a registry, which stops when the test ends.
func New(tb testing.TB, options ...srfake.Option) *Server {
	tb.Helper()
	s := &Server{Registry: srfake.New(options...), tb: tb}
	tb.Cleanup(s.Close)
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		s.requests.Add(1)
		status := int(s.status.Load())
		if status != 0 {
			w.WriteHeader(status)
		}
		return status != 0
	})
	return s
}

// Fail answers every request with an HTTP status, until it is called with 0.
func (s *Server) Fail(status int) { s.status.Store(int64(status)) }

// Requests returns how many requests have arrived.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// Schema is a registered Avro schema.
type Schema struct {
	ID int

	tb    testing.TB
	codec *goavro.Codec
}

// Register adds an Avro schema under a subject of its own.
func (s *Server) Register(schema string) Schema {
	s.tb.Helper()
	compiled, err := goavro.NewCodec(schema)
	if err != nil {
		s.tb.Fatal(err)
	}
	id, _, err := s.RegisterSchema("subject-"+strconv.FormatInt(s.subjects.Add(1), 10), sr.Schema{Schema: schema})
	if err != nil {
		s.tb.Fatal(err)
	}
	return Schema{ID: id, tb: s.tb, codec: compiled}
}

// Frame puts Confluent's header before a datum.
func (s Schema) Frame(datum []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(s.ID)), datum...)
}

// Encode returns the framed message for a value in goavro's native form.
func (s Schema) Encode(native any) []byte {
	s.tb.Helper()
	message, err := s.codec.BinaryFromNative(s.Frame(nil), native)
	if err != nil {
		s.tb.Fatal(err)
	}
	return message
}

// EncodeJSON returns the framed message for a value in Avro's JSON encoding.
func (s Schema) EncodeJSON(text string) []byte {
	s.tb.Helper()
	native, _, err := s.codec.NativeFromTextual([]byte(text))
	if err != nil {
		s.tb.Fatal(err)
	}
	return s.Encode(native)
}

// Pinned makes a format read every framed key and value under the schemas of like.
// A fuzzer would otherwise spend its time waiting on schemas that do not exist.
func Pinned(format codec.Format, like codec.Record) codec.Format {
	newDecoder := format.NewDecoder
	format.NewDecoder = func(o codec.Options) (codec.Decoder, error) {
		d, err := newDecoder(o)
		return pinned{d, like}, err
	}
	return format
}

type pinned struct {
	inner codec.Decoder
	like  codec.Record
}

func (p pinned) Decode(ctx context.Context, r codec.Record, out *codec.Output) error {
	pin := func(data, like []byte) []byte {
		if len(data) < 5 || data[0] > 1 || data[0] == 1 && data[1] == '{' { // the last is TiCDC's DDL
			return data
		}
		return slices.Concat(like[:5], data[5:])
	}
	r.Key, r.Value = pin(r.Key, p.like.Key), pin(r.Value, p.like.Value)
	return p.inner.Decode(ctx, r, out)
}
