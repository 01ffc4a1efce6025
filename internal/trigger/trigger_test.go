package trigger

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

type counts struct {
	active             atomic.Bool
	delivered, dropped atomic.Int64
}

func (c *counts) Active(reading bool) { c.active.Store(reading) }
func (c *counts) Delivered(n int)     { c.delivered.Add(int64(n)) }
func (c *counts) Dropped(n int)       { c.dropped.Add(int64(n)) }

type fixture struct {
	*testing.T
	*counts
	trigger *Trigger
	client  redis.UniversalClient
	logs    *observer.ObservedLogs
	reader  *stream
}

func connect(t *testing.T, url string) *fixture {
	db := queuetest.Open(t, url, job.NewRef()[:6]+":")
	core, logs := observer.New(zap.WarnLevel)
	f := &fixture{T: t, counts: &counts{}, client: db.Client(), logs: logs}
	f.trigger = &Trigger{Store: db, Queue: queue.Serve(db, "q"), Source: "s", Stream: true, Lease: time.Second, Observer: f.counts, Log: zap.New(core)}
	f.restart()
	return f
}

func everywhere(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) { test(connect(t, url)) })
}

// restart gives the stream a reader that remembers nothing.
func (f *fixture) restart() { f.reader = newStream(f.trigger) }

func (f *fixture) add(values ...string) {
	for _, value := range values {
		require.NoError(f, f.client.XAdd(f.Context(), &redis.XAddArgs{Stream: f.reader.key, Values: []string{"v", value}}).Err())
	}
}

func (f *fixture) trim(length int64) {
	require.NoError(f, f.client.XTrimMaxLen(f.Context(), f.reader.key, length).Err())
}

// read makes passes until the reader has delivered this many entries in all, and one more.
func (f *fixture) read(total int64) {
	client := limitReplies(f.trigger.Store.Dedicated())
	defer client.Close()
	for done, deadline := false, time.Now().Add(30*time.Second); !done; {
		require.True(f, time.Now().Before(deadline), "%d entries were delivered", f.delivered.Load())
		done = f.delivered.Load() >= total
		if err := f.reader.pass(f.Context(), client, 10*time.Millisecond); store.Transient(err) {
			done = false // Large entries can time out on a busy machine.
		} else {
			require.NoError(f, err)
		}
	}
}

func (f *fixture) jobs(state inspect.State) (jobs []*job.Job) {
	require.NoError(f, inspect.Browse(f.Context(), f.trigger.Queue, inspect.Scope{State: state}, func(item inspect.Item) bool {
		jobs = append(jobs, item.Describe().Job)
		return true
	}))
	return jobs
}

func (f *fixture) requireValues(want ...string) {
	f.Helper()
	var got []string
	for _, j := range f.jobs(inspect.StateWaiting) {
		got = append(got, strings.TrimSuffix(strings.TrimPrefix(string(j.Payload), `{"v":"`), `"}`))
	}
	require.Equal(f, want, got)
}

func TestPendingEntriesComeFirstWhoeverReadThem(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.read(0)
		f.add("trimmed", "a", "b")
		require.NoError(f, f.client.XReadGroup(f.Context(), &redis.XReadGroupArgs{
			Group: f.reader.group, Consumer: "other", Streams: []string{f.reader.key, ">"}, Count: 2, Block: -1,
		}).Err())
		f.trim(2)
		f.read(2)
		f.requireValues("a", "b")
	})
}

func TestFromNowSkipsOnlyANewTriggersHistory(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.trigger.FromNow = true
		f.add("old", "older")
		f.trim(1)
		f.read(0)
		f.add("a")
		require.NoError(f, f.client.XGroupDestroy(f.Context(), f.reader.key, f.reader.group).Err())
		f.restart()
		f.read(1)
		f.requireValues("a")
		require.Zero(f, f.dropped.Load())
	})
}

func TestEntriesTrimmedBeforeTheyAreReadAreCountedOnce(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.read(0)
		if p, _ := f.reader.position(f.Context()); p.Added == nil {
			f.Skip("this Redis does not count a stream's entries")
		}
		f.add("1", "2", "3", "a")
		f.trim(1)
		f.restart()
		f.read(1)
		require.EqualValues(f, 3, f.dropped.Load(), "while no instance ran")

		f.add("4", "5", "b", "c")
		f.trim(2)
		f.read(3)
		require.EqualValues(f, 5, f.dropped.Load(), "under a running reader")

		f.trim(0)
		f.add("d")
		f.restart()
		f.read(4)
		require.EqualValues(f, 5, f.dropped.Load(), "entries that were read are no loss")
		require.Equal(f, 2, f.logs.FilterMessageSnippet("before jobd read them").Len())
		f.requireValues("a", "b", "c", "d")
	})
}

func TestAnOversizedEntryStaysInRedisAndStopsNothing(t *testing.T) {
	f := connect(t, redistest.Start(t, "--appendonly", "no").URL)
	f.add(strings.Repeat("x", 24<<20), "a")
	sent := func() (bytes float64) {
		_, err := fmt.Sscan(f.client.(*redis.Client).InfoMap(t.Context(), "stats").Item("Stats", "total_net_output_bytes"), &bytes)
		require.NoError(t, err)
		return bytes
	}
	f.read(2)
	require.Less(t, sent(), 20e6, "only the start of the reply, and what fits the socket's buffers")
	f.requireValues("a")
	dead := f.jobs(inspect.StateDead)
	require.Len(t, dead, 1)
	require.Contains(t, dead[0].LastError, "has 25165825 bytes and stays there")
}

func TestAnEntryLargerThanOneReplyMakesItsJob(t *testing.T) {
	everywhere(t, func(f *fixture) {
		large := strings.Repeat("x", maxReply+1)
		f.add("a", large, "b")
		f.read(3)
		f.requireValues("a", large, "b")
	})
}

func TestAChannelIsTakenOverFromAReaderThatDiedBeforeAStepBack(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	f := connect(t, server.URL)
	f.trigger.Stream = false
	key := f.trigger.Store.Prefix() + "lock:jobd:trigger:q:channel:s"
	require.NoError(t, f.client.Set(t.Context(), key, "dead", 2*time.Hour).Err())

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { f.trigger.Run(ctx) })
	eventually := func(condition func() bool) { require.Eventually(t, condition, 30*time.Second, 5*time.Millisecond) }
	eventually(func() bool { return f.client.PTTL(ctx, key).Val() <= maxLockTTL })
	clock.Set(maxLockTTL + time.Second)
	eventually(f.active.Load)
	require.NoError(t, f.client.Publish(ctx, f.trigger.address(), `{"v":"a"}`).Err())
	eventually(func() bool { return f.delivered.Load() == 1 })
	f.requireValues("a")
}
