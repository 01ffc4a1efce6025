package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/fleet"
	"jobd/internal/queue/queuetest"
)

func TestAQueueIsRememberedWhileItHasJobs(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		servedAfterRetire := func() []string {
			require.NoError(f, f.Q.Retire(f.Context()))
			served, err := fleet.Served(f.Context(), f.Store)
			require.NoError(f, err)
			return served
		}
		require.NoError(f, f.Q.Remember(f.Context()))
		f.LPush("{}")
		require.Equal(f, []string{"work"}, servedAfterRetire())
		f.Store.Client().Del(f.Context(), f.Q.Key())
		require.Empty(f, servedAfterRetire())
	})
}
