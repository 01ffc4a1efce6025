package store_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

type fixture struct{ queuetest.Fixture }

func TestANewerLayoutIsRefused(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.Store.Client().Incr(f.Context(), store.VersionKey(f.Store.Prefix()))
		require.ErrorIs(f, f.Store.Adopt(f.Context()), store.ErrNewerLayout)
	})
}

func TestNoUseOfConnectionsStarvesAnother(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := fixture{queuetest.Connect(t, server.URL)}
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

	occupy(f.Store.ForRequests().Client(), store.RequestConnections)
	require.NoError(t, f.Q.Enqueue(ctx, &job.Job{}))
	occupy(f.Store.Client(), store.WorkConnections)
	_, err := fleet.Heartbeat(ctx, f.Store, "a", fleet.About{LeaseSeconds: 10}, true)
	require.NoError(t, err)
	require.Less(t, strings.Count(server.Client.ClientList(ctx).Val(), "\n"), 14)
}
