package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueuesAtAnyDepth(t *testing.T) {
	const entry = `{"payload":{"queue":"data"},"children":[{"queue":"a","then":[{"children":[{"queue":"b"}]}]}],"then":{"then":{"queue":"c","id":1,"signal":"go"}}}`
	j, err := Parse([]byte(entry))
	require.NoError(t, err)
	queues, err := j.Queues("q")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c", "q"}, queues)

	for list, want := range map[string][]string{entry: queues, `[{"queue":"z"}, ` + entry + "]": append(queues, "z"), `{"queue":"z","then":{}}`: {"z"}, "[]": nil, "null": nil} {
		got, err := ListQueues([]byte(list), "q")
		require.NoError(t, err)
		assert.Equal(t, want, got, list)
	}
	for _, list := range []string{"", "[1]", `[{"children":[{"queue":1.5e}]}]`, `[{"children":[{"queue":"a:b"}]}]`} {
		_, err := ListQueues([]byte(list), "q")
		require.Error(t, err, list)
	}
}
