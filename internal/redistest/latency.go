package redistest

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// Delay puts Redis a round trip of d away, half of it in each direction, on open
// connections too. Traffic keeps its order, and what is sent together arrives
// together, so a pipeline takes one round trip. Zero ends the delay.
func (p *Proxy) Delay(d time.Duration) { p.oneWay.Store(int64(d / 2)) }

// packet is the outcome of one read, and when it reaches the other side.
type packet struct {
	data []byte
	err  error
	due  time.Time
}

// delayed is one direction of a link. It reads ahead, so that each packet's delay
// runs from when it was sent and not from when the one before it arrived.
type delayed struct {
	packets chan packet
	closed  <-chan struct{}
	current packet
}

func (l *link) delay(from net.Conn) io.Reader {
	d := &delayed{packets: make(chan packet, 1024), closed: l.closed}
	l.proxy.running.Go(func() {
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			select {
			case d.packets <- packet{bytes.Clone(buffer[:n]), err, time.Now().Add(time.Duration(l.proxy.oneWay.Load()))}:
			case <-l.closed:
				return
			}
			if err != nil {
				return
			}
		}
	})
	return d
}

func (d *delayed) Read(into []byte) (int, error) {
	for len(d.current.data) == 0 {
		if d.current.err != nil {
			return 0, d.current.err
		}
		select {
		case d.current = <-d.packets:
		case <-d.closed:
			return 0, net.ErrClosed
		}
		if !sleepUntil(d.current.due, d.closed) {
			return 0, net.ErrClosed
		}
	}
	n := copy(into, d.current.data)
	d.current.data = d.current.data[n:]
	return n, nil
}

// Relay returns an address that leads to a server of any kind, with a round trip of d, until the test ends.
func Relay(t TB, addr string, d time.Duration) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(0))
	if err != nil {
		t.Fatalf("start a relay: %v", err)
	}
	ctx, end := context.WithCancel(context.Background())
	p := &Proxy{}
	p.Delay(d)
	p.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.running.Go(func() { p.relay(ctx, client, addr) })
		}
	})
	t.Cleanup(func() {
		end()
		_ = listener.Close()
		p.running.Wait()
	})
	return listener.Addr().String()
}

// relay lasts until either side or ctx ends.
func (p *Proxy) relay(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	l := &link{proxy: p, closed: make(chan struct{})}
	defer close(l.closed)
	for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
		p.running.Go(func() {
			_, _ = io.Copy(to, l.delay(from))
			end()
		})
	}
	<-ctx.Done()
}

// sleepUntil leaves the end of its wait to the kernel. Go's timers fire up to a millisecond late, and more
// often so when other connections are busy, which would put a client with several of them further away.
func sleepUntil(due time.Time, closed <-chan struct{}) (open bool) {
	if most := time.Until(due) - 2*time.Millisecond; most > 0 {
		select {
		case <-time.After(most):
		case <-closed:
			return false
		}
	}
	for rest := time.Until(due); rest > 0; rest = time.Until(due) {
		timeout := unix.NsecToTimeval(rest.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // A signal may end it early.
	}
	return true
}
