package otelmilepost_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/consumer/otelmilepost"
	"github.com/milepost-cdc/milepost/consumer/prom"
)

const traceID = "0af7651916cd43dd8448eb211c80319c"

func event(offset int64, traceparent string) codec.Event {
	return codec.Event{
		Op: codec.Insert, Table: codec.Name{Database: "shop", Table: "orders"}, Pos: codec.Position{Topic: "changes", Partition: 2, Offset: offset},
		Headers: []codec.Header{{Key: "traceparent", Value: []byte(traceparent)}},
	}
}

func TestEachCallHasASpan(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	first, second := event(7, "00-"+traceID+"-00000000000000a1-01"), event(8, "00-"+traceID+"-00000000000000b2-01")

	var inside trace.SpanContext
	calls := 0
	sink, err := consumer.Each(otelmilepost.Traced(provider, func(ctx context.Context, _ codec.Event) error {
		inside = trace.SpanContextFromContext(ctx)
		switch calls++; calls {
		case 1:
			return errors.New("s3cret")
		case 3:
			panic("s3cret")
		}
		return nil
	}))(t.Context(), consumer.Partition{})
	if err != nil || sink.Write(t.Context(), []codec.Event{first, second}) == nil {
		t.Fatal("the panic was lost", err)
	}
	batch := otelmilepost.Traced(provider, func(context.Context, []codec.Event) error { return nil })
	if err := batch(t.Context(), []codec.Event{first, first, event(9, "junk"), {}, second}); err != nil {
		t.Fatal(err)
	}

	var got []string
	for _, span := range recorder.Ended() {
		attributes := attribute.NewSet(span.Attributes()...)
		offset, _ := attributes.Value("messaging.kafka.offset")
		text := fmt.Sprint(span.Name(), " at ", offset.AsInt64(), " failed=", span.Status().Code == codes.Error)
		for _, link := range span.Links() {
			text += " " + strings.TrimLeft(link.SpanContext.SpanID().String(), "0")
		}
		if got = append(got, text); strings.Contains(fmt.Sprint(tracetest.SpanStubFromReadOnlySpan(span)), "s3cret") {
			t.Errorf("%s quotes the error", text)
		}
	}
	want := []string{"process changes at 7 failed=true a1", "process changes at 7 failed=false a1", "process changes at 8 failed=true b2", "process changes at 7 failed=false a1 b2"}
	if !slices.Equal(got, want) || !inside.Equal(recorder.Ended()[2].SpanContext()) {
		t.Errorf("got %q", got)
	}
}

type fixed consumer.Status

func (f fixed) Status() consumer.Status { return consumer.Status(f) }

func TestMetricsAreThoseOfProm(t *testing.T) {
	source := fixed{Member: true, Partitions: []consumer.PartitionStatus{{
		Partition: consumer.Partition{Topic: "orders", ID: 3}, Committed: 5, Lag: 7, Commits: 2,
		Forecast: consumer.Forecast{Risk: consumer.RiskWarning, TimeLeft: 40 * time.Minute, CatchUp: consumer.Never},
		Stall:    consumer.Stall{Cause: consumer.SinkSlow},
	}}}
	var want, got []string
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"group": "g"}, registry).MustRegister(prom.NewCollector(source))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		m := family.GetMetric()[0]
		var labels []string
		for _, label := range m.GetLabel() {
			labels = append(labels, label.GetName()+"="+label.GetValue())
		}
		want = append(want, fmt.Sprint(family.GetName(), " ", strings.Join(labels, ","), " ", min(m.GetGauge().GetValue()+m.GetCounter().GetValue(), math.MaxFloat64)))
	}

	reader := sdkmetric.NewManualReader()
	var collected metricdata.ResourceMetrics
	_, err = otelmilepost.Metrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), source, attribute.String("group", "g"))
	if err = errors.Join(err, reader.Collect(t.Context(), &collected)); err != nil {
		t.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		name := strings.Replace(m.Name, ".", "_", 1)
		var point metricdata.DataPoint[float64]
		switch data := m.Data.(type) {
		case metricdata.Gauge[float64]:
			point = data.DataPoints[0]
		case metricdata.Sum[float64]:
			name, point = name+"_total", data.DataPoints[0]
		}
		got = append(got, fmt.Sprint(name, " ", point.Attributes.Encoded(attribute.DefaultEncoder()), " ", point.Value))
	}
	if slices.Sort(got); len(got) < 15 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
