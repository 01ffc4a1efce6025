package webhook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"jobd/internal/handler"
)

const (
	maxRetryAfter = 24 * time.Hour
	// endGrace is how long a response has to end once a line has decided its job. One that does keeps its connection.
	endGrace = time.Second
)

// read returns the result that a response stands for.
func (h *Handler) read(ctx context.Context, response *http.Response) handler.Result {
	if response.StatusCode/100 != 2 {
		return h.refusal(response, response.Body)
	}
	if response.Body == http.NoBody {
		return handler.Success(nil)
	}
	body, err := handler.ReadResult(response.Body)
	if err != nil {
		return h.brokeOff(ctx, err)
	}
	return handler.Success(body)
}

// readLines is read for a queue with an envelope or batches. hangUp ends the request.
func (h *Handler) readLines(ctx context.Context, response *http.Response, jobs jobs, hangUp func()) handler.Result {
	var grace *time.Timer
	stream, err := jobs.read(ctx, response.Body, func(bool) { grace = time.AfterFunc(endGrace, hangUp) })
	switch result := stream.Verdict; {
	case result.Status != 0:
		grace.Stop()
		result.Error = handler.Failure(result.Status, "", h.endpoint.secrets.Replace(result.Error)).Error
		result.Abandoned = stream.Faulty && err != nil
		return result
	case stream.Late:
		return handler.Result{Status: handler.Stopped, Abandoned: err != nil}
	case response.StatusCode/100 != 2:
		return h.refusal(response, bytes.NewReader(stream.Output))
	case err != nil:
		return h.brokeOff(ctx, err)
	}
	return stream.Success()
}

func (h *Handler) brokeOff(ctx context.Context, err error) handler.Result {
	if ctx.Err() != nil {
		return abandoned
	}
	return h.failure(handler.Failed, "the response broke off: "+err.Error())
}

// refusal is the result of a response other than 2xx.
func (h *Handler) refusal(response *http.Response, body io.Reader) handler.Result {
	var detail string
	switch response.StatusCode / 100 {
	case 1: // the body of a protocol switch is the connection, which Stop would not end
	case 3:
		detail = "redirects are not followed: set url to the final address"
	default:
		detail = h.endpoint.secrets.Replace(handler.ReadError(io.LimitReader(body, handler.MaxResult)))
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
