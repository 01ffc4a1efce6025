// Package webhook POSTs each job to a URL.
package webhook

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

const (
	connectTimeout = 10 * time.Second
	maxRetryAfter  = 24 * time.Hour
	// closedIdle is the text of net/http's unexported error for a kept-alive
	// connection that the server closed before the request was put on it.
	closedIdle = "http: server closed idle connection"
)

// Options configures a Handler.
type Options struct {
	Queue, URL string
	Headers    map[string]string
	// Secret signs requests: whsec_ and base64, or else the key itself.
	Secret string
	// Concurrency is how many connections are kept alive.
	Concurrency int
	Log         *zap.Logger
}

// Handler is the handler.Handler for a queue's URL.
type Handler struct {
	*handler.Each
	endpoint *endpoint
	// There is no http.Client, which would follow redirects and put the URL in its errors.
	transport *http.Transport
}

// New checks the options and returns the handler. It does not connect.
func New(opts Options, l handler.Listener) (*Handler, error) {
	endpoint, err := newEndpoint(opts)
	if err != nil {
		return nil, err
	}
	h := &Handler{endpoint: endpoint, transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConnsPerHost:    max(opts.Concurrency, 1),
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true,
	}}
	h.Each = handler.NewEach(h.post, l)
	return h, nil
}

// Close implements handler.Handler.
func (h *Handler) Close() {
	h.Each.Close()
	h.transport.CloseIdleConnections()
}

func (h *Handler) post(ctx context.Context, task *handler.Task) handler.Result {
	// net/http asks for a second connection only if it wrote nothing to the first.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := h.endpoint.request(ctx, task.Job)
	if err != nil {
		return h.failure(handler.Failed, err.Error())
	}
	response, err := h.transport.RoundTrip(request)
	switch {
	case err == nil:
	case !connected.Load():
		// Also after Stop: a host that drops packets must not use up a short timeout's attempts.
		return h.failure(handler.Unreachable, "cannot connect: "+err.Error())
	case ctx.Err() != nil:
		return handler.Result{Status: handler.Stopped, Abandoned: true}
	case err.Error() == closedIdle:
		return h.failure(handler.Unsent, err.Error())
	default:
		return h.failure(handler.Failed, "no response: "+err.Error())
	}
	defer func() { _ = response.Body.Close() }()

	if response.StatusCode/100 != 2 {
		return h.refusal(response)
	}
	if response.Body == http.NoBody {
		return handler.Success(nil)
	}
	body, err := handler.ReadResult(response.Body)
	switch {
	case err == nil:
		return handler.Success(body)
	case ctx.Err() != nil:
		return handler.Result{Status: handler.Stopped, Abandoned: true}
	}
	return h.failure(handler.Failed, "the response broke off: "+err.Error())
}

func (h *Handler) failure(status handler.Status, reason string) handler.Result {
	return handler.Failure(status, "POST "+h.endpoint.origin, h.endpoint.secrets.Replace(reason))
}

// refusal is the result of a response other than 2xx.
func (h *Handler) refusal(response *http.Response) handler.Result {
	var detail string
	switch response.StatusCode / 100 {
	case 1: // the body of a protocol switch is the connection, which Stop would not end
	case 3:
		detail = "redirects are not followed: set url to the final address"
	default:
		detail = h.endpoint.secrets.Replace(handler.ReadError(io.LimitReader(response.Body, handler.MaxResult)))
	}
	summary := strings.TrimSpace("HTTP " + strconv.Itoa(response.StatusCode) + " " + http.StatusText(response.StatusCode))
	if strings.EqualFold(response.Header.Get("Jobd-Permanent"), "true") {
		return handler.Failure(handler.Rejected, summary, detail)
	}
	status := handler.Failed
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		status = handler.Unavailable
	}
	result := handler.Failure(status, summary, detail)
	result.RetryAfter = retryAfter(response.Header)
	return result
}

// retryAfter is the wait that a response asks for, or 0. A date counts from the
// response's own Date, so that the two clocks need not agree.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), maxRetryAfter)
}
