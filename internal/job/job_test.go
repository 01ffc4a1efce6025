package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnchorFixesRelativeTimes(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{"delay":10,"expires_in":20}`:                    `{"run_at":1010,"expires_at":1020,"enqueued_at":1000,"jobd":{"delayed":true}}`,
		`{"delay":10,"enqueued_at":500}`:                  `{"run_at":510,"enqueued_at":500,"jobd":{"delayed":true}}`,
		`{"delay":10,"run_at":2000}`:                      `{"run_at":2000,"enqueued_at":1000}`,
		`{"expires_in":20,"expires_at":1005,"timeout":0}`: `{"expires_at":1005,"enqueued_at":1000}`,
	} {
		j, err := Parse([]byte(entry))
		require.NoError(t, err)
		j.Anchor(time.Unix(1000, 0))
		assert.Equal(t, want, string(j.Encode()))
	}
}
