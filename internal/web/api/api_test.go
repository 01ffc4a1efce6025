package api

import (
	"bufio"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/admin"
	"jobd/internal/job"
)

func TestPayloadsAndIDsAreUntouched(t *testing.T) {
	s := newSite(t)
	const payload = `{"z":123456789012345678901234567890,"a":[],"s":"\ud800<&>"}`
	for _, id := range []string{"a/b//c", "<b>é ?#%+", "..", "/"} {
		entry := `{"id":` + string(job.AppendString(nil, id)) + `,"payload":` + payload + `}`
		assert.Equal(t, id, s.do(201, "POST /queues/q/jobs", "\ufeff"+entry+"\r\n").Get("id").Str)
		s.do(201, "POST /queues/q/jobs", "\ufeff [\n"+entry+"\n]\n")
		found := s.do(200, "GET /queues/q/job?id="+url.QueryEscape(id), "")
		assert.Equal(t, "["+payload+","+payload+"]", found.Get("jobs.#.payload").Raw)
		if len(id) > 2 {
			assert.Equal(t, found.Raw, s.do(200, "GET /queues/q/jobs/"+url.PathEscape(id), "").Raw)
		}
	}
}

func TestDuplicatesAreReported(t *testing.T) {
	s := newSite(t)
	jobs := s.do(201, "POST /queues/q/jobs", `[{"unique":"u"},{"unique":"u"}]`).Get("jobs").Array()
	assert.Equal(t, jobs[0].Get("ref").Str, jobs[1].Get("duplicate_of").Str)
	assert.Equal(t, "duplicate", s.do(200, "POST /queues/q/jobs?wait=1m", `{"unique":"u"}`).Get("outcome").Str)
	assert.Equal(t, "[]", s.do(200, "POST /queues/q/jobs", `[]`).Get("jobs").Raw)
	assert.Equal(t, 1, s.length("queue:q"))
}

func TestAWaitThatEndsLeavesTheJob(t *testing.T) {
	s := newSite(t)
	assert.Contains(t, s.do(202, "POST /queues/q/jobs?wait=10ms", `{}`).Get("warning").Str, "no outcome after 10ms")
	s.stop()
	assert.Contains(t, s.do(202, "POST /queues/q/jobs?wait=5m", `{}`).Get("warning").Str, "shutting down")
	assert.Equal(t, 2, s.length("queue:q"))
}

func TestPagesAreBoundedInJobsAndBytes(t *testing.T) {
	s := newSite(t)
	s.do(201, "POST /queues/q/jobs", `[{"id":1},{"id":2},{"id":3}]`)
	assert.JSONEq(t, `[["1","2"],2]`, s.do(200, "GET /queues/q/jobs?limit=2", "").Get("[jobs.#.id,next_offset]").Raw)
	assert.JSONEq(t, `[["3"],null]`, s.do(200, "GET /queues/q/jobs?limit=2&offset=2", "").Get("[jobs.#.id,next_offset]").Raw)

	s.push("queue:q:dead", "\xff", `{"payload":"`+strings.Repeat("x", pageBytes)+`"}`)
	assert.EqualValues(t, 1, s.do(200, "GET /queues/q/dead", "").Get("next_offset").Int())
	malformed := s.do(200, "GET /queues/q/dead?offset=1", "").Get("jobs.0")
	assert.Equal(t, "/w==", malformed.Get("raw_base64").Str)
	assert.EqualValues(t, 1, s.do(200, "DELETE /queues/q/dead?digest="+malformed.Get("digest").Str, "").Get("count").Int())
}

func TestActions(t *testing.T) {
	s := newSite(t)
	count := func(request string) int { return int(s.do(200, request, "").Get("count").Int()) }
	s.push("queue:q:dead", `{"last_error":"HTTP port 1"}`, `{"last_error":"HTTP port 1"}`, `{"last_error":"no disk"}`)
	group := s.do(200, "GET /queues/q/dead/groups", "").Get("groups.0.id").Str
	assert.Equal(t, 2, count("POST /queues/q/dead/retry?group="+group))
	assert.Equal(t, 1, count("DELETE /queues/q/dead?all=true"))

	s.do(201, "POST /queues/q/jobs", `[{"id":"a","delay":"1h"},{"id":"b","delay":"1h"},{"id":"c","delay":"1h"}]`)
	assert.Equal(t, 1, count("POST /queues/q/run?id=a"))
	assert.Equal(t, 1, count("POST /queues/q/cancel?id=b"))
	assert.True(t, s.do(200, "POST /queues/q/pause", "{}").Get("changed").Bool())
	assert.JSONEq(t, `[3,1,0,true]`, s.do(200, "GET /queues/q", "").Get("[waiting,scheduled,dead,paused]").Raw)
	s.do(200, "POST /queues/q/resume", "")
	assert.Equal(t, 3, count("POST /queues/q/purge?all=true&state=waiting"))
	assert.JSONEq(t, `[0,1,false]`, s.do(200, "GET /stats", "").Get("queues.0.[waiting,scheduled,paused]").Raw)

	assert.Zero(t, count("DELETE /queues/q/cache?value=v&key="))
	assert.Equal(t, "q", s.do(200, "GET /queues/q/rankings?day=today&key=a", "").Get("queue").Str)
	assert.Len(t, s.do(200, "GET /queues/q/history?window=1m", "").Get("points").Array(), 6)
	assert.Equal(t, "[]", s.do(200, "GET /cron", "").Get("cron").Raw)
}

func TestAPurgeThatMayHaveLeftJobsIsAConflict(t *testing.T) {
	var f *failure
	require.ErrorAs(t, new(call).counted(7, admin.ErrLeft), &f)
	assert.Equal(t, "incomplete", f.Code)
	assert.Equal(t, 7, f.Count)
}

func TestTheLimiter(t *testing.T) {
	s := newSite(t)
	const path = " /limits/login%2Fada"
	assert.EqualValues(t, 1, s.do(200, "GET"+path+"?rate=1/1h", "").Get("remaining").Int())
	assert.Equal(t, "login/ada", s.do(200, "POST"+path+"?rate=1/1h", "").Get("name").Str)
	assert.Positive(t, s.do(429, "POST"+path+"?rate=1/1h&wait=10ms", "").Get("retry_after_seconds").Num)
	s.do(200, "DELETE"+path, "")
	assert.True(t, s.do(200, "POST"+path+"?rate=1/1h", "").Get("allowed").Bool())
}

func TestEventsStreamUntilShutdown(t *testing.T) {
	s := newSite(t)
	resp := s.open("GET /events?event=resumed", "")
	defer resp.Body.Close()
	require.Equal(t, "text/event-stream", resp.Header.Get("Content-Type"))
	s.do(200, "POST /queues/q/pause", "")
	s.do(200, "POST /queues/q/resume", "")
	lines := bufio.NewScanner(resp.Body)
	for !strings.HasPrefix(lines.Text(), "data: ") {
		require.True(t, lines.Scan())
	}
	assert.Contains(t, lines.Text(), `{"queue":"q","type":"resumed"`)
	s.stop()
	_, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
}

func TestRedisFullOrAway(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	assert.Equal(t, "redis_full", s.do(503, "POST /queues/q/jobs", `{}`).Get("code").Str)
	s.redis.Kill()
	assert.Equal(t, "redis_unavailable", s.do(503, "GET /stats", "").Get("code").Str)
}
