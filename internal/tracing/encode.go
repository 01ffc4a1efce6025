package tracing

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"
)

// wire is protobuf's wire form. The official exporter first builds a tree of some fifty
// objects for each span, which costs more than the rest of a small job.
type wire []byte

// encode makes OTLP's ExportTraceServiceRequest of one tracer's spans. The numbers are those of
// the fields in opentelemetry/proto/trace/v1/trace.proto. It has only what jobd's spans use.
func encode(spans []sdktrace.ReadOnlySpan) []byte {
	const usualSpan = 400
	m, about, scope := make(wire, 0, usualSpan*(1+len(spans))), spans[0].Resource(), spans[0].InstrumentationScope()
	m.nest(1, func() { // resource_spans
		m.nest(1, func() { m.attributes(1, about.Attributes()) })
		m.nest(2, func() { // scope_spans
			m.nest(1, func() {
				m.text(1, scope.Name)
				m.text(2, scope.Version)
			})
			for _, span := range spans {
				m.nest(2, func() { m.span(span) })
			}
		})
		m.text(3, about.SchemaURL())
	})
	return m
}

func (m *wire) span(s sdktrace.ReadOnlySpan) {
	own, parent := s.SpanContext(), s.Parent()
	m.identity(own)
	if id := parent.SpanID(); id.IsValid() {
		m.bytes(4, id[:])
	}
	m.text(5, s.Name())
	m.number(6, int64(s.SpanKind()))
	*m = protowire.AppendFixed64(m.tag(7, protowire.Fixed64Type), uint64(max(0, s.StartTime().UnixNano())))
	*m = protowire.AppendFixed64(m.tag(8, protowire.Fixed64Type), uint64(max(0, s.EndTime().UnixNano())))
	m.attributes(9, s.Attributes())
	m.number(10, int64(s.DroppedAttributes()))
	for _, link := range s.Links() {
		m.nest(13, func() {
			m.identity(link.SpanContext)
			m.flags(6, link.SpanContext, link.SpanContext.IsRemote())
		})
	}
	m.number(14, int64(s.DroppedLinks()))
	m.nest(15, func() { // status
		if s.Status().Code == codes.Error {
			m.number(3, 2)
		}
	})
	m.flags(16, own, parent.IsRemote())
}

// identity is how both a span and a link begin.
func (m *wire) identity(c trace.SpanContext) {
	traceID, spanID := c.TraceID(), c.SpanID()
	m.bytes(1, traceID[:])
	m.bytes(2, spanID[:])
	m.text(3, c.TraceState().String())
}

func (m *wire) flags(field protowire.Number, c trace.SpanContext, remote bool) {
	const saysIfRemote, isRemote = 0x100, 0x200
	flags := uint32(c.TraceFlags()) | saysIfRemote
	if remote {
		flags |= isRemote
	}
	*m = protowire.AppendFixed32(m.tag(field, protowire.Fixed32Type), flags)
}

func (m *wire) attributes(field protowire.Number, pairs []attribute.KeyValue) {
	for i := range pairs {
		m.nest(field, func() {
			m.text(1, string(pairs[i].Key))
			m.nest(2, func() {
				switch value := &pairs[i].Value; value.Type() {
				case attribute.BOOL:
					m.number(2, int64(protowire.EncodeBool(value.AsBool())))
				case attribute.INT64:
					m.number(3, value.AsInt64())
				default:
					m.text(1, value.AsString())
				}
			})
		})
	}
}

// nest adds a field whose value is the message that fill writes.
func (m *wire) nest(field protowire.Number, fill func()) {
	*m = append(m.tag(field, protowire.BytesType), 0) // Most lengths take one byte.
	start := len(*m)
	fill()
	var room [10]byte
	length := protowire.AppendVarint(room[:0], uint64(len(*m)-start))
	if (*m)[start-1] = length[0]; len(length) > 1 {
		*m = slices.Insert(*m, start, length[1:]...)
	}
}

func (m *wire) tag(field protowire.Number, kind protowire.Type) []byte {
	return protowire.AppendTag(*m, field, kind)
}

func (m *wire) number(field protowire.Number, n int64) {
	*m = protowire.AppendVarint(m.tag(field, protowire.VarintType), uint64(n))
}

func (m *wire) bytes(field protowire.Number, b []byte) {
	*m = protowire.AppendBytes(m.tag(field, protowire.BytesType), b)
}

// text mends what is not UTF-8, for which a collector would refuse the whole batch.
func (m *wire) text(field protowire.Number, s string) {
	*m = protowire.AppendString(m.tag(field, protowire.BytesType), strings.ToValidUTF8(s, "\uFFFD"))
}
