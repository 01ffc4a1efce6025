package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokenAndPublicURL(t *testing.T) {
	c, err := Load(Options{Environ: []string{"JOBD_TOKEN=0123456789abcdef\n", "JOBD_PUBLIC_URL=https://example.com/jobd/"}})
	require.NoError(t, err)
	assert.Equal(t, "0123456789abcdef", c.Token)
	assert.Equal(t, "https://example.com/jobd", c.PublicURL)
	assert.Empty(t, c.ChildEnv(Queue{}))
	next := *c
	next.Token += "0"
	assert.Equal(t, []string{"token"}, c.NeedRestart(&next))

	for pair, says := range map[string]string{
		"JOBD_TOKEN=hunter2":                            "shorter than 16",
		"JOBD_TOKEN=hunter2 hunter2 hunter2":            "a space",
		"JOBD_PUBLIC_URL=example.com/jobd":              "not an http",
		"JOBD_PUBLIC_URL=https://example.com/?a":        "a query",
		"JOBD_PUBLIC_URL=https://a:hunter2@example.com": "a password",
	} {
		_, err := Load(Options{Environ: []string{pair}})
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
