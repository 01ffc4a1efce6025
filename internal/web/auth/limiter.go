package auth

import (
	"crypto/sha256"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	window = time.Minute
	// A client may fail clientFailures times in a window. A peer's word on who its
	// clients are is not proof, so all of them together may fail peerFailures times.
	clientFailures = 10
	peerFailures   = 100
	// steadyUse is how long a success spares a credential from others' failures.
	steadyUse = time.Hour
	// maxEntries bounds each table.
	maxEntries = 10_000
)

// client is the other end of a connection and, if that may be a proxy, whom it speaks for.
type client struct{ peer, behind netip.Addr }

func clientOf(r *http.Request) client {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // the unreadable share the zero address
	c := client{peer: site(remote.Addr())}
	if forwarded := r.Header.Values("X-Forwarded-For"); len(forwarded) > 0 && (c.peer.IsLoopback() || c.peer.IsPrivate()) {
		hops := forwarded[len(forwarded)-1]
		last, _ := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:]))
		c.behind = site(last)
	}
	return c
}

// site takes a public IPv6 address for its /64, all of which one host can use.
func site(a netip.Addr) netip.Addr {
	if a = a.Unmap().WithZone(""); a.Is6() && a.IsGlobalUnicast() && !a.IsPrivate() {
		return netip.PrefixFrom(a, 64).Masked().Addr()
	}
	return a
}

func (c client) String() string {
	if c.behind.IsValid() {
		return c.behind.String() + " via " + c.peer.String()
	}
	return c.peer.String()
}

type kind uint8

const (
	byBearer kind = iota
	byCookie
	byForm
)

// attempt is one showing of a credential.
type attempt struct {
	client client
	kind   kind
	right  bool
	secret string // the token or the cookie that was sent or, byForm, the cookie that would be set
}

// identity is what is remembered of an attempt: a cookie, or a token and the client that had it.
// Using one token must not earn a client free guesses at another.
type identity struct {
	client client
	secret [sha256.Size]byte
}

func (a attempt) identity() identity {
	id := identity{secret: sha256.Sum256([]byte(a.secret))}
	if a.kind == byBearer {
		id.client = a.client
	}
	return id
}

// limiter counts failures. Once a client has had its share, a right guess is refused
// like a wrong one, unless that credential was in use already.
type limiter struct {
	mu      sync.Mutex
	clients table[client]
	peers   table[netip.Addr]
	steady  table[identity]
	// stale cookies count once: an open page sends the same one every few seconds.
	stale table[identity]
}

func newLimiter() *limiter {
	return &limiter{clients: table[client]{}, peers: table[netip.Addr]{}, steady: table[identity]{}, stale: table[identity]{}}
}

// judge returns how long the client has to wait, if it does, and whether this was its last failure.
func (l *limiter) judge(a attempt, now time.Time) (wait time.Duration, spent bool) {
	id := a.identity()
	l.mu.Lock()
	defer l.mu.Unlock()
	own, shared := l.clients.failures(a.client, now), l.peers.failures(a.client.peer, now)
	if own.count >= clientFailures {
		wait = own.until.Sub(now)
	}
	if shared.count >= peerFailures {
		wait = max(wait, shared.until.Sub(now))
	}
	switch {
	case a.right && (wait == 0 || l.steady.get(id, now).count > 0):
		l.steady.put(id, entry{1, now.Add(steadyUse)})
		return 0, false
	case wait > 0:
		return wait, false
	case a.kind == byCookie && l.stale.get(id, now).count > 0:
		return 0, false
	case a.kind == byCookie:
		l.stale.put(id, entry{1, now.Add(steadyUse)})
	}
	own.count++
	shared.count++
	l.clients.put(a.client, own)
	l.peers.put(a.client.peer, shared)
	return 0, own.count == clientFailures
}

type entry struct {
	count int
	until time.Time
}

// table forgets an arbitrary entry when it is full.
type table[K comparable] map[K]entry

// get returns the key's entry, or a new window's.
func (t table[K]) get(key K, now time.Time) entry {
	if e := t[key]; now.Before(e.until) {
		return e
	}
	return entry{until: now.Add(window)}
}

// failures is get for a table of windows. One that ends too far ahead began before
// Redis's clock stepped back, and starts again now.
func (t table[K]) failures(key K, now time.Time) entry {
	e := t.get(key, now)
	if e.until.Sub(now) > window {
		e.until = now.Add(window)
		t.put(key, e)
	}
	return e
}

func (t table[K]) put(key K, e entry) {
	if _, present := t[key]; !present && len(t) >= maxEntries {
		for other := range t {
			delete(t, other)
			break
		}
	}
	t[key] = e
}
