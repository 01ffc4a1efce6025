package tracing

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"jobd/internal/job"
)

// official takes what the official exporter would send.
type official struct {
	otlptrace.Client
	sent tracepb.TracesData
}

func (o *official) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	o.sent.ResourceSpans = spans
	return nil
}

func TestSpansAreEncodedAsTheOfficialExporterDoes(t *testing.T) {
	recorder, limits := tracetest.NewSpanRecorder(), sdktrace.NewSpanLimits()
	limits.AttributeCountLimit = 10
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithRawSpanLimits(limits))
	tracer := &Tracer{tracer: provider.Tracer("jobd", trace.WithInstrumentationVersion("v1"))}
	produced := map[string]string{job.TraceParent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", job.TraceState: "a=b"}
	for range 40 { // Their length takes three bytes.
		tracer.StartRun("q", &job.Job{}).End(time.Now(), job.Succeeded, "")
		resumed := &job.Job{ID: strings.Repeat("é", 200), Type: "t", Key: "k", Meta: produced, Workflow: job.Workflow{Wait: &job.Wait{}}}
		tracer.StartRun("q", resumed).End(time.Now(), job.Failed, "timeout")
		tracer.SendChildren("q", resumed)
	}

	var want official
	require.NoError(t, otlptrace.NewUnstarted(&want).ExportSpans(t.Context(), recorder.Ended()))
	var got tracepb.TracesData
	require.NoError(t, proto.Unmarshal(encode(recorder.Ended()), &got))
	require.Len(t, got.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans(), 120)
	require.True(t, proto.Equal(&want.sent, &got), "want %.2000v\ngot %.2000v", &want.sent, &got)
}
