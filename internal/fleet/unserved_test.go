package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/fleet"
	"jobd/internal/queue/queuetest"
)

func TestTheListOfUnservedQueuesKeepsItsFirstNames(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		_, err := fleet.Heartbeat(f.Context(), f.Store, "a", fleet.About{LeaseSeconds: 600, Queues: []string{"served"}}, true)
		require.NoError(f, err)
		require.False(f, fleet.NoteSent(f.Context(), f.Store, "served"))

		var sent []string
		for i := range 3 * fleet.MaxUnserved {
			sent = append(sent, fmt.Sprint("made-up-", i))
			require.True(f, fleet.NoteSent(f.Context(), f.Store, sent[i]))
		}
		listed, err := f.Store.Client().ZRange(f.Context(), f.Store.UnservedKey(), 0, -1).Result()
		require.NoError(f, err)
		require.ElementsMatch(f, sent[:fleet.MaxUnserved], listed)
	})
}

func TestAQueueThatIsSentJobsOftenIsListedAgainAfterASweep(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		listed := func() bool {
			names, err := fleet.Unserved(f.Context(), f.Store)
			return err == nil && len(names) == 1
		}
		require.True(f, fleet.NoteSentOften(f.Context(), f.Store, "work"))
		require.True(f, listed())
		require.NoError(f, fleet.UnlistUnserved(f.Context(), f.Store, "work"))
		require.True(f, fleet.NoteSentOften(f.Context(), f.Store, "work"))
		require.Eventually(f, listed, 30*time.Second, 20*time.Millisecond)
	})
}
