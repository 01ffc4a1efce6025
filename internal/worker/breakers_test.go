package worker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
)

// answerFor is a finished attempt at a new job.
func answerFor(key string, status handler.Status) *attempt {
	j := &job.Job{Key: key, Bookkeeping: job.Bookkeeping{Ref: job.NewRef()}}
	return &attempt{Task: handler.Task{Job: j, Result: handler.Result{Status: status}}, claim: &queue.Claim{}}
}

func keyProbe(key string, status handler.Status) *attempt {
	a := answerFor(key, status)
	a.claim.Probe = &queue.Probe{ForKey: true}
	return a
}

func keyedBreakers() *breakers {
	p := testPolicy()
	p.PerKey = &limit.PerKey{}
	return newBreakers(p, zap.NewNop())
}

// refuse has so many jobs of a key refused, and returns what came of the last.
func refuse(b *breakers, key string, n int) (excused bool, effect queue.Effect) {
	for range n {
		excused, effect = b.observe(answerFor(key, handler.Unavailable), testNow)
	}
	return excused, effect
}

func TestOnlyAHandlersOwnAnswerBreaksARunOfRefusals(t *testing.T) {
	for status, breaks := range map[handler.Status]bool{
		handler.Succeeded: true, handler.Failed: true, handler.Rejected: true,
		handler.Stopped: false, handler.Unsent: false, handler.Interrupted: false,
	} {
		b, a := newBreakers(testPolicy(), zap.NewNop()), answerFor("", status)
		if status == handler.Stopped {
			a.stopped = timedOut
		}
		refuse(b, "", jobsToOpen-1)
		b.observe(a, testNow)
		excused, effect := refuse(b, "", 1)
		require.Equal(t, !breaks, excused, "status %d", status)
		require.Nil(t, effect)
	}
}

func TestWithoutTheBreakerOnlyAnUnreachableHandlerHoldsTheQueue(t *testing.T) {
	b := keyedBreakers()
	b.policy.Breaker = false
	excused, effect := refuse(b, "x", 100)
	require.False(t, excused)
	require.Nil(t, effect)
	require.False(t, b.queue.open)

	excused, _ = b.observe(answerFor("x", handler.Unreachable), testNow)
	require.True(t, excused)
	require.True(t, b.queue.open)
}

func TestOneKeysOutageLeavesTheOthersAlone(t *testing.T) {
	b := keyedBreakers()
	refuse(b, "down", jobsToOpen-1)
	b.observe(answerFor("up", handler.Succeeded), testNow)
	excused, effect := refuse(b, "down", 1)
	require.True(t, excused)
	require.Equal(t, queue.SetBreaker{Key: "down", Open: true, Pause: firstProbePause.Milliseconds()}, effect)

	refuse(b, "down", 100)
	excused, effect = refuse(b, "up", 1)
	require.False(t, excused)
	require.Nil(t, effect)
	require.False(t, b.queue.open)
	require.True(t, b.excuses(&job.Job{Key: "down"}, 0, testNow))
	require.False(t, b.excuses(&job.Job{Key: "up"}, 0, testNow))

	_, effect = b.observe(keyProbe("down", handler.Succeeded), testNow)
	require.Equal(t, queue.SetBreaker{Key: "down"}, effect)
	excused, _ = refuse(b, "down", 1)
	require.False(t, excused)
}

func TestAProbeOfAKeyThatAnotherInstanceOpenedIsExcused(t *testing.T) {
	b := keyedBreakers()
	for n := range 2 * keysToOpen {
		a := keyProbe(fmt.Sprint(n), handler.Unavailable)
		a.Result.RetryAfter = 30 * time.Second
		excused, effect := b.observe(a, testNow)
		require.True(t, excused)
		require.Equal(t, queue.SetBreaker{Key: a.Job.Key, Open: true, Pause: 30_000}, effect)
	}
	require.False(t, b.queue.open, "keys that are known to be down say nothing about the others")
}

func TestAKeyThatAnotherInstanceClosedIsClosedHereToo(t *testing.T) {
	for started, closes := range map[time.Duration]bool{-time.Second: false, time.Second: true} {
		b, a := keyedBreakers(), answerFor("x", handler.Succeeded)
		refuse(b, "x", jobsToOpen)
		a.started = testNow.Add(started)
		b.observe(a, testNow.Add(time.Minute))
		excused, _ := refuse(b, "x", 1)
		require.Equal(t, !closes, excused)
	}
}

func TestManyKeysOpenTheQueuesBreakerWithoutTheirRetryAfter(t *testing.T) {
	b := keyedBreakers()
	for n := 1; n <= keysToOpen; n++ {
		a := answerFor(fmt.Sprint(n), handler.Unavailable)
		a.Result.RetryAfter = time.Minute
		excused, _ := b.observe(a, testNow)
		require.Equal(t, n == keysToOpen, excused)
	}
	_, at := b.queue.room(0, testNow)
	require.Equal(t, firstProbePause, at.Sub(testNow))
}
