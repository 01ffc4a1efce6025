package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBatchSettings(t *testing.T) {
	t.Parallel()
	q := load(t, `queues: {q: {command: x, batch: {size: 100}}}`).Queues["q"]
	assert.Equal(t, Batch{Size: 100, Wait: 50 * time.Millisecond}, q.Batch)
	assert.Equal(t, 1000, q.Slots())
	assert.Zero(t, load(t, `queues: {q: {command: x, batch: {size: 2, wait: 0s}}}`).Queues["q"].Batch.Wait)

	for settings, want := range map[string]string{
		`command: x, batch: 100`:                          "write it like {size: 100, wait: 50ms}",
		`command: x, batch: {wait: 1s}`:                   "has no size",
		`command: x, batch: {size: 2000}`:                 "set concurrency to 5 or less",
		`command: x, batch: {size: 2}, envelope: false`:   "remove envelope",
		`process: x, batch: {size: 2}`:                    "does not apply to a process",
		`url: "http://h", batch: {size: 2, linger: 50ms}`: "unknown setting",
	} {
		path := filepath.Join(t.TempDir(), "jobd.yaml")
		require.NoError(t, os.WriteFile(path, []byte("queues: {q: {"+settings+"}}"), 0o600))
		_, err := Load(Options{Path: path})
		assert.ErrorContains(t, err, want, settings)
	}
}
