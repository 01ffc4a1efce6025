package api

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue/queuetest"
)

func TestAJobIsEditedByItsID(t *testing.T) {
	s := newSite(t)
	ref := s.do(201, "POST /queues/q/jobs", `{"id":"a/b","payload":12345678901234567890.10,"delay":"1h","debounce":"d"}`).Get("ref").Str
	queuetest.Read(t, s.redis.URL, "q")

	edited := s.do(200, "PATCH /queues/q/jobs/a%2Fb", `{"run_at":4000000000.25,"priority":"-3"}`)
	require.JSONEq(t, `["run_at","priority"]`, edited.Get("changed").Raw)
	shown := s.do(200, "GET /queues/q/jobs/"+ref, "")
	require.Equal(t, `["scheduled",4000000000.25,-3,"d",12345678901234567890.10]`, shown.Get("jobs.0.[state,due_at,priority,debounce,payload]").Raw)
	require.Equal(t, "edited", shown.Get("events.0.type").Str)

	require.Empty(t, s.do(200, "PATCH /queues/q/jobs/"+ref, `{"priority":-3}`).Get("changed").Array())
	edited = s.do(200, "PATCH /queues/q/jobs/"+ref, `{"delay":0,"payload":{"b": "\ud800"}}`)
	require.Equal(t, `["waiting",{"b": "\ud800"}]`, edited.Get("job.[state,payload]").Raw)
	require.Equal(t, "null", s.do(200, "PATCH /queues/q/jobs/"+ref, `{"payload":null}`).Get("job.payload").Raw)
}

func TestAnEditThatIsRefusedHasACode(t *testing.T) {
	s := newSite(t)
	s.push("queue:q", `{"id":"twin"}`, `{"id":"brief","expires_in":60}`)
	s.push("queue:q:dead", `{"id":"twin"}`)
	s.push("queue:q:processing:one", `{"jobd":{"claim":"t_1"},"id":"busy"}`)
	require.NoError(t, s.redis.Client.HSet(t.Context(), "queue:q:state", "owner:one", "1 1").Err())
	for id, code := range map[string]string{"twin": "ambiguous", "busy": "running", "brief": "uneditable"} {
		require.Equal(t, code, s.do(409, "PATCH /queues/q/jobs/"+id, `{"delay":"1h"}`).Get("code").Str)
	}
	require.Equal(t, "dead", s.do(200, "PATCH /queues/q/jobs/twin?state=dead", `{"payload":2}`).Get("job.state").Str)
	require.Zero(t, s.do(200, "POST /queues/q/requeue?id=twin", "").Get("count").Int())
}
