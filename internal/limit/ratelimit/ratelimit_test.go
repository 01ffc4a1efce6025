package ratelimit_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/limit/ratelimit"
	"jobd/internal/redistest"
)

func TestParseRate(t *testing.T) {
	for text, want := range map[string]string{"60/1m": "60/1m", "5 / minute": "5/1m", "2/s": "2/1s", "9/1.5": "9/1.5s"} {
		rate, err := ratelimit.ParseRate(text)
		require.NoError(t, err)
		require.Equal(t, want, rate.String())
	}
	for _, text := range []string{"", "60", "60/", "0/1s", "-1/1s", "1/0s", "1.5/1s", "1/1y"} {
		_, err := ratelimit.ParseRate(text)
		require.Error(t, err, text)
	}
}

func TestTheWindowSlidesOverEveryonesAdmissions(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t).Client
	l := ratelimit.New(client, "", "x", ratelimit.Rate{Limit: 3, Window: time.Hour})
	take := func(tokens ...string) ratelimit.Decision {
		d, err := l.Take(ctx, tokens...)
		require.NoError(t, err)
		return d
	}
	now := float64(client.Time(ctx).Val().Unix())
	client.ZAdd(ctx, "ratelimit:x", redis.Z{Score: now - 3601, Member: "old"}, redis.Z{Score: now - 3000, Member: "another program's"})
	require.Equal(t, ratelimit.Decision{Remaining: 2}, take())
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	for range 2 {
		d := take("a", "b", "c")
		require.Equal(t, 2, d.Admitted)
		require.InDelta(t, 600, d.RetryAfter.Seconds(), 60)
	}
	require.Equal(t, []string{"another program's", "a", "b"}, client.ZRange(ctx, "ratelimit:x", 0, -1).Val())
	require.Positive(t, client.TTL(ctx, "ratelimit:x").Val())
	require.NoError(t, l.Refund(ctx, "b"))
	require.Equal(t, 1, take("c").Admitted)
	require.NoError(t, l.Reset(ctx))
	require.Equal(t, 3, take().Remaining)
}

func TestAdmissionsFromBeforeAStepBackLastOneWindow(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	l := ratelimit.New(server.Client, "", "x", ratelimit.Rate{Limit: 2, Window: time.Minute})
	take := func(ahead time.Duration, tokens ...string) ratelimit.Decision {
		clock.Set(ahead)
		d, err := l.Take(t.Context(), tokens...)
		require.NoError(t, err)
		return d
	}
	take(2*time.Hour, "during the step")
	d := take(0, "a", "b")
	require.Equal(t, 1, d.Admitted)
	require.InDelta(t, 60, d.RetryAfter.Seconds(), 1)
	require.Equal(t, 2, take(61*time.Second, "b", "c").Admitted)
}

func TestALargeWindowForgetsInBatches(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client
	old := make([]redis.Z, 7000)
	for i := range old {
		old[i] = redis.Z{Score: 1, Member: i}
	}
	require.NoError(t, client.ZAdd(t.Context(), "ratelimit:x", old...).Err())
	d, err := ratelimit.New(client, "", "x", ratelimit.Rate{Limit: 7000, Window: time.Hour}).Take(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, ratelimit.Decision{Admitted: 1, Remaining: 6999}, d)
	require.EqualValues(t, 2001, client.ZCard(t.Context(), "ratelimit:x").Val())
}
