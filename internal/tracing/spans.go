package tracing

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"jobd/internal/job"
)

// maxText bounds an attribute that a producer has written.
const maxText = 256

var consumer = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer)}

// Span is the span of one run.
type Span struct {
	span trace.Span
	// attributes are given to the SDK at the end, all at once, since it copies them each time.
	attributes []attribute.KeyValue
}

// StartRun begins the span of a job's run, and gives the job its trace context.
func (t *Tracer) StartRun(queue string, j *job.Job) *Span {
	attributes := append(describe(queue, j), attribute.Int("jobd.attempt", j.Attempts+1))
	if j.Wait != nil {
		attributes = append(attributes, attribute.Bool("jobd.resumed", true))
	}
	if j.Repeat() {
		attributes = append(attributes, attribute.Bool("jobd.repeat", true))
	}
	return &Span{t.start("process "+queue, consumer, j), attributes}
}

// End finishes the span. The outcome is empty for a job that is put back, and errorType unless the run has failed.
// A handler's own words for a failure stay out of the span, because they may quote a payload or a secret.
func (s *Span) End(at time.Time, outcome job.Outcome, errorType string) {
	if outcome != "" {
		s.attributes = append(s.attributes, attribute.String("jobd.outcome", string(outcome)))
	}
	if errorType != "" {
		s.attributes = append(s.attributes, attribute.String("error.type", errorType))
		s.span.SetStatus(codes.Error, "")
	}
	s.span.SetAttributes(s.attributes...)
	s.span.End(trace.WithTimestamp(at))
}

// SendChildren makes the span for the children in a job's own field, and gives the job its trace context.
// They start before the job's first run, so there is no run for them to hang under.
func (t *Tracer) SendChildren(queue string, j *job.Job) {
	// They may go to several queues, so the span names no destination.
	attributes := append(operation("send"), attribute.String("jobd.parent.queue", queue),
		attribute.String("jobd.parent.id", bounded(j.Name())), attribute.String("jobd.parent.ref", j.Ref))
	t.start("send", []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attributes...)}, j).End()
}

// start begins a span under the job's producer, with a link to it.
func (t *Tracer) start(name string, options []trace.SpanStartOption, j *job.Job) trace.Span {
	ctx := context.Background()
	if producer := parse(j.Meta[job.TraceParent], j.Meta[job.TraceState]); producer.IsValid() {
		ctx, options = trace.ContextWithRemoteSpanContext(ctx, producer), append(slices.Clip(options), trace.WithLinks(trace.Link{SpanContext: producer}))
	} else {
		ctx = context.WithValue(ctx, refKey{}, j.Ref)
	}
	_, span := t.tracer.Start(ctx, name, options...)
	j.Trace = format(span.SpanContext())
	return span
}

// operation begins a span's attributes, by OpenTelemetry's conventions for messaging.
func operation(name string) []attribute.KeyValue {
	const usual = 8
	return append(make([]attribute.KeyValue, 0, usual),
		attribute.String("messaging.system", "jobd"), attribute.String("messaging.operation.name", name), attribute.String("messaging.operation.type", name))
}

func describe(queue string, j *job.Job) []attribute.KeyValue {
	attributes := append(operation("process"),
		attribute.String("messaging.destination.name", queue), attribute.String("messaging.message.id", bounded(j.Name())), attribute.String("jobd.ref", j.Ref))
	if j.Type != "" {
		attributes = append(attributes, attribute.String("jobd.type", bounded(j.Type)))
	}
	if j.Key != "" {
		attributes = append(attributes, attribute.String("jobd.key", bounded(j.Key)))
	}
	return attributes
}

// bounded returns a short copy of a text, which keeps no large entry in memory while its span waits.
// It ends with a whole character.
func bounded(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxText)], ""))
}
