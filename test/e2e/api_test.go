package e2e

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// callAPI sends "METHOD /path", with headers as names and values. The status is 0 if nothing answers.
func (in *instance) callAPI(token, request, body string, headers ...string) (int, gjson.Result) {
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequestWithContext(in.w.t.Context(), method, "http://"+in.addr+"/api/v1"+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	resp, err := (&http.Client{Timeout: patience}).Do(r)
	if err != nil {
		return 0, gjson.Result{}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, gjson.ParseBytes(text)
}

func (w *world) storedToken() string { return w.rdb.Get(w.t.Context(), "jobd:token").Val() }

func TestAPIReturnsAResult(t *testing.T) {
	w := newWorld(t)
	const token, payload = "a-token-from-the-file", `{"z":123456789012345678901234567890,"a":[]}`
	in := w.serve(queueQ("command: [cat]"), "token: "+token)
	status, answer := in.callAPI(token, "POST /queues/q/jobs?wait=40s", `{"id":"a/b","keep":"1h","payload":`+payload+`}`)
	require.Equal(t, 200, status, answer.Raw)
	assert.Equal(t, payload, answer.Get("result").Raw)
	_, answer = in.callAPI(token, "GET /queues/q/jobs/a%2Fb", "")
	assert.Equal(t, payload, answer.Get("kept.result").Raw)

	status, answer = in.callAPI(token, "POST /queues/q/pause", "", "Sec-Fetch-Site", "cross-site")
	assert.Equal(t, 403, status)
	assert.Equal(t, "cross_origin", answer.Get("code").Str)
	assert.Empty(t, w.storedToken())
	assert.NotContains(t, in.log(), token)
}

func TestAPITokenIsMadeOnAFullRedisAndOutlivesItsLoss(t *testing.T) {
	w := newWorld(t, "--maxmemory", "1")
	first := w.serve(queueQ("command: [cat]"))
	token := w.storedToken()
	require.GreaterOrEqual(t, len(token), 16)
	w.do("DEL", "jobd:token")
	w.until("the token to be put back", func() bool { return w.storedToken() == token })
	for _, in := range []*instance{first, w.serve(queueQ("command: [cat]"))} {
		status, _ := in.callAPI(token, "GET /stats", "")
		assert.Equal(t, 200, status)
		assert.NotContains(t, in.log(), token)
	}

	link := w.jobd("dashboard", "--public-url", "https://example.com/jobd/")
	assert.Regexp(t, `^https://example.com/jobd/login#[\w.-]+\n$`, link)
	assert.NotContains(t, link, token)
	assert.Contains(t, w.jobd("dashboard", "--listen", ":81"), "http://127.0.0.1:81/login#")
}

func TestAPIReportsAnUnreplicatedJob(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ("command: [cat]"), "min_replicas: 1")
	status, answer := in.callAPI(w.storedToken(), "POST /queues/other/jobs", `{}`)
	assert.Equal(t, 202, status)
	assert.Contains(t, answer.Get("warning").Str, "primary only")
	assert.Len(t, w.list("queue:other"), 1)
}

func TestAPIFollowsAReloadAndEndsWaitsAtShutdown(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ("command: [cat]"))
	token := w.storedToken()
	w.write(in.name+".yaml", w.read(in.name+".yaml")+`cron: {yearly: {schedule: "@yearly", queue: q}}`)
	in.signal(syscall.SIGHUP)
	in.waitLog("reloaded the configuration")
	_, answer := in.callAPI(token, "GET /cron", "")
	assert.Equal(t, "yearly", answer.Get("cron.0.name").Str)
	status, _ := in.callAPI(token, "POST /cron/yearly/run", "")
	assert.Equal(t, 201, status)

	ended := make(chan int, 1)
	go func() {
		status, _ := in.callAPI(token, "POST /queues/unserved/jobs?wait=5m", `{}`)
		ended <- status
	}()
	w.waitList("queue:unserved", 1)
	in.stop()
	assert.Equal(t, 202, <-ended)
}
