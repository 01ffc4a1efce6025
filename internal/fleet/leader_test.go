package fleet

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// This is the lock of a leader that died while Redis's clock was two hours ahead.
func TestALockThatOutlastsAnyLeaseIsTakenOver(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	target, err := redisconn.Parse(server.URL)
	require.NoError(t, err)
	db := store.Open(target, "")
	defer db.Close()
	ctx, elected := context.WithTimeout(t.Context(), 30*time.Second)
	require.NoError(t, server.Client.Set(ctx, "lock:"+lockName, "dead", 2*time.Hour).Err())

	(&Election{Store: db, TTL: 200 * time.Millisecond, Log: zap.NewNop()}).Run(ctx, "next", func(context.Context) { elected() })
	require.ErrorIs(t, ctx.Err(), context.Canceled)
}
