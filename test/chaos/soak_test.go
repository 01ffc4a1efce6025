package chaos

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/sleep"
)

var soakFlag = flag.Duration("soak", 0, "how long the soak test runs; 0 skips it")

const (
	soakFleet = 2
	// soakSlowdown is how many times more slowly than in the chaos test the workloads push.
	soakSlowdown = 70
	// soakRate is how many plain jobs are pushed in a second.
	soakRate = 8
	// soakLease is the lease and every lock_ttl, which a busy machine must not outlast.
	soakLease = "30s"
)

var (
	shortTimes = regexp.MustCompile(`(lease|lock_ttl): [\d.]+s`)
	// shortLives lets what is kept reach its full size within the warm-up.
	shortLives = strings.NewReplacer(", "+wholeHistory, "", everyRecord, "keep: 30s", "reap_interval: 5s", "reap_interval: 30s")
)

// TestSoak runs the workloads slowly and for long, and requires that neither jobd nor Redis grows.
func TestSoak(t *testing.T) {
	if *soakFlag == 0 {
		t.Skip("run `make soak`")
	}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	t.Cleanup(collector.Close)

	w := newWorld(t, plan{"standalone", build(t, nil), chooseSeed(), soakRate * int(soakFlag.Seconds()), 0, *soakFlag})
	w.slowdown, w.env = soakSlowdown, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}
	w.adjust = func(config string) string {
		config = shortLives.Replace(shortTimes.ReplaceAllString(config, "$1: "+soakLease))
		return withExtras(strings.ReplaceAll(config, quickRetries, quickRetries+", "+shortHistory), collector.URL)
	}
	var samples []sample
	w.serve(soakFleet, func() {
		ctx, cancel := context.WithCancel(w.calm)
		var users sync.WaitGroup
		defer users.Wait()
		defer cancel()
		users.Go(func() { w.useExtras(ctx) })
		users.Go(func() { w.browse(ctx) })
		users.Go(func() { w.upset(ctx) })
		samples = w.watch()
	})
	r := w.inspect()
	assert.Empty(t, r.examples)
	const longestLull = 20 * time.Minute
	total := 0
	for queue := range w.queues {
		runs := w.runs(queue)
		total += len(runs)
		if w.spread > longestLull {
			assert.True(t, len(runs) > 0 && w.seconds(runs[len(runs)-1].Start) > (w.spread-longestLull).Seconds(), "%s has stopped running jobs", queue)
		}
	}
	fmt.Printf("\n%d runs and %d upsets\n", total, r.counts[rowFaults])

	steady := slices.DeleteFunc(samples, func(s sample) bool { return s.at < warmUp(w.spread) })
	require.GreaterOrEqual(t, len(steady), 6, "the run is too short to show growth: give it at least 4m")
	assert.Empty(t, growth(steady), "these grew after the warm-up; each instance's profiles are beside its log")
}

// upsets are what the soak test does to a member. The workflows crash workers too.
var upsets = []struct {
	name string
	do   func(s *member)
}{
	{"SIGHUP", func(s *member) { s.signal(syscall.SIGHUP) }},
	{"brief cut", func(s *member) {
		s.proxy.Cut()
		time.Sleep(brief)
		s.proxy.Restore()
	}},
	{"link cut", func(s *member) { s.outpost.relay.cut(brief) }},
	{"SIGHUP with new handlers", func(s *member) {
		path := s.configure()
		config, err := os.ReadFile(path)
		assert.NoError(s.w.t, err)
		changed := strings.ReplaceAll(string(config), "processes: 1", fmt.Sprintf("processes: 1, env: {RELEASE: %d}", time.Now().Unix()))
		assert.NoError(s.w.t, os.WriteFile(path, []byte(changed), 0o600))
		s.signal(syscall.SIGHUP)
	}},
	{"kill -9 of jobd work", func(s *member) {
		s.outpost.each((*program).kill)
		s.outpost.start()
	}},
}

// upset goes through the upsets and the members in turn. No instance is restarted, since that would hide its growth.
func (w *world) upset(ctx context.Context) {
	for i := 0; sleep.For(ctx, 20*time.Second); i++ {
		u, s, from := upsets[i%len(upsets)], w.members[i%len(w.members)], time.Now()
		u.do(s)
		w.record(&incident{name: u.name, process: s.name, span: span{from, time.Now()}})
	}
}

// pages are what an operator looks at. QUEUE stands for any queue.
var pages = strings.Fields(`/ /queue?name=QUEUE /queue?name=QUEUE&state=scheduled /dead /workers /cron /search?q=1 /job?queue=QUEUE&id=1
	/metrics /readyz /api/v1/stats /api/v1/workers /api/v1/cron /api/v1/cron/tick/runs /api/v1/queues/QUEUE /api/v1/queues/QUEUE/jobs
	/api/v1/queues/QUEUE/dead/groups /api/v1/queues/QUEUE/rankings /api/v1/queues/QUEUE/history /api/v1/events`)

// browse reads each page in turn, and abandons the events, which have no end.
func (w *world) browse(ctx context.Context) {
	rng, client, queues := rand.New(rand.NewPCG(w.seed, 104)), newAPIClient(), slices.Sorted(maps.Keys(w.queues))
	for i := 0; sleep.For(ctx, 2*time.Second); i++ {
		page := strings.ReplaceAll(pages[i%len(pages)], "QUEUE", queues[rng.IntN(len(queues))])
		status, body, _ := w.visit(client, w.members[rng.IntN(len(w.members))], http.MethodGet, page, "")
		missing := status == http.StatusNotFound && strings.HasPrefix(page, "/job?")
		assert.True(w.t, status/100 != 4 || missing, "%s: %d %.300s", page, status, body)
	}
}
