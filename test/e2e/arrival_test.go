package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func ids(runs []*run) (list []string) {
	for _, r := range runs {
		list = append(list, r.ID)
	}
	return list
}

// endings has the last event of each job of a queue.
func (w *world) endings(queue string) map[string]string {
	events, err := w.rdb.XRange(w.t.Context(), w.companion("queue:"+queue, "events"), "-", "+").Result()
	require.NoError(w.t, err)
	last := map[string]string{}
	for _, event := range events {
		if id := gjson.Get(event.Values["data"].(string), "id").Str; id != "" {
			last[id] = event.Values["type"].(string)
		}
	}
	return last
}

func TestFieldsTakeEffectWhileEverySlotIsBusy(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	in := w.serve(queueQ(byURL, "concurrency: 1"))
	w.push(`{"id":"busy"}`)
	w.waitRuns(1)
	w.push(`{"id":"plain"}`, `{"id":"brief","expires_in":"1ms"}`, `{"id":"u1","unique":"u"}`, `{"id":"u2","unique":"u"}`, `{"id":"d1","debounce":"d"}`)
	in.waitMetric(outcomes("duplicate"), 1)
	w.push(`{"id":"soon","delay":"1ms"}`, `{"id":"last","priority":-1}`, `{"id":"first","priority":1}`, `{"id":"d2","debounce":"d"}`)
	in.waitMetric(outcomes("replaced"), 1)
	w.waitList("queue:q", 5)
	close(release)
	assert.Equal(t, []string{"busy", "first", "plain", "u1", "d2", "soon", "last"}, ids(w.drained()))
}

func TestBarePushesToARateLimitedQueueGrowOlder(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ(byURL, "rate: 1/200ms"))
	w.push(strings.Fields(strings.Repeat("{} ", 500))...)
	w.until("the backlog to be two seconds old", func() bool { return in.metric(`jobd_queue_oldest_seconds{queue="q"}`) > 2 })
	assert.Greater(t, gjson.Get(w.jobd("stats", "--json"), "queues.0.oldest_seconds").Num, 2.0)
	listed := gjson.Get(w.jobd("jobs", "list", "q", "--state", "waiting", "--json", "--limit", "1"), "0.enqueued_at").Num
	assert.Less(t, listed, float64(time.Now().UnixMilli())/1000-2)
	assert.Positive(t, listed)
}

func randomJob(rng *rand.Rand, id int) string {
	members := []string{fmt.Sprintf(`"id":"%d","payload":%d`, id, rng.IntN(4))}
	for _, choices := range [][]string{
		{`"priority":1`, `"priority":2`, `"priority":-1`},
		{`"key":"a"`, `"key":"b"`, `"key":"c"`},
		{`"delay":"1h"`, `"expires_at":1e9`, `"expires_in":"1h"`, `"max_attempts":1`},
		{`"unique":"u"`, `"unique":"v"`, `"debounce":"d"`, `"debounce":"e"`, `"debounce":"f","debounce_max":"2h"`},
	} {
		if rng.IntN(2) == 0 {
			members = append(members, choices[rng.IntN(len(choices))])
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestBarePushesAndTheAPIHaveTheSameOutcomes(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if r.Payload == "0" {
			return errors.New("fails")
		}
		return nil
	})
	const jobs, settings = 60, byURL + ", concurrency: 1, backoff: {base: 1h, max: 1h}"
	limits := []string{"", ", rate: 1000/1s", ", per_key: {max_running: 2}", ", per_key: {ordered: true}"}
	config := "queues:"
	for seed, limit := range limits {
		config += fmt.Sprintf("\n  bare%d: {%s%s}\n  api%[1]d: {%[2]s%[3]s}", seed, settings, limit)
	}
	in := w.serve(config, "token: a-token-from-the-file")
	call := func(request, body string) gjson.Result {
		status, answer := in.callAPI("a-token-from-the-file", request, body)
		require.Less(t, status, 300, answer.Raw)
		return answer
	}

	for seed := range limits {
		bare, api, rng := fmt.Sprint("bare", seed), fmt.Sprint("api", seed), rand.New(rand.NewPCG(uint64(seed), 0))
		call("POST /queues/"+bare+"/pause", "")
		call("POST /queues/"+api+"/pause", "")
		// The last job shows when all have been read.
		entries := make([]string, jobs, jobs+2)
		for i := range entries {
			entries[i] = randomJob(rng, i)
		}
		for _, entry := range append(entries, `{"id":"read","debounce":"end"}`, `{"id":"end","debounce":"end","priority":-100}`) {
			w.do("LPUSH", "queue:"+bare, entry)
			call("POST /queues/"+api+"/jobs", entry)
		}
		order := map[string][]string{}
		for _, queue := range []string{bare, api} {
			w.until("the jobs to be read", func() bool { return w.endings(queue)["read"] == "replaced" })
			call("POST /queues/"+queue+"/resume", "")
			w.until("the last job", func() bool { return w.endings(queue)["end"] == "succeeded" })
			for _, r := range w.runs() {
				if r.Queue == queue {
					order[queue] = append(order[queue], r.ID)
				}
			}
		}
		assert.Equal(t, w.endings(bare), w.endings(api), "seed %d", seed)
		assert.Equal(t, w.do("ZCARD", "queue:"+bare+":scheduled").Val(), w.do("ZCARD", "queue:"+api+":scheduled").Val())
		if !strings.Contains(limits[seed], "per_key") { // There, the keys' turns depend on when each was read.
			assert.Equal(t, order[bare], order[api])
		}
	}
}

func TestTheLastPushRunsAfterTheRunningJobOfItsNameEvenIfThatInstanceDies(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if r.ID == "running" {
			return r.hold(nil)
		}
		return nil
	})
	first := w.serve(queueQ(byURL))
	w.push(`{"id":"running","debounce":"d"}`)
	w.waitRuns(1)
	w.serve(queueQ(byURL))
	for _, name := range []string{"second", "third", "last"} {
		w.push(`{"id":"` + name + `","debounce":"d"}`)
		w.until(name+" to wait", func() bool { return strings.Contains(strings.Join(w.list("queue:q:held:\xffdebouncing:d"), ""), name) })
	}
	assert.Len(t, w.runs(), 1)
	assert.Contains(t, w.jobd("jobs", "show", "q", "last"), "waits for job "+w.runs()[0].Ref)
	first.kill()
	assert.Equal(t, []string{"running", "last"}, ids(w.drained()))
	assert.Equal(t, map[string]string{"running": "replaced", "second": "replaced", "third": "replaced", "last": "succeeded"}, w.endings("q"))
	assert.Empty(t, w.keys("queue:q:debounc*"))
}

func TestAnOrderedKeyKeepsItsOrderThroughAFailureAndACrash(t *testing.T) {
	w := newWorld(t)
	w.handle(tourHandler)
	config := queueQ(byURL, "per_key: {ordered: true}")
	in := w.serve(config)
	w.push(`{"id":"A","key":"k","payload":"fail"}`, `{"id":"B","key":"k","payload":"hang"}`, `{"id":"C","key":"k","priority":9}`)
	w.waitRuns(3)
	in.kill()
	w.serve(config)
	assert.Equal(t, []string{"A", "A", "B", "B", "C"}, ids(w.drained()))
}

func TestTheHighestPriorityGetsALockFirst(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ(byURL))
	w.do("SET", "lock:l", "theirs")
	for i, job := range []string{`"id":"low","priority":-1`, `"id":"a"`, `"id":"high","priority":5`, `"id":"b"`} {
		w.push(`{"lock":"l",` + job + `}`)
		in.waitMetric(`jobd_queue_jobs{queue="q",state="held"}`, float64(i+1))
	}
	w.do("DEL", "lock:l")
	assert.Equal(t, []string{"high", "a", "b", "low"}, ids(w.drained()))
}

func TestShowNamesTheRetryThatAKeyWaitsForAndTheJobThatReplacedAnother(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return errors.Join(r.hold(release), errors.New("fails")) })
	in := w.serve(queueQ(byURL, "per_key: {ordered: true}", "backoff: {base: 1h}"))
	w.push(`{"id":"old","debounce":"d"}`)
	w.waitRuns(1)
	w.push(`{"id":"new","debounce":"d","delay":"1h"}`, `{"id":"A","key":"k"}`, `{"id":"B","key":"k"}`)
	runs := w.waitRuns(2)
	close(release)
	in.waitMetric(outcomes("failed"), 2)
	assert.Contains(t, w.jobd("jobs", "show", "q", "B"), "waits for the retry of job "+runs[1].Ref)
	assert.Contains(t, w.jobd("jobs", "show", "q", "old"), "has replaced it")
}

func TestACancelDuringARequeueEndsTheJob(t *testing.T) {
	w := newWorld(t)
	w.write("slow.sh", "#!/bin/sh\ntrap 'touch stopping' TERM\ntouch started\nwhile :; do sleep 0.05; done\n")
	w.serve(queueQ("command: [./slow.sh]"))
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(filepath.Join(w.dir, name)); return err == nil }
	}
	w.push(`{"id":"j"}`)
	w.until("the job to start", exists("started"))
	requeue := w.command("jobs", "requeue", "q", "j", "--redis", w.url)
	require.NoError(t, requeue.Start())
	w.until("the job to be asked to stop", exists("stopping"))
	w.jobd("jobs", "cancel", "q", "j", "--yes")
	assert.NoError(t, requeue.Wait())
	assert.Equal(t, "cancelled", w.endings("q")["j"])
}
