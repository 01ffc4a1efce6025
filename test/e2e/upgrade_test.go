package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releasedCommit wrote layout version 1.
const releasedCommit = "277c6fd"

var buildReleased = sync.OnceValue(func() error {
	script := `mkdir "$1/src" && git archive "$0" | tar -x -C "$1/src" && cd "$1/src" && go build -buildvcs=false -o ../jobd-released ./cmd/jobd`
	build := exec.Command("sh", "-c", script, releasedCommit, binDir)
	build.Dir = filepath.Join("..", "..")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// serveReleased starts an instance of the released binary.
func (w *world) serveReleased(yaml ...string) *instance {
	w.t.Helper()
	if exec.Command("git", "cat-file", "-e", releasedCommit).Run() != nil {
		w.t.Skip("needs a clone with the commit " + releasedCommit)
	}
	require.NoError(w.t, buildReleased())
	w.binary = "jobd-released"
	defer func() { w.binary = "jobd" }()
	return w.serve(yaml...)
}

func TestSlowWhatTheReleasedBinaryStoredOpensWhole(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		switch r.ID {
		case "retry", "dead":
			return errors.New("no")
		case "kept":
			r.Result = "42"
			return nil
		}
		return r.hold(nil)
	})
	config := queueQ(byURL, "per_key: {max_running: 1}", "backoff: {base: 1h}", "lock_ttl: 3s")
	old := w.serveReleased(config)
	w.do("SET", "lock:theirs", "another program")
	w.push(`{"id":"kept","keep":"1h","cache":"done"}`, `{"id":"retry","unique":"u"}`, `{"id":"dead","max_attempts":1}`, `{"id":"delayed","delay":"1h"}`,
		`{"id":"running","key":"k","lock":"x","cache":"c","then":{"id":"stage"}}`, `{"id":"in a lane","key":"k"}`, `{"id":"blocked","lock":"theirs"}`)
	w.waitRuns(4)
	w.until("the outcomes", func() bool {
		return len(w.deadIDs()) == 1 && w.do("ZCARD", "queue:q:scheduled").Val() == int64(2) && len(w.keys("queue:q:result:kept")) == 1
	})
	old.kill()
	w.push(`{"id":"waiting"}`, `{"id":"cached","cache":"done"}`, `{"id":"twin","unique":"u"}`)
	w.do("ZADD", "scheduled:jobs", 1, `{"id":"shared","queue":"q"}`)

	w.handle(nil)
	in := w.serve(config)
	in.waitMetric(outcomes("duplicate"), 1)
	w.do("DEL", "lock:theirs")
	w.jobd("dead", "retry", "q", "--all")
	w.jobd("jobs", "run", "q", "retry", "delayed")
	assert.Equal(t, attempts{
		"kept": {1}, "retry": {1, 2}, "dead": {1, 1}, "delayed": {1}, "running": {1, 1}, "stage": {1},
		"in a lane": {1}, "blocked": {1}, "waiting": {1}, "shared": {1},
	}, attemptsBy(id, w.drained()))
	assert.Contains(t, w.jobd("jobs", "show", "q", "kept"), "42")
}

func TestSlowARollingRestartToAndFromTheReleasedBinaryLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string]string{"plain": "max_running: 15", "keyed": "per_key: {max_running: 1}"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var locked atomic.Int32
			w.handle(func(r *run) error {
				if r.Payload == `"lock"` {
					defer locked.Add(-1)
					assert.EqualValues(t, 1, locked.Add(1), "holders of one lock")
				}
				if err := r.work(2 * time.Millisecond); err != nil || r.Payload == `"fail"` && r.Attempt == 1 {
					return errors.New("once")
				}
				return nil
			})
			config := []string{"lease: 20s", queueQ(byURL, limits)}
			fleet := []*instance{w.serveReleased(config...), w.serveReleased(config...)}

			want := attempts{}
			for round, serve := range []func(...string) *instance{w.serve, w.serve, w.serveReleased, w.serveReleased} {
				w.push(mixedJobs(round, want)...)
				w.waitRuns(len(w.runs()) + 20)
				next := serve(config...)
				fleet[0].signal(syscall.SIGTERM)
				require.Zero(t, fleet[0].exitCode())
				fleet = append(fleet[1:], next)
				w.push(mixedJobs(round+10, want)...)
			}
			// The released binary takes up the wait lists when it starts.
			w.serveReleased(config...)
			assert.Equal(t, want, attemptsBy(id, w.drained()))
			assert.Empty(t, w.deadIDs())
		})
	}
}

// mixedJobs makes jobs that pass through every state, and adds their runs to want.
func mixedJobs(round int, want attempts) []string {
	kinds := []string{`"payload":1`, `"payload":"fail"`, `"payload":"lock","lock":"x"`, `"delay":"300ms"`, `"key":"a"`, `"key":"b"`, `"unique":"ID"`, `"then":{"id":"ID+"}`}
	var entries []string
	for i, kind := range slices.Repeat(kinds, 25) {
		name := strconv.Itoa(round*1000 + i)
		entries, want[name] = append(entries, `{"id":"`+name+`",`+strings.ReplaceAll(kind, "ID", name)+`}`), []int{1}
		if strings.Contains(kind, "fail") {
			want[name] = []int{1, 2}
		} else if strings.Contains(kind, "then") {
			want[name+"+"] = []int{1}
		}
	}
	return entries
}
