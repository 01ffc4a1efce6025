package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func TestASignalIsEnqueuedWithItsValueAsWritten(t *testing.T) {
	s := newSite(t)
	for _, body := range []string{"", "{}", "12345678901234567890.10", `{"b": "\ud800"}`} {
		receipt := s.do(201, "POST /queues/q/jobs/a%2Fb/signals/go%20on", body)
		require.Equal(t, `["a/b","go on"]`, receipt.Get("[id,signal]").Raw)
	}
	s.do(201, "POST /queues/q/jobs", `{"id":"c","signal":"later","delay":"1h"}`)
	listed := s.do(200, "GET /queues/q/jobs", "")
	require.Equal(t, `[null,{},12345678901234567890.10,{"b": "\ud800"},null]`, listed.Get("jobs.#.payload").Raw)
	require.Equal(t, `["later","scheduled"]`, listed.Get("jobs.4.[signal,state]").Raw)
}

func TestMistakesWithSignalsAndChildrenAreNamed(t *testing.T) {
	s := newSite(t)
	s.push("queue:q", `{"id":"plain"}`, `{"id":"unread","children":[{}]}`)
	for _, c := range []struct {
		status              int
		request, body, says string
	}{
		{400, "POST /queues/q/jobs/a/signals/go", "yes", "not JSON"},
		{400, "POST /queues/q/jobs/a/signals/go", `1,"id":"b"`, "not JSON"},
		{400, "POST /queues/q/jobs/a/signals/go", "\"\xff\"", "UTF-8"},
		{400, "POST /queues/q/jobs/%FF/signals/go", "", "UTF-8"},
		{413, "POST /queues/q/jobs/a/signals/go", strings.Repeat("1", job.MaxValue+1), "1 MiB"},
		{400, "POST /queues/q/jobs?wait=1s", `{"id":"a","signal":"go"}`, "no result"},
		{400, "POST /queues/q/jobs", `{"children":[{},{"to":1}]}`, "index 1"},
		{400, "GET /queues/q/jobs/plain/children?limit=1001", "", "1000"},
		{404, "GET /queues/q/jobs/plain/children", "", "has no children"},
		{404, "GET /queues/q/jobs/unread/children", "", "no children yet"},
		{404, "GET /queues/q/jobs/absent/children", "", `no job "absent"`},
	} {
		require.Contains(t, s.do(c.status, c.request, c.body).Get("error").Str, c.says, c.request)
	}
	require.Equal(t, 2, s.length("queue:q"))
}

func TestACopyOfAChildIsNoChild(t *testing.T) {
	s := newSite(t)
	s.do(201, "POST /queues/q/jobs", `{"id":"copy","workflow":{"parent":"q/p/f/0/1"}}`)
	require.Equal(t, "null", s.do(200, "GET /queues/q/jobs/copy", "").Get("jobs.0.parent").Raw)
}
