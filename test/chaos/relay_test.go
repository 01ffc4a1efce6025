package chaos

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// relay is the proxy between a `jobd work` and its instance. Unlike a redistest.Proxy, it
// carries any bytes, and delivers late what it has held up.
type relay struct {
	addr, server string

	mu sync.Mutex
	// serverEnds has the connections to the instance.
	serverEnds            map[net.Conn]bool
	cutUntil, frozenUntil time.Time
	// stalls is when a link carried nothing in one direction for half the silence limit, for whatever reason.
	stalls []span
}

func newRelay(t *testing.T, server string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String(), server: server, serverEnds: map[net.Conn]bool{}}
	go func() {
		for {
			worker, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(worker)
		}
	}()
	return r
}

func (r *relay) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// freeze holds up every byte, and the news that a connection was closed.
func (r *relay) freeze(length time.Duration) {
	r.locked(func() { r.frozenUntil = time.Now().Add(length) })
}

// cut closes every link, and for a while each new one. A worker hears of it once the relay is not frozen.
func (r *relay) cut(length time.Duration) {
	r.locked(func() {
		r.cutUntil = time.Now().Add(length)
		for conn := range r.serverEnds {
			_ = conn.Close()
		}
	})
}

func (r *relay) carry(worker net.Conn) {
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		_ = worker.Close()
		return
	}
	r.locked(func() {
		if r.serverEnds[server] = true; time.Now().Before(r.cutUntil) {
			_ = server.Close()
		}
	})
	go r.pump(server, worker)
	r.pump(worker, server)
	r.locked(func() { delete(r.serverEnds, server) })
}

// pump reads on after a failed write, so that only the end of from closes to.
func (r *relay) pump(to, from net.Conn) {
	defer to.Close()
	buffer, last := make([]byte, 32<<10), time.Now()
	for {
		n, err := from.Read(buffer)
		var thaw time.Time
		r.locked(func() { thaw = r.frozenUntil })
		time.Sleep(time.Until(thaw))
		_, _ = to.Write(buffer[:n])
		now := time.Now()
		if now.Sub(last) > silence/2 {
			r.locked(func() { r.stalls = append(r.stalls, span{last, now}) })
		}
		if last = now; err != nil {
			return
		}
	}
}

func (r *relay) stalled() (stalls []span) {
	r.locked(func() { stalls = r.stalls })
	return stalls
}
