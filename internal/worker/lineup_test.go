package worker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func linedUp(groups ...int) (l *lineup, attempts []*attempt) {
	l = &lineup{}
	for _, group := range groups {
		a := &attempt{}
		a.Job = &job.Job{Bookkeeping: job.Bookkeeping{Workers: job.Suspicion{Crashes: 1, Group: group}}}
		l.add(a, testNow)
		attempts = append(attempts, a)
	}
	return l, attempts
}

func TestALineupRunsGroupByGroup(t *testing.T) {
	l, all := linedUp(1, 4, 2, 4, 4, 1, 4, 4, 4, 4)
	require.Empty(t, l.next(0, 0, testNow))
	for _, size := range []int{1, 2, 2, 1, 3, 1} {
		group := l.next(0, 3, testNow)
		require.Equal(t, all[:size], group)
		require.True(t, l.active(testNow))
		require.Empty(t, l.next(size, 3, testNow))
		for _, a := range group {
			l.leave(a)
		}
		all = all[size:]
	}
	require.False(t, l.active(testNow))
	require.Equal(t, never, l.wakeAt(testNow))
}

func TestALongJobHoldsUpALineupOnlyForItsWatch(t *testing.T) {
	l, all := linedUp(1, 1, 1)
	require.Empty(t, l.next(1, 9, testNow), "a job from before still runs")
	now := l.wakeAt(testNow)
	require.Equal(t, testNow.Add(firstWatch), now)
	require.Equal(t, all[:1], l.next(1, 9, now))

	now = l.wakeAt(now)
	require.Equal(t, all[1:2], l.next(2, 9, now))
	l.leave(all[0])
	require.Empty(t, l.next(2, 9, now), "the end of an earlier group's job changes nothing")
	l.leave(all[1])
	require.Equal(t, all[2:], l.next(1, 9, now))
	require.False(t, l.active(now.Add(firstWatch)))
}
