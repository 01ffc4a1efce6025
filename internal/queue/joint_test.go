package queue_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

// lineUp starts an enqueue, and returns once that waits in its line.
func (f fixture) lineUp(ctx context.Context, jobs ...*job.Job) <-chan error {
	before, result := f.Q.WaitingEnqueues(), make(chan error, 1)
	go func() { result <- f.Q.Enqueue(ctx, jobs...) }()
	require.Eventually(f, func() bool { return f.Q.WaitingEnqueues() > before }, time.Minute, time.Millisecond)
	return result
}

func TestAJointPushGivesEachEnqueueItsOwnAnswerAfterALostReply(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		jobs := []*job.Job{{Unique: "a"}, {Unique: "b"}, {Unique: "a"}, {Unique: "c"}, {Unique: "b"}}
		release := f.Q.TakePushCalls(&job.Job{Unique: "x"})
		results := []<-chan error{f.lineUp(f.Context(), jobs[0]), f.lineUp(f.Context(), jobs[1:3]...), f.lineUp(f.Context(), jobs[3:]...)}
		lost := proxy.DropReply(isPush)
		release()
		for _, result := range results {
			require.NoError(f, <-result)
		}
		<-lost
		for i, original := range []string{"", "", jobs[0].Ref, "", jobs[1].Ref} {
			require.Equal(f, original, jobs[i].DuplicateOf, i)
		}
		require.Equal(f, inspect.Stats{Waiting: 3}, f.Stats())
	})
}

func TestALateCopyOfAJointPushAddsNothing(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		release := f.Q.TakePushCalls(&job.Job{})
		first, second := f.lineUp(f.Context(), &job.Job{Payload: []byte("1")}), f.lineUp(f.Context(), &job.Job{Payload: []byte("2")})
		caught, deliver := proxy.Hold(isPush)
		release()
		require.NoError(f, <-first)
		require.NoError(f, <-second)
		<-caught
		require.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{Payload: []byte("3")}))
		deliver()
		require.Equal(f, []string{"1", "2", "3"}, f.Payloads(f.Q.Key()))
	})
}

func TestARefusedEnqueueDoesNotFailItsNeighbours(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.Store.Client().HSet(f.Context(), f.Q.Companion("unique:bad"), "another", "type")
		release := f.Q.TakePushCalls(&job.Job{Unique: "x"})
		before := f.lineUp(f.Context(), &job.Job{Unique: "a"})
		bad := f.lineUp(f.Context(), &job.Job{Unique: "b"}, &job.Job{Unique: "bad"})
		after := f.lineUp(f.Context(), &job.Job{Unique: "c"})
		release()
		require.NoError(f, <-before)
		require.NoError(f, <-after)
		err := <-bad
		require.ErrorContains(f, err, "unique:bad is a hash")
		require.NotErrorIs(f, err, queue.ErrInDoubt)
		require.Equal(f, inspect.Stats{Waiting: 2}, f.Stats())
	})
}

func TestAnEnqueueThatIsCancelledInItsLineStoresNothing(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		release := f.Q.TakePushCalls(&job.Job{})
		cancelled, other := f.lineUp(ctx, &job.Job{Payload: []byte("1")}), f.lineUp(f.Context(), &job.Job{Payload: []byte("2")})
		cancel()
		require.Equal(f, context.Canceled, <-cancelled)
		release()
		require.NoError(f, <-other)
		require.Equal(f, []string{"2"}, f.Payloads(f.Q.Key()))
	})
}

func TestAnEnqueueThatIsCancelledInAJointPushLeavesThatToTheOthers(t *testing.T) {
	f, proxy := queuetest.Proxied[fixture](t)
	ctx, cancel := context.WithCancel(t.Context())
	release := f.Q.TakePushCalls(&job.Job{})
	cancelled, other := f.lineUp(ctx, &job.Job{}), f.lineUp(t.Context(), &job.Job{})
	proxy.Cut()
	release()
	require.Eventually(t, func() bool { return f.Q.WaitingEnqueues() == 0 }, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-cancelled, queue.ErrInDoubt)
	proxy.Restore()
	require.NoError(t, <-other)
	require.Equal(t, inspect.Stats{Waiting: 2}, f.Stats())
}

func TestEachEnqueueOfAJointPushLearnsThatNoReplicaHasIt(t *testing.T) {
	f, _ := queuetest.Proxied[fixture](t)
	f.Store.RequireReplicas(1)
	release := f.Q.TakePushCalls(&job.Job{})
	first, second := f.lineUp(t.Context(), &job.Job{}), f.lineUp(t.Context(), &job.Job{})
	release()
	require.ErrorIs(t, <-first, store.ErrUnreplicated)
	require.ErrorIs(t, <-second, store.ErrUnreplicated)
	require.Equal(t, inspect.Stats{Waiting: 2}, f.Stats())
}

func TestAJointPushIsBoundedInBytesAndInJobs(t *testing.T) {
	f, proxy := queuetest.Proxied[fixture](t)
	require.NoError(t, f.Q.Enqueue(t.Context()))
	var pushes atomic.Int64
	proxy.DropReply(func(args []string) bool {
		if isPush(args) {
			pushes.Add(1)
		}
		return false
	})
	for _, c := range []struct{ jobs, bytes int }{{1, queue.MaxJointBytes * 2 / 5}, {queue.MaxBatch * 2 / 5, 1}} {
		release := f.Q.TakePushCalls(&job.Job{})
		var results []<-chan error
		for range 5 {
			jobs := make([]*job.Job, c.jobs)
			for i := range jobs {
				jobs[i] = &job.Job{Payload: []byte(strings.Repeat("1", c.bytes))}
			}
			results = append(results, f.lineUp(t.Context(), jobs...))
		}
		release()
		for _, result := range results {
			require.NoError(t, <-result)
		}
		require.EqualValues(t, 3, pushes.Swap(0), "two enqueues fit in a push")
	}
}

func TestConcurrentEnqueuesAreStoredOnceAndInEachSendersOrder(t *testing.T) {
	everywhereProxied(t, func(f fixture, proxy *redistest.Proxy) {
		const senders, each = 16, 40
		var all sync.WaitGroup
		for sender := range senders {
			all.Go(func() {
				for n := range each {
					if n == sender {
						proxy.DropReply(isPush)
					}
					assert.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{Payload: fmt.Append(nil, sender*each+n)}))
				}
			})
		}
		all.Wait()
		var seen [senders]int
		payloads := f.Payloads(f.Q.Key())
		require.Len(f, payloads, senders*each)
		for _, payload := range payloads {
			n, err := strconv.Atoi(payload)
			require.NoError(f, err)
			require.Equal(f, seen[n/each], n%each)
			seen[n/each]++
		}
	})
}
