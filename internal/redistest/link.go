package redistest

import (
	"bufio"
	"net"
	"strings"
	"sync"
)

// link is one client's connection through a Proxy.
type link struct {
	proxy          *Proxy
	client, server net.Conn
	closed         chan struct{}
	closing        sync.Once

	mu      sync.Mutex
	pending []request // sent to Redis and not yet answered, oldest first
}

type request struct {
	args []string
	hold *trap
}

func (l *link) forwardCommands() {
	p, in := l.proxy, bufio.NewReader(l.delay(l.client))
	subscribed := false
	for {
		command, err := readFrame(in)
		if err != nil {
			l.hangUp()
			return
		}
		// Once a command is counted, a Restore can no longer let it through.
		lost := p.silent.Load()
		p.commands.Add(1)
		if lost {
			continue
		}
		if hold := p.spring(&p.holds, command.args); hold != nil {
			l.deliverLate(command, hold)
			return
		}
		// A subscriber's replies no longer pair up with its commands.
		subscribed = subscribed || len(command.args) > 0 && strings.HasSuffix(strings.ToLower(command.args[0]), "subscribe")
		if !subscribed {
			l.expect(request{args: command.args})
		}
		// A broken connection is noticed by the side that reads it.
		_, _ = l.server.Write(command.raw)
	}
}

func (l *link) deliverLate(command frame, hold *trap) {
	p := l.proxy
	p.forget(l)
	l.expect(request{hold: hold})
	_ = l.client.Close()
	close(hold.fired)
	select {
	case <-hold.released:
		if _, err := l.server.Write(command.raw); err != nil {
			hold.answer(false)
		}
		<-p.done
	case <-p.done:
	}
	l.close()
}

func (l *link) forwardReplies() {
	p, in := l.proxy, bufio.NewReader(l.delay(l.server))
	for {
		reply, err := readFrame(in)
		if err != nil {
			l.hangUp()
			l.abandon()
			return
		}
		var req request
		if !reply.is(">") { // a push answers no command
			req = l.next()
		}
		if req.hold != nil {
			req.hold.answer(true)
			l.close()
			return
		}
		if p.silent.Load() {
			continue
		}
		if !reply.didNothing() {
			if drop := p.spring(&p.drops, req.args); drop != nil {
				// forwardCommands sees this and closes the rest.
				_ = l.client.Close()
				close(drop.fired)
				continue
			}
		}
		if len(p.routes) > 1 && namesServers(req.args, reply) {
			reply.raw = p.redirect(reply.raw)
		}
		_, _ = l.client.Write(reply.raw)
	}
}

func (l *link) expect(req request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, req)
}

func (l *link) next() (req request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > 0 {
		req, l.pending = l.pending[0], l.pending[1:]
	}
	return req
}

// abandon tells a held command that no answer will come.
func (l *link) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, req := range l.pending {
		if req.hold != nil {
			req.hold.answer(false)
		}
	}
}

// hangUp passes one side's close on to the other, except through a black hole.
func (l *link) hangUp() {
	if !l.proxy.silent.Load() {
		l.proxy.forget(l)
		l.close()
	}
}

func (l *link) close() {
	l.closing.Do(func() { close(l.closed) })
	_ = l.client.Close()
	_ = l.server.Close()
}

// answer keeps the first outcome of a held command.
func (t *trap) answer(ok bool) {
	select {
	case t.answered <- ok:
	default:
	}
}
