package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

// ready2 starts a worker that speaks protocol 2, and hold waits for the file "go".
const (
	ready2 = `echo '{"ready":true,"protocol":2}'; `
	hold   = `until [ -e go ]; do sleep 0.02; done; `
)

var two = Options{Concurrency: 2, Processes: 1}

func TestReportsComeInOrderAndBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	r := open(t, Options{}, `ready; next
		printf '%s\n' '{"seq":1,"progress":0.5}' '{"seq":1,"state":1}' '{"seq":1,"spawn":[1]}' '{"seq":1,"wait":{"children":[2]}}' '{"seq":1,"state":2}'; next`)
	task := r.start(t, 1)[0]
	assert.Equal(t, handler.Waiting, r.Next(t).Result.Status)
	want := []string{"progress 0.5", "state 1", "spawn [1]", "spawn [2]"}
	assert.Equal(t, want, handlertest.Reports(task).Heard())
	assert.False(t, handlertest.Reports(task).Save(), "a plain worker gets no control line")
	r.h.Close()
	assert.Equal(t, want, handlertest.Reports(task).Heard())
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("is dropped").Len())
}

func TestSaved(t *testing.T) {
	t.Parallel()
	r := open(t, Options{}, ready2+`next; echo '{"seq":1,"state":1}'; read -r line; echo "{\"seq\":1,\"ok\":true,\"result\":$line}"; next`)
	reports := handlertest.Reports(r.start(t, 1)[0])
	reports.Await(t, "state 1")
	reports.Save()
	assert.Equal(t, `{"saved":1}`, string(r.Next(t).Result.Output))
}

func TestCancelLeavesTheNeighbourRunning(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]handler.Status{
		`"ok":true`: handler.Succeeded, `"wait":{"for":1}`: handler.Waiting, `"ok":false`: handler.Stopped, `"ok":false,"permanent":true`: handler.Stopped,
	} {
		r := open(t, two, ready2+`next; next; read -r line; echo "$line" > got; echo '{"seq":1,`+answer+`}'; `+hold+`ok; next`)
		tasks := r.start(t, 2)
		r.h.Stop(tasks[0], handler.Patient)
		assert.Equal(t, want, r.Next(t).Result.Status, answer)
		assert.Equal(t, `{"cancel":1}`, handlertest.AwaitLine(t, r.dir, "got"))
		r.touch(t, "go")
		assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status, answer)
	}
}

func TestAWorkerThatIgnoresACancelIsKilled(t *testing.T) {
	t.Parallel()
	for patience, stops := range map[time.Duration][]handler.Urgency{
		time.Millisecond: {handler.Patient},
		time.Hour:        {handler.Patient, handler.Urgent},
		2 * time.Hour:    {handler.Urgent, handler.Patient},
	} {
		r := open(t, Options{Concurrency: 2, Processes: 1, CancelPatience: patience},
			`trap "" TERM; `+ready2+`next; next || exit; echo $$ > pid; printf '{"seq":2,"state":'; exec sleep 100`)
		tasks := r.start(t, 2)
		pid := handlertest.AwaitLine(t, r.dir, "pid")
		for _, urgency := range stops {
			r.h.Stop(tasks[0], urgency)
		}
		assert.Equal(t, handler.Stopped, r.Next(t).Result.Status)
		assert.Equal(t, handler.Interrupted, r.Next(t).Result.Status, "a line that the kill cut short is no fault")
		assert.False(t, handlertest.Alive(t, pid))
	}
}

func TestAFaultFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	const answers = `echo '{"seq":1,"state":2}'; echo '{"seq":1,"ok":true}'; ok; cat > rest`
	for name, c := range map[string]struct{ script, reason string }{
		"plain":      {`ready; next; next; echo '{"seq":1,"state":NaN}'; `, "valid JSON"},
		"protocol 2": {ready2 + `next; next; echo '{"seq":1,"spawn":[1]}'; read -r line; [ "$line" = '{"cancel":1}' ] || exit; `, "not a job"},
	} {
		r := open(t, two, c.script+answers)
		reports := &handlertest.Reporter{Err: errors.New("not a job")}
		r.BeginWith(t, r.h, handlertest.Job("1"), reports)
		r.start(t, 1)
		failed := r.Next(t).Result
		assert.Equal(t, handler.Failed, failed.Status, name)
		assert.Contains(t, failed.Error, c.reason, name)
		assert.NotContains(t, reports.Heard(), "state 2", name)
		assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status, name)
		r.h.Close()
		rest, err := os.ReadFile(filepath.Join(r.dir, "rest"))
		require.NoError(t, err)
		assert.Empty(t, rest, name)
	}
}

func TestStopWorksWhileSpawnWaits(t *testing.T) {
	t.Parallel()
	r := open(t, two, `ready; next; next || exit; echo $$ > pid; printf '%s\n' '{"seq":2,"ok":true}' '{"seq":1,"spawn":[1]}'; exec sleep 100`)
	reports := &handlertest.Reporter{Gate: make(chan struct{})}
	task := r.BeginWith(t, r.h, handlertest.Job("1"), reports)
	r.start(t, 1)
	assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status)
	reports.Await(t, "spawn [1]")
	r.h.Stop(task, handler.Patient)
	pid := handlertest.AwaitLine(t, r.dir, "pid")
	require.Eventually(t, func() bool { return !handlertest.Alive(t, pid) }, time.Minute, 5*time.Millisecond)
	close(reports.Gate)
	assert.Equal(t, handler.Stopped, r.Next(t).Result.Status)
}

func TestARetiringWorkerIsReplacedAtOnceAndFinishesItsJobs(t *testing.T) {
	t.Parallel()
	r := open(t, two, `ready; if mkdir first; then next; echo '{"seq":1,"log":"bye","retiring":true}'; `+hold+`ok; next || echo $$ > closed; else while next; do ok; done; fi`)
	handlertest.Reports(r.start(t, 1)[0]).Await(t, "log bye")
	successor := string(r.run(t).Output)
	r.touch(t, "go")
	retired := string(r.Next(t).Result.Output)
	assert.Equal(t, retired, handlertest.AwaitLine(t, r.dir, "closed"))
	assert.NotEqual(t, retired, successor)
	assert.Equal(t, successor, string(r.run(t).Output))
	assert.Zero(t, r.logs.FilterMessage("restarting a worker").Len())
}

func TestAWorkerThatRetiresAtOnceIsRestartedWithABackoff(t *testing.T) {
	t.Parallel()
	r := open(t, Options{}, `echo '{"ready":true,"retiring":true}'; next`)
	assert.Equal(t, 2*minRestartDelay, r.awaitRestarts(t, 2)[1].ContextMap()["after"])
}

func TestAWorkerSaysItsConcurrency(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ processes, asks, first, started int }{{0, 4, 4, 3}, {0, 64, 10, 1}, {1, 2, 10, 1}} {
		r := open(t, Options{Concurrency: 10, Processes: c.processes},
			fmt.Sprintf(`echo '{"ready":true,"concurrency":%d}'; while next; do %s ok; done`, c.asks, hold))
		r.AwaitRoom(t, r.h, 1)
		assert.Equal(t, c.first, r.h.Room())
		for range 10 {
			r.start(t, 1)
		}
		assert.Zero(t, r.h.Room())
		r.h.mu.Lock()
		assert.Len(t, r.h.workers, c.started)
		r.h.mu.Unlock()
		r.touch(t, "go")
		for range 10 {
			assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status)
		}
	}
}

func TestAnUnknownProtocolIsLoggedAndGetsNoControlLines(t *testing.T) {
	t.Parallel()
	r := open(t, Options{CancelPatience: time.Hour}, `echo '{"ready":true,"protocol":3,"concurrency":0}'; cat > /dev/null; :`)
	r.h.Stop(r.start(t, 1)[0], handler.Patient)
	assert.Equal(t, handler.Stopped, r.Next(t).Result.Status)
	ignored := r.logs.FilterMessageSnippet("ready line is ignored").All()
	require.GreaterOrEqual(t, len(ignored), 2)
	assert.Contains(t, ignored[0].ContextMap()["error"], `"protocol":3 is unknown`)
	assert.Contains(t, ignored[1].ContextMap()["error"], `"concurrency":0`)
}

func TestTheResumableExample(t *testing.T) {
	t.Parallel()
	handlertest.Need(t, "python3")
	r := open(t, Options{Argv: []string{"python3", "resumable.py"}, Dir: "../../../examples/workers", Concurrency: 2, CancelPatience: time.Hour}, "")
	endless := r.Begin(t, r.h, handlertest.Job(`{"pages":100000}`))
	j := handlertest.Job(`{"pages":4}`)
	j.State = []byte("3")
	resumed := r.Begin(t, r.h, j)
	assert.Equal(t, "4", string(r.Next(t).Result.Output))
	assert.Equal(t, []string{"progress 1", "note page 4 of 4", "state 4"}, handlertest.Reports(resumed).Heard())
	r.h.Stop(endless, handler.Patient)
	assert.Equal(t, handler.Stopped, r.Next(t).Result.Status)
}
