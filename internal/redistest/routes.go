package redistest

import (
	"net"
	"regexp"
	"strings"
)

// route is the way to one server through a Proxy.
type route struct {
	addr, upstream string
	listener       net.Listener // nil while cut; guarded by the Proxy's mu
}

// NewProxy returns a Proxy in front of the primary, the replica and the Sentinel.
func (s *Sentinel) NewProxy(t TB) *Proxy {
	t.Helper()
	return newDeploymentProxy(t, s.URL, append([]*Server{s.Watcher}, s.Servers...))
}

// NewProxy returns a Proxy in front of every node. The nodes reach each other without it.
func (c *Cluster) NewProxy(t TB) *Proxy {
	t.Helper()
	return newDeploymentProxy(t, c.URL, c.Servers)
}

func newDeploymentProxy(t TB, url string, servers []*Server) *Proxy {
	t.Helper()
	var addrs []string
	for _, s := range servers {
		addrs = append(addrs, s.Addr)
	}
	p := newProxy(t, addrs)
	p.URL = string(p.redirect([]byte(url)))
	return p
}

// portNumber matches a port after its host or its label: in an address, as a word, as an
// integer or as a string. A number alone could be a slot.
var portNumber = regexp.MustCompile(`(127\.0\.0\.1|port)(:| |\r\n:|\r\n\$5\r\n)\d{5}\b`)

// redirect replaces each server's port with the Proxy's port for it. All ports have five
// digits, so the lengths in a reply stay right.
func (p *Proxy) redirect(text []byte) []byte {
	return portNumber.ReplaceAllFunc(text, func(found []byte) []byte {
		before, port := string(found[:len(found)-5]), string(found[len(found)-5:])
		for _, r := range p.routes {
			if r.upstream == host+":"+port {
				return []byte(before + strings.TrimPrefix(r.addr, host+":"))
			}
		}
		return found
	})
}

// namesServers reports whether a reply tells the client where to connect.
func namesServers(command []string, reply frame) bool {
	if len(command) > 0 && (command[0] == "cluster" || command[0] == "sentinel") {
		return true
	}
	return reply.is("-MOVED ", "-ASK ") || len(reply.args) == 3 && reply.args[1] == "+switch-master"
}
