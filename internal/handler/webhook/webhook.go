// Package webhook POSTs each job, or each batch of jobs, to a URL.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/handler/batch"
	"jobd/internal/tlsfiles"
)

// closedIdle is the text of net/http's unexported error for a connection that the
// server closed before the request was put on it.
const closedIdle = "http: server closed idle connection"

var (
	abandoned   = handler.Result{Status: handler.Stopped, Abandoned: true}
	errIdleOver = errors.New("HTTP 408 on a connection that was idle")
)

// Options configures a Handler.
type Options struct {
	URL     string
	Headers map[string]string
	// Secrets each sign every request. One is whsec_ and base64, or else the key itself.
	Secrets []string
	TLS     tlsfiles.Settings
	// Envelope makes the whole job line the body, and reads the response as the lines of the protocol.
	Envelope bool
	Batch    batch.Limits
	Log      *zap.Logger
}

// Handler is the handler.Handler for a queue's URL. It has no http.Client, which would
// follow redirects and put the URL in its errors.
type Handler struct {
	handler.Gatherer
	endpoint  *endpoint
	connector *connector
	pool      pool
	log       *zap.Logger
}

// New checks the options and returns the handler. It does not connect.
func New(opts Options, l handler.Listener) (*Handler, error) {
	endpoint, err := newEndpoint(opts)
	if err != nil {
		return nil, err
	}
	connector, err := newConnector(endpoint.template.URL, opts.TLS)
	if err != nil {
		return nil, err
	}
	h := &Handler{endpoint: endpoint, connector: connector, log: cmp.Or(opts.Log, zap.NewNop())}
	if opts.Batch.Size == 0 {
		h.Gatherer = handler.NewEach(h.postJob, l)
	} else {
		h.Gatherer = batch.New(batch.Options{Limits: opts.Batch, Send: h.postBatch, Abandons: true, Hide: endpoint.secrets.Replace, Log: h.log}, l)
	}
	return h, nil
}

// Close implements handler.Handler.
func (h *Handler) Close() {
	h.Gatherer.Close()
	h.connector.close()
	h.pool.close()
}

func (h *Handler) postJob(ctx context.Context, task *handler.Task) handler.Result {
	return h.post(ctx, oneJob{task}, task.Deadline)
}

func (h *Handler) postBatch(ctx context.Context, call *batch.Call) handler.Result {
	return h.post(ctx, manyJobs{call}, call.Deadline)
}

func (h *Handler) post(ctx context.Context, jobs jobs, deadline time.Time) handler.Result {
	conn := h.pool.take()
	reused := conn != nil
	if !reused {
		var err error
		if conn, err = h.connector.connect(ctx, deadline); err != nil {
			if ctx.Err() != nil && !passed(deadline) {
				return handler.Result{Status: handler.Unsent} // Stop ended the try, so it says nothing about the server
			}
			return h.unreachable(err)
		}
	}
	if ctx.Err() != nil {
		_ = conn.Close()
		if passed(deadline) {
			return handler.Failure(handler.Stopped, "", "the request had not been sent yet")
		}
		return handler.Result{Status: handler.Unsent}
	}

	result, err := h.send(ctx, conn, jobs, deadline, request{reused: reused})
	switch {
	case err == nil:
		return result
	case err.Error() == closedIdle && reused:
		return h.failure(handler.Unsent, err.Error())
	case reused:
		return h.resend(ctx, jobs, deadline, err, false)
	}
	doubted := h.connector.doubtCertificate()
	switch {
	case err.Error() == closedIdle:
		return h.unreachable(closedAtOnce(err, doubted))
	case doubted && refusesCertificate(err):
		return h.unreachable(err)
	case doubted:
		return h.resend(ctx, jobs, deadline, err, true)
	}
	return h.failure(handler.Failed, "no response: "+err.Error())
}

// resend follows a request whose connection ended with no response, where the server may
// have closed it as idle, or for its certificate, without reading the request. A handler
// that crashed on the job looks just the same. So the job is sent only once more, on a
// new connection, and as a repeat.
func (h *Handler) resend(ctx context.Context, jobs jobs, deadline time.Time, cause error, wasNew bool) handler.Result {
	h.log.Info("a connection ended with no response; sending the job once more, as a repeat",
		jobs.logField(), zap.String("error", h.endpoint.secrets.Replace(cause.Error())))
	conn, err := h.connector.connect(ctx, deadline)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return abandoned
	case wasNew && refusesCertificate(err):
		return h.unreachable(err)
	default:
		// The server has shut down, or this job brought it down. The job gets the benefit of
		// the doubt only once: Interrupted makes every later run a repeat.
		status := handler.Interrupted
		if jobs.hasRepeat() {
			status = handler.Failed
		}
		return h.failure(status, "no response: "+cause.Error()+"; then cannot connect: "+h.connector.explain(err))
	}
	if ctx.Err() != nil {
		_ = conn.Close()
		return abandoned
	}
	result, err := h.send(ctx, conn, jobs, deadline, request{resent: true})
	if err != nil {
		return h.failure(handler.Failed, "no response, twice: "+err.Error())
	}
	return result
}

// request says how one request differs from the first on a new connection.
type request struct{ reused, resent bool }

// send makes one request on a reserved connection, which it then pools or closes. It returns
// an error, in place of a result, only if the connection ended before any response to the request.
func (h *Handler) send(ctx context.Context, conn *connection, jobs jobs, deadline time.Time, r request) (handler.Result, error) {
	conn.answered.Store(false)
	lifetime, hangUp := ctx, context.CancelFunc(func() {})
	if h.endpoint.wholeLine {
		lifetime, hangUp = context.WithCancel(ctx)
	}
	defer hangUp()
	message, err := h.endpoint.request(httptrace.WithClientTrace(lifetime, &conn.trace), conn.header, jobs, r.resent, deadline)
	if err != nil {
		_ = conn.Close()
		return h.failure(handler.Failed, err.Error()), nil
	}
	response, err := conn.RoundTrip(message)
	if err != nil {
		_ = conn.Close()
		switch {
		case ctx.Err() != nil:
			return abandoned, nil
		case conn.answered.Load():
			return h.failure(handler.Failed, "the response broke off: "+err.Error()), nil
		}
		return handler.Result{}, err
	}
	defer func() {
		_ = response.Body.Close()
		h.pool.put(conn, idleLimit(response.Header))
	}()
	if r.reused && response.StatusCode == http.StatusRequestTimeout && response.Close {
		return handler.Result{}, errIdleOver // some servers say this as they close an idle connection
	}
	if h.endpoint.wholeLine && response.StatusCode/100 != 1 {
		return h.readLines(ctx, response, jobs, hangUp), nil
	}
	return h.read(ctx, response), nil
}

func (h *Handler) unreachable(err error) handler.Result {
	return h.failure(handler.Unreachable, "cannot connect: "+h.connector.explain(err))
}

func (h *Handler) failure(status handler.Status, reason string) handler.Result {
	return handler.Failure(status, "POST "+h.endpoint.origin, h.endpoint.secrets.Replace(reason))
}
