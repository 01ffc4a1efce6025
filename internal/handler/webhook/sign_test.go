package webhook

import (
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

func headersOf(t *testing.T, opts Options, task *handler.Task) http.Header {
	headers := make(chan http.Header, 1)
	opts.URL = serve(t, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header })
	h, l := open(t, opts)
	h.Start([]*handler.Task{task})
	require.Equal(t, handler.Succeeded, l.Next(t).Result.Status)
	return <-headers
}

func TestEachSecretVerifies(t *testing.T) {
	t.Parallel()
	j := handlertest.Job("1")
	j.Ref = "a.b"
	got := headersOf(t, Options{Secrets: []string{"whsec_YWJj", "plain"}}, &handler.Task{Job: j})
	assert.Equal(t, "a%2Eb", got.Get("Webhook-Id"))
	assert.Equal(t, "a.b", got.Get("Jobd-Ref"))
	assert.Len(t, strings.Fields(got.Get("Webhook-Signature")), 2)

	encoded, err := standardwebhooks.NewWebhook("whsec_YWJj")
	require.NoError(t, err)
	require.NoError(t, encoded.Verify(j.Payload, got))
	raw, err := standardwebhooks.NewWebhookRaw([]byte("plain"))
	require.NoError(t, err)
	require.NoError(t, raw.Verify(j.Payload, got))
}

func TestDeadlineAndRepeat(t *testing.T) {
	t.Parallel()
	task := &handler.Task{Job: handlertest.Job("1"), Deadline: time.Date(2099, 1, 2, 4, 4, 5, 6e8, time.FixedZone("", 3600))}
	got := headersOf(t, Options{}, task)
	assert.Equal(t, "2099-01-02T03:04:05.600Z", got.Get("Jobd-Deadline"))
	assert.NotContains(t, got, "Jobd-Repeat")
	task.Job.Started = true
	assert.Equal(t, "true", headersOf(t, Options{}, task).Get("Jobd-Repeat"))
}
