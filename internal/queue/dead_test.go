package queue

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func TestRetryDeadMovesTheChosenWhileTheListChanges(t *testing.T) {
	everywhere(t, func(f fixture) {
		dead := f.q.companion("dead")
		var entries []any
		var even, odd []string
		for i := range 1000 {
			entries = append(entries, fmt.Sprintf(`{"payload":%d}`, i))
			if i%2 == 0 {
				even = append(even, fmt.Sprint(i))
			} else if i != 1 {
				odd = append(odd, fmt.Sprint(i))
			}
		}
		f.store.client.LPush(f.Context(), dead, entries...)

		n, err := f.q.RetryDead(f.Context(), func(entry []byte) bool {
			payload := job.Describe(entry).Job.Payload
			if string(payload) == "998" {
				f.store.client.LPush(f.Context(), dead, `{"payload":2000}`)
				f.store.client.LRem(f.Context(), dead, 1, `{"payload":1}`)
			}
			return payload[len(payload)-1]%2 == 0
		})
		require.NoError(f, err)
		require.Equal(f, 500, n)
		require.Equal(f, even, f.payloads(f.q.key))
		require.Equal(f, append(odd, "2000"), f.payloads(dead))

		var listed []string
		require.NoError(f, f.q.EachDead(f.Context(), func(entry []byte) bool {
			listed = append(listed, string(job.Describe(entry).Job.Payload))
			return len(listed) < 3
		}))
		require.Equal(f, []string{"2000", "999", "997"}, listed)
	})
}
