package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/internal/store/redisconn"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	redistest.WriteCertificates(t, dir)
	loadWith := func(url, settings string) (*Config, error) {
		path := filepath.Join(dir, "jobd.yaml")
		require.NoError(t, os.WriteFile(path, []byte("redis: redis://replaced\ntls:\n  "+settings), 0o600))
		return Load(Options{Path: path, Overrides: map[string]string{"redis": url}})
	}

	c, err := loadWith("rediss://h", "{ca: ca.crt, cert: client.crt, key: ./client.key, server_name: n}")
	require.NoError(t, err)
	assert.Equal(t, redisconn.TLS{CA: dir + "/ca.crt", Cert: dir + "/client.crt", Key: dir + "/client.key", ServerName: "n"}, c.TLS)

	for _, c := range []struct{ url, settings, want string }{
		{"redis://h", "ca: ca.crt", ":2: tls: the Redis connection is not encrypted"},
		{"embedded", "ca: ca.crt", ":2: tls: does not apply"},
		{"rediss://h?skip_verify=true", "ca: ca.crt", "remove one of the two"},
		{"rediss://h", "true", "start the Redis URL with rediss://"},
		{"rediss://h", "ca: nope.crt", `:3: tls.ca: "nope.crt" cannot be read`},
		{"rediss://h", "ca:", ":3: tls.ca: has no value"},
		{"rediss://h", "ca: ca.key", "not a PEM file with a certificate"},
		{"rediss://h", "cert: client.crt", "give both"},
		{"rediss://h", "{cert: client.crt, key: server.key}", "give a matching pair"},
		{"rediss://h", "key: '-----BEGIN hunter'", ":3: tls.key: holds a file's content"},
		{"rediss://h", "server_name: h:6379", "no scheme or port"},
	} {
		_, err := loadWith(c.url, c.settings)
		require.ErrorContains(t, err, c.want, c.settings)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
