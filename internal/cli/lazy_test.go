package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/lazyregexp"
	"jobd/internal/redistest"
	"jobd/internal/store/script"
)

// Scripts are read at their first use, and this package imports all that have any.
func TestRedisCompilesEveryScript(t *testing.T) {
	client := redistest.Start(t).Client
	require.NotEmpty(t, script.All())
	for _, s := range script.All() {
		hash, err := client.ScriptLoad(t.Context(), s.Source()).Result()
		require.NoError(t, err, s.Name())
		require.Equal(t, hash, s.Hash(), s.Name())
	}
}

func TestEveryRegularExpressionCompiles(t *testing.T) {
	require.NotEmpty(t, lazyregexp.All())
	for _, compile := range lazyregexp.All() {
		require.NotPanics(t, func() { compile() })
	}
}
