package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/web/auth"
)

func TestTokensAreReadAndKeptFromHandlers(t *testing.T) {
	const text = `tokens: [{name: web, token: "${WEB}", can: [enqueue, read], queues: [a, b]}]`
	c := load(t, text, "WEB=0123456789abcdef\n", "OTHER=1")
	assert.Equal(t, []auth.ScopedToken{
		{Name: "web", Secret: "0123456789abcdef", Can: []auth.Ability{auth.Enqueue, auth.Read}, Queues: []string{"a", "b"}},
	}, c.Tokens)
	assert.Equal(t, []string{"OTHER=1"}, c.ChildEnv(Queue{}))

	c, err := Load(Options{Path: write(t, text+"\nlisten_tls: {cert: absent, key: absent}"), SkipHandlers: true})
	require.NoError(t, err, "a command that serves nothing needs neither the variable nor the files")
	assert.True(t, c.ListenTLS.On)
}

func TestMistakesInTokensAndListenTLSAreNamed(t *testing.T) {
	const good = "name: a, token: hunter2-0123456789"
	for text, says := range map[string]string{
		"tokens: hunter2":                                                  "expected a list",
		"tokens: [hunter2]":                                                "expected names with values",
		"tokens: [{" + good + "}]":                                         "needs name, token and can",
		"tokens: [{" + good + ", can: [write]}]":                           "enqueue, read, work and operate",
		"tokens: [{" + good + ", can: [read], queues: []}]":                "leave the setting out",
		"tokens: [{" + good + ", can: [read], queues: }]":                  "leave the setting out",
		"tokens: [{" + good + `, can: [read], queues: ["*"]}]`:             "not a queue name",
		"tokens: [{name: a, token: hunter2, can: [read]}]":                 "shorter than 16",
		"tokens: [{name: a, token: xxxxxxxxxxxxxxxx, can: [read]}]":        "different characters",
		"tokens: [&a {" + good + ", can: [read]}, {<<: *a, name: b}]":      `the same token as "a"`,
		"tokens: [&a {" + good + ", can: [read]}, *a]":                     "like an earlier token",
		"tokens: [{" + good + ", can: [read]}]\ntoken: hunter2-0123456789": "which may do everything",

		"listen_tls: true": "needs a cert and a key",
		"listen_tls: {cert: absent.pem, key: absent.pem}": "cannot be read",
		"listen_tls: {cert: jobd.yaml}":                   "is not a PEM file",
	} {
		_, err := Load(Options{Path: write(t, text)})
		require.ErrorContains(t, err, says, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
