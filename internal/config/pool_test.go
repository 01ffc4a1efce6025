package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loadPools(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "jobd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(Options{Path: path})
}

func TestAQueueTakesItsHandlerFromItsPoolWhereverThatIsWritten(t *testing.T) {
	t.Parallel()
	c, err := loadPools(t, "queues: {a: {pool: app, weight: 10, timeout: 1s}, b: {pool: app, concurrency: 15}}\npools: {app: {process: [w], env: {A: b}, concurrency: 20}}")
	require.NoError(t, err)
	a, b := c.Queues["a"], c.Queues["b"]
	assert.Equal(t, []any{"app", 10, 20, []string{"w"}, "b"}, []any{a.Pool, a.Weight, a.Concurrency, a.Process, a.Env["A"]})
	assert.Equal(t, []any{1, 15, defaultQueue.Timeout}, []any{b.Weight, b.Concurrency, b.Timeout})
	assert.Equal(t, []string{"a", "b"}, c.QueuesOf("app"))
}

func TestAMistakeAboutAPoolIsNamed(t *testing.T) {
	t.Parallel()
	const pool = "pools: {app: {process: [w]}}\n"
	for text, want := range map[string]string{
		pool + "queues: {a: {pool: ap}}":                           `did you mean "app"?`,
		pool + "queues: {a: {pool: app, env: {A: b}}}":             "move it to the pool app",
		pool + "queues: {a: {pool: app, command: x}}":              "does not apply to a queue in a pool",
		pool + "queues: {a: {pool: app, concurrency: 11}}":         "more than the 10 of the pool app",
		pool + "queues: {a: {pool: app, weight: 0}}":               "from 1 to 1000",
		pool + "queues: {a: {command: x}}":                         "has no queue",
		pool + "queues: {a: {pool: app}, app: {command: x}}":       "the name of a queue that is not in it",
		"queues: {a: {command: x, weight: 2}}":                     "only to a queue in a pool",
		"pools: {app: {process: [w], timeout: 1s}}":                "move it to each queue",
		"pools: {app: {concurrency: 2}}\nqueues: {a: {pool: app}}": "has no handler",
	} {
		_, err := loadPools(t, text)
		assert.ErrorContains(t, err, want, text)
	}
}
