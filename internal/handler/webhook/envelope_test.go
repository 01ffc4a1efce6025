package webhook

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

func say(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestAnEnvelopeIsSignedWhole(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhookRaw([]byte("key"))
	require.NoError(t, err)
	h, l := open(t, Options{Envelope: true, Secrets: []string{"key"}, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, verifier.Verify(body, r.Header))
		say(w, string(body))
	})})
	j := handlertest.Job("1")
	j.State = []byte("[1]")
	assert.Equal(t, "[1]", gjson.GetBytes(l.Run(t, h, j).Output, "state").Raw)
}

func TestAnAnswerLineWinsOverTheStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code   int
		body   string
		broken bool
		want   handler.Status
		error  string
	}{
		{200, "text", false, handler.Succeeded, ""},
		{200, `{"ok":false,"error":"bad hunter22"}`, false, handler.Failed, "bad [hidden]"},
		{429, "{\n  \"wait\": {\n    \"for\": 30\n  }\n}", false, handler.Waiting, ""},
		{503, `{"error":"down"}`, false, handler.Unavailable, `HTTP 503 Service Unavailable: {"error":"down"}`},
		{503, `{"wait":{}}`, false, handler.Failed, "nothing to wait for"},
		{200, `{"ok":true}` + "\n", true, handler.Succeeded, ""},
		{200, `{"ok":tr`, true, handler.Failed, "broke off"},
	} {
		h, l := open(t, Options{Envelope: true, Headers: map[string]string{"X-Key": "hunter22"}, URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.code)
			if say(w, `{"state":1}`+"\n"+c.body); c.broken {
				panic(http.ErrAbortHandler)
			}
		})})
		task := l.Begin(t, h, handlertest.Job("1"))
		result := l.Next(t).Result
		assert.Equal(t, c.want, result.Status, c.body)
		assert.Contains(t, result.Error, c.error, c.body)
		assert.False(t, result.Abandoned, c.body)
		assert.Equal(t, []string{"state 1"}, handlertest.Reports(task).Heard(), c.body)
	}
}

func TestAResponseThatStaysOpen(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]handler.Status{`{"ok":true}`: handler.Succeeded, `{"state":NaN}`: handler.Failed, "text": handler.Stopped} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			h, l := open(t, Options{Envelope: true, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				say(w, `{"progress":0.5}`+"\n"+line+"\n")
				<-r.Context().Done()
			})})
			task := l.Begin(t, h, handlertest.Job("1"))
			if handlertest.Reports(task).Await(t, "progress 0.5"); want == handler.Stopped {
				h.Stop(task, handler.Patient)
			}
			assert.Equal(t, want, l.Next(t).Result.Status)
			assert.Equal(t, want != handler.Succeeded, task.Result.Abandoned)
		})
	}
}

func TestARequestThatIsSentOnceMoreReportsOnce(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	h, l := open(t, Options{Envelope: true, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if w.Header().Set("Keep-Alive", "timeout=60"); requests.Add(1) == 2 {
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusRequestTimeout)
		}
		say(w, `{"spawn":[1]}`+"\n"+gjson.GetBytes(body, "repeat").Raw)
	})})
	l.Run(t, h, handlertest.Job("1"))
	task := l.Begin(t, h, handlertest.Job("1"))
	assert.Equal(t, "true", string(l.Next(t).Result.Output))
	assert.Equal(t, []string{"spawn [1]"}, handlertest.Reports(task).Heard())
}
