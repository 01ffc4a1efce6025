package webhook

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
	"jobd/internal/redistest"
	"jobd/internal/tlsfiles"
)

// gate accepts no connection until it is opened.
type gate struct {
	net.Listener
	open chan struct{}
}

func (g gate) Accept() (net.Conn, error) {
	<-g.open
	return g.Listener.Accept()
}

// tlsServer returns a server that has yet to start, and the settings of a client that it trusts.
func tlsServer(t *testing.T, auth tls.ClientAuthType) (*httptest.Server, tlsfiles.Settings) {
	dir := t.TempDir()
	redistest.WriteCertificates(t, dir)
	client := tlsfiles.Settings{CA: dir + "/ca.crt", Cert: dir + "/client.crt", Key: dir + "/client.key", ServerName: redistest.ServerName}
	var trust tls.Config
	require.NoError(t, client.Apply(&trust))
	pair, err := tls.LoadX509KeyPair(dir+"/server.crt", dir+"/server.key")
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: auth, ClientCAs: trust.RootCAs, MinVersion: tls.VersionTLS13}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server, client
}

func TestStopBeforeThereIsAConnection(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeout time.Duration
		answers bool
		want    handler.Status
	}{
		"the timeout is too short": {0, true, handler.Stopped},
		"the host is silent":       {0, false, handler.Unreachable},
		"jobd shuts down":          {time.Hour, false, handler.Unsent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, client := tlsServer(t, tls.NoClientCert)
			server.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the job was sent") })
			g := gate{server.Listener, make(chan struct{})}
			server.Listener = g
			server.StartTLS()
			h, l := open(t, Options{URL: server.URL, TLS: client})
			task := &handler.Task{Job: handlertest.Job("1"), Deadline: time.Now().Add(c.timeout)}
			h.Start([]*handler.Task{task})
			h.Stop(task, handler.Patient)
			if c.answers {
				close(g.open)
			} else {
				defer close(g.open)
			}
			got := l.Next(t).Result
			assert.Equal(t, c.want, got.Status, got.Error)
			assert.False(t, got.Abandoned)
		})
	}
}

func TestShortTimeoutOnAHostThatIsSlowToConnect(t *testing.T) {
	t.Parallel()
	server, client := tlsServer(t, tls.NoClientCert)
	server.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		time.Sleep(300 * time.Millisecond) // the host's delay
		return server.TLS, nil
	}
	server.StartTLS()
	h, l := open(t, Options{URL: server.URL, TLS: client})
	h.connector.grace = 100 * time.Millisecond
	for range 50 {
		task := &handler.Task{Job: handlertest.Job("1"), Deadline: time.Now()}
		h.Start([]*handler.Task{task})
		h.Stop(task, handler.Patient)
		if l.Next(t).Result.Status == handler.Stopped {
			return
		}
	}
	t.Error("the job never timed out")
}

func TestNoProxyWithAPort(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	t.Setenv("NO_PROXY", "a.test:81")
	for host, proxied := range map[string]bool{"a.test:81": false, "a.test:82": true} {
		c, err := newConnector(&url.URL{Scheme: "http", Host: host}, tlsfiles.Settings{})
		require.NoError(t, err)
		proxy, err := c.transport.Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: "a.test"}})
		require.NoError(t, err)
		assert.Equal(t, proxied, proxy != nil, host)
	}
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	server, client := tlsServer(t, tls.RequireAndVerifyClientCert)
	server.StartTLS()
	assert.Equal(t, handler.Succeeded, run(t, Options{URL: server.URL, TLS: client}).Status)
	assert.Contains(t, run(t, Options{URL: server.URL}).Error, "tls.ca")

	_, stranger := tlsServer(t, tls.NoClientCert)
	for _, pair := range []tlsfiles.Settings{{}, stranger} {
		client.Cert, client.Key = pair.Cert, pair.Key
		h, l := open(t, Options{URL: server.URL, TLS: client})
		// A long request fails as it is written, before the server's alert is read.
		for _, payload := range []string{"1", strings.Repeat("1", 8<<20)} {
			for _, wasAccepted := range []bool{false, true} {
				h.connector.accepted.Store(wasAccepted)
				got := l.Run(t, h, handlertest.Job(payload))
				assert.Equal(t, handler.Unreachable, got.Status, got.Error)
				assert.Contains(t, got.Error, "tls.cert")
			}
		}
	}
}

// Node refuses an untrusted certificate in this way.
func TestCertificateRefusedWithNoAlert(t *testing.T) {
	t.Parallel()
	server, client := tlsServer(t, tls.RequireAnyClientCert)
	go func() {
		for {
			conn, err := server.Listener.Accept()
			if err != nil {
				return
			}
			_ = tls.Server(conn, server.TLS).HandshakeContext(t.Context())
			_ = conn.Close()
		}
	}()
	got := run(t, Options{URL: "https://" + server.Listener.Addr().String(), TLS: client})
	assert.Equal(t, handler.Unreachable, got.Status, got.Error)
}

func TestCrashBehindAClientCertificateSpendsAnAttempt(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server, client := tlsServer(t, tls.RequireAndVerifyClientCert)
	server.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	})
	server.StartTLS()
	assert.Equal(t, handler.Failed, run(t, Options{URL: server.URL, TLS: client}).Status)
	assert.Equal(t, int32(2), requests.Load())
}

func TestAddress(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{"a.test": "a.test:", "[::1]": "[::1]:", "bücher.test": "xn--bcher-kva.test:", "bücher.test:81": "xn--bcher-kva.test:81"} {
		c, err := newConnector(&url.URL{Scheme: "http", Host: host}, tlsfiles.Settings{})
		require.NoError(t, err)
		assert.Equal(t, want, c.address)
	}
}
