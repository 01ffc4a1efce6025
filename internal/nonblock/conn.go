package nonblock

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
)

// Conn is a socket that is read and written as a Stream. Its errors are those of any net.Conn.
type Conn struct {
	net.Conn
	stream Stream
}

// Wrap takes a TCP or a Unix connection.
func Wrap(conn net.Conn) *Conn {
	raw, _ := conn.(syscall.Conn).SyscallConn() // It fails only for a connection that was never opened.
	return &Conn{conn, Stream{raw}}
}

// Dialer returns a DialContext for an http.Transport, whose connections are wrapped.
func Dialer(d *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return Wrap(conn), nil
	}
}

func (c *Conn) Read(b []byte) (int, error) {
	n, err := c.stream.Read(b)
	return n, c.describe("read", err)
}

func (c *Conn) Write(b []byte) (int, error) {
	n, err := c.stream.TryWrite(b)
	if err != nil || n == len(b) {
		return n, c.describe("write", err)
	}
	more, err := c.Conn.Write(b[n:])
	return n + more, err
}

func (c *Conn) describe(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if waitErr, ok := errors.AsType[*net.OpError](err); ok {
		err = waitErr.Err
	}
	return &net.OpError{Op: op, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// SyscallConn is for a pool that peeks at an idle socket before it uses that again.
// The function that is given to its Read is called only if there is anything to see.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return peeker{c.stream.Conn}, nil }

type peeker struct{ syscall.RawConn }

func (p peeker) Read(peek func(fd uintptr) bool) error {
	return p.RawConn.Read(func(fd uintptr) bool { return isQuiet(fd) || peek(fd) })
}
