package webhook

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/batch"
	"jobd/internal/handler/handlertest"
)

func TestABatchIsSignedAndResentAsAWhole(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhookRaw([]byte("key"))
	require.NoError(t, err)
	var requests atomic.Int32
	ids := make(chan string, 3)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.Equal(t, []string{"2", "q", "", "application/x-ndjson"},
			[]string{r.Header.Get("Jobd-Batch"), r.Header.Get("Jobd-Queue"), r.Header.Get("Jobd-Ref"), r.Header.Get("Content-Type")})
		ids <- r.Header.Get(headerID)
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Keep-Alive", "timeout=60")
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			assert.Equal(t, 2, strings.Count(string(body), `"repeat":true`))
			say(w, `{"seq":2,"ok":false,"error":"bad token password"}`)
		}
	})
	h, l := open(t, Options{URL: url, Secrets: []string{"key"}, Headers: map[string]string{"Token": "password"}, Batch: batch.Limits{Size: 2, Calls: 1}})
	var tasks []*handler.Task
	for range 2 {
		tasks = []*handler.Task{{Queue: "q", Job: handlertest.Job("1")}, {Queue: "q", Job: handlertest.Job("2")}}
		h.Start(tasks)
		l.Next(t)
		l.Next(t)
	}
	assert.Equal(t, handler.Succeeded, tasks[0].Result.Status)
	assert.Equal(t, handler.Result{Status: handler.Failed, Error: "bad token [hidden]"}, tasks[1].Result)
	assert.Len(t, map[string]bool{<-ids: true, <-ids: true, <-ids: true}, 3)
}

func BenchmarkBatches(b *testing.B) {
	url := serve(b, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var answers []byte
		for line := range strings.Lines(string(body)) {
			opening, _, _ := strings.Cut(line, ",")
			answers = append(append(answers, opening...), ",\"ok\":true}\n"...)
		}
		_, _ = w.Write(answers)
	})
	h, l := open(b, Options{URL: url, Batch: batch.Limits{Size: 100, Calls: 10}})
	l.Bench(b, h, 1000)
}
