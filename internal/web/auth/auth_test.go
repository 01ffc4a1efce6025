package auth

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

const token = "a-token-for-the-tests"

// door is a guard whose token and clock the test sets. Its clients are behind one proxy.
type door struct {
	*Guard
	t     *testing.T
	token string
	now   time.Time
}

func newDoor(t *testing.T) *door {
	d := &door{t: t, token: token, now: time.Unix(1_800_000_000, 0)}
	d.Guard = New(d, func() []ScopedToken { return nil }, zap.NewNop())
	return d
}

func (d *door) Token() string  { return d.token }
func (d *door) Now() time.Time { return d.now }

func (d *door) Fleet() string { return "a-fleet" }

// No session of a door ever ends.
func (d *door) StartSession(context.Context, string, time.Duration) error { return nil }
func (d *door) HasSession(context.Context, string) (bool, error)          { return true, nil }
func (d *door) EndSession(context.Context, string) error                  { return nil }

func (d *door) request(client int) *http.Request {
	r := httptest.NewRequestWithContext(d.t.Context(), http.MethodPost, "/login", nil)
	r.RemoteAddr = "127.0.0.1:1"
	r.Header.Set("X-Forwarded-For", fmt.Sprintf("10.9.9.9, 10.0.0.%d", client))
	return r
}

func (d *door) try(client int, header, value string) *httptest.ResponseRecorder {
	r, w := d.request(client), httptest.NewRecorder()
	r.Header.Set(header, value)
	deny := func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(Status(Refusal(r))) }
	d.Require(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), http.HandlerFunc(deny)).ServeHTTP(w, r)
	return w
}

func (d *door) bearer(client int, secret string) int {
	return d.try(client, "Authorization", "Bearer "+secret).Code
}

func (d *door) cookie(value string) int { return d.try(1, "Cookie", d.cookieName()+"="+value).Code }

func (d *door) login(secret string) (*http.Cookie, error) {
	r, w := d.request(1), httptest.NewRecorder()
	r.Header.Set("X-Forwarded-Proto", "https")
	if err := d.Login(w, r, secret); err != nil {
		return nil, err
	}
	return http.ParseSetCookie(w.Header().Get("Set-Cookie"))
}

func TestCodesAndSessions(t *testing.T) {
	d := newDoor(t)
	code := LoginCode(token, d.now)
	c, err := d.login(code)
	require.NoError(t, err)
	assert.True(t, c.HttpOnly && c.Secure && c.SameSite == http.SameSiteLaxMode && c.Path == "")
	assert.NotContains(t, c.Value+code, token)
	assert.Equal(t, 200, d.cookie(c.Value))
	assert.Equal(t, 401, d.cookie("9"+c.Value), "a later expiry")
	assert.Equal(t, 401, d.cookie(code))
	assert.Equal(t, 401, d.bearer(1, code))
	_, err = d.login(c.Value)
	require.ErrorIs(t, err, ErrWrong)

	d.now = d.now.Add(CodeLife)
	_, err = d.login(code)
	require.ErrorIs(t, err, ErrWrong)
	d.token = "another-token-entirely"
	assert.Equal(t, 401, d.cookie(c.Value))
	d.token, d.now = token, d.now.Add(SessionLife)
	assert.Equal(t, 401, d.cookie(c.Value))
	d.token = ""
	assert.Equal(t, 503, d.cookie(sign("", forSession, d.now.Add(time.Hour))))
}

func TestFailuresAreLimitedAndSteadyUseGoesOn(t *testing.T) {
	d := newDoor(t)
	session, err := d.login(token + "\n")
	require.NoError(t, err)
	require.Equal(t, 200, d.bearer(2, token))
	for i := range clientFailures {
		require.Equal(t, 401, d.bearer(1, fmt.Sprint(i)))
		require.Equal(t, 401, d.bearer(2, fmt.Sprint(i)))
	}
	assert.Equal(t, "60", d.try(1, "Authorization", "Bearer wrong").Header().Get("Retry-After"))
	assert.Equal(t, 429, d.bearer(1, token), "a right guess must look like a wrong one")
	assert.Equal(t, 429, d.cookie(sign(token, forSession, d.now.Add(time.Hour))), "so must one made with a cookie")
	_, err = d.login(token)
	require.ErrorIs(t, err, ErrTooMany)
	assert.Equal(t, 200, d.cookie(session.Value))
	assert.Equal(t, 200, d.bearer(2, token))
	assert.Equal(t, 200, d.bearer(3, token))

	for i := range peerFailures {
		d.bearer(10+i, "wrong")
	}
	assert.Equal(t, 429, d.bearer(4, token), "changing the forwarded address has an end")
	assert.Equal(t, 200, d.bearer(3, token))
	d.now = d.now.Add(window)
	assert.Equal(t, 200, d.bearer(1, token))
}

func TestNoCredentialAndAnOldCookieCostLittle(t *testing.T) {
	d := newDoor(t)
	for range 2 * clientFailures {
		require.Equal(t, 401, d.bearer(1, ""))
		require.Equal(t, 401, d.cookie("old"))
	}
	assert.Equal(t, 200, d.bearer(1, token))
}

func TestMemoryIsBounded(t *testing.T) {
	l, peer := newLimiter(), netip.MustParseAddr("127.0.0.1")
	for range 2 * maxEntries {
		peer = peer.Next()
		l.judge(attempt{client: client{peer: peer}}, time.Now())
	}
	assert.Len(t, l.clients, maxEntries)
	assert.Len(t, l.peers, maxEntries)
}
