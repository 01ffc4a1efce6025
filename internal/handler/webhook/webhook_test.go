package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

func open(t testing.TB, opts Options) (*Handler, *handlertest.Listener) {
	l := handlertest.NewListener()
	h, err := New(opts, l)
	require.NoError(t, err)
	t.Cleanup(h.Close)
	return h, l
}

func serve(t testing.TB, f http.HandlerFunc) string {
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	return server.URL
}

func run(t *testing.T, opts Options) handler.Result {
	h, l := open(t, opts)
	return l.Run(t, h, handlertest.Job("1"))
}

func TestRequest(t *testing.T) {
	t.Parallel()
	headers := make(chan http.Header, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	for _, secret := range []string{"the key", "whsec_" + base64.StdEncoding.EncodeToString([]byte("the key"))} {
		h, l := open(t, Options{URL: url, Secrets: []string{secret}, Headers: map[string]string{"authorization": "Bearer x\n"}})
		j := handlertest.Job(handlertest.Payload)
		j.ID, j.Key, j.Meta = "a\r\nX: é%", " a b ", map[string]string{"k": "v"}
		assert.Equal(t, handlertest.Payload, string(l.Run(t, h, j).Value()))

		got := <-headers
		mac := hmac.New(sha256.New, []byte("the key"))
		_, _ = fmt.Fprintf(mac, "ref1.%s.%s", got.Get("Webhook-Timestamp"), handlertest.Payload)
		for name, want := range map[string]string{
			"Jobd-Id": "a%0D%0AX: %C3%A9%25", "Jobd-Ref": "ref1", "Jobd-Queue": handlertest.Queue, "Jobd-Key": "%20a b%20",
			"Jobd-Attempt": "1", "Jobd-Meta": `{"k":"v"}`, "Authorization": "Bearer x", "Content-Type": "application/json",
			"Webhook-Id": "ref1", "Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)),
		} {
			assert.Equal(t, want, got.Get(name), name)
		}
	}
}

func TestResponses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code        int
		name, value string
		status      handler.Status
		wait        time.Duration
	}{
		{202, "Jobd-Permanent", "true", handler.Succeeded, 0},
		{422, "Jobd-Permanent", "true", handler.Rejected, 0},
		{503, "Jobd-Permanent", "true", handler.Rejected, 0},
		{500, "Retry-After", "30", handler.Failed, 30 * time.Second},
		{502, "Server", "proxy", handler.Unavailable, 0},
		{504, "Server", "proxy", handler.Unavailable, 0},
		{307, "Location", "/elsewhere", handler.Failed, 0},
		{200, "Content-Length", "100", handler.Failed, 0},
		{429, "Retry-After", "30", handler.Unavailable, 30 * time.Second},
		{429, "Retry-After", "99999999999999999999", handler.Unavailable, maxRetryAfter},
		{503, "Retry-After", "Mon, 01 Jan 2001 00:02:00 GMT", handler.Unavailable, 2 * time.Minute},
		{503, "Retry-After", "NaN", handler.Unavailable, 0},
	} {
		got := run(t, Options{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/", r.URL.Path)
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set(c.name, c.value)
			w.WriteHeader(c.code)
		})})
		assert.Equal(t, c.status, got.Status, c)
		assert.Equal(t, c.wait, got.RetryAfter, c)
	}
}

func TestOnlyAnUnsentRequestIsUnreachable(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	assert.Equal(t, handler.Unreachable, run(t, Options{URL: untrusted.URL}).Status)

	closed := httptest.NewServer(nil)
	closed.Close()
	got := run(t, Options{URL: strings.Replace(closed.URL, "//", "//u:pw@", 1) + "/path?t=q"})
	assert.Equal(t, handler.Unreachable, got.Status)
	assert.NotRegexp(t, `pw|path|t=q`, got.Error)

	assert.Equal(t, handler.Failed, run(t, Options{URL: serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })}).Status)
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String()+" "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+" \xff", http.StatusNotFound)
	})
	got := run(t, Options{URL: url + "/jobs?token=abcdef", Headers: map[string]string{"Authorization": "Bearer ghijkl"}})
	assert.Equal(t, "HTTP 404 Not Found: /jobs?[hidden] [hidden] \uFFFD", got.Error)
}

func TestConnectionIsKeptAfterAnyResponse(t *testing.T) {
	t.Parallel()
	var connections, requests atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(200 + 300*int(requests.Add(1)%2))
		_, _ = io.WriteString(w, "body")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	h, l := open(t, Options{URL: server.URL})
	for range 20 {
		l.Run(t, h, handlertest.Job("1"))
	}
	assert.Less(t, connections.Load(), int32(5))
}

func TestStopHangsUp(t *testing.T) {
	t.Parallel()
	events := make(chan string, 2)
	h, l := open(t, Options{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		events <- "arrived"
		<-r.Context().Done()
		events <- "hung up"
	})})
	task := l.Begin(t, h, handlertest.Job("1"))
	<-events
	h.Stop(task, handler.Patient)
	assert.Equal(t, handler.Result{Status: handler.Stopped, Abandoned: true}, l.Next(t).Result)
	assert.Equal(t, "hung up", <-events)
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	const url = "http://localhost/"
	for want, opts := range map[string]Options{
		"not an HTTP URL": {URL: "http://u:hunter2%@localhost/"},
		"like http://":    {URL: "localhost:3000"},
		"base64":          {URL: url, Secrets: []string{"whsec_hunter2!"}},
		"Ed25519":         {URL: url, Secrets: []string{"good", "whsk_hunter2"}},
		"header name":     {URL: url, Headers: map[string]string{"A B": "hunter2"}},
		"line break":      {URL: url, Headers: map[string]string{"A": "hunter2\nB: 1"}},
		"jobd sets":       {URL: url, Headers: map[string]string{"jobd-ref": "1"}},
	} {
		_, err := New(opts, nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func BenchmarkPost(b *testing.B) {
	h, l := open(b, Options{URL: serve(b, func(http.ResponseWriter, *http.Request) {})})
	l.Bench(b, h, 64)
}
