package lock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/limit/lock"
	"jobd/internal/redistest"
)

func TestOnlyTheOwnerExtendsOrReleases(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t).Client
	a, b := lock.New(client, "p:", "x", "a", time.Minute), lock.New(client, "p:", "x", "b", time.Minute)
	is := func(ok bool, err error) bool {
		require.NoError(t, err)
		return ok
	}
	require.False(t, is(a.Extend(ctx)))
	require.True(t, is(a.Acquire(ctx)))
	require.True(t, is(a.Acquire(ctx)), "a repeat")
	require.False(t, is(b.Acquire(ctx)))
	require.False(t, is(b.Extend(ctx)))
	require.NoError(t, b.Release(ctx))
	require.Equal(t, "a", client.Get(ctx, "p:lock:x").Val())

	require.NoError(t, a.Release(ctx))
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())
	require.True(t, is(b.Acquire(ctx)), "on a full Redis")
}

func TestKeepGivesUpWhenRedisIsAway(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	l := lock.New(server.Client, "", "x", "a", 300*time.Millisecond)
	won, err := l.Acquire(t.Context())
	require.NoError(t, err)
	require.True(t, won)
	server.Kill()
	require.False(t, l.Keep(t.Context(), 100*time.Millisecond))
}
