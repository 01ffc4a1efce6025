package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"jobd/internal/nonblock"
)

// UseDialer has later clients connect through dial. Messages still show the URL's address.
func (t *Target) UseDialer(dial func(context.Context) (net.Conn, error)) {
	t.options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
}

// dial connects as go-redis does. Until a server has answered once, it also looks for a port
// that differs from the URL on whether it has TLS, since neither side then says so.
func (t *Target) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 5 * time.Second, Count: 3}}
	dialled, err := dialer.DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	conn := nonblock.Wrap(dialled)
	if t.options.TLSConfig != nil {
		return t.handshake(ctx, conn, addr)
	}
	if _, tcp := dialled.(*net.TCPConn); tcp && !t.answered.Load() {
		return &firstContact{conn, t}, nil
	}
	return conn, nil
}

func (t *Target) handshake(ctx context.Context, conn net.Conn, addr string) (net.Conn, error) {
	config := t.options.TLSConfig
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	secured := tls.Client(conn, config)
	if !t.answered.Load() { // The cause has to be known before the caller's own time is up.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialTimeout*7/8)
		defer cancel()
	}
	err := secured.HandshakeContext(ctx)
	if err == nil {
		t.answered.Store(true)
		return secured, nil
	}
	_ = conn.Close()
	// A plain Redis takes the handshake for the start of a command, and either waits for the rest or refuses it.
	if !t.answered.Load() && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.As(err, new(tls.RecordHeaderError))) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: conn.RemoteAddr(), Err: errNoTLS}
	}
	return nil, err
}

// firstContact is a plain connection to a server that has yet to answer.
type firstContact struct {
	*nonblock.Conn
	target *Target
}

func (c *firstContact) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	const tlsAlert = 21
	switch {
	case c.target.answered.Load():
	case n > 0 && p[0] != tlsAlert:
		c.target.answered.Store(true)
	case n > 0, (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) && speaksTLS(c.RemoteAddr().String()):
		return 0, &net.OpError{Op: "read", Net: "tcp", Addr: c.RemoteAddr(), Err: errOnlyTLS}
	}
	return n, err
}

// speaksTLS tries a handshake, and sends nothing after it.
func speaksTLS(addr string) bool {
	answered := false
	config := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error { answered = true; return nil }}
	if conn, err := tls.DialWithDialer(&net.Dialer{Timeout: dialTimeout / 2}, "tcp", addr, config); err == nil {
		_ = conn.Close()
	}
	return answered
}
