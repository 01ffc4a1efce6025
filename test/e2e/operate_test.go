package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"jobd/internal/redistest"
)

func TestKeptResultIsTheLatestAndExpires(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		r.Result = r.Payload
		return nil
	})
	w.serve(queueQ(byCommand, "concurrency: 1"))
	w.push(`{"id":"j","keep":"1h","payload":1}`, `{"id":"j","keep":"1h","payload":[9007199254740993]}`, `{"id":"unkept"}`)
	w.drained()
	assert.Equal(t, []string{"queue:q:result:j"}, w.keys("queue:q:result:*"))
	record := w.do("GET", "queue:q:result:j").Val().(string)
	assert.Equal(t, "succeeded", gjson.Get(record, "outcome").Str)
	assert.Equal(t, "[9007199254740993]", gjson.Get(record, "result").Raw)
	assert.InDelta(t, 3600, w.do("TTL", "queue:q:result:j").Val(), 120)
}

func TestPrefixGoesBeforeEveryKey(t *testing.T) {
	w := newWorld(t)
	w.push(`{"id":"unprefixed"}`)
	w.do("LPUSH", "app*:queue:q", `{"id":"pushed","keep":60}`, `malformed`)
	w.do("LPUSH", "app*:queue:q:processing:ghost", `{"id":"swept"}`)
	w.do("ZADD", "app*:scheduled:jobs", 1, `{"id":"scheduled","queue":"q"}`)
	w.serve(`prefix: "app*:"`, queueQ(byURL)).waitMetric(outcomes("succeeded"), 3)
	assert.Equal(t, attempts{"pushed": {1}, "swept": {1}, "scheduled": {1}}, attemptsBy(id, w.runs()))
	for _, key := range w.keys("*") {
		assert.True(t, key == "queue:q" || strings.HasPrefix(key, "app*:"), key)
	}
}

func TestServeWaitsForRedisAndNeverLogsThePassword(t *testing.T) {
	w := newWorld(t, "--requirepass", "hunter2")
	w.server.Stop()
	in := w.launch("log_level: debug", queueQ(byURL))
	in.waitLog("will keep trying")
	in.waitStatus("/healthz", http.StatusOK)
	in.waitStatus("/readyz", http.StatusServiceUnavailable)
	in.waitMetric("jobd_redis_up", 0)

	w.server.Restart()
	in.waitReady()
	w.push(`{}`)
	assert.Len(t, w.drained(), 1)
	in.stop()
	assert.Contains(t, in.log(), w.server.Addr)
	assert.NotContains(t, in.log(), "hunter2")
}

func TestNewerLayoutIsRefused(t *testing.T) {
	w := newWorld(t)
	w.do("SET", "jobd:version", 999)
	w.push(`{}`)
	in := w.launch(queueQ(byURL))
	assert.Equal(t, 1, in.exitCode())
	assert.Contains(t, in.log(), "upgrade jobd")
	assert.ElementsMatch(t, []string{"jobd:version", "queue:q"}, w.keys("*"))
}

func TestEmbeddedRedisKeepsJobsThroughAKill(t *testing.T) {
	t.Parallel()
	port := redistest.FreePort(t)
	rdb := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port), Password: "p@ss w+rd"})
	defer rdb.Close()
	w := worldOn(t, nil, "embedded", rdb)
	w.handle(func(r *run) error { return r.hold(nil) })
	config := []string{fmt.Sprintf("embedded: {port: %d, password: p@ss w+rd}", port), queueQ(byCommand, "concurrency: 1")}
	old := w.serve(config...)
	w.push(`{"id":"running"}`, `{"id":"waiting"}`, `{"id":"delayed","delay":"1s"}`)
	w.waitRuns(1)
	old.kill()

	w.handle(nil)
	next := w.serve(config...)
	assert.Equal(t, attempts{"running": {1, 1}, "waiting": {1}, "delayed": {1}}, attemptsBy(id, w.drained()))
	next.stop()
	assert.Error(t, rdb.Ping(t.Context()).Err(), "Redis stops with jobd")
}

func TestMetricsCountWhatHappened(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		switch r.ID {
		case "bad":
			return errors.New("no")
		case "slow":
			return r.hold(nil)
		}
		return nil
	})
	in := w.serve(queueQ(byURL, "concurrency: 1", "max_attempts: 2"))
	w.push(`{}`, `{}`, `{}`, `{"id":"bad"}`)
	w.drained()
	w.push(`{"delay":"1h"}`, `{"id":"slow"}`, `{"enqueued_at":`+seconds(time.Now().Add(-time.Hour))+`}`, `{}`)

	for series, want := range map[string]float64{
		outcomes("succeeded"): 3, outcomes("failed"): 1, outcomes("dead"): 1, outcomes("recovered"): 0,
		`jobd_queue_jobs{queue="q",state="waiting"}`:    2,
		`jobd_queue_jobs{queue="q",state="scheduled"}`:  1,
		`jobd_queue_jobs{queue="q",state="processing"}`: 1,
		`jobd_queue_jobs{queue="q",state="dead"}`:       1,
		`jobd_job_duration_seconds_count{queue="q"}`:    5,
		`jobd_job_wait_seconds_count{queue="q"}`:        6,
		"jobd_leader":                                   1, "jobd_redis_up": 1,
	} {
		in.waitMetric(series, want)
	}
	w.waitRuns(6)
	assert.InDelta(t, 3600, in.metric(`jobd_queue_oldest_seconds{queue="q"}`), 120)
	assert.Positive(t, in.metric("jobd_redis_memory_used_ratio"))
}
