package redistest_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

// proxied runs test under both protocols, with a client that never sends twice.
func proxied(t *testing.T, test func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client)) {
	t.Parallel()
	for name, protocol := range map[string]int{"RESP2": 2, "RESP3": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			p := redistest.NewProxy(t, s.Addr)
			client := redis.NewClient(&redis.Options{Addr: p.Addr, Protocol: protocol, MaxRetries: -1, ReadTimeout: patience})
			defer client.Close()
			require.NoError(t, client.Ping(t.Context()).Err())
			test(t, s.Client, p, client)
		})
	}
}

func named(names ...string) func([]string) bool {
	return func(args []string) bool { return slices.Contains(names, args[0]) }
}

func TestProxyPassesAndCountsTraffic(t *testing.T) {
	proxied(t, func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client) {
		ctx, before, value := t.Context(), p.Commands(), strings.Repeat("*2\r\n\xff", 100_000)
		require.NoError(t, client.HSet(ctx, "h", "big", value, "empty", "").Err())
		require.Equal(t, map[string]string{"big": value, "empty": ""}, client.HGetAll(ctx, "h").Val())
		require.Equal(t, before+2, p.Commands())

		sub := client.Subscribe(ctx, "news")
		defer sub.Close()
		_, err := sub.Receive(ctx)
		require.NoError(t, err)
		require.NoError(t, direct.Publish(ctx, "news", "hello").Err())
		message, err := sub.ReceiveMessage(ctx)
		require.NoError(t, err)
		require.Equal(t, "hello", message.Payload)
	})
}

func TestCutAndRestore(t *testing.T) {
	proxied(t, func(t *testing.T, _ *redis.Client, p *redistest.Proxy, client *redis.Client) {
		p.Cut()
		require.True(t, refuses(p.Addr))
		require.Error(t, client.Ping(t.Context()).Err())
		p.Restore()
		require.Eventually(t, func() bool { return client.Ping(t.Context()).Err() == nil }, patience, poll)
	})
}

func TestBlackholeDeliversNothing(t *testing.T) {
	proxied(t, func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client) {
		ctx, before := t.Context(), p.Commands()
		p.Blackhole()
		require.ErrorIs(t, client.WithTimeout(300*time.Millisecond).Incr(ctx, "n").Err(), os.ErrDeadlineExceeded)
		require.Eventually(t, func() bool { return p.Commands() > before }, patience, poll)
		p.Restore()
		require.Eventually(t, func() bool { return client.Ping(ctx).Err() == nil }, patience, poll)
		require.Zero(t, direct.Exists(ctx, "n").Val())
	})
}

func TestDropReplySkipsNilAndNoscriptAndFiresOnce(t *testing.T) {
	proxied(t, func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client) {
		ctx, pop := t.Context(), redis.NewScript(`return redis.call("RPOP", KEYS[1])`)
		fired := p.DropReply(named("evalsha", "eval"))
		require.ErrorIs(t, pop.Run(ctx, client, []string{"q"}).Err(), redis.Nil)

		require.NoError(t, direct.LPush(ctx, "q", "first", "second").Err())
		require.Error(t, pop.Run(ctx, client, []string{"q"}).Err())
		<-fired
		require.Equal(t, "second", pop.Run(ctx, client, []string{"q"}).Val())
	})
}

func TestDropReplyCatchesABlockedCommand(t *testing.T) {
	proxied(t, func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client) {
		ctx, result := t.Context(), make(chan error, 1)
		go func() { result <- client.BLMove(ctx, "q", "taken", "RIGHT", "LEFT", patience).Err() }()
		require.Eventually(t, func() bool {
			return strings.Contains(direct.Info(ctx, "clients").Val(), "blocked_clients:1")
		}, patience, poll)
		fired := p.DropReply(named("blmove"))
		require.NoError(t, direct.LPush(ctx, "q", "job").Err())
		require.Error(t, <-result)
		<-fired
		require.Equal(t, []string{"job"}, direct.LRange(ctx, "taken", 0, -1).Val())
	})
}

func TestHoldDeliversALateDuplicate(t *testing.T) {
	proxied(t, func(t *testing.T, direct *redis.Client, p *redistest.Proxy, client *redis.Client) {
		ctx := t.Context()
		caught, release := p.Hold(named("incr"))
		require.Error(t, client.Incr(ctx, "n").Err())
		<-caught
		require.EqualValues(t, 1, client.Incr(ctx, "n").Val())
		p.Cut()
		release()
		require.Equal(t, "2", direct.Get(ctx, "n").Val())
	})
}
