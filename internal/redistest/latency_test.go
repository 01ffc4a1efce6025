package redistest_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

func TestDelayCostsAPipelineOneRoundTrip(t *testing.T) {
	proxied(t, func(t *testing.T, _ *redis.Client, p *redistest.Proxy, client *redis.Client) {
		const roundTrip, commands = 200 * time.Millisecond, 5000
		p.Delay(roundTrip)
		pipe, start := client.Pipeline(), time.Now()
		for range commands { // one round trip each would outlast the client's patience
			pipe.Incr(t.Context(), "n")
		}
		replies, err := pipe.Exec(t.Context())
		require.NoError(t, err)
		require.GreaterOrEqual(t, time.Since(start), roundTrip)
		require.EqualValues(t, commands, replies[commands-1].(*redis.IntCmd).Val())
	})
}
