package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/fleet"
	"jobd/internal/queue/queuetest"
)

type fixture struct{ queuetest.Fixture }

func TestALeaseIsItsOwnersUntilRevoked(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		beat := func(seconds float64, joining bool) bool {
			alive, err := fleet.Heartbeat(f.Context(), f.Store, "a", fleet.About{LeaseSeconds: seconds, Queues: []string{"work"}}, joining)
			require.NoError(f, err)
			return alive
		}
		revoke := func() bool {
			revoked, err := fleet.Revoke(f.Context(), f.Store, "a")
			require.NoError(f, err)
			return revoked
		}
		require.False(f, beat(60, false), "never joined")
		require.True(f, beat(0, true))
		require.True(f, beat(60, false), "lapsed, but nobody had noticed")
		require.False(f, revoke())
		require.True(f, beat(0, false))
		require.True(f, revoke())
		require.False(f, beat(60, true))

		instances, err := fleet.Instances(f.Context(), f.Store)
		require.NoError(f, err)
		require.True(f, instances[0].Revoked)
		require.Equal(f, []string{"work"}, instances[0].Queues)
	})
}
