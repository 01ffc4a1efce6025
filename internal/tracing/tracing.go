// Package tracing makes an OpenTelemetry span of each run of a job, and sends the spans to a collector.
//
// The spans, the sampler and the batches are the official SDK's. The OTLP client is jobd's own (client.go),
// because the official ones link gRPC, which every command would pay for in start-up time and in memory.
package tracing

import (
	"context"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"jobd/internal/job"
)

// Tracer makes the spans of one instance.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	buffer   *buffer
}

// New returns the tracer that the process's OTEL_* variables describe, or nil if they do not turn tracing on.
// The caller goes on to call Close.
func New(version string, log *zap.Logger) (*Tracer, error) {
	s, err := readSettings(os.Getenv)
	if s == nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("OpenTelemetry reports a fault; check the OTEL_* variables", zap.Error(err))
	}))
	host, _ := os.Hostname() // only a label
	// This fails only for a part of OTEL_RESOURCE_ATTRIBUTES, which the provider reads again and reports.
	about, _ := resource.New(context.Background(), resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", "jobd"), attribute.String("service.version", version),
		attribute.String("service.instance.id", job.NewRef()), attribute.String("host.name", host), attribute.Int("process.pid", os.Getpid()),
	), resource.WithFromEnv())

	t := &Tracer{buffer: newBuffer(newClient(s, version), s.queueSize, log.With(zap.String("collector", s.endpoint.Host)))}
	t.provider = sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithIDGenerator(ids{}), sdktrace.WithSpanProcessor(t.buffer))
	t.tracer = t.provider.Tracer("jobd", trace.WithInstrumentationVersion(version))
	log.Info("sending traces", zap.String("collector", s.endpoint.Host), zap.String("protocol", s.protocol))
	return t, nil
}

// Close sends the remaining spans, unless ctx ends first.
func (t *Tracer) Close(ctx context.Context) {
	if t.provider.Shutdown(ctx) != nil && t.buffer.waiting.Load() > 0 {
		t.buffer.log.Warn("the collector has not taken the last spans in time", zap.Int64("spans", t.buffer.waiting.Load()))
	}
}

// Counts returns how many spans the collector has taken, and how many were given up.
func (t *Tracer) Counts() (exported, dropped uint64) {
	return t.buffer.exported.Load(), t.buffer.dropped.Load()
}
