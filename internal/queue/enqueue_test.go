package queue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

// everywhereProxied runs a test on each kind of deployment, with push.lua already loaded.
func everywhereProxied(t *testing.T, test func(f fixture, proxy *redistest.Proxy)) {
	t.Parallel()
	redistest.ProxiedDeployments(t, func(t *testing.T, proxy *redistest.Proxy) {
		f := fixture{queuetest.Connect(t, proxy.URL)}
		require.NoError(t, f.Q.Enqueue(t.Context()))
		test(f, proxy)
	})
}

func isPush(args []string) bool { return slices.Contains(args, queue.PushScript.Hash()) }

func TestEnqueueSurvivesALostReplyAndALateCopy(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		jobs := []*job.Job{{Unique: "u"}, {Unique: "u"}, {Delay: time.Hour}}
		lost := proxy.DropReply(isPush)
		require.NoError(f, f.Q.Enqueue(f.Context(), jobs...))
		<-lost
		require.Equal(f, []string{"", jobs[0].Ref, ""}, []string{jobs[0].DuplicateOf, jobs[1].DuplicateOf, jobs[2].DuplicateOf})

		for _, enqueuesBetween := range []int{0, 2} {
			caught, release := proxy.Hold(isPush)
			for range 1 + enqueuesBetween {
				require.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{}))
			}
			<-caught
			release()
		}
		require.Equal(f, inspect.Stats{Waiting: 5, Scheduled: 1}, f.Stats())
	})
}

// A proxy between jobd and Redis may repeat a call that jobd saw succeed at once.
func TestACopyOfAnAnsweredEnqueueAddsNothing(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		seen := make(chan []any, 2)
		proxy.DropReply(func(args []string) bool {
			if isPush(args) && len(seen) < cap(seen) {
				var call []any
				for _, arg := range args {
					call = append(call, arg)
				}
				seen <- call
			}
			return false
		})
		for range cap(seen) {
			require.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{}))
		}
		node, err := f.Q.Primary(f.Context())
		require.NoError(f, err)
		for _, call := range [][]any{<-seen, <-seen} {
			require.NoError(f, node.Do(f.Context(), call...).Err())
		}
		require.Equal(f, inspect.Stats{Waiting: 2}, f.Stats())
		require.Len(f, node.Keys(f.Context(), store.QuoteGlob(f.Q.Companion("sent:"))+"*").Val(), 1, "enqueues in turn share a marker")
	})
}

func TestALateCopyOfARelayedBatchAddsNothing(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		f.Store.Client().RPush(f.Context(), f.Store.Shared().Companion("outbox"), "token\n16\n"+`{"queue":"work"}`)
		_, release := proxy.Hold(isPush)
		require.Error(f, queue.SharedOutbox(f.Store).Relay(f.Context()))
		require.NoError(f, queue.SharedOutbox(f.Store).Relay(f.Context()))
		release()
		require.Equal(f, inspect.Stats{Waiting: 1}, f.Stats())
	})
}

func TestARefusalIsInDoubtWhileACopyMayStillArrive(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.NewProxy(t, server.Addr)
	f := fixture{queuetest.Connect(t, proxy.URL)}
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	err := f.Q.Enqueue(t.Context(), &job.Job{})
	require.True(t, store.Full(err), err)
	require.NotErrorIs(t, err, queue.ErrInDoubt)

	_, release := proxy.Hold(isPush)
	require.ErrorIs(t, f.Q.Enqueue(t.Context(), &job.Job{}), queue.ErrInDoubt)
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	release()
	require.Equal(t, inspect.Stats{Waiting: 1}, f.Stats())
}

func TestAPushPastItsWindowIsRefused(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		require.ErrorIs(f, f.Q.PushDecidedAt(f.Context(), time.Now().Add(-2*queue.PushWindow)), queue.ErrLate)
		require.Equal(f, inspect.Stats{}, f.Stats())
	})
}

func TestAMarkerOfAnEarlierReleaseCounts(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.Store.Client().Set(f.Context(), f.Q.Companion("sent:x"), "", time.Minute)
		require.NoError(f, f.Q.PushDecidedAt(f.Context(), time.Now()))
		require.Equal(f, inspect.Stats{}, f.Stats())
	})
}

func TestEnqueueChecksEveryKeyBeforeItWrites(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for _, part := range []string{"scheduled", "unique:second"} {
			key := f.Q.Companion(part)
			f.Store.Client().HSet(f.Context(), key, "another", "type")
			err := f.Q.Enqueue(f.Context(), &job.Job{Unique: "first"}, &job.Job{Unique: "second", Delay: time.Hour})
			require.ErrorContains(f, err, key+" is a hash")
			require.NotErrorIs(f, err, queue.ErrInDoubt)
			require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Key(), f.Q.Companion("unique:first")).Val())
			f.Store.Client().Del(f.Context(), key)
		}
	})
}

func TestAJobThatWasDeletedByHandFreesItsUniqueValueOnceTheQueueIsEmpty(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		enqueue := func() (first, second string) {
			a, b := &job.Job{Unique: "u"}, &job.Job{Unique: "u"}
			require.NoError(f, f.Q.Enqueue(f.Context(), a, b))
			return a.DuplicateOf, b.DuplicateOf
		}
		enqueue()
		f.Store.Client().Del(f.Context(), f.Q.Key())
		first, second := enqueue()
		require.Empty(f, first)
		require.NotEmpty(f, second)

		f.Exchange(f.Join("a"), 1)
		first, _ = enqueue()
		require.NotEmpty(f, first, "its twin is running")
	})
}
