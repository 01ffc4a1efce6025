package chaos

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/internal/sleep"
)

const (
	fleetSize = 3
	slots     = 32 // each queue's concurrency
	lease     = 2 * time.Second
	// patience is how long the harness waits for something that should happen.
	patience = 30 * time.Second
)

// world is a topology with a fleet on it.
type world struct {
	plan
	*topology
	t         *testing.T
	dir       string
	group     int // the instances' process group
	queues    map[string]string
	otherKeys []string
	members   []*member
	remote    *shared
	loads     []workload
	serverURL string               // of the queues that have a url
	logs      map[string][]logLine // by instance, for the checks
	began     time.Time
	// The soak test stretches the producers' pauses by slowdown, and gives the instances other settings and more variables.
	slowdown int
	adjust   func(config string) string
	env      []string
	// calm ends when the last fault is over.
	calm context.Context

	mu        sync.Mutex
	processes []string           // every instance that was started
	memberOf  map[string]*member // by instance
	incidents []*incident
}

// newWorld starts Redis and the server of the queues that have a url.
func newWorld(t *testing.T, p plan) *world {
	w := &world{plan: p, t: t, topology: startTopology(t, p.topology), dir: logsDir(t, p), queues: map[string]string{}, logs: map[string][]logLine{}, slowdown: 1}
	w.group = guardedGroup(t)
	w.remote, w.memberOf = newRemote(), map[string]*member{}
	w.loads = workloads(w.remote)
	for _, load := range w.loads {
		maps.Copy(w.queues, load.queues())
		w.otherKeys = append(w.otherKeys, load.otherKeys()...)
	}
	w.startServer()
	return w
}

// logsDir is the folder for a run's files, logs and ledgers. It stays if the run fails, or with -logs.
func logsDir(t *testing.T, p plan) string {
	if *logsFlag != "" {
		require.NoError(t, os.MkdirAll(*logsFlag, 0o700))
	}
	dir, err := os.MkdirTemp(*logsFlag, fmt.Sprintf("jobd-%s-%d-", p.topology, p.seed))
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the logs and the ledgers are in", dir)
		} else if *logsFlag == "" {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

// serve starts a fleet, and has the workloads push until disturb returns. It then lets the fleet drain, and stops it.
func (w *world) serve(instances int, disturb func()) {
	for i := range instances {
		s := &member{program: program{w: w}, proxy: w.newProxy(w.t), listen: fmt.Sprint("127.0.0.1:", redistest.FreePort(w.t))}
		s.outpost = newOutpost(w, i, s.listen)
		s.start()
		s.outpost.start()
		w.members = append(w.members, s)
	}

	probing, stopProbes := context.WithCancel(w.t.Context())
	var probes sync.WaitGroup
	defer probes.Wait()
	defer stopProbes()
	for _, s := range w.members {
		if w.slowdown == 1 { // The soak test judges no repeats.
			probes.Go(func() { s.probe(probing) })
		}
	}
	calm, end := context.WithCancel(w.t.Context())
	w.calm, w.began = calm, time.Now()
	var producers sync.WaitGroup
	for _, load := range w.loads {
		producers.Go(func() { load.produce(w) })
	}
	func() {
		defer producers.Wait()
		defer end()
		disturb()
	}()
	w.drain()
	for _, s := range w.members {
		s.outpost.each((*program).stop)
		s.stop()
	}
}

// pause is a producer's pause between two pushes.
func (w *world) pause(length time.Duration) {
	if w.calm.Err() != nil {
		time.Sleep(length)
		return
	}
	sleep.For(w.calm, length*time.Duration(w.slowdown))
}

// play runs a plan and returns what the checks found.
func play(t *testing.T, p plan) *report {
	w := newWorld(t, p)
	w.serve(fleetSize, w.injectFaults)
	r := w.inspect()
	faults := len(w.incidents)
	w.noteStalls()
	r.counts["Instances lost to a "+stallName] = len(w.incidents) - faults
	for _, load := range w.loads {
		load.check(w, r)
	}
	r.timeline = w.timeline()
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "faults.txt"), fmt.Appendf(nil, "The run began at %s.%s\n", w.began.UTC(), r.timeline), 0o600))
	return r
}

// inspect begins the report with what the fleet has left in Redis and in its logs.
func (w *world) inspect() *report {
	t := w.t
	r := newReport(w.plan.topology)
	r.counts[rowPlays], r.counts[rowSeconds] = 1, int(time.Since(w.began).Seconds())
	for _, in := range w.incidents {
		r.counts[rowFaults]++
		r.counts[faultRow+in.name]++
	}
	for key, n := range w.leftovers() {
		r.broken(rowStranded, n, "%d in %s", n, key)
	}
	w.checkLeaks(r)
	logs, _ := filepath.Glob(filepath.Join(w.dir, "*.log"))
	for _, path := range logs {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		if _, trace, found := strings.Cut(string(text), "\npanic:"); found {
			t.Errorf("%s: panic:%s", path, trace)
		}
	}
	return r
}

// drain waits until Redis holds no jobs, or until they have stopped leaving.
func (w *world) drain() {
	least, progress := -1, time.Now()
	w.awaitEmpty("", func(left int) bool {
		if least <= 0 || left < least {
			least, progress = left, time.Now()
		}
		return time.Since(progress) < patience/2
	})
}

// awaitEmpty waits, for as long as goOn says so, until no key with this part in its name holds a job.
// A scan can miss a job that moves, so it takes several empty ones.
func (w *world) awaitEmpty(part string, goOn func(left int) bool) {
	for empty, left := 0, 0; empty < 5 && goOn(left); time.Sleep(100 * time.Millisecond) {
		left = 0
		for key, n := range w.leftovers() {
			if strings.Contains(key, part) {
				left += n
			}
		}
		if empty++; left > 0 {
			empty = 0
		}
	}
}

// leftovers is the size of every list and sorted set, whatever its name, but for admissions, rankings, early signals, records and logs.
func (w *world) leftovers() map[string]int {
	ctx, sizes := w.t.Context(), map[string]int{}
	for _, s := range w.servers {
		if !isPrimary(s) {
			continue
		}
		for kind, size := range map[string]func(context.Context, string) *redis.IntCmd{"list": s.Client.LLen, "zset": s.Client.ZCard} {
			keys := s.Client.ScanType(ctx, 0, "*", 1000, kind).Iterator()
			for key := range keys.Vals(ctx) {
				n, err := size(ctx, key).Result()
				require.NoError(w.t, err)
				if n > 0 && !admissionsKey.MatchString(key) && !rankingKey.MatchString(key) && !earlySignalsKey.MatchString(key) && !keptKey.MatchString(key) {
					sizes[key] = int(n)
				}
			}
			require.NoError(w.t, keys.Err())
		}
	}
	return sizes
}

func (w *world) until(what string, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		require.Less(w.t, time.Since(start), patience, "waiting for %s", what)
	}
}
