package e2e

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler/handlertest"
)

func TestOnlyTheJobThatCrashesASharedWorkerPays(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if err := r.work(100 * time.Millisecond); err != nil || r.ID == "17" {
			return errCrash
		}
		return r.work(100 * time.Millisecond)
	})
	w.push(numberedJobs(32)...)
	in := w.serve(queueQ(byProcess, "concurrency: 32", "max_attempts: 1"))
	w.drained()
	assert.Equal(t, []string{"17"}, w.deadIDs())
	in.waitMetric(outcomes("succeeded"), 31)
}

// inTurn is a worker that reads ahead and runs its jobs one after another.
const inTurn = `
import json, os, sys
print('{"ready":true}', flush=True)
for line in sys.stdin:
    job = json.loads(line)
    if job["payload"] == "crash":
        os._exit(1)
    print(json.dumps({"seq": job["seq"], "ok": True}), flush=True)
    if job["payload"] == "answer and exit":
        os._exit(0)
`

func TestJobsThatWaitedInsideACrashedWorkerPayNothing(t *testing.T) {
	handlertest.Need(t, "python3")
	w := newWorld(t)
	w.write("worker.py", inTurn)
	plain := numberedWith(100, `"payload":1`)
	w.push(slices.Concat(plain, []string{`{"id":"culprit","payload":"crash"}`}, plain, []string{`{"payload":"answer and exit"}`, `{"payload":1}`})...)
	in := w.serve(queueQ("process: [python3, worker.py]", "processes: 2", "concurrency: 64", "max_attempts: 1"))
	w.drained()
	assert.Equal(t, []string{"culprit"}, w.deadIDs())
	in.waitMetric(outcomes("succeeded"), 202)
}

func TestAJobThatAWorkerNeverReadCanStillExpire(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", "#!/bin/sh\n[ -e died ] && exec relay -lines\necho '{\"ready\":true}'\nuntil [ -e died ]; do sleep 0.05; done\n")
	in := w.serve(queueQ("process: [./worker.sh]", "concurrency: 1"))
	w.push(`{"id":"j","expires_in":"300ms"}`)
	in.waitMetric(`jobd_queue_jobs{queue="q",state="processing"}`, 1)
	expiry := time.Now().Add(300 * time.Millisecond)
	w.until("the job's expiry", func() bool { return time.Now().After(expiry) })
	w.write("died", "")
	assert.Empty(t, w.drained())
	in.waitMetric(outcomes("expired"), 1)
}

func TestSlowOnlyTheJobThatKillsTheDaemonPays(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if r.ID == "poison" {
			r.On.kill()
		}
		return r.work(300 * time.Millisecond)
	})
	w.push(`{"id":"before"}`, `{"id":"poison"}`, `{"id":"after"}`)
	for range 8 {
		in := w.launch("lease: 1500ms", queueQ(byURL, "max_attempts: 1"))
		w.until("a crash or a death", func() bool { return closed(in.exited) || len(w.deadIDs()) > 0 })
		if !closed(in.exited) {
			break
		}
	}
	require.Equal(t, []string{"poison"}, w.deadIDs())
	w.drained()
	assert.Equal(t, []string{"poison"}, w.deadIDs())
}

func TestSlowAllJobsRunAgainSoonAfterTwoKills(t *testing.T) {
	const jobs = 300
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	w.push(numberedJobs(jobs)...)
	config := queueQ(byURL, "concurrency: 300", "max_attempts: 1", "backoff: {base: 1h}")
	for round := 1; round <= 2; round++ {
		in := w.serve(config)
		w.waitRuns(round * jobs)
		in.kill()
	}
	w.serve(config)
	w.waitRuns(3 * jobs)
	close(release)
	assertEachRan(t, w.drained(), jobs, 1, 1, 1)
	assert.Empty(t, w.deadIDs())
}

func TestSlowFinishedJobsKeepTheirSlotsUntilTheyAreRecorded(t *testing.T) {
	const slots = 32
	w, result := newWorld(t), strings.Repeat("x", 400<<10)
	w.proxy().Delay(20 * time.Millisecond)
	var most atomic.Int64
	w.handle(func(r *run) error {
		r.Result = result
		lists := w.keys("queue:q:processing:*")
		most.Store(max(most.Load(), w.rdb.LLen(t.Context(), lists[0]).Val()))
		return nil
	})
	w.push(numberedWith(150, `"keep":"1m"`)...)
	w.serve(queueQ(byURL, "concurrency: 32"))
	assertEachRan(t, w.drained(), 150, 1)
	assert.LessOrEqual(t, most.Load(), int64(slots))
}

func TestSlowAnOversizedEntryIsBuriedWithoutBeingFetched(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"plain": "concurrency: 10", "keyed": "per_key: {max_running: 1}"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "--appendonly", "no")
			w.push(`{"id":"before"}`, `{"payload":"`+strings.Repeat("x", 24<<20)+`"}`, `{"id":"after"}`)
			in := w.serve(queueQ(byURL, settings))
			assert.Equal(t, attempts{"before": {1}, "after": {1}}, attemptsBy(id, w.drained()))
			assert.EqualValues(t, 1, w.do("LLEN", "queue:q:dead").Val())
			in.waitLog("over the limit of 16 MiB")
			assert.Less(t, w.stat("total_net_output_bytes"), 4<<20)
		})
	}
}

func TestAnAbandonedRequestKeepsItsLockAndKeyUntilItsDeadline(t *testing.T) {
	const timeout = 6 * time.Second
	w := newWorld(t)
	w.holdFirstRuns()
	config := []string{"shutdown_grace: 0", queueQ(byURL, "per_key: {max_running: 1}", "timeout: "+timeout.String())}
	in := w.serve(config...)
	pushed := time.Now()
	w.push(`{"id":"lock","lock":"x"}`, `{"id":"key","key":"k"}`)
	w.waitRuns(2)
	in.stop()
	w.serve(config...)
	runs := w.drained()
	require.Equal(t, attempts{"lock": {1, 1}, "key": {1, 1}}, attemptsBy(id, runs))
	for _, r := range runs[2:] {
		assert.True(t, r.Repeat)
		assert.GreaterOrEqual(t, r.Start.Sub(pushed), timeout, r.ID)
	}
}
