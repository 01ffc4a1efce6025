package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

func TestAHeartbeatTakesEachRequestOnce(t *testing.T) {
	target, err := redisconn.Parse(redistest.Start(t).URL)
	require.NoError(t, err)
	db, about := store.Open(target, ""), About{LeaseSeconds: 600, Queues: []string{"q"}}
	defer db.Close()
	beat := func() []Request {
		_, requests, err := heartbeat(t.Context(), db, "a", about, true)
		require.NoError(t, err)
		return requests
	}
	beat()
	asked := []Request{{"1", "q"}, {"2", "app"}}
	for _, r := range asked {
		require.NoError(t, Ask(t.Context(), db, "a", r))
		require.NoError(t, Ask(t.Context(), db, "absent", r))
	}
	instances, err := Instances(t.Context(), db)
	require.NoError(t, err)
	require.Len(t, instances, 1)
	assert.Equal(t, about, instances[0].About)
	assert.Equal(t, asked, instances[0].Requests)
	assert.Equal(t, asked, beat())
	assert.Empty(t, beat())
}
