// Package auth decides who may use the API and the dashboard.
package auth

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
)

// The reasons for a refusal.
var (
	ErrMissing = errors.New("no token was sent: send the header `Authorization: Bearer TOKEN`")
	ErrWrong   = errors.New("the token is wrong, or the login link has expired: `jobd dashboard` prints a new one")
	ErrTooMany = errors.New("too many failed logins from this address: wait a minute")
	ErrNoToken = errors.New("jobd has not been able to read its token from Redis yet: see its log")
)

const (
	cookieName = "jobd_session"
	// maxCookies allows for jobds under nested paths, and bounds the guesses in one request.
	maxCookies = 3
)

// Source is the fleet's token and clock. Neither call waits.
type Source interface {
	// Token is empty while it is not known.
	Token() string
	Now() time.Time
}

// Guard checks credentials, and limits how fast a client may get them wrong.
type Guard struct {
	source  Source
	log     *zap.Logger
	limiter *limiter
}

// New returns a guard that reads the token anew for each request.
func New(source Source, log *zap.Logger) *Guard {
	return &Guard{source: source, log: log, limiter: newLimiter()}
}

type refusalKey struct{}

// Refusal tells the deny handler of Require why it was called.
func Refusal(r *http.Request) error {
	err, _ := r.Context().Value(refusalKey{}).(error)
	return err
}

// Status is the HTTP status for a refusal.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrTooMany):
		return http.StatusTooManyRequests
	case errors.Is(err, ErrNoToken):
		return http.StatusServiceUnavailable
	}
	return http.StatusUnauthorized
}

// Require passes a request with the token or a session to next, and any other to deny,
// which writes the answer. With ErrTooMany, Retry-After is already set.
func (g *Guard) Require(next, deny http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.check(w, r); err != nil {
			deny.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), refusalKey{}, err)))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Guard) check(w http.ResponseWriter, r *http.Request) error {
	// Any other scheme is meant for a proxy in front.
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if bearer = strings.TrimSpace(bearer); !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	cookies := r.CookiesNamed(cookieName)
	token := g.source.Token()
	switch {
	case bearer == "" && len(cookies) == 0:
		return ErrMissing
	case token == "":
		return ErrNoToken
	case bearer != "":
		return g.judge(w, r, attempt{right: equal(bearer, token), kind: byBearer})
	}

	var sent string
	for _, c := range cookies[:min(len(cookies), maxCookies)] {
		if verify(token, forSession, c.Value, g.source.Now()) {
			return g.judge(w, r, attempt{right: true, kind: byCookie, cookie: c.Value})
		}
		sent += c.Value + ";"
	}
	return g.judge(w, r, attempt{kind: byCookie, cookie: sent})
}

// Login starts a session if secret is the token or a LoginCode. It fails with ErrWrong,
// ErrTooMany or ErrNoToken.
//
// The cookie has no Path, so a browser keeps it for the folder of this request's URL,
// which only the browser knows behind a proxy. Hence Login and Logout are called from
// URLs at the top: BASE/login and BASE/logout.
func (g *Guard) Login(w http.ResponseWriter, r *http.Request, secret string) error {
	token, now := g.source.Token(), g.source.Now()
	if secret = strings.TrimSpace(secret); secret == "" {
		return ErrWrong
	}
	if token == "" {
		return ErrNoToken
	}
	right := equal(secret, token) || verify(token, forLogin, secret, now)
	session := sign(token, forSession, now.Add(SessionLife))
	if err := g.judge(w, r, attempt{right: right, kind: byForm, cookie: session}); err != nil {
		return err
	}
	proto, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",")
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: session, MaxAge: int(SessionLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.EqualFold(strings.TrimSpace(proto), "https"),
	})
	return nil
}

// Logout has the browser forget its session.
func (g *Guard) Logout(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (g *Guard) judge(w http.ResponseWriter, r *http.Request, a attempt) error {
	a.client = clientOf(r)
	wait, spent := g.limiter.judge(a, g.source.Now())
	if spent {
		g.log.Warn("too many failed logins; refusing more for up to a minute", zap.Stringer("client", a.client))
	}
	switch {
	case wait > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return ErrTooMany
	case !a.right:
		return ErrWrong
	}
	return nil
}
