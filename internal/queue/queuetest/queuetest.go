// Package queuetest is the fixture for tests that need a queue on a real Redis.
package queuetest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/cron"
	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// Fixture is a queue named "work", under a prefix of its own.
type Fixture struct {
	*testing.T
	Store *store.Store
	Q     *queue.Queue
}

// Open returns a store that is closed when the test ends.
func Open(t testing.TB, url, prefix string) *store.Store {
	target, err := redisconn.Parse(url)
	require.NoError(t, err)
	db := store.Open(target, prefix)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Connect returns a fixture on the Redis at a URL.
func Connect(t *testing.T, url string) Fixture {
	db := Open(t, url, "t"+job.NewRef()[:6]+"*:")
	require.NoError(t, db.Adopt(t.Context()))
	return Fixture{t, db, queue.Serve(db, "work")}
}

// Everywhere runs a test on each kind of deployment. F is a package's own fixture, which adds its helpers.
func Everywhere[F ~struct{ Fixture }](t *testing.T, test func(f F)) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) { test(F{Connect(t, url)}) })
}

// Proxied is a fixture whose calls can be made to fail.
func Proxied[F ~struct{ Fixture }](t *testing.T) (F, *redistest.Proxy) {
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.Start(t).Addr)
	return F{Connect(t, proxy.URL)}, proxy
}

// IsScript reports whether a command runs a script.
func IsScript(args []string) bool { return strings.HasPrefix(args[0], "eval") }

// LPush adds entries as another program does.
func (f Fixture) LPush(entries ...any) {
	f.Helper()
	require.NoError(f, f.Store.Client().LPush(f.Context(), f.Q.Key(), entries...).Err())
}

// LPushNumbers adds n jobs whose payloads count up from 0.
func (f Fixture) LPushNumbers(n int) {
	entries := make([]any, n)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"payload":%d}`, i)
	}
	f.LPush(entries...)
}

// Payloads reads a list from the right, in the order in which it is taken.
func (f Fixture) Payloads(key string) []string {
	f.Helper()
	entries, err := f.Store.Client().LRange(f.Context(), key, 0, -1).Result()
	require.NoError(f, err)
	var payloads []string
	for i := range entries {
		payloads = append(payloads, string(job.Describe([]byte(entries[len(entries)-1-i])).Job.Payload))
	}
	return payloads
}

// Join returns an owner that has joined the queue.
func (f Fixture) Join(name string) *queue.Owner {
	f.Helper()
	o := f.Q.Owner(name)
	require.True(f, f.Exchange(o, 0).Synced)
	return o
}

// Exchange makes one exchange, which has to succeed.
func (f Fixture) Exchange(o *queue.Owner, want int) queue.Exchange {
	f.Helper()
	x, err := o.Exchange(f.Context(), queue.Request{Want: want})
	require.NoError(f, err)
	return x
}

// ReadAll reads every entry that has arrived, and returns the jobs that this has ended.
func (f Fixture) ReadAll(limits *limit.PerKey) (ended []*queue.Report) {
	f.Helper()
	o := f.Q.Owner("reader")
	o.Limit(0, limits)
	for more := true; more; {
		r, err := o.Read(f.Context())
		require.NoError(f, err)
		require.NoError(f, r.Fault)
		more, ended = r.More, append(ended, r.Ended...)
	}
	return ended
}

// Read is ReadAll for a queue without a prefix, as an instance that serves it would do.
func Read(t *testing.T, url, name string) {
	db := Open(t, url, "")
	Fixture{t, db, queue.New(db, name)}.ReadAll(nil)
}

// SkipReading counts the waiting entries as read, as another program's LREM can have it.
// Their fields then meet the checks of the claim.
func SkipReading(t *testing.T, q *queue.Queue) {
	const skip = `local taken, returned = unpack(redis.call('HMGET', KEYS[2], 'taken', 'returned'))
		local front = (taken or 0) - (returned or 0)
		return redis.call('HSET', KEYS[2], 'read', front .. ' ' .. front + redis.call('LLEN', KEYS[1]) .. ' 0 -')`
	require.NoError(t, q.Client().Eval(t.Context(), skip, []string{q.Key(), q.Companion("state")}).Err())
}

// Route moves every waiting job into its key's lane.
func (f Fixture) Route() { f.ReadAll(&limit.PerKey{}) }

// Stats counts the queue's jobs, and leaves out their age.
func (f Fixture) Stats() inspect.Stats {
	f.Helper()
	s, err := inspect.Count(f.Context(), f.Q)
	require.NoError(f, err)
	s.OldestSeconds = 0
	return s
}

// Read parses a claim's entry.
func (f Fixture) Read(c *queue.Claim) *job.Job {
	f.Helper()
	j, _, err := job.Read(c.Entry)
	require.NoError(f, err)
	return j
}

// ZAdd adds an entry to a sorted set.
func (f Fixture) ZAdd(key string, score float64, entry string) {
	require.NoError(f, f.Store.Client().ZAdd(f.Context(), key, redis.Z{Score: score, Member: entry}).Err())
}

// Promote moves one batch of due entries.
func (f Fixture) Promote(set *queue.ScheduledSet, horizon time.Duration) queue.Promotion {
	p, err := set.Promote(f.Context(), horizon)
	require.NoError(f, err)
	return p
}

// CronEntry returns an entry named "n" with this schedule.
func (f Fixture) CronEntry(text string) *cron.Entry {
	s, err := cron.Parse(text, time.UTC)
	require.NoError(f, err)
	return &cron.Entry{Name: "n", Queue: f.Q.Name(), Schedule: s}
}

// OversizedEntry is just past the size that scripts keep from jobd. Its queue comes after its payload.
func OversizedEntry(mark string) string {
	return `{"payload":"` + strings.Repeat("x", 9<<20) + mark + strings.Repeat("x", 9<<20) + `","queue":"work"}`
}

// Alone is a fixture on a server of its own, which fails the test if that server sends much.
func Alone[F ~struct{ Fixture }](t *testing.T) F {
	t.Parallel()
	server := redistest.Start(t)
	f := F{Connect(t, server.URL)}
	t.Cleanup(func() {
		var sent int
		_, err := fmt.Sscan(server.Client.InfoMap(context.Background(), "stats").Item("Stats", "total_net_output_bytes"), &sent)
		require.NoError(t, err)
		require.Less(t, sent, 1<<20, "an oversized entry has left Redis")
	})
	return f
}

// Members lists a companion that is a sorted set.
func (f Fixture) Members(part string) []string {
	return f.Store.Client().ZRange(f.Context(), f.Q.Companion(part), 0, -1).Val()
}
