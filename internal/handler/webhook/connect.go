package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"

	"jobd/internal/nonblock"
	"jobd/internal/tlsfiles"
)

const (
	connectTimeout = 10 * time.Second
	// connectGrace is how long a connection is still awaited after its job has timed out.
	// Its fate tells a timeout that is too short from a host that drops packets.
	connectGrace = 2 * time.Second
	// verdictTime is how long a server gets, beyond the network's delay, to refuse a client certificate.
	verdictTime = 200 * time.Millisecond
	// writeBuffer is the largest request that takes one write. The rest of a larger one is copied through a new buffer.
	writeBuffer = 16 << 10
)

var (
	errNoAnswer = errors.New("the host does not answer")
	// certificateAlert matches the alerts with which servers refuse a client certificate,
	// or the lack of one. crypto/tls does not export their type.
	certificateAlert = regexp.MustCompile(`remote error: tls: (.*certificate|handshake failure|access denied|error decrypting)`)
)

// connector opens connections to one server. It sends nothing on them, so no job can
// make it fail.
type connector struct {
	transport       *http.Transport
	scheme, address string
	// asked says that the server has asked for a client certificate, and accepted that it
	// has kept a connection open since the last doubt about ours.
	asked, accepted atomic.Bool

	grace time.Duration // connectGrace, except in tests
	// took is how long the last connection took to open, or 0 if it failed.
	took      atomic.Int64
	measuring atomic.Bool
	wg        sync.WaitGroup
	lifetime  context.Context
	end       context.CancelFunc
}

func newConnector(u *url.URL, settings tlsfiles.Settings) (*connector, error) {
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(u.Hostname(), u.Port()))
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":" // NewClientConn needs the colon, and then takes the scheme's port
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if err := settings.Apply(config); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	// NewClientConn would choose the proxy without the URL's port, which NO_PROXY may name.
	proxy, proxyErr := httpproxy.FromEnvironment().ProxyFunc()(u)
	c := &connector{scheme: u.Scheme, address: address, grace: connectGrace, transport: &http.Transport{
		Proxy:                  func(*http.Request) (*url.URL, error) { return proxy, proxyErr },
		DialContext:            nonblock.Dialer(&net.Dialer{Timeout: connectTimeout}),
		WriteBufferSize:        writeBuffer,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true,
	}}
	c.lifetime, c.end = context.WithCancel(context.Background())
	load := config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.asked.Store(true)
		if load == nil {
			return &tls.Certificate{}, nil
		}
		return load(request)
	}
	return c, nil
}

// connect returns a new connection that is reserved for one request. If ctx ends at or
// after the deadline, connect goes on for the grace, plus what the last connection took.
func (c *connector) connect(ctx context.Context, deadline time.Time) (*connection, error) {
	dialing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if passed(deadline) {
			pause(dialing, c.grace+time.Duration(c.took.Load()))
		}
		cancel()
	})()

	began := time.Now()
	conn, err := c.dial(dialing)
	switch {
	case err == nil:
	case dialing.Err() != nil:
		if passed(deadline) {
			c.measure()
		}
		return nil, errNoAnswer
	default:
		return nil, err
	}
	// In TLS 1.3 the client's handshake ends before the server has judged its certificate.
	// A refusal that came in the middle of a request could look like a crash of the handler.
	judging := c.asked.Load() && !c.accepted.Load()
	if judging {
		pause(dialing, time.Since(began)+verdictTime)
	}
	if err := conn.Reserve(); err != nil {
		err = closedAtOnce(conn.Err(), judging)
		_ = conn.Close()
		return nil, err
	}
	if judging && dialing.Err() == nil {
		c.accepted.Store(true)
	}
	return newConnection(conn), nil
}

func (c *connector) dial(ctx context.Context) (*http.ClientConn, error) {
	began := time.Now()
	conn, err := c.transport.NewClientConn(ctx, c.scheme, c.address)
	if err == nil {
		c.took.Store(int64(time.Since(began)))
	} else if ctx.Err() == nil {
		c.took.Store(0)
	}
	return conn, err
}

// measure opens a connection in the background, to learn whether the host is only slower
// than the grace. Otherwise a job with a short timeout would find that host unreachable for ever.
func (c *connector) measure() {
	if c.measuring.Swap(true) {
		return
	}
	c.wg.Go(func() {
		defer c.measuring.Store(false)
		if conn, err := c.dial(c.lifetime); err == nil {
			_ = conn.Close()
		}
	})
}

// close ends measure's connection, and waits for that.
func (c *connector) close() {
	c.end()
	c.wg.Wait()
}

// doubtCertificate notes that a new connection ended with no response, and reports whether
// a refusal of the client certificate could be the reason. If so, later connections await the verdict.
func (c *connector) doubtCertificate() bool {
	c.accepted.Store(false)
	return c.asked.Load()
}

// closedAtOnce explains a connection that the server ended before any request.
func closedAtOnce(cause error, askedForCertificate bool) error {
	if alert, ok := errors.AsType[*net.OpError](cause); ok && refusesCertificate(alert) {
		return alert
	}
	if askedForCertificate {
		return errors.New("the server asked for a client certificate, and then closed the connection: " + certificateFix)
	}
	return errors.New("the server closed the connection before any request")
}

const certificateFix = "set the queue's tls.cert and tls.key to a certificate that the server trusts"

func refusesCertificate(err error) bool { return certificateAlert.MatchString(err.Error()) }

// explain adds the setting that would cure a failure to connect, if there is one.
func (c *connector) explain(err error) string {
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return err.Error() + ": check the server's certificate, or set the queue's tls.ca or tls.server_name"
	}
	if c.asked.Load() && refusesCertificate(err) {
		return err.Error() + ": " + certificateFix
	}
	return err.Error()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
