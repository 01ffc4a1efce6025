package redistest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

func TestSentinelReplacesAKilledPrimaryAndFailsBack(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t)
	first := s.Primary()
	require.NoError(t, first.Client.Set(t.Context(), "k", "v", 0).Err())
	require.Eventually(t, func() bool { return s.Servers[1].Client.Get(t.Context(), "k").Val() == "v" }, patience, poll)

	first.Kill()
	require.Eventually(t, func() bool { return s.Client.Incr(t.Context(), "n").Err() == nil }, patience, poll)
	require.NotSame(t, first, s.Primary())

	first.Restart()
	s.Failover()
	require.Same(t, first, s.Primary())
	require.EqualValues(t, 2, first.Client.Exists(t.Context(), "k", "n").Val())
}

func TestClusterKeepsAKeyThroughFailoverAndMigration(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 1)
	require.NoError(t, c.Client.Set(t.Context(), "k", "v", 0).Err())
	for _, move := range []func(string){c.Failover, c.MigrateSlot} {
		before := c.PrimaryFor("k")
		move("k")
		require.Eventually(t, func() bool { return c.PrimaryFor("k") != before }, patience, poll)
		require.Equal(t, "v", c.PrimaryFor("k").Client.Get(t.Context(), "k").Val())
	}
}
