package redistest

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy stands between clients and one Redis, or all the servers of a Sentinel or Cluster
// deployment, and fails when told to.
//
// A match function gets a command as the client sent it (go-redis writes names
// in lower case). Calls to it never overlap, and it must not call the Proxy.
type Proxy struct {
	Addr string // host:port, of the first server
	URL  string // the servers' URL, with the Proxy's addresses

	t        TB
	routes   []*route
	commands atomic.Int64
	silent   atomic.Bool
	oneWay   atomic.Int64 // the delay in each direction, as a time.Duration
	done     chan struct{}
	running  sync.WaitGroup

	mu    sync.Mutex
	links map[*link]struct{}
	drops []*trap
	holds []*trap
}

// trap is a fault that waits for its command and fires once.
type trap struct {
	match     func(args []string) bool
	fired     chan struct{}
	released  chan struct{} // Hold only
	answered  chan bool     // Hold only: false if Redis went away first
	mayBeLost bool          // Hold only
}

// NewProxy forwards a new loopback port to the Redis at addr until the test ends.
func NewProxy(t TB, addr string) *Proxy {
	t.Helper()
	p := newProxy(t, []string{addr})
	p.URL = "redis://" + p.Addr + "/0"
	return p
}

func newProxy(t TB, upstreams []string) *Proxy {
	t.Helper()
	p := &Proxy{t: t, done: make(chan struct{}), links: map[*link]struct{}{}}
	for _, upstream := range upstreams {
		p.routes = append(p.routes, &route{addr: loopback(FreePort(t)), upstream: upstream})
	}
	p.Addr = p.routes[0].addr
	t.Cleanup(func() {
		close(p.done)
		p.Cut()
		p.running.Wait()
	})
	p.Restore()
	return p
}

// Commands counts the commands received so far, handshakes included.
func (p *Proxy) Commands() int { return int(p.commands.Load()) }

// Cut closes every connection and refuses new ones until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.routes {
		if r.listener != nil {
			_ = r.listener.Close()
			r.listener = nil
		}
	}
	p.closeLinks()
}

// Blackhole discards all traffic in both directions until Restore. Connections
// stay open, new ones are accepted, and neither side sees the other hang up.
func (p *Proxy) Blackhole() { p.silent.Store(true) }

// Restore undoes Cut and Blackhole. Connections that were in a black hole are
// closed, since they may have lost bytes.
func (p *Proxy) Restore() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silent.Load() {
		p.closeLinks()
		p.silent.Store(false)
	}
	for _, r := range p.routes {
		if r.listener == nil {
			p.listen(r)
		}
	}
}

// listen needs p.mu.
func (p *Proxy) listen(r *route) {
	p.t.Helper()
	// A child that was forked just before Cut holds the port until its exec.
	err := eventually(func() (err error) {
		r.listener, err = net.Listen("tcp", r.addr)
		return err
	})
	if err != nil {
		p.t.Fatalf("redistest: proxy: %v", err)
	}
	listener := r.listener
	p.running.Go(func() { p.accept(r, listener) })
}

// DropReply swallows the next reply to a matching command, one that is already
// blocked included, and closes that connection: Redis did the work and the client
// cannot know. Nil and NOSCRIPT replies pass and do not count. For a transaction,
// match its EXEC.
func (p *Proxy) DropReply(match func(args []string) bool) (fired <-chan struct{}) {
	drop := &trap{match: match, fired: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drops = append(p.drops, drop)
	return drop.fired
}

// Hold keeps the next matching command from Redis and closes the client's side
// of its connection. release delivers it late, on its original connection, and
// returns once Redis has answered; if nothing was caught, it cancels the Hold.
func (p *Proxy) Hold(match func(args []string) bool) (caught <-chan struct{}, release func()) {
	return p.hold(match, false)
}

// HoldOrLose is Hold for a Redis that may fail meanwhile. The command is then lost.
func (p *Proxy) HoldOrLose(match func(args []string) bool) (caught <-chan struct{}, release func()) {
	return p.hold(match, true)
}

func (p *Proxy) hold(match func(args []string) bool, mayBeLost bool) (caught <-chan struct{}, release func()) {
	hold := &trap{match: match, mayBeLost: mayBeLost, fired: make(chan struct{}), released: make(chan struct{}), answered: make(chan bool, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = append(p.holds, hold)
	var once sync.Once
	return hold.fired, func() { once.Do(func() { p.release(hold) }) }
}

func (p *Proxy) release(hold *trap) {
	p.mu.Lock()
	i := slices.Index(p.holds, hold)
	if i >= 0 {
		p.holds = slices.Delete(p.holds, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		return
	}
	close(hold.released)
	select {
	case ok := <-hold.answered:
		if !ok && !hold.mayBeLost {
			p.t.Fatalf("redistest: Redis closed the held command's connection without answering")
		}
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("redistest: Redis did not answer the held command in %s", patience)
	}
}

// spring removes and returns the first of traps that matches args, if any.
func (p *Proxy) spring(traps *[]*trap, args []string) *trap {
	if len(args) == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, candidate := range *traps {
		if candidate.match(args) {
			*traps = slices.Delete(*traps, i, i+1)
			return candidate
		}
	}
	return nil
}

func (p *Proxy) accept(r *route, listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.DialTimeout("tcp", r.upstream, patience)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{proxy: p, client: client, server: server, closed: make(chan struct{})}
		p.mu.Lock()
		if r.listener == listener {
			p.links[l] = struct{}{}
			p.running.Go(l.forwardCommands)
			p.running.Go(l.forwardReplies)
		} else { // cut while connecting
			l.close()
		}
		p.mu.Unlock()
	}
}

// closeLinks needs p.mu.
func (p *Proxy) closeLinks() {
	for l := range p.links {
		l.close()
	}
	clear(p.links)
}

// forget puts l out of the reach of Cut and Restore.
func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}
