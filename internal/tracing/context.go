package tracing

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"jobd/internal/job"
)

// Producer returns the trace context that a request or a command came with, or nil if it has none or a malformed one.
func Producer(traceparent, tracestate string) *job.Trace {
	span := parse(traceparent, tracestate)
	if !span.IsValid() {
		return nil
	}
	return format(span)
}

// parse reads a W3C trace context. A tracestate that is malformed or too long is left out.
func parse(traceparent, tracestate string) trace.SpanContext {
	if traceparent == "" {
		return trace.SpanContext{}
	}
	if len(tracestate) > job.MaxTraceState {
		tracestate = ""
	}
	carrier := propagation.MapCarrier{job.TraceParent: strings.TrimSpace(traceparent), job.TraceState: tracestate}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

func format(span trace.SpanContext) *job.Trace {
	var c traceCarrier
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), &c)
	return &c.Trace
}

// traceCarrier is a propagation.TextMapCarrier that is only written to, and needs no map.
type traceCarrier struct {
	propagation.MapCarrier
	job.Trace
}

func (c *traceCarrier) Set(name, value string) {
	if name == job.TraceParent {
		c.Parent = value
	} else {
		c.State = value
	}
}

// refKey is for the ref of a job without a producer's span, in the context of a span that is starting.
type refKey struct{}

// ids is the sdktrace.IDGenerator. It derives a new trace's id from the job's ref, so that all runs
// of a job without a producer's span are in one trace, and are sampled alike, on any instance.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ref, _ := ctx.Value(refKey{}).(string)
	sum := sha256.Sum256([]byte(ref))
	id := trace.TraceID(sum[:])
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	for !id.IsValid() {
		binary.BigEndian.PutUint64(id[:], rand.Uint64())
	}
	return id
}
