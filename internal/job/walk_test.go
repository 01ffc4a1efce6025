package job

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueuesAtAnyDepth(t *testing.T) {
	const entry = `{"payload":{"queue":"data"},"children":[{"queue":"a","then":[{"children":[{"queue":"b"}]}]}],"then":{"then":{"queue":"c","id":1,"signal":"go"}}}`
	j, err := Parse([]byte(entry))
	require.NoError(t, err)
	queues, err := queuesMet(func(visit jobVisitor) error { return j.Walk("q", visit) })
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c", "q"}, queues)

	for list, want := range map[string][]string{entry: queues, `[{"queue":"z"}, ` + entry + "]": append(queues, "z"), `{"queue":"z","then":{}}`: {"z"}, "[]": nil, "null": nil} {
		got, err := queuesMet(func(visit jobVisitor) error { return WalkList([]byte(list), "q", visit) })
		require.NoError(t, err)
		assert.Equal(t, want, got, list)
	}
	for _, list := range []string{"", "[1]", `[{"children":[{"queue":1.5e}]}]`, `[{"children":[{"queue":"a:b"}]}]`} {
		_, err := queuesMet(func(visit jobVisitor) error { return WalkList([]byte(list), "q", visit) })
		require.Error(t, err, list)
	}
}

type jobVisitor = func(*Job, string) error

// queuesMet lists in order the queues that a walk comes to.
func queuesMet(walk func(jobVisitor) error) ([]string, error) {
	seen := map[string]bool{}
	err := walk(func(_ *Job, queue string) error {
		seen[queue] = true
		return nil
	})
	return slices.Sorted(maps.Keys(seen)), err
}
