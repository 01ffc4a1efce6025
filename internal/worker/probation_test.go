package worker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func suspicion(group int) job.Suspicion { return job.Suspicion{Crashes: suspectAfter, Group: group} }

func TestACohortIsNoLargerThanAnyMembersGroup(t *testing.T) {
	var p probation
	c := p.enter("a", suspicion(8), testNow)
	require.False(t, c.trial)
	require.Nil(t, p.enter("a", suspicion(1), testNow))
	require.Same(t, c, p.enter("a", suspicion(2), testNow))
	require.Nil(t, p.enter("a", suspicion(8), testNow))
	require.NotNil(t, p.enter("b", suspicion(8), testNow), "another queue has its own")
	p.leave(c)
	require.Same(t, c, p.enter("a", suspicion(8), testNow))
}

func TestATrialKeepsTheSuspectsOfAllQueuesWaitingForAWhile(t *testing.T) {
	var p probation
	first := p.enter("a", suspicion(1), testNow)
	require.True(t, first.trial)
	require.Nil(t, p.enter("b", suspicion(8), testNow))

	later := testNow.Add(firstWatch)
	second := p.enter("b", suspicion(1), later)
	require.False(t, second.trial, "the first suspect still runs")
	p.leave(first)
	p.leave(second)
	require.True(t, p.enter("b", suspicion(1), later).trial)
}

func TestAJobThatCrashedOftenWaitsForATrialAndIsWatchedLonger(t *testing.T) {
	var p probation
	often := job.Suspicion{Crashes: suspectAfter + 2, Group: 1}
	other := p.enter("a", suspicion(4), testNow)
	require.Nil(t, p.enter("b", often, testNow))
	p.leave(other)
	c := p.enter("b", often, testNow)
	require.True(t, c.trial)
	require.Equal(t, testNow.Add(16*firstWatch), c.until)
	require.Positive(t, watchTime(1_000_000))
}
