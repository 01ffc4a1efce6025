package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// layout1 is what layout version 1 stores, with a job in every place. Later releases
// have to open it, so it is never edited.
var layout1 = [][]any{
	{"SET", "jobd:version", "1"},
	{"SADD", "jobd:queues", "q"},
	{"HSET", "jobd:instances", "gone", `1000 {"host":"h","pid":1,"version":"1","started_at":"2027-01-01T00:00:00Z","lease_seconds":1,"queues":["q"]}`},
	{"HSET", "queue:q:state", "owner:gone", "7 2", "taken", "9", "held", "1", "history", "10000"},
	{"LPUSH", "queue:q", `{"id":"waiting","enqueued_at":1.5,"jobd":{"ref":"r1"}}`, `{"jobd":{"lost":"t0-1"},"id":"recovered"}`},
	{"LPUSH", "queue:q:processing:gone", `{"jobd":{"claim":"t1.1"},"id":"claimed","key":"k"}`, `{"jobd":{"claim":"t1-2","entry": {"id":"wrapped"}}}`},
	{"HSET", "queue:q:slots:gone", "t1.1", "k"},
	{"HSET", "queue:q:running", "k", "1"},
	{"LPUSH", "queue:q:held:k", `{"id":"in a lane","key":"k"}`},
	{"ZADD", "queue:q:turns", "1000", "k"},
	{"ZADD", "queue:q:blocked", "1.5", `{"id":"blocked","lock":"l","enqueued_at":1,"jobd":{"ref":"r2"}}`},
	{"ZADD", "queue:q:scheduled", "2.5", `{"id":"retry","unique":"u","attempts":2,"retry_after":2.5,"last_error":"no","last_error_at":1,"jobd":{"ref":"r3","turn":"t2-1","started":true}}`},
	{"SET", "queue:q:unique:u", "r3 1000 open"},
	{"ZADD", "scheduled:jobs", "1", `{"id":"shared","queue":"q"}`},
	{"RPUSH", "scheduled:jobs:outbox", "token1\n27\n" + `{"id":"staged","queue":"q"}`},
	{"RPUSH", "queue:q:outbox", "token2\n25\n" + `{"id":"next","queue":"q"}`, "token3\n30\n" + `{"id":"delivered","queue":"q"}`},
	{"SET", "queue:q:sent:token3", ""},
	{"LPUSH", "queue:q:dead", `{"id":"dead","attempts":20,"last_error":"no","dead_lettered_at":3,"jobd":{"ref":"r4"}}`},
}

func TestLayoutVersion1OpensWhole(t *testing.T) {
	w := newWorld(t)
	for _, command := range layout1 {
		w.do(command...)
	}
	w.serve(queueQ(byURL, "per_key: {max_running: 1}"))
	w.jobd("dead", "retry", "q", "--all")
	w.waitRuns(11)
	require.Equal(t, attempts{
		"waiting": {1}, "recovered": {1}, "claimed": {1}, "wrapped": {1}, "in a lane": {1}, "blocked": {1},
		"retry": {3}, "shared": {1}, "staged": {1}, "next": {1}, "dead": {1},
	}, attemptsBy(id, w.drained()))
}
