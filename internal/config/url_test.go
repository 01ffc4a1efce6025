package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/internal/tlsfiles"
)

func TestListOfSecrets(t *testing.T) {
	t.Parallel()
	c := load(t, `queues: {web: {url: "http://h", secret: ["${NEW}", old]}}`, "NEW=whsec_YWJj")
	assert.Equal(t, []string{"whsec_YWJj", "old"}, c.Queues["web"].Secrets)
	assert.Empty(t, c.ChildEnv(Queue{}), "a secret's variable is hidden from handlers")
}

func TestURLSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	redistest.WriteCertificates(t, dir)
	loadWith := func(settings string, skipHandlers bool) (*Config, error) {
		path := filepath.Join(dir, "jobd.yaml")
		require.NoError(t, os.WriteFile(path, []byte("queues: {q: {"+settings+"}}"), 0o600))
		return Load(Options{Path: path, SkipHandlers: skipHandlers})
	}

	c, err := loadWith(`url: "https://h", tls: {ca: ca.crt, cert: client.crt, key: client.key}`, false)
	require.NoError(t, err)
	assert.Equal(t, tlsfiles.Settings{CA: dir + "/ca.crt", Cert: dir + "/client.crt", Key: dir + "/client.key"}, c.Queues["q"].TLS)
	_, err = loadWith(`url: "${U}", secret: ["${S}"], tls: {ca: "${CA}", cert: nope.crt, key: nope.key}`, true)
	require.NoError(t, err)

	for settings, want := range map[string]string{
		`url: "http://h", tls: {ca: ca.crt}`:                         "q.tls: does not apply to an http:// url",
		`command: x, tls: {ca: ca.crt}`:                              "does not apply to a command",
		`url: "https://h", tls: true`:                                "start the url with https://",
		`url: "https://h", tls: {ca: nope.crt}`:                      `q.tls.ca: "nope.crt" cannot be read`,
		`url: "https://h", tls: {cert: client.crt, key: server.key}`: "give a matching pair",
		`url: "https://h", secret: whsk_hunter`:                      "only with HMAC",
		`url: "https://h", secret: [a, whsec_hunter!]`:               "not base64",
		`url: "https://h", secret: [a, ""]`:                          "has no value",
		`url: "https://h", secret: []`:                               "empty list",
		`command: x, env: {JOBD_REPEAT: 1}`:                          "jobd sets",
	} {
		_, err := loadWith(settings, false)
		require.ErrorContains(t, err, want, settings)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
