package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/redistest"
)

const (
	workToken = "a-token-that-can-work-on-q"
	// remoteSettings has a lease from which a silence follows that a loaded machine does not cause.
	remoteSettings = "lease: 6s\ntokens: [{name: w, token: " + workToken + ", can: [work], queues: [q, near]}]"
	workersOfQ     = `jobd_remote_workers{queue="q"}`
)

func (w *world) serveRemote(settings ...string) *instance {
	w.t.Helper()
	return w.serve(remoteSettings, queueQ(append(settings, "remote: true")...))
}

// work starts a `jobd work` for the queue q, unless the arguments say otherwise.
func (w *world) work(addr string, args ...string) *instance {
	w.t.Helper()
	in := &instance{w: w, name: fmt.Sprint("work-", redistest.FreePort(w.t)), exited: make(chan struct{})}
	log, err := os.Create(filepath.Join(w.dir, in.name+".log"))
	require.NoError(w.t, err)
	defer log.Close()
	app := httptest.NewServer(w.endpoint(in))
	if !slices.Contains(args, "--pool") {
		args = append([]string{"--queue", "q"}, args...)
	}
	in.cmd = w.command(append([]string{"work", "--server", "http://" + addr}, args...)...)
	in.cmd.Env = append(in.cmd.Env, "RELAY_URL="+app.URL, "JOBD_TOKEN="+workToken)
	in.cmd.Stdout, in.cmd.Stderr = log, log
	require.NoError(w.t, in.cmd.Start())
	go func() {
		_ = in.cmd.Wait()
		close(in.exited)
	}()
	w.t.Cleanup(func() {
		<-in.exited
		app.CloseClientConnections()
		app.Close()
		assert.NotRegexp(w.t, `DATA RACE|(?m)^(panic|fatal error):`, in.log())
		if text := in.log(); w.t.Failed() {
			w.t.Logf("the log of %s ends:\n%s", in.name, text[max(0, len(text)-3000):])
		}
	})
	return in
}

// wire is a TCP proxy that can lose what is sent up to the server or down from it, and close the server's side alone.
type wire struct {
	addr             string
	loseUp, loseDown atomic.Bool
	servers          sync.Map
}

func (w *world) wire(to string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	p := &wire{addr: listener.Addr().String()}
	carry := func(from, to net.Conn, lose *atomic.Bool) {
		_, _ = io.Copy(lossy{to, lose}, from)
		if !lose.Load() {
			_ = to.Close()
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", to); err == nil {
				p.servers.Store(server, client)
				go carry(client, server, &p.loseUp)
				go carry(server, client, &p.loseDown)
			}
		}
	}()
	return p
}

type lossy struct {
	io.Writer
	lose *atomic.Bool
}

func (l lossy) Write(b []byte) (int, error) {
	if !l.lose.Load() {
		_, _ = l.Writer.Write(b)
	}
	return len(b), nil
}

func TestJobsWaitForARemoteWorkerAndThenRun(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error {
		r.Result = r.Payload
		return r.hold(release)
	})
	in := w.serveRemote("max_attempts: 1")
	large := `{"payload":"` + strings.Repeat("x", 900<<10) + `"}`
	w.push(append(slices.Repeat([]string{`{}`}, 40), large)...)
	in.waitMetric(workersOfQ, 0)
	assert.Len(t, w.list("queue:q"), 41)
	assert.Contains(t, w.jobd("stats"), "no remote worker is connected")

	w.work(in.addr, "--concurrency", "3", "--", "relay", "-lines")
	in.waitMetric(workersOfQ, 3)
	w.waitRuns(3)
	assert.Len(t, w.list("queue:q"), 38)
	close(release)
	assert.Len(t, w.drained(), 41)
	in.waitMetric(outcomes("succeeded"), 41)
	in.stop()
}

func TestARemoteJobNeverOverlapsItself(t *testing.T) {
	t.Parallel()
	type scene struct {
		server, worker *instance
		wire           *wire
	}
	for name, fault := range map[string]func(scene){
		"silent upwards":   func(s scene) { s.wire.loseUp.Store(true) },
		"silent downwards": func(s scene) { s.wire.loseDown.Store(true) },
		"closed on the server's side only": func(s scene) {
			s.wire.loseDown.Store(true)
			for server := range s.wire.servers.Range {
				_ = server.(net.Conn).Close()
			}
		},
		"jobd work killed": func(s scene) { s.worker.kill() },
		"jobd work frozen": func(s scene) { s.worker.freeze() },
		"server killed":    func(s scene) { s.server.kill() },
		"server frozen":    func(s scene) { s.server.freeze() },
		"server shut down over a silent link": func(s scene) {
			s.wire.loseDown.Store(true)
			s.wire.loseUp.Store(true)
			s.server.stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settings = "shutdown_grace: 0s"
			w.handle(func(r *run) error {
				if !r.Repeat {
					return r.hold(nil)
				}
				assert.False(t, alive(w.runs()[0].PID), "the first run's process")
				return nil
			})
			s := scene{server: w.serveRemote("max_attempts: 1", "lock_ttl: 6s")}
			s.wire = w.wire(s.server.addr)
			s.worker = w.work(s.wire.addr, "--", "relay", "-lines", "-stubborn")
			w.push(`{"id":"j","lock":"l"}`)
			w.waitRuns(1)
			other := w.serveRemote("max_attempts: 1", "lock_ttl: 6s")
			w.work(other.addr, "--", "relay", "-lines")
			other.waitMetric(workersOfQ, 1)

			fault(s)
			assert.Equal(t, attempts{"j": {1, 1}}, attemptsBy(id, w.drained()))
			assert.True(t, w.runs()[1].Repeat)
			assert.Empty(t, w.list("queue:q:dead"))
		})
	}
}

func TestARemoteWorkerThatCrashesOrHangsIsBlamedAndRestarted(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", `#!/bin/sh
echo '{"ready":true}'
read -r job
case $job in *hang*) exec sleep 120; esac
echo "out of ink, token [$JOBD_TOKEN]" >&2
exit 3
`)
	w.work(w.serveRemote("max_attempts: 1").addr, "--", "./worker.sh")
	w.push(`{"id":"crash"}`, `{"id":"hang","timeout":"300ms"}`)
	dead := strings.Join(w.waitList("queue:q:dead", 2), "")
	assert.Contains(t, dead, "the worker ended without a reply (exit status 3): out of ink, token []")
	assert.Contains(t, dead, "timed out after")
}

func TestARemoteWorkerOnProtocol2IsAskedToCancel(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", pairWorker+`obey '"ok":false'`+secondSucceeds)
	in := w.serveRemote()
	w.work(in.addr, "--", "./worker.sh")
	w.push(`{"id":"unwanted"}`, `{"id":"neighbour"}`)
	w.waitHeard(2)
	w.jobd("jobs", "cancel", "q", "unwanted", "--yes")
	in.waitMetric(outcomes("cancelled"), 1)
	in.finishNeighbour()
}

// echoingWorker answers with its payload.
const echoingWorker = `#!/bin/sh
echo '{"ready":true}'
while read -r job; do echo "${job%%,*},${job#*\"payload\":\{}" | sed 's/}$//'; done
`

func TestARemoteWorkerMakesJobsOnlyOnItsTokensQueues(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", echoingWorker)
	w.work(w.serveRemote("max_attempts: 1").addr, "--", "./worker.sh")
	refused := []string{
		`{"payload":{"ok":true,"then":{"queue":"far"}}}`,
		`{"payload":{"ok":true,"then":{"queue":"near","then":[{"queue":"far","id":"x","signal":"s"}]}}}`,
		`{"payload":{"wait":{"children":[{"queue":"near","children":[{"queue":"far"}]}]}}}`,
		`{"payload":{"ok":true,"spawn":[{"queue":"far"}]}}`,
	}
	w.push(append(refused, `{"payload":{"ok":true,"then":{"queue":"near"}}}`)...)
	for _, dead := range w.waitList("queue:q:dead", len(refused)) {
		assert.Contains(t, gjson.Get(dead, "last_error").Str, `does not cover the queue "far"`)
	}
	w.waitList("queue:near", 1)
	assert.Empty(t, w.keys("queue:far*"))
}

func TestRemoteWorkersAreReplacedAndDrainedWithoutInterruptingAJob(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	w.write("worker.sh", "#!/bin/sh\ntest -e broken && exit 9\nexec relay -lines\n")
	in := w.serveRemote("concurrency: 5")
	worker := w.work(in.addr, "--", "./worker.sh")
	w.push(`{"id":"old"}`)
	w.waitRuns(1)
	in.reload("concurrency: 5", "concurrency: 6, lock_ttl: 5s", "reloaded the configuration")

	w.write("broken", "")
	worker.signal(syscall.SIGHUP)
	worker.waitLog("exit status 9")
	assert.Equal(t, 1.0, in.metric(workersOfQ))
	require.NoError(t, os.Remove(filepath.Join(w.dir, "broken")))
	worker.waitLog("taken over")
	w.push(`{"id":"new"}`)
	runs := w.waitRuns(2)
	assert.NotEqual(t, runs[0].PID, runs[1].PID)

	worker.signal(syscall.SIGTERM)
	in.waitMetric(workersOfQ, 0)
	close(release)
	assert.Zero(t, worker.exitCode())
	assert.Equal(t, attempts{"old": {1}, "new": {1}}, attemptsBy(id, w.drained()))
}

func TestAJobThatOutlastsTheGraceOfJobdWorkIsRepeated(t *testing.T) {
	w := newWorld(t)
	w.holdFirstRuns()
	in := w.serveRemote("max_attempts: 1")
	worker := w.work(in.addr, "--shutdown-grace", "100ms", "--", "relay", "-lines")
	w.push(`{"id":"j"}`)
	w.waitRuns(1)
	worker.stop()
	w.work(in.addr, "--", "relay", "-lines")
	assert.Equal(t, attempts{"j": {1, 1}}, attemptsBy(id, w.drained()))
}

func TestARemoteJobFinishesDuringAShutdownAndItsWorkerReconnects(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	in := w.serveRemote()
	w.work(in.addr, "--", "relay", "-lines")
	w.push(`{"id":"before"}`)
	w.waitRuns(1)
	in.signal(syscall.SIGTERM)
	in.waitMetric(workersOfQ, 0)
	close(release)
	require.Zero(t, in.exitCode())

	w.push(`{"id":"after"}`)
	w.launch(remoteSettings, "listen: "+in.addr, queueQ("remote: true"))
	assert.Equal(t, attempts{"before": {1}, "after": {1}}, attemptsBy(id, w.drained()))
}

func TestAPoolsRemoteWorkerNeedsItsTokenToCoverEveryQueue(t *testing.T) {
	w := newWorld(t)
	in := w.serve(remoteSettings, "pools: {p: {remote: true}}", "queues: {q: {pool: p}, near: {pool: p}}")
	worker := w.work(in.addr, "--pool", "p", "--", "relay", "-lines")
	w.push(`{}`)
	w.do("LPUSH", "queue:near", `{}`)
	runs := w.waitRuns(2)
	assert.ElementsMatch(t, []string{"q", "near"}, []string{runs[0].Queue, runs[1].Queue})

	w.do("LPUSH", "queue:far", `{}`)
	in.reload("near: {pool: p}", "near: {pool: p}, far: {pool: p}", "reloaded the configuration")
	worker.waitLog("status 403")
	assert.Len(t, w.runs(), 2)
	in.reload("[q, near]", "[q, near, far]", "reloaded the configuration")
	assert.Equal(t, "far", w.waitRuns(3)[2].Queue)

	in.reload(workToken, workToken+"-anew", "reloaded the configuration")
	in.waitMetric(workersOfQ, 0)
}

func TestJobdWorkExplainsARefusal(t *testing.T) {
	w := newWorld(t)
	in := w.serve(strings.Replace(remoteSettings, "[q, near]", "[q, near, local, absent]", 1), "pools: {p: {remote: true}}",
		"queues: {q: {remote: true}, far: {remote: true}, near: {pool: p}, local: {command: [relay]}, own: {command: [relay]}}")
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: in.addr}))
	defer front.Close()
	for says, args := range map[string][]string{
		"the token is wrong":        {"--token", "wrong"},
		`has no queue "absent"`:     {"--queue", "absent"},
		`has no pool "absent"`:      {"--pool", "absent"},
		"takes no remote workers":   {"--queue", "local"},
		"use --pool p":              {"--queue", "near"},
		`not cover the queue "far"`: {"--queue", "far"},
		`not cover the queue "own"`: {"--queue", "own"},
		"with --ca":                 {"--server", front.URL},
		"does not speak TLS":        {"--server", "https://" + in.addr},
	} {
		worker := w.work(in.addr, append(args, "--", "relay", "-lines")...)
		assert.Equal(t, 1, worker.exitCode(), says)
		assert.Contains(t, worker.log(), says)
	}

	ca := w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	w.work(in.addr, "--server", front.URL, "--ca", ca, "--", "relay", "-lines")
	w.push(`{}`)
	w.waitRuns(1)
}

func TestARemoteWorkersJobsNeedMoreThanWorkToTouchOtherJobs(t *testing.T) {
	w := newWorld(t)
	w.write("worker.sh", echoingWorker)
	w.work(w.serveRemote("max_attempts: 1").addr, "--", "./worker.sh")
	w.push(`{"payload":{"ok":true,"spawn":[{"queue":"near","cache":"c"}]}}`, `{"payload":{"ok":true,"then":{"queue":"near","debounce":"d"}}}`,
		`{"payload":{"wait":{"children":[{"queue":"near","id":"mine"}]}}}`)
	dead := strings.Join(w.waitList("queue:q:dead", 2), "")
	assert.Contains(t, dead, "cannot read")
	assert.Contains(t, dead, "cannot enqueue")
	assert.Contains(t, w.waitList("queue:near", 1)[0], "mine")
}

func TestAReloadChecksAPoolsNewQueuesAgainstTheNewTokens(t *testing.T) {
	w := newWorld(t)
	settings := func(covered, queues string) string {
		return "tokens: [{name: w, token: " + workToken + ", can: [work], queues: [" + covered + "]}]\nqueues: {q: {pool: p}" + queues + "}"
	}
	first, grown := settings("q", ""), settings("q, near, far", ", near: {pool: p}")
	in := w.serve("lease: 6s", "pools: {p: {remote: true}}", first)
	worker := w.work(in.addr, "--pool", "p", "--", "relay", "-lines")
	w.push(`{}`)
	w.waitRuns(1)
	in.reload(first, grown, "reloaded the configuration")
	w.do("LPUSH", "queue:near", `{}`)
	runs := w.waitRuns(2)
	assert.Equal(t, runs[0].PID, runs[1].PID)

	w.do("LPUSH", "queue:far", `{}`)
	in.reload(grown, settings("q, near", ", near: {pool: p}, far: {pool: p}"), "reloaded the configuration")
	worker.waitLog("status 403")
	assert.Len(t, w.runs(), 2)
}

func TestJobdWorkFollowsAReloadOfTheTimingAndTheConcurrency(t *testing.T) {
	w := newWorld(t)
	in := w.serve(strings.Replace(remoteSettings, "6s", "60s", 1), queueQ("remote: true", "concurrency: 2, lock_ttl: 60s"))
	worker := w.work(in.addr, "--concurrency", "50", "--", "relay", "-lines")
	worker.waitLog(`fewer jobs will run at once`)
	in.waitMetric(workersOfQ, 2)
	in.reload("concurrency: 2, lock_ttl: 60s", "concurrency: 3, lock_ttl: 6s", "reloaded the configuration")
	// The jobs outlast the first of the shorter grants.
	w.handle(func(*run) error { time.Sleep(2500 * time.Millisecond); return nil })
	w.push(`{}`, `{}`, `{}`)
	assert.Len(t, w.drained(), 3)
	in.waitMetric(workersOfQ, 3)
	assert.NotContains(t, worker.log(), "stopping a worker")
}
