package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/cron"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/web/auth"
)

const token = "a-token-for-the-tests"

var spec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(description) })

// site is the API on a Redis of its own, with no daemon.
type site struct {
	t       *testing.T
	redis   *redistest.Server
	handler http.Handler
	url     string
	bearer  string
	stop    func()
	tokens  atomic.Pointer[[]auth.ScopedToken]
	file    []*cron.Entry
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, bearer: token, redis: redistest.Start(t)}
	s.tokens.Store(new([]auth.ScopedToken))
	db := queuetest.Open(t, s.redis.URL, "")
	stopping, stop := context.WithCancel(t.Context())
	s.handler = New(Options{
		Fleet: admin.Fleet{
			Store:  db,
			Limits: func() map[string]admin.Limits { return map[string]admin.Limits{"q": {}} },
			Cron:   func() []*cron.Entry { return s.file },

			ParseSchedule: config.ParseSchedule,
		},
		Guard: auth.New(auth.NewKeeper(db, token), func() []auth.ScopedToken { return *s.tokens.Load() }, zap.NewNop()), Stopping: stopping,
	})
	server := httptest.NewServer(s.handler)
	t.Cleanup(server.Close)
	s.url, s.stop = server.URL+Prefix, stop
	return s
}

// open sends a request written as "METHOD /path".
func (s *site) open(request, body string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	require.NoError(s.t, err)
	r.Header.Set("Authorization", "Bearer "+s.bearer)
	resp, err := http.DefaultClient.Do(r)
	require.NoError(s.t, err)
	return resp
}

// do expects a status, and an answer of the shape that the description gives it.
func (s *site) do(status int, request, body string) gjson.Result {
	s.t.Helper()
	resp := s.open(request, body)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, status, resp.StatusCode, "%s: %.500s", request, text)
	require.Equal(s.t, "application/json", resp.Header.Get("Content-Type"))

	doc, err := spec()
	require.NoError(s.t, err)
	schema := doc.Components.Schemas["Error"]
	if status < http.StatusBadRequest {
		mux := http.NewServeMux()
		for path := range doc.Paths.Map() {
			mux.Handle(Prefix+path, s.handler)
		}
		_, pattern := mux.Handler(resp.Request)
		answer := doc.Paths.Value(strings.TrimPrefix(pattern, Prefix)).GetOperation(resp.Request.Method).Responses.Status(status)
		require.NotNil(s.t, answer, "%s: %d is not described", request, status)
		schema = answer.Value.Content["application/json"].Schema
	}
	var value any
	require.NoError(s.t, json.Unmarshal(text, &value))
	require.NoError(s.t, schema.Value.VisitJSON(value), request)
	return gjson.ParseBytes(text)
}

func (s *site) push(key string, entries ...string) {
	require.NoError(s.t, s.redis.Client.LPush(s.t.Context(), key, entries).Err())
}

func (s *site) length(key string) int { return int(s.redis.Client.LLen(s.t.Context(), key).Val()) }
