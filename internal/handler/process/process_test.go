package process

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/child"
	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

func TestMain(m *testing.M) {
	switch {
	case child.RunGuardianIfAsked():
	case os.Args[len(os.Args)-1] == "echo-worker":
		echoWorker()
	default:
		m.Run()
	}
}

// echoWorker answers each job with its whole line.
func echoWorker() {
	in, out := bufio.NewReaderSize(os.Stdin, 64<<10), bufio.NewWriterSize(os.Stdout, 64<<10)
	fmt.Println(`{"ready":true}`)
	for line, err := in.ReadString('\n'); err == nil; line, err = in.ReadString('\n') {
		_, _ = fmt.Fprintf(out, `{"seq":%s,"ok":true,"result":%s}`+"\n", gjson.Get(line, "seq").Raw, line[:len(line)-1])
		if in.Buffered() == 0 {
			_ = out.Flush()
		}
	}
}

// prelude gives shell workers `next`, which reads a job, and `ok`, which answers it with their pid.
const prelude = `ready() { echo '{"ready":true}'; }
next() { read -r line && seq=${line#*:} && seq=${seq%%,*}; }
ok() { echo "{\"seq\":$seq,\"ok\":true,\"result\":$$}"; }
`

type rig struct {
	*handlertest.Listener
	h    *Handler
	dir  string
	logs *observer.ObservedLogs
}

func open(t testing.TB, opts Options, script string) rig {
	core, logs := observer.New(zap.InfoLevel)
	if script != "" {
		opts.Argv, opts.Dir = []string{"sh", "-c", prelude + script}, t.TempDir()
	}
	opts.Env, opts.KillGrace = os.Environ(), 200*time.Millisecond
	opts.Supervisor, opts.Log = handlertest.Supervisor(t), zap.New(core)
	r := rig{Listener: handlertest.NewListener(), dir: opts.Dir, logs: logs}
	r.h = New(opts, r.Listener)
	t.Cleanup(r.h.Close)
	return r
}

func openEcho(t testing.TB, slots int) rig {
	self, err := os.Executable()
	require.NoError(t, err)
	return open(t, Options{Argv: []string{self, "echo-worker"}, Concurrency: slots, Processes: 1}, "")
}

func (r rig) start(t *testing.T, n int) []*handler.Task {
	r.AwaitRoom(t, r.h, n)
	tasks := make([]*handler.Task, n)
	for i := range tasks {
		tasks[i] = &handler.Task{Job: handlertest.Job("1"), Reporter: &handlertest.Reporter{}}
	}
	r.h.Start(tasks)
	return tasks
}

func (r rig) run(t *testing.T) handler.Result { return r.Run(t, r.h, handlertest.Job("1")) }

func (r rig) awaitRestarts(t *testing.T, n int) []observer.LoggedEntry {
	restarts := func() []observer.LoggedEntry { return r.logs.FilterMessage("restarting a worker").All() }
	require.Eventually(t, func() bool { return len(restarts()) >= n }, time.Minute, 5*time.Millisecond)
	return restarts()
}

func (r rig) touch(t *testing.T, name string) {
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, name), nil, 0o600))
}

func TestJobLine(t *testing.T) {
	t.Parallel()
	r := openEcho(t, 1)
	j := handlertest.Job(handlertest.Payload)
	j.ID, j.Type, j.Attempts, j.Meta = "a\nb", "t", 1, map[string]string{"k": "v"}
	assert.Equal(t, `{"seq":1,"id":"a\nb","ref":"ref1","queue":"q","type":"t","key":"","attempt":2,"meta":{"k":"v"},"payload":`+
		handlertest.Payload+"}", string(r.Run(t, r.h, j).Output))
}

func TestStrayLinesAreLogged(t *testing.T) {
	t.Parallel()
	r := open(t, Options{}, `ready; while next; do printf '%9000s.\n' x | tr ' ' x; echo '{"seq":99,"ok":false}'; ok; done`)
	assert.Equal(t, handler.Succeeded, r.run(t).Status)
	r.h.Close()
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("unknown seq").Len())
	stray := r.logs.FilterMessageSnippet("no reply").All()
	require.Len(t, stray, 1)
	assert.Len(t, stray[0].ContextMap()["line"], maxLog+len("…"))
}

func TestACrashTellsWhichJobsSharedTheWorker(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 3, Processes: 1}, `ready; next; next; printf 'boom\377' >&2; exit 3`)
	tasks := r.start(t, 3)
	for range tasks {
		r.Next(t)
	}
	want := handler.Result{Status: handler.Crashed, Sharers: 2, Error: "the worker ended without a reply (exit status 3): boom\uFFFD"}
	assert.Equal(t, want, tasks[0].Result)
	want.Behind = true
	assert.Equal(t, want, tasks[1].Result)
	assert.Equal(t, handler.Unsent, tasks[2].Result.Status)
	r.AwaitRoom(t, r.h, 3)
}

func TestStopFreesTheOthersAndKeepsTheirSuccess(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 3, Processes: 1},
		`trap 'ok; exit' TERM; ready; next && next && next || exit; (trap "" TERM; exec sleep 100) & echo $! > pid; wait`)
	tasks := r.start(t, 3)
	pid := handlertest.AwaitLine(t, r.dir, "pid")
	r.h.Stop(tasks[0], handler.Patient)
	r.Next(t)
	assert.False(t, handlertest.Alive(t, pid))
	for i, want := range []handler.Status{handler.Stopped, handler.Interrupted, handler.Succeeded} {
		assert.Equal(t, want, tasks[i].Result.Status)
	}
	r.AwaitRoom(t, r.h, 3)
}

func TestNoRoomUntilAWorkerCanStart(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 8}, `[ -e fixed ] || exit 1; ready; while next; do ok; done`)
	restarts := r.awaitRestarts(t, 2)
	assert.Equal(t, 2*minRestartDelay, restarts[1].ContextMap()["after"])
	assert.Zero(t, r.h.Room())
	r.h.Start([]*handler.Task{{Job: handlertest.Job("1")}})
	assert.Equal(t, handler.Unsent, r.Next(t).Result.Status)
	r.touch(t, "fixed")
	assert.Equal(t, handler.Succeeded, r.run(t).Status)
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	silent := open(t, Options{ReadyTimeout: 20 * time.Millisecond}, `sleep 100`)
	assert.Contains(t, silent.awaitRestarts(t, 1)[0].ContextMap()["error"], "flush stdout")
	brief := open(t, Options{}, `ready`)
	assert.Equal(t, 4*minRestartDelay, brief.awaitRestarts(t, 3)[2].ContextMap()["after"])
	mute := open(t, Options{}, `ready; next; exec >&-; sleep 100`)
	assert.Equal(t, handler.Failed, mute.run(t).Status)
}

func TestProcessesStartAsNeeded(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 5}, `ready; while next; do until [ -e go ]; do sleep 0.05; done; ok; done`)
	r.AwaitRoom(t, r.h, 1)
	assert.Equal(t, 1, r.h.Room())
	for range 5 {
		r.start(t, 1)
	}
	assert.Zero(t, r.h.Room())
	r.touch(t, "go")
	pids := map[string]bool{}
	for range 5 {
		pids[string(r.Next(t).Result.Output)] = true
	}
	assert.Len(t, pids, 5)
}

func TestJobsAreSpread(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 7, Processes: 3}, `ready; while next; do ok; done`)
	r.AwaitRoom(t, r.h, 7)
	assert.Equal(t, 7, r.h.Room())
	pids := map[string]bool{}
	for range r.start(t, 3) {
		pids[string(r.Next(t).Result.Output)] = true
	}
	assert.Len(t, pids, 3)
}

func TestRecycle(t *testing.T) {
	t.Parallel()
	r := open(t, Options{Concurrency: 4, Processes: 1, RecycleAfter: 2}, `ready; while next; do ok; done`)
	first := r.run(t).Output
	assert.Equal(t, first, r.run(t).Output)
	third := r.run(t)
	assert.Equal(t, handler.Succeeded, third.Status)
	assert.NotEqual(t, first, third.Output)
	assert.False(t, handlertest.Alive(t, string(first)))
	assert.Zero(t, r.logs.Len())
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for program, file := range map[string]string{"python3": "worker.py", "node": "worker.mjs"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			handlertest.Need(t, program)
			r := open(t, Options{Argv: []string{program, file}, Dir: "../../../examples/workers"}, "")
			assert.Equal(t, handler.Failed, r.Run(t, r.h, handlertest.Job(handlertest.Payload)).Status)
			assert.JSONEq(t, `{"words":3}`, string(r.Run(t, r.h, handlertest.Job("{\"text\":\"one twö\u2028three\"}")).Value()))
		})
	}
}

func BenchmarkEcho(b *testing.B) {
	r := openEcho(b, 64)
	r.Bench(b, r.h, 64)
}
