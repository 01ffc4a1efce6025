package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/redistest"
)

var longOutage = flag.Bool("long-outage", false, "take Redis away for 30 s, under the default lease")

// loneWorld is a world on one server, for tests that set, stop or watch that server.
func loneWorld(t *testing.T, flags ...string) *world {
	t.Parallel()
	server := redistest.Start(t, flags...)
	return worldOn(t, server, server.URL, server.Client)
}

func numberedJobs(n int) []string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"id":"%d"}`, i)
	}
	return entries
}

func assertEachRan(t *testing.T, runs []*run, jobs int, want ...int) {
	t.Helper()
	byID := attemptsBy(id, runs)
	assert.Equal(t, jobs, len(byID))
	for name, got := range byID {
		require.Equal(t, want, got, "the attempts of job %s", name)
	}
}

func assertNobodyReaped(t *testing.T, fleet ...*instance) {
	t.Helper()
	for _, in := range fleet {
		assert.NotRegexp(t, "lease has lapsed|lost the lease|recovered jobs", in.log())
		assert.Equal(t, 1, strings.Count(in.log(), "joined the fleet"))
	}
}

func TestServeChecksRedisAtStart(t *testing.T) {
	t.Parallel()
	refused := func(w *world, fix string) {
		in := w.launch(queueQ(byURL))
		assert.Equal(w.t, 1, in.exitCode())
		assert.Contains(w.t, in.log(), fix)
	}
	t.Run("eviction", func(t *testing.T) {
		w := loneWorld(t, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
		refused(w, "maxmemory-policy noeviction")
		assert.Contains(t, w.serve(queueQ(byURL), "allow_eviction: true").log(), `"check":"eviction"`)
	})
	t.Run("INFO denied", func(t *testing.T) {
		w := loneWorld(t, "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info")
		assert.Contains(t, w.serve(queueQ(byURL)).log(), "Redis refuses INFO")
	})
	t.Run("a Cluster node", func(t *testing.T) {
		refused(loneWorld(t, "--cluster-enabled", "yes"), "write it as redis+cluster://")
	})
	t.Run("a Sentinel", func(t *testing.T) {
		t.Parallel()
		_, rest, _ := strings.Cut(redistest.StartSentinel(t).URL, "://")
		addr := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(rest)
		refused(worldOn(t, nil, "redis://"+addr, nil), "write it as redis+sentinel://")
	})
	t.Run("a replica", func(t *testing.T) {
		host, port, _ := net.SplitHostPort(redistest.Start(t).Addr)
		w := loneWorld(t, "--replicaof", host, port)
		in := w.launch(queueQ(byURL))
		in.waitLog("is a replica of")
		w.do("REPLICAOF", "NO", "ONE")
		in.waitReady()
	})
}

func TestFullRedisDrainsRetriesAndReapsNobody(t *testing.T) {
	w := loneWorld(t)
	w.handle(func(r *run) error {
		if r.Attempt == 1 {
			return errors.New("once")
		}
		if r.ID == "0" {
			return r.work(3 * lease)
		}
		return nil
	})
	w.push(numberedJobs(300)...)
	w.do("ZADD", "scheduled:jobs", 1, `{"id":"shared","queue":"q"}`)
	w.do("CONFIG", "SET", "maxmemory", 1) // no amount of draining gets below this
	require.ErrorContains(t, w.rdb.LPush(t.Context(), "queue:q", "{}").Err(), "OOM")

	a, b := w.serve(queueQ(byURL)), w.serve(queueQ(byURL))
	assertEachRan(t, w.drained(), 301, 1, 2)
	assert.Equal(t, 1.0, a.metric("jobd_leader")+b.metric("jobd_leader"))
	assertNobodyReaped(t, a, b)
}

func TestScriptFlushUnderLoad(t *testing.T) {
	w := loneWorld(t)
	w.handle(func(r *run) error {
		if r.Attempt == 1 {
			return errors.Join(w.rdb.ScriptFlush(t.Context()).Err(), errors.New("once"))
		}
		return nil
	})
	a, b := w.serve(queueQ(byURL)), w.serve(queueQ(byURL))
	w.push(numberedJobs(1000)...)
	assertEachRan(t, w.drained(), 1000, 1, 2)
	assert.Contains(t, w.do("INFO", "errorstats").Val(), "NOSCRIPT")
	assertNobodyReaped(t, a, b)
}

func TestSlowFiftyThousandDueAtOnceMoveInBoundedSteps(t *testing.T) {
	const jobs, batch = 50_000, 1000
	w := loneWorld(t)
	due := time.Now().Unix()
	for i, chunk := range slices.Collect(slices.Chunk(numberedJobs(jobs), batch)) {
		args := []any{"ZADD", []string{"queue:q:scheduled", "scheduled:jobs"}[i%2]}
		for _, entry := range chunk {
			args = append(args, due, `{"queue":"q",`+entry[1:])
		}
		w.do(args...)
	}
	// The worker is its own ledger, which spares 50,000 requests.
	w.write("worker.sh", `#!/bin/sh
echo '{"ready":true}'
while read -r line; do
	echo "$line" >&3
	echo "${line%%,*},\"ok\":true}"
done 3>>ran
`)
	// Redis runs a script alone, so the work of one is how long any PING can wait.
	// Each script's removal from a set is one keyspace event.
	w.do("CONFIG", "SET", "notify-keyspace-events", "Kz")
	events := w.server.Client.Subscribe(t.Context(), "__keyspace@0__:queue:q:scheduled", "__keyspace@0__:scheduled:jobs")
	defer events.Close()
	for range 2 {
		_, err := events.Receive(t.Context())
		require.NoError(t, err)
	}
	in := w.serve(queueQ("process: [./worker.sh]", "processes: 1", "concurrency: 256"))
	for done := 5000; done < jobs; done += 5000 { // a slow machine is no failure, but a stall is
		w.until(fmt.Sprint(done, " successes"), func() bool { return in.metric(outcomes("succeeded")) >= float64(done) })
	}
	in.waitMetric(outcomes("succeeded"), jobs)
	w.drained()

	ids := map[string]bool{}
	for line := range strings.Lines(w.read("ran")) {
		ids[gjson.Get(line, "id").Str] = true
	}
	assert.Equal(t, jobs, len(ids))
	assert.Equal(t, jobs, strings.Count(w.read("ran"), "\n"))

	require.NoError(t, events.Ping(t.Context()))
	steps := map[string]int{}
	for {
		event, err := events.Receive(t.Context())
		require.NoError(t, err)
		message, ok := event.(*redis.Message)
		if !ok {
			break
		}
		steps[message.Channel]++
	}
	require.Len(t, steps, 2)
	for set, n := range steps {
		assert.GreaterOrEqual(t, n, jobs/2/batch, "removals from %s", set)
	}
}

// skewedClock stands in for package time's readings. It moves the wall clock, in bits 30 and
// up of a Time's first word, and not the monotonic one, just as a wrongly set machine does.
const skewedClock = `
func skewedNow() time.Time {
	now := time.Now()
	seconds, _ := strconv.Atoi(os.Getenv("CLOCK_SKEW"))
	*(*int64)(unsafe.Pointer(&now)) += int64(seconds) << 30
	return now
}
func skewedSince(t time.Time) time.Duration { return skewedNow().Sub(t) }
func skewedUntil(t time.Time) time.Duration { return t.Sub(skewedNow()) }
`

// buildSkewed builds a jobd whose clock is off by $CLOCK_SKEW seconds. Go ignores libfaketime,
// and an overlay on package time would recompile every library, so this overlays jobd's own files.
func (w *world) buildSkewed() string {
	root, err := filepath.Abs("../../internal")
	require.NoError(w.t, err)
	reading, clause := regexp.MustCompile(`\btime\.(Now|Since|Until)\b`), regexp.MustCompile(`(?m)^package \w+`)
	overlay := map[string]string{}
	replace := func(path, text string) { overlay[path] = w.write(strings.ReplaceAll(path[len(root):], "/", "-"), text) }
	require.NoError(w.t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if text := string(source); reading.MatchString(text) {
			replace(path, reading.ReplaceAllString(text, "skewed$1")+"\nvar _ time.Time\n")
			replace(filepath.Join(filepath.Dir(path), "skewed.go"), clause.FindString(text)+`; import ("os"; "strconv"; "time"; "unsafe")`+skewedClock)
		}
		return err
	}))
	spec, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(w.t, err)
	binary := filepath.Join(w.dir, "jobd-skewed")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", w.write("overlay.json", string(spec)),
		"-o", binary, "../../cmd/jobd").CombinedOutput()
	require.NoError(w.t, err, "%s", out)
	return binary
}

func (w *world) serveSkewed(binary string, skew time.Duration) *instance {
	in := &instance{w: w, addr: "127.0.0.1:" + strconv.Itoa(redistest.FreePort(w.t)), name: "skewed", exited: make(chan struct{})}
	app := httptest.NewServer(w.endpoint(in))
	w.t.Cleanup(app.Close)
	in.cmd = w.command("serve", "-c", w.write("skewed.yaml", queueQ("url: "+app.URL, "backoff: {base: 2s, max: 2s}")+"\n"+skewedCron),
		"--redis", w.url, "--listen", in.addr, "--lease", lease.String())
	log, err := os.Create(filepath.Join(w.dir, "skewed.log"))
	require.NoError(w.t, err)
	defer log.Close()
	in.cmd.Path, in.cmd.Stderr, in.cmd.Env = binary, log, append(in.cmd.Env, fmt.Sprint("CLOCK_SKEW=", skew.Seconds()))
	require.NoError(w.t, in.cmd.Start())
	w.t.Cleanup(func() { _ = in.cmd.Wait() })
	in.waitReady()
	return in
}

const skewedCron = `cron: {n: {queue: ticks, schedule: "@every 1s", overlap: allow}}`

func TestSlowInstanceWithItsClockTenMinutesOff(t *testing.T) {
	t.Parallel()
	binary := worldOn(t, nil, "", nil).buildSkewed()
	for side, skew := range map[string]time.Duration{"ahead of": 10 * time.Minute, "behind": -10 * time.Minute} {
		t.Run(side, func(t *testing.T) {
			w := loneWorld(t)
			w.handle(func(r *run) error {
				if r.ID == "retried" && r.Attempt == 1 {
					return errors.New("once")
				}
				return nil
			})
			skewed := w.serveSkewed(binary, skew)
			require.Regexp(t, `clock is (9m59|10m0)\S*s `+side, skewed.log())
			skewed.waitMetric("jobd_leader", 1)
			right := w.serve(`queues: {other: {`+byURL+`}}`, skewedCron)

			start := time.Now()
			w.push(`{"id":"delay","delay":"2s"}`, `{"id":"run-at","run_at":`+seconds(start.Add(2*time.Second))+`}`, `{"id":"retried"}`,
				`{"id":"unexpired","expires_at":`+seconds(start.Add(5*time.Minute))+`}`, `{"id":"expired","expires_at":`+seconds(start.Add(-5*time.Minute))+`}`,
				`{"id":"later","delay":"5m"}`)
			w.do("ZADD", "scheduled:jobs", seconds(start.Add(2*time.Second)), `{"id":"shared","queue":"q"}`)
			skewed.waitMetric(outcomes("succeeded"), 5)

			// Each leads for two leases, and judges the other's.
			time.Sleep(time.Until(start.Add(2 * lease)))
			w.do("SET", "lock:jobd:leader", "nobody", "PX", lease.Milliseconds())
			skewed.waitMetric("jobd_leader", 0)
			w.until("the instance with the right clock to lead", func() bool {
				if owner := w.rdb.Get(t.Context(), "lock:jobd:leader").Val(); strings.Contains(owner, fmt.Sprintf("-%d-", skewed.cmd.Process.Pid)) {
					w.do("DEL", "lock:jobd:leader")
				}
				return right.metric("jobd_leader") == 1
			})
			time.Sleep(2 * lease)

			assert.Equal(t, attempts{"delay": {1}, "run-at": {1}, "shared": {1}, "retried": {1, 2}, "unexpired": {1}}, attemptsBy(id, w.runs()))
			for _, r := range w.runs() {
				if r.ID != "unexpired" && (r.ID != "retried" || r.Attempt == 2) {
					assert.Greater(t, r.Start.Sub(start), 1500*time.Millisecond, r.ID)
				}
			}
			assertNobodyReaped(t, skewed, right)

			ticks := w.list("queue:ticks")
			require.NotEmpty(t, ticks)
			newer := time.Now()
			for _, entry := range ticks {
				tick, err := time.Parse(time.RFC3339, strings.TrimPrefix(gjson.Get(entry, "id").Str, "n@"))
				require.NoError(t, err)
				assert.True(t, tick.Before(newer) && tick.After(start.Add(-time.Minute)), "an extra tick at %s", tick)
				newer = tick
			}
		})
	}
}

func TestSlowIdleAndRedisDownCostNextToNothing(t *testing.T) {
	w := loneWorld(t)
	proxy := w.proxy()
	in := w.serve(queueQ(byURL), "lease: 10s")
	in.waitMetric("jobd_leader", 1)
	// A loaded machine can only lower these rates. A busy loop is a hundred times over them.
	measure := func(state string, calls func() int) {
		const cpu = "process_cpu_seconds_total"
		start, used, before := time.Now(), in.metric(cpu), calls()
		time.Sleep(4 * time.Second)
		made := float64(calls()-before) / time.Since(start).Seconds()
		share := (in.metric(cpu) - used) / time.Since(start).Seconds()
		t.Logf("%s: %.1f calls a second, %.1f%% of a core", state, made, 100*share)
		assert.Less(t, made, 60.0, state)
		assert.Less(t, share, 0.1, state)
	}
	measure("idle", proxy.Commands)

	// A server that turns every client away lets the test count the tries.
	w.do("CONFIG", "SET", "maxclients", 1)
	w.do("CLIENT", "KILL", "TYPE", "normal")
	in.waitStatus("/readyz", http.StatusServiceUnavailable)
	measure("turned away", func() int {
		n, err := strconv.Atoi(w.server.Client.InfoMap(t.Context(), "stats").Item("Stats", "rejected_connections"))
		require.NoError(t, err)
		return n
	})
	assert.Less(t, strings.Count(in.log(), "\n"), 30)
}

func TestSlowJobRunsOnceThroughARedisOutage(t *testing.T) {
	t.Parallel()
	lease, outage := lease, 3*lease
	if *longOutage {
		lease, outage = 10*time.Second, 30*time.Second
	}
	for _, fault := range []string{"killed", "frozen"} {
		t.Run(fault, func(t *testing.T) {
			w := loneWorld(t, "--appendfsync", "always")
			release := make(chan struct{})
			w.handle(func(r *run) error { return r.hold(release) })
			config := []string{queueQ(byCommand, "concurrency: 1"), "lease: " + lease.String()}
			a, b := w.serve(config...), w.serve(config...)
			w.push(numberedJobs(2)...)
			w.waitRuns(2) // one on each, so one is the leader's and one is not

			if fault == "killed" {
				w.server.Kill()
				time.Sleep(outage)
				w.server.Restart()
			} else {
				require.NoError(t, syscall.Kill(w.server.Pid(), syscall.SIGSTOP))
				time.Sleep(outage)
				require.NoError(t, syscall.Kill(w.server.Pid(), syscall.SIGCONT))
			}
			w.until("a leader", func() bool { return a.metric("jobd_leader")+b.metric("jobd_leader") == 1 })
			time.Sleep(lease * 3 / 2) // past the lease for which a leader holds back
			close(release)

			assertEachRan(t, w.drained(), 2, 1)
			a.waitMetric(outcomes("succeeded"), 1)
			b.waitMetric(outcomes("succeeded"), 1)
			assertNobodyReaped(t, a, b)
		})
	}
}
