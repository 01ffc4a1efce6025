package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// pairWorker is the start of a worker that speaks protocol 2 and has two jobs. It
// writes its pid and each line that it hears to files, and answers each cancel line.
const pairWorker = `#!/bin/sh
hear() { read -r line || exit; echo "$line" >> heard; }
obey() { hear; seq=${line#*:}; echo "{\"seq\":${seq%\}},$1}"; }
echo $$ >> pids
echo '{"ready":true,"protocol":2,"concurrency":2}'
hear; hear
`

// secondSucceeds is the end of such a worker.
const secondSucceeds = `
until [ -e go ]; do sleep 0.05; done
echo '{"seq":2,"ok":true}'
hear
`

// waitHeard waits until a worker has heard n lines, and returns them.
func (w *world) waitHeard(n int) []string {
	w.t.Helper()
	w.until(strconv.Itoa(n)+" lines for the worker", func() bool { return strings.Count(w.read("heard"), "\n") >= n })
	return strings.Split(strings.TrimSpace(w.read("heard")), "\n")
}

// finishNeighbour lets a pairWorker's second job succeed, and checks that it has run once, in the only process.
func (in *instance) finishNeighbour() {
	in.w.t.Helper()
	in.w.write("go", "")
	in.waitMetric(outcomes("succeeded"), 1)
	assert.Equal(in.w.t, []string{`{"cancel":1}`}, in.w.waitHeard(3)[2:])
	assert.Len(in.w.t, strings.Fields(in.w.read("pids")), 1)
}

func TestACancelOnProtocol2LeavesTheNeighbourRunning(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", pairWorker+`obey '"ok":false'`+secondSucceeds)
	in := w.serve(queueQ("process: [./worker.sh]", "concurrency: 2"))
	w.push(`{"id":"unwanted"}`, `{"id":"neighbour"}`)
	w.waitHeard(2)
	w.jobd("jobs", "cancel", "q", "unwanted", "--yes")
	in.waitMetric(outcomes("cancelled"), 1)
	in.finishNeighbour()
}

func TestATimeoutOrABadLineTouchesNoNeighbour(t *testing.T) {
	t.Parallel()
	for reason, c := range map[string]struct{ timeout, script string }{
		"timed out after": {"500ms", `obey '"ok":false'`},
		"valid JSON":      {"1h", `echo '{"seq":1,"state":NaN}'; obey '"ok":true'`},
		"priority":        {"1h", `echo '{"seq":1,"spawn":[{},{"priority":"high"}]}'; obey '"wait":{"children":[]}'`},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			w.write("worker.sh", pairWorker+c.script+secondSucceeds)
			in := w.serve(queueQ("process: [./worker.sh]", "concurrency: 2", "max_attempts: 1"))
			w.push(`{"id":"bad","timeout":"`+c.timeout+`"}`, `{"id":"neighbour"}`)
			assert.Contains(t, gjson.Get(w.waitList("queue:q:dead", 1)[0], "last_error").Str, reason)
			in.finishNeighbour()
		})
	}
}

func TestASavedCheckpointSurvivesAKill(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", `#!/bin/sh
echo '{"ready":true,"protocol":2}'
while read -r line; do
	echo "$line" >> heard
	case $line in
	*'"state"'*) echo '{"seq":1,"ok":true}' ;;
	*'"seq"'*) echo '{"seq":1,"state":{"page":9007199254740993}}' ;;
	esac
done
`)
	config := queueQ("process: [./worker.sh]", "concurrency: 1")
	in := w.serve(config)
	w.push(`{"id":"j"}`)
	require.Equal(t, `{"saved":1}`, w.waitHeard(2)[1])
	in.kill()
	w.serve(config).waitMetric(outcomes("succeeded"), 1)
	again := gjson.Parse(w.waitHeard(3)[2])
	assert.Equal(t, "9007199254740993", again.Get("state.page").Raw)
	assert.EqualValues(t, 1, again.Get("attempt").Int())
}

func TestAReloadGivesACommandItsEnvelope(t *testing.T) {
	w := newWorld(t)
	w.write("job.sh", `#!/bin/sh
read -r line
echo "$line" >> heard
case $line in *'"resumed"'*) ;; *) printf '{\n  "wait": {\n    "for": 0\n  },\n  "state": 7\n}\n' ;; esac
`)
	in := w.serve(queueQ("command: [./job.sh]", "envelope: false"))
	w.push(`{"payload":1}`)
	in.waitMetric(outcomes("succeeded"), 1)
	in.reload("envelope: false", "envelope: true", "reloaded")
	w.push(`{"payload":2}`)
	in.waitMetric(outcomes("succeeded"), 2)
	heard := w.waitHeard(3)
	assert.Equal(t, "1", heard[0])
	assert.JSONEq(t, `[2,7,"time",1]`, gjson.Get(heard[2], "[payload,state,resumed.by,attempt]").Raw)
}
