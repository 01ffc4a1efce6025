package auth

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// instance is a guard on a real Redis, and on a port of its own.
type instance struct {
	t      *testing.T
	keeper *Keeper
	url    string
}

func newInstance(t *testing.T, redisURL, prefix string) instance {
	db := queuetest.Open(t, redisURL, prefix)
	keeper := NewKeeper(db, token)
	require.NoError(t, keeper.Sync(t.Context()))
	g, mux := New(keeper, func() []ScopedToken { return nil }, zap.NewNop()), http.NewServeMux()
	answer := func(w http.ResponseWriter, err error) {
		if err != nil {
			w.WriteHeader(Status(err))
		}
	}
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) { answer(w, g.Login(w, r, token)) })
	mux.HandleFunc("/logout", func(w http.ResponseWriter, r *http.Request) { answer(w, g.Logout(w, r)) })
	mux.Handle("/", g.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(w, Refusal(r)) })))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return instance{t, keeper, server.URL}
}

func (in instance) visit(browser *http.Client, path string) int {
	in.t.Helper()
	reply, err := browser.Get(in.url + path)
	require.NoError(in.t, err)
	require.NoError(in.t, reply.Body.Close())
	return reply.StatusCode
}

func newBrowser() *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar, Timeout: 30 * time.Second}
}

// login returns a browser that is logged in, and another with a copy of its cookie.
func (in instance) login() (browser, copied *http.Client) {
	browser, copied = newBrowser(), newBrowser()
	require.Equal(in.t, 200, in.visit(browser, "/login"))
	site, _ := url.Parse(in.url)
	copied.Jar.SetCookies(site, browser.Jar.Cookies(site))
	return browser, copied
}

func TestLogoutEndsTheSessionForTheFleet(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		a, b := newInstance(t, url, ""), newInstance(t, url, "")
		browser, copied := a.login()
		colleague, replaced := a.login()
		require.Equal(t, 200, b.visit(copied, "/"))
		stream, err := copied.Get(b.url + "/stream")
		require.NoError(t, err)
		defer stream.Body.Close()

		require.Equal(t, 200, a.visit(browser, "/logout"))
		for _, in := range []instance{a, b, newInstance(t, url, "")} {
			assert.Equal(t, 401, in.visit(copied, "/"))
			assert.Equal(t, 200, in.visit(colleague, "/"))
		}
		_, err = stream.Body.Read(make([]byte, 1))
		assert.EqualError(t, err, "EOF")

		require.Equal(t, 200, b.visit(colleague, "/login"))
		assert.Equal(t, 401, a.visit(replaced, "/"))
	})
}

func TestFleetsOnOneHostKeepTheirOwnCookies(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// All three have the same token.
	a, b, c := newInstance(t, server.URL, ""), newInstance(t, server.URL, "b:"), newInstance(t, redistest.Start(t).URL, "")
	browser, _ := a.login()
	for _, other := range []instance{b, c} {
		assert.Equal(t, 401, other.visit(browser, "/"))
		require.Equal(t, 200, other.visit(browser, "/login"))
	}
	require.Equal(t, 200, b.visit(browser, "/logout"))
	assert.Equal(t, []int{200, 401, 200}, []int{a.visit(browser, "/"), b.visit(browser, "/"), c.visit(browser, "/")})
}

func TestSessionsWhenRedisIsFullOrAway(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "1", "--maxmemory-policy", "noeviction")
	proxy := redistest.NewProxy(t, server.Addr)
	a, b := newInstance(t, "redis://"+proxy.Addr, ""), newInstance(t, server.URL, "")
	browser, copied := a.login()
	keys := server.Client.Keys(t.Context(), "jobd:session:*").Val()
	require.Len(t, keys, 1)
	assert.InDelta(t, SessionLife, server.Client.PTTL(t.Context(), keys[0]).Val(), float64(time.Minute))
	require.Equal(t, 200, a.visit(browser, "/logout"))
	assert.Equal(t, 401, b.visit(copied, "/"))

	browser, copied = a.login()
	proxy.Cut()
	assert.Equal(t, 503, a.visit(browser, "/"))
	assert.Equal(t, 503, a.visit(newBrowser(), "/login"))
	assert.Equal(t, 503, a.visit(browser, "/logout"))
	assert.Equal(t, 401, a.visit(copied, "/"))
	proxy.Restore()
	require.Eventually(t, func() bool { return a.keeper.Sync(t.Context()) == nil }, 30*time.Second, 20*time.Millisecond)
	assert.Equal(t, 401, b.visit(copied, "/"))
}
