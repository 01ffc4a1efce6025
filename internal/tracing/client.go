package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"jobd/internal/sleep"
)

const (
	protobufType = "application/x-protobuf"
	// maxAnswer is how much of a collector's answer is read.
	maxAnswer = 64 << 10
)

// client is an sdktrace.SpanExporter. Only the batch processor's goroutine sends with it.
type client struct {
	*settings
	transport *http.Transport
	zipper    *gzip.Writer
}

// temporary is a failure that OTLP says to retry, no sooner than after.
type temporary struct {
	error
	after time.Duration
}

// rejection is a collector's answer that it has taken a batch, but for so many spans.
type rejection struct {
	spans  int
	reason string
}

func (r *rejection) Error() string {
	return fmt.Sprintf("the collector has rejected %d spans: %.200q", r.spans, r.reason)
}

func newClient(s *settings, version string) *client {
	c := &client{settings: s, transport: http.DefaultTransport.(*http.Transport).Clone()}
	c.transport.TLSClientConfig = s.tls
	if s.header.Get("User-Agent") == "" {
		s.header.Set("User-Agent", "jobd/"+version)
	}
	if s.gzip {
		c.zipper = gzip.NewWriter(nil)
	}
	if s.protocol == protocolGRPC {
		c.prepareGRPC()
		return c
	}
	if s.header.Set("Content-Type", protobufType); s.gzip {
		s.header.Set("Content-Encoding", "gzip")
	}
	return c
}

// Shutdown implements sdktrace.SpanExporter.
func (c *client) Shutdown(context.Context) error {
	c.transport.CloseIdleConnections()
	return nil
}

// ExportSpans implements sdktrace.SpanExporter. It retries until the timeout, and then returns the last failure.
func (c *client) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if len(spans) == 0 {
		return nil
	}
	message := encode(spans)
	if c.gzip {
		message = c.compress(message)
	}
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	send := c.sendHTTP
	if c.protocol == protocolGRPC {
		send = c.sendGRPC
	}
	pauses := sleep.Backoff(250*time.Millisecond, 4*time.Second)
	pauses.RandomizationFactor = 0.5
	for {
		err := send(ctx, message)
		if t, ok := errors.AsType[temporary](err); !ok || !sleep.For(ctx, max(t.after, pauses.NextBackOff())) {
			return err
		}
	}
}

func (c *client) compress(message []byte) []byte {
	var zipped bytes.Buffer
	c.zipper.Reset(&zipped)
	_, _ = c.zipper.Write(message) // A buffer takes every write.
	_ = c.zipper.Close()
	return zipped.Bytes()
}

func (c *client) sendHTTP(ctx context.Context, message []byte) error {
	a, err := c.post(ctx, message)
	if err != nil || a.header.Get("Content-Type") != protobufType {
		return err
	}
	return rejected(a.body)
}

// answer is a collector's successful response.
type answer struct {
	header, trailer http.Header
	body            []byte
}

func (c *client) post(ctx context.Context, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, withoutURL(err)
	}
	request.Header = c.header.Clone()
	response, err := (&http.Client{Transport: c.transport, CheckRedirect: keepResponse}).Do(request)
	if err != nil {
		c.transport.CloseIdleConnections() // An HTTP/2 connection outlives a timeout, even if it is dead.
		return answer{}, temporary{error: c.withHint(withoutURL(err))}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status says whether the spans have arrived.
	status := response.StatusCode
	if status/100 == 2 {
		return answer{response.Header, response.Trailer, text}, nil
	}
	err = fmt.Errorf("the collector answers %d %s", status, http.StatusText(status))
	if slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status) {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		err = temporary{err, time.Duration(seconds) * time.Second}
	}
	return answer{}, err
}

// keepResponse follows no redirect, which would take the headers' secrets elsewhere.
func keepResponse(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// withoutURL leaves the endpoint out of an error, since its path or query may hold a key.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// withHint names the usual mistake, which is the port of one protocol with the other protocol.
func (c *client) withHint(err error) error {
	switch port := c.endpoint.Port(); {
	case port == "4317" && c.protocol == protocolHTTP:
		return fmt.Errorf("%w; port 4317 is usually for gRPC: use port 4318, or set %sPROTOCOL=%s", err, otlpPrefix, protocolGRPC)
	case port == "4318" && c.protocol == protocolGRPC:
		return fmt.Errorf("%w; port 4318 is usually for HTTP: use port 4317, or set %sPROTOCOL=%s", err, otlpPrefix, protocolHTTP)
	}
	return err
}

// rejected reads an ExportTraceServiceResponse. Its field 1 is the partial success, which has a count and a reason.
func rejected(response []byte) error {
	partial, _ := protowire.ConsumeBytes(field(response, 1))
	spans, _ := protowire.ConsumeVarint(field(partial, 1))
	if spans == 0 {
		return nil
	}
	reason, _ := protowire.ConsumeString(field(partial, 2))
	return &rejection{int(min(spans, maxNumber)), reason}
}

// field returns the encoded value of a protobuf message's field, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted {
			_, _, tagSize := protowire.ConsumeTag(message)
			return message[tagSize:size]
		}
		message = message[size:]
	}
}
