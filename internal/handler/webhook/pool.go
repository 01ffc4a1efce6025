package webhook

import (
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// defaultIdle is how long a connection is kept if the server does not say. It is
	// below the limits of common servers, of which gunicorn's 2 s is the shortest.
	defaultIdle = time.Second
	// idleMargin is the time that a request has to arrive before a server's stated limit.
	idleMargin = time.Second
	maxIdle    = 90 * time.Second
)

// pool holds idle connections, and retires each before its server would. The pool in
// http.Transport has one limit for all, and cannot be asked for a new connection.
type pool struct {
	mu      sync.Mutex
	idle    []*connection // the most recently used is last
	sweeper *time.Timer   // nil unless a sweep is due
}

// connection has what each of its requests uses in turn. It takes another only once the last was written whole.
type connection struct {
	*http.ClientConn
	header http.Header
	// answered says that the latest request has had the first byte of a response.
	answered atomic.Bool
	trace    httptrace.ClientTrace
	// until is when it has been idle for too long.
	until time.Time
}

func newConnection(conn *http.ClientConn) *connection {
	c := &connection{ClientConn: conn, header: http.Header{}}
	c.trace.GotFirstResponseByte = func() { c.answered.Store(true) }
	return c
}

// take returns a connection that is reserved for one request, or nil.
func (p *pool) take() *connection {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		p.mu.Unlock()
		if time.Now().Before(c.until) && c.Reserve() == nil {
			return c
		}
		_ = c.Close()
	}
}

// put keeps a connection for the given time, or closes it if it can take no other request.
func (p *pool) put(c *connection, limit time.Duration) {
	if limit <= 0 || c.Available() == 0 {
		_ = c.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.until, p.idle = time.Now().Add(limit), append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(defaultIdle, func() { p.retire(time.Now()) })
	}
}

// retire closes the connections whose time is over at now.
func (p *pool) retire(now time.Time) {
	var over []*connection
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		if now.Before(c.until) {
			return false
		}
		over = append(over, c)
		return true
	})
	switch {
	case len(p.idle) > 0:
		p.sweeper.Reset(defaultIdle)
	case p.sweeper != nil:
		p.sweeper.Stop()
		p.sweeper = nil
	}
	p.mu.Unlock()
	for _, c := range over {
		_ = c.Close()
	}
}

func (p *pool) close() { p.retire(time.Now().Add(maxIdle)) }

// idleLimit is how long the connection of a response may be kept, going by a header
// such as "Keep-Alive: timeout=5, max=100".
func idleLimit(header http.Header) time.Duration {
	for parameter := range strings.SplitSeq(header.Get("Keep-Alive"), ",") {
		name, value, _ := strings.Cut(parameter, "=")
		if !strings.EqualFold(strings.TrimSpace(name), "timeout") {
			continue
		}
		if seconds, err := strconv.ParseUint(strings.Trim(value, ` "`), 10, 32); err == nil {
			stated := time.Duration(seconds) * time.Second
			return min(max(stated-idleMargin, stated/2), maxIdle)
		}
	}
	return defaultIdle
}
