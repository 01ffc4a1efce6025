package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// withDescendant leaves a grandchild that ignores SIGTERM on a job's first run.
const withDescendant = `#!/bin/sh
if [ -z "$JOBD_REPEAT" ]; then
	sh -c 'trap "" TERM; echo $$ > descendant; exec sleep 120' &
	until [ -s descendant ]; do sleep 0.05; done
fi
relay
`

func TestNoDescendantIsLeftWhenTheRetryStarts(t *testing.T) {
	t.Parallel()
	for cause, timeout := range map[string]string{"timeout": "3s", "kill -9": "1h"} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t)
			w.write("job.sh", withDescendant)
			w.handle(func(r *run) error {
				if !r.Repeat {
					return r.hold(nil)
				}
				pid, err := strconv.Atoi(strings.TrimSpace(w.read("descendant")))
				assert.NoError(t, err)
				assert.False(t, alive(pid), "the descendant")
				assert.False(t, alive(w.runs()[0].PID), "the handler")
				return nil
			})
			config := queueQ("command: [./job.sh]", "timeout: "+timeout)
			in := w.serve(config)
			w.push(`{"id":"j"}`)
			w.waitRuns(1)
			want := []int{1, 2}
			if cause == "kill -9" {
				want[1] = 1
				in.kill()
				w.serve(config)
			}
			assert.Equal(t, attempts{"j": want}, attemptsBy(id, w.drained()))
		})
	}
}

func TestTimeoutSpendsAnAttempt(t *testing.T) {
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		w.holdFirstRuns()
		w.serve(queueQ(handler))
		w.push(`{"timeout":"500ms","max_attempts":1}`)
		assert.Contains(t, gjson.Get(w.waitList("queue:q:dead", 1)[0], "last_error").Str, "timed out after")
		for _, r := range w.runs() {
			w.await("the handler to stop", r.Stopped)
		}
	})
}

func TestStrayOutputOfAWorkerSettlesNothing(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", `#!/bin/sh
echo '{"ready":true}'
read -r job
echo 'stray text'
echo '{"seq":987654,"ok":true}'
until [ -e answer ]; do sleep 0.05; done
echo '{"seq":1,"ok":false,"permanent":true,"error":"the real answer"}'
read -r job
`)
	in := w.serve(queueQ("process: [./worker.sh]", "concurrency: 1"))
	w.push(`{"id":"j"}`)
	in.waitLog("stray text")
	in.waitLog("987654")
	in.waitMetric(`jobd_queue_jobs{queue="q",state="processing"}`, 1)
	w.write("answer", "")
	assert.Equal(t, "the real answer", gjson.Get(w.waitList("queue:q:dead", 1)[0], "last_error").Str)
	assert.Zero(t, in.metric(outcomes("succeeded")))
}

func TestHandlerThatCannotStartSpendsNoAttempts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler, logged string
		jobs            int
	}{
		"worker exits":    {`process: "test -e late.sh && exec relay -lines", processes: 2`, `"after":"800ms"`, 1000},
		"command missing": {"command: [./late.sh]", "cannot reach the handler", 30},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.push(slices.Repeat([]string{`{}`}, c.jobs)...)
			w.serve(queueQ(c.handler, "max_attempts: 1")).waitLog(c.logged)
			require.Empty(t, w.runs())
			w.write("late.sh", "#!/bin/sh\nexec relay\n")
			runs := w.drained()
			assert.Equal(t, c.jobs, len(runs))
			assert.Equal(t, c.jobs, len(attemptsBy(ref, runs)))
			assert.Empty(t, w.list("queue:q:dead"))
		})
	}
}
