package webhook

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

// script serves its steps to one request each, and returns every request's Jobd-Repeat.
func script(t *testing.T, steps ...func(*httptest.Server, http.ResponseWriter)) (string, func() []string) {
	var server *httptest.Server
	var next atomic.Int32
	repeats := make(chan string, len(steps))
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if step := int(next.Add(1)) - 1; assert.Less(t, step, len(steps), "a request too many") {
			repeats <- r.Header.Get("Jobd-Repeat")
			steps[step](server, w)
		}
	}))
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, func() (all []string) {
		for len(repeats) > 0 {
			all = append(all, <-repeats)
		}
		return all
	}
}

func keepAlive(_ *httptest.Server, w http.ResponseWriter) { w.Header().Set("Keep-Alive", "timeout=60") }

func hangUp(*httptest.Server, http.ResponseWriter) { panic(http.ErrAbortHandler) }

func goDown(s *httptest.Server, w http.ResponseWriter) {
	_ = s.Listener.Close()
	hangUp(s, w)
}

func sayTimeout(_ *httptest.Server, w http.ResponseWriter) {
	w.Header().Set("Connection", "close")
	w.WriteHeader(http.StatusRequestTimeout)
}

func breakOff(_ *httptest.Server, w http.ResponseWriter) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(conn, "HTTP/1.1 2")
	_ = conn.Close()
}

// To a client, a server that closes an idle connection while a request is on its way
// is one that hangs up on that request.
func TestReusedConnectionThatEndsWithNoResponse(t *testing.T) {
	t.Parallel()
	type steps = []func(*httptest.Server, http.ResponseWriter)
	for name, c := range map[string]struct {
		steps   steps
		started bool
		status  handler.Status
		repeats []string
	}{
		"closed as idle":       {steps{hangUp, keepAlive}, false, handler.Succeeded, []string{"", "true"}},
		"closed with a 408":    {steps{sayTimeout, keepAlive}, false, handler.Succeeded, []string{"", "true"}},
		"the job gets a 408":   {steps{sayTimeout, sayTimeout}, false, handler.Failed, []string{"", "true"}},
		"the job crashes it":   {steps{hangUp, hangUp}, false, handler.Failed, []string{"", "true"}},
		"it began to answer":   {steps{breakOff}, false, handler.Failed, []string{""}},
		"the server goes down": {steps{goDown}, false, handler.Interrupted, []string{""}},
		"it goes down again":   {steps{goDown}, true, handler.Failed, []string{"true"}},
	} {
		url, repeats := script(t, append(steps{keepAlive}, c.steps...)...)
		h, l := open(t, Options{URL: url})
		j := handlertest.Job("1")
		require.Equal(t, handler.Succeeded, l.Run(t, h, j).Status)
		j.Started = c.started
		assert.Equal(t, c.status, l.Run(t, h, j).Status, name)
		assert.Equal(t, c.repeats, repeats()[1:], name)
	}
}

func TestIdleConnectionIsRetired(t *testing.T) {
	t.Parallel()
	var closed atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) { closed.Store(state == http.StateClosed) }
	server.Start()
	defer server.Close()
	h, l := open(t, Options{URL: server.URL})
	l.Run(t, h, handlertest.Job("1"))
	require.Eventually(t, closed.Load, 30*time.Second, 10*time.Millisecond)
}

func TestIdleLimit(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"": time.Second, "max=5": time.Second, "timeout=-1": time.Second, "timeout=0": 0, "timeout=1": 500 * time.Millisecond,
		"timeout=5": 4 * time.Second, "max=100, Timeout = 2": time.Second, "timeout=4000000000": maxIdle,
	} {
		assert.Equal(t, want, idleLimit(http.Header{"Keep-Alive": {value}}), value)
	}
}
