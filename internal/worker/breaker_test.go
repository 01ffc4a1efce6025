package worker

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func refusalOf(who any) refusal {
	return refusal{who: fmt.Sprint(who), patience: refusalPatience, maxPause: queueProbePause}
}

// refusalsToOpen refuses new jobs until the breaker opens, and returns how many that took.
func refusalsToOpen(b *breaker, now time.Time) int {
	n := 1
	for !b.refused(refusalOf(n), now) && n < 1000 {
		n++
	}
	return n
}

func openBreaker() *breaker {
	b := newBreaker(jobsToOpen)
	refusalsToOpen(b, testNow)
	return b
}

func TestABreakerOpensOnFiveDifferentJobsInARow(t *testing.T) {
	b := newBreaker(jobsToOpen)
	for n := range 100 {
		require.False(t, b.refused(refusalOf(-n%4), testNow))
	}
	require.Nil(t, b.nextProbe())
	b.answered(false, false, testNow)
	require.Equal(t, 5, refusalsToOpen(b, testNow))
	require.Equal(t, []int{0, 1}, []int{*b.nextProbe(), *b.nextProbe()})
}

func TestProbesGoOneAtATimeWithGrowingPauses(t *testing.T) {
	b, now := openBreaker(), testNow
	for _, ms := range []time.Duration{100, 200, 400, 800, 1600, 2000, 2000} {
		b.refused(refusalOf("a request from before"), now)
		room, at := b.room(0, now)
		require.Zero(t, room)
		require.Equal(t, ms*time.Millisecond, at.Sub(now))

		now = at
		room, _ = b.room(0, now)
		require.Equal(t, 1, room)
		b.probeStarted(now)
		room, _ = b.room(1, now)
		require.Zero(t, room)
		probe := refusalOf("probe")
		probe.probe = true
		require.True(t, b.refused(probe, now))
	}
}

func TestRetryAfterPausesProbesForAtMostAMinute(t *testing.T) {
	for asked, pause := range map[time.Duration]time.Duration{time.Millisecond: firstProbePause, 30 * time.Second: 30 * time.Second, time.Hour: time.Minute} {
		b, r := openBreaker(), refusalOf("x")
		r.retryAfter = asked
		b.refused(r, testNow)
		_, at := b.room(0, testNow)
		require.Equal(t, pause, at.Sub(testNow))
	}
}

func TestOnlyAProbeClosesABreakerWhichThenRampsUp(t *testing.T) {
	b, now := openBreaker(), testNow
	b.answered(false, true, now)
	require.True(t, b.open)
	b.answered(true, true, now)
	for _, want := range []int{2, 4, 8, 16} {
		room, at := b.room(1, now)
		require.Equal(t, want-1, room)
		require.Equal(t, rampStep, at.Sub(now))
		now = at
	}
	room, at := b.room(1, testNow.Add(4*time.Second))
	require.Equal(t, math.MaxInt, room)
	require.Equal(t, never, at)
}

func TestAProbeThatIsAtWorkForLongClosesTheBreaker(t *testing.T) {
	b := openBreaker()
	b.probeStarted(testNow)
	_, at := b.room(1, testNow)
	require.Equal(t, refusalPatience, at.Sub(testNow))
	room, _ := b.room(1, at)
	require.False(t, b.open)
	require.Equal(t, 1, room)
}

func TestAnOutageExcusesTheRefusalsFromJustBeforeItToItsEnd(t *testing.T) {
	require.False(t, newBreaker(jobsToOpen).excuses(testNow))
	b, end := openBreaker(), testNow.Add(time.Minute)
	require.True(t, b.excuses(end))
	b.answered(true, true, end)
	for offset, want := range map[time.Duration]bool{-outageGrace - 1: false, -outageGrace: true, time.Minute - 1: true, time.Minute: false} {
		require.Equal(t, want, b.excuses(testNow.Add(offset)), offset)
	}
}

func TestFalseAlarmsMakeABreakerSlowerToOpenUntilTheyAreForgotten(t *testing.T) {
	for name, forget := range map[string]func(*breaker) time.Time{
		"a refused job succeeds": func(b *breaker) time.Time { b.answered(false, true, testNow); return testNow },
		"time passes":            func(*breaker) time.Time { return testNow.Add(falseAlarmMemory + 1) },
	} {
		b := newBreaker(jobsToOpen)
		for _, want := range []int{5, 5, 5, 5, 10, 20, 40, 80, 80, 80} {
			require.Equal(t, want, refusalsToOpen(b, testNow))
			b.answered(true, false, testNow)
		}
		require.False(t, b.excuses(testNow.Add(-1)))
		require.Len(t, b.outages, keptOutages)
		require.Equal(t, 5, refusalsToOpen(b, forget(b)), name)
	}
}
