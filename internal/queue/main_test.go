package queue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redisconn"
	"jobd/internal/redistest"
)

// fixture is a queue on a real Redis.
type fixture struct {
	*testing.T
	store *Store
	q     *Queue
}

func connect(t *testing.T, url string) fixture {
	target, err := redisconn.Parse(url)
	require.NoError(t, err)
	store := Open(target, "t"+job.NewRef()[:6]+"*:")
	t.Cleanup(func() { _ = store.Close() })
	require.NoError(t, store.Adopt(t.Context()))
	return fixture{t, store, store.Serve("work")}
}

// everywhere runs a test on each kind of deployment.
func everywhere(t *testing.T, test func(f fixture)) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) { test(connect(t, url)) })
}

// proxied is a fixture whose calls can be made to fail.
func proxied(t *testing.T) (fixture, *redistest.Proxy) {
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.Start(t).Addr)
	return connect(t, proxy.URL), proxy
}

func isScript(args []string) bool { return strings.HasPrefix(args[0], "eval") }

func (f fixture) lpush(entries ...any) {
	f.Helper()
	require.NoError(f, f.store.client.LPush(f.Context(), f.q.key, entries...).Err())
}

func (f fixture) lpushNumbers(n int) {
	entries := make([]any, n)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"payload":%d}`, i)
	}
	f.lpush(entries...)
}

// payloads reads a list from the right, in the order in which it is taken.
func (f fixture) payloads(key string) []string {
	f.Helper()
	entries, err := f.store.client.LRange(f.Context(), key, 0, -1).Result()
	require.NoError(f, err)
	var payloads []string
	for i := range entries {
		payloads = append(payloads, string(job.Describe([]byte(entries[len(entries)-1-i])).Job.Payload))
	}
	return payloads
}

func (f fixture) join(name string) *Owner {
	f.Helper()
	o := f.q.Owner(name)
	require.True(f, f.exchange(o, 0).Synced)
	return o
}

func (f fixture) exchange(o *Owner, want int) Exchange {
	f.Helper()
	x, err := o.Exchange(f.Context(), Request{Want: want})
	require.NoError(f, err)
	return x
}

// sendTo is where a test sends a claimed job.
type sendTo int

const (
	ended sendTo = iota
	requeued
	scheduled
	buried
	postponed
)

// send is the settlement that moves a job. The time is for a job that has to wait.
func send(j *job.Job, to sendTo, at time.Time) *Settlement {
	effects := map[sendTo][]Effect{
		requeued: {RequeueJob(j)}, scheduled: {ScheduleJob(j, at)}, buried: {Bury{string(j.Encode())}}, postponed: {PostponeJob(j, at)},
	}
	return &Settlement{Report: Report{Job: j}, Effects: effects[to]}
}

func (f fixture) stats() Stats {
	f.Helper()
	s, err := f.q.Stats(f.Context())
	require.NoError(f, err)
	s.OldestSeconds = 0
	return s
}

func (f fixture) read(c *Claim) *job.Job {
	f.Helper()
	j, _, err := job.Read(c.Entry)
	require.NoError(f, err)
	return j
}
