package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

func TestAReloadAppliesScopedTokens(t *testing.T) {
	w := newWorld(t)
	const first, second = "the-first-web-token", "the-second-web-token"
	in := w.serve(queueQ("command: [cat]"), "tokens: [{name: web, token: "+first+", can: [enqueue], queues: [q]}]")
	status, answer := in.callAPI(first, "POST /queues/q/jobs?wait=40s", `{"payload":7}`)
	require.Equal(t, 200, status, answer.Raw)
	assert.Equal(t, "7", answer.Get("result").Raw)
	status, _ = in.callAPI(first, "GET /queues/q/jobs", "")
	assert.Equal(t, 403, status)

	in.reload(first+", can: [enqueue]", second+", can: [read]", "reloaded")
	status, _ = in.callAPI(first, "POST /queues/q/jobs", `{}`)
	assert.Equal(t, 401, status)
	status, _ = in.callAPI(second, "GET /queues/q/jobs", "")
	assert.Equal(t, 200, status)
	assert.NotContains(t, in.log(), "-web-token")
}

func TestListenTLSServesEverythingAndRenewsOnReload(t *testing.T) {
	w := newWorld(t)
	// issue writes a certificate from a new authority, and returns a client that trusts only that.
	issue := func() *http.Client {
		redistest.WriteCertificates(t, w.dir)
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM([]byte(w.read("ca.crt"))))
		return &http.Client{
			Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: redistest.ServerName}},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	client := issue()
	w.settings = "listen_tls: {cert: server.crt, key: server.key}"
	in := w.launch(queueQ(byCommand))
	status := func(client *http.Client, path string) int {
		resp, err := client.Get("https://" + in.addr + path)
		if err != nil {
			return 0
		}
		defer resp.Body.Close()
		return resp.StatusCode
	}
	w.until("readiness over TLS", func() bool { return status(client, "/readyz") == 200 })
	for path, want := range map[string]int{"/healthz": 200, "/metrics": 200, "/login": 200, "/api/v1/stats": 401} {
		assert.Equal(t, want, status(client, path), path)
	}
	plain, _ := in.get("/healthz")
	assert.NotEqual(t, 200, plain)
	assert.NotContains(t, in.log(), "handshake")
	assert.Contains(t, w.jobd("dashboard"), "https://127.0.0.1:")
	assert.Contains(t, w.jobd("doctor"), "the certificate in listen_tls is valid until")

	resp, err := client.PostForm("https://"+in.addr+"/login", url.Values{"secret": {w.storedToken()}})
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Len(t, resp.Cookies(), 1)
	assert.True(t, resp.Cookies()[0].Secure)

	renewed := issue()
	in.reload("server.key", "client.key", "not a certificate and its key")
	assert.Equal(t, 200, status(client, "/healthz"))
	in.reload("client.key", "server.key", "reloaded")
	assert.Equal(t, 200, status(renewed, "/healthz"))
	assert.Zero(t, status(client, "/healthz"))
}
