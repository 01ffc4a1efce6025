package queue

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

// everywhereProxied runs a test on each kind of deployment, with push.lua already loaded.
func everywhereProxied(t *testing.T, test func(f fixture, proxy *redistest.Proxy)) {
	t.Parallel()
	redistest.ProxiedDeployments(t, func(t *testing.T, proxy *redistest.Proxy) {
		f := connect(t, proxy.URL)
		require.NoError(t, f.q.Enqueue(t.Context()))
		test(f, proxy)
	})
}

func isPush(args []string) bool { return slices.Contains(args, pushScript.Hash()) }

func TestEnqueueSurvivesALostReplyAndALateCopy(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		jobs := []*job.Job{{Unique: "u"}, {Unique: "u"}, {Delay: time.Hour}}
		lost := proxy.DropReply(isPush)
		require.NoError(f, f.q.Enqueue(f.Context(), jobs...))
		<-lost
		require.Equal(f, []string{"", jobs[0].Ref, ""}, []string{jobs[0].DuplicateOf, jobs[1].DuplicateOf, jobs[2].DuplicateOf})

		for _, enqueuesBetween := range []int{0, 2} {
			caught, release := proxy.Hold(isPush)
			for range 1 + enqueuesBetween {
				require.NoError(f, f.q.Enqueue(f.Context(), &job.Job{}))
			}
			<-caught
			release()
		}
		require.Equal(f, Stats{Waiting: 5, Scheduled: 1}, f.stats())
	})
}

// A proxy between jobd and Redis may repeat a call that jobd saw succeed at once.
func TestACopyOfAnAnsweredEnqueueAddsNothing(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		seen := make(chan []any, 2)
		proxy.DropReply(func(args []string) bool {
			if isPush(args) && len(seen) < cap(seen) {
				seen <- []any{args[0], args[1], args[2], args[3], args[4], args[5]}
			}
			return false
		})
		for range cap(seen) {
			require.NoError(f, f.q.Enqueue(f.Context(), &job.Job{}))
		}
		node, err := f.q.primary(f.Context())
		require.NoError(f, err)
		for _, call := range [][]any{<-seen, <-seen} {
			require.NoError(f, node.Do(f.Context(), call...).Err())
		}
		require.Equal(f, Stats{Waiting: 2}, f.stats())
		require.Len(f, node.Keys(f.Context(), globQuoter.Replace(f.q.companion("sent:"))+"*").Val(), 1, "enqueues in turn share a marker")
	})
}

func TestALateCopyOfARelayedBatchAddsNothing(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		f.store.client.RPush(f.Context(), f.store.shared.companion("outbox"), "token\n16\n"+`{"queue":"work"}`)
		_, release := proxy.Hold(isPush)
		require.Error(f, f.store.Outbox().Relay(f.Context()))
		require.NoError(f, f.store.Outbox().Relay(f.Context()))
		release()
		require.Equal(f, Stats{Waiting: 1}, f.stats())
	})
}

func TestARefusalIsInDoubtWhileACopyMayStillArrive(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.NewProxy(t, server.Addr)
	f := connect(t, proxy.URL)
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	err := f.q.Enqueue(t.Context(), &job.Job{})
	require.True(t, Full(err), err)
	require.NotErrorIs(t, err, ErrInDoubt)

	_, release := proxy.Hold(isPush)
	require.ErrorIs(t, f.q.Enqueue(t.Context(), &job.Job{}), ErrInDoubt)
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	release()
	require.Equal(t, Stats{Waiting: 1}, f.stats())
}

func TestAPushPastItsWindowIsRefused(t *testing.T) {
	everywhere(t, func(f fixture) {
		p := &push{pushID: pushID{token: "x"}, decided: time.Now().Add(-2 * pushWindow), ttl: markerTTL, items: []enqueueItem{{Entry: "{}"}}}
		require.ErrorIs(f, f.q.push(f.Context(), p), errLate)
		require.Equal(f, Stats{}, f.stats())
	})
}

func TestAMarkerOfAnEarlierReleaseCounts(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.store.client.Set(f.Context(), f.q.companion("sent:x"), "", time.Minute)
		p := &push{pushID: pushID{token: "x"}, decided: time.Now(), ttl: markerTTL, items: []enqueueItem{{Entry: "{}"}}}
		require.NoError(f, f.q.push(f.Context(), p))
		require.Equal(f, Stats{}, f.stats())
	})
}

func TestEnqueueChecksEveryKeyBeforeItWrites(t *testing.T) {
	everywhere(t, func(f fixture) {
		for _, part := range []string{"scheduled", "unique:second"} {
			key := f.q.companion(part)
			f.store.client.HSet(f.Context(), key, "another", "type")
			err := f.q.Enqueue(f.Context(), &job.Job{Unique: "first"}, &job.Job{Unique: "second", Delay: time.Hour})
			require.ErrorContains(f, err, key+" is a hash")
			require.NotErrorIs(f, err, ErrInDoubt)
			require.Zero(f, f.store.client.Exists(f.Context(), f.q.key, f.q.companion("unique:first")).Val())
			f.store.client.Del(f.Context(), key)
		}
	})
}

func TestNoUseOfConnectionsStarvesAnother(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := connect(t, server.URL)
	occupy := func(client redis.UniversalClient, size int) {
		for range 200 {
			go client.BLMove(t.Context(), "empty", "empty", "LEFT", "LEFT", time.Minute) // Closing the store ends it.
		}
		require.Eventually(t, func() bool {
			stats := client.PoolStats()
			return int(stats.TotalConns) == size && stats.IdleConns == 0
		}, time.Minute, time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()

	occupy(f.store.ForRequests().Client(), requestConnections)
	require.NoError(t, f.q.Enqueue(ctx, &job.Job{}))
	occupy(f.store.Client(), workConnections)
	_, err := f.store.Heartbeat(ctx, "a", About{LeaseSeconds: 10}, true)
	require.NoError(t, err)
	require.Less(t, strings.Count(server.Client.ClientList(ctx).Val(), "\n"), 14)
}
