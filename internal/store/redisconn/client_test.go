package redisconn

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/redistest"
)

func connect(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	target, err := Parse(url)
	require.NoError(t, err)
	client := target.Client()
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestSocketWithPasswordAndDatabase(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "r") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "r.sock")
	server := redistest.Start(t, "--unixsocket", path, "--requirepass", "p/w")

	require.NoError(t, connect(t, "unix://:p%2Fw@"+path+"?db=2").Set(t.Context(), "k", "v", 0).Err())
	assert.Equal(t, "v", connect(t, "valkey://:p%2Fw@"+server.Addr+"/2").Get(t.Context(), "k").Val())
	assert.Zero(t, server.Client.DBSize(t.Context()).Val())
}

func TestNoWriteIsSentAgainAfterALostReply(t *testing.T) {
	t.Parallel()
	redistest.ProxiedDeployments(t, func(t *testing.T, proxy *redistest.Proxy) {
		ctx, client := t.Context(), connect(t, proxy.URL)
		require.NoError(t, client.Ping(ctx).Err())
		writes := map[string]func(key string) error{
			"command": func(key string) error { return client.LPush(ctx, key, "job").Err() },
			"script": func(key string) error {
				return client.Eval(ctx, "return redis.call('LPUSH', KEYS[1], 'job')", []string{key}).Err()
			},
			"pipeline": func(key string) error {
				_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error { return p.LPush(ctx, key, "job").Err() })
				return err
			},
		}
		for kind, write := range writes {
			key := rand.Text()
			proxy.DropReply(func(args []string) bool { return slices.Contains(args, key) })
			assert.Error(t, write(key), kind)
			assert.EqualValues(t, 1, client.LLen(ctx, key).Val(), kind)
		}
	})
}

// Not parallel: go-redis has one logger for the process.
func TestUnreachableIsDialledOnceAndLoggedQuietly(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	SetLogger(zap.New(core))
	defer SetLogger(zap.NewNop())
	addr := fmt.Sprintf("127.0.0.1:%d", redistest.FreePort(t))

	require.ErrorIs(t, connect(t, "redis://"+addr).Ping(t.Context()).Err(), syscall.ECONNREFUSED)
	require.Equal(t, 1, logs.Len())
	assert.Equal(t, zap.DebugLevel, logs.All()[0].Level)
	assert.Contains(t, logs.All()[0].ContextMap()["detail"], "1 attempt")

	for _, url := range []string{"redis+cluster://" + addr, "redis+sentinel://" + addr + "?master_name=m"} {
		assert.ErrorContains(t, connect(t, url).Get(t.Context(), "k").Err(), "connection refused")
	}
}

func TestASerialClientDialsAgainAtOnce(t *testing.T) {
	t.Parallel()
	proxy := redistest.NewProxy(t, redistest.Start(t).Addr)
	target, err := Parse(proxy.URL)
	require.NoError(t, err)
	client := target.Serial()
	defer client.Close()
	proxy.Cut()
	for range 50 {
		require.Error(t, client.Ping(t.Context()).Err())
	}
	proxy.Restore()
	require.NoError(t, client.Ping(t.Context()).Err())
}
